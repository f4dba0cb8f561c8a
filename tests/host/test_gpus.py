import pynvml
import pytest

from grader import UsageError
from grader.host import devices, gpus
from tests.host.fake_nvml import Card, install


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H200", "H200"),
        ("NVIDIA A100-SXM4-80GB", "A100"),
        ("NVIDIA GeForce RTX 4090", "RTX4090"),
        ("Tesla T4", "T4"),
    ],
)
def test_a_card_is_known_by_its_model(name, model):
    assert gpus.model_of(name) == model


@pytest.fixture
def three_cards(monkeypatch):
    install(monkeypatch, *map(Card, "abc"))


@pytest.mark.parametrize(("wanted", "seen"), [("2,0", "ca"), ("GPU-bb", "b"), ("1,-1,0", "b"), ("", "")])
def test_cuda_visible_devices_is_honoured(three_cards, monkeypatch, wanted, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert "".join(gpu.uuid[-1] for gpu in gpus.visible_gpus()) == seen


def test_choosing_a_device(three_cards, monkeypatch):
    assert [devices.choose(each).uuid for each in ("auto", "cuda:2")] == ["GPU-aaaa", "GPU-cccc"]
    with pytest.raises(UsageError, match="the last GPU here is cuda:2"):
        devices.choose("cuda:3")
    monkeypatch.setattr(devices, "torch_has_cuda", lambda: False)
    assert devices.choose("auto") is None
    with pytest.raises(UsageError, match="not a CUDA build"):
        devices.choose("cuda")


def test_a_healthy_card_has_its_own_node_and_no_display(three_cards):
    gpu = devices.choose("cuda:1")
    assert gpu.nodes == ["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia1"]
    assert not (gpu.drives_a_display() or gpu.has_unseen_user() or gpu.is_partitioned)


def test_a_denied_card_is_left_out_of_the_numbering(monkeypatch):
    install(monkeypatch, Card("a", denied=True), Card("b"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert devices.choose("auto").node == "/dev/nvidia1"


MIXED = [Card("a", "Tesla T4"), Card("b")]


@pytest.mark.parametrize(
    ("cards", "broken", "wanted", "cause"),
    [
        ([Card("a", denied=True)], None, None, "GPU 0: Insufficient Permissions"),
        ([Card("a", MigMode=[1, 1])], None, None, "split into MIG instances"),
        ([Card("a", MigMode=[1, 1])], None, "MIG-1234", "names a MIG instance"),
        ([Card("a")], None, "3", "starts with '3'"),
        (MIXED, None, "0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"),
        ([], pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, None, "version mismatch"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_named_and_not_passed_over(cards, broken, wanted, cause, monkeypatch):
    install(monkeypatch, *cards, broken=broken)
    if wanted:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    for device in ("auto", "cuda"):
        with pytest.raises(UsageError, match=f"{cause}.*--device cpu"):
            devices.choose(device)
    assert devices.choose("cpu") is None


@pytest.mark.parametrize(
    ("broken", "wanted"), [(pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "0"), (None, ""), (None, "-1"), (None, "NoDevFiles")]
)
def test_with_no_driver_or_no_gpu_wanted_auto_is_the_cpu(broken, wanted, monkeypatch):
    install(monkeypatch, Card("a"), broken=broken)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert devices.choose("auto") is None


@pytest.mark.parametrize(("wanted", "order"), [("GPU-bb", "FASTEST_FIRST"), ("1", "PCI_BUS_ID")])
def test_mixed_cards_can_be_named_without_doubt(wanted, order, monkeypatch):
    install(monkeypatch, *MIXED)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", order)
    assert devices.device_type("auto") == "H100"


def test_a_card_with_no_minor_number_is_reached_through_wsl_or_refused(monkeypatch, tmp_path):
    gpu = install(monkeypatch, Card("a", MinorNumber=None, MigMode=None)).gpu
    monkeypatch.setattr(gpus, "WSL_NODE", str(tmp_path / "dxg"))
    with pytest.raises(UsageError, match="which device file"):
        _ = gpu.nodes
    (tmp_path / "dxg").touch()
    assert devices.choose("auto").node == str(tmp_path / "dxg")
    assert gpu.drives_a_display()


def give_up():
    raise TimeoutError


def test_containers_take_turns_only_through_a_folder_that_they_share(tmp_path, monkeypatch):
    first, second = nodes = [tmp_path / name / "nvidia0" for name in ("first", "second")]
    for node in nodes:
        node.parent.mkdir()
        node.touch()
    with devices.turn_on(str(first), give_up), devices.turn_on(str(second), give_up):
        pass
    monkeypatch.setenv("GRADER_LOCKS", str(tmp_path))
    with devices.turn_on(str(first), give_up), pytest.raises(TimeoutError), devices.turn_on(str(second), give_up):
        pass


def test_a_second_grading_waits_its_turn(tmp_path):
    node = tmp_path / "card"
    node.touch()
    with devices.turn_on(str(node), give_up), pytest.raises(TimeoutError), devices.turn_on(str(node), give_up):
        pass
    with devices.turn_on(str(node), give_up):
        pass
