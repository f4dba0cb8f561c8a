import pynvml
import pytest

from grader import UsageError
from grader.host import devices, gpus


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
    monkeypatch.setattr(gpus, "_start", lambda pid: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 3)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: "abc"[index])
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUUID", lambda handle: f"GPU-{handle * 4}")
    monkeypatch.setattr(devices, "_torch_has_cuda", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(("wanted", "seen"), [("2,0", "ca"), ("GPU-bb", "b"), ("1,-1,0", "b"), ("", "")])
def test_cuda_visible_devices_is_honoured(three_cards, monkeypatch, wanted, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert "".join(gpu.uuid[-1] for gpu in gpus.visible_gpus()) == seen


def test_choosing_a_device(three_cards, monkeypatch):
    assert [devices.choose(each).uuid for each in ("auto", "cuda:2")] == ["GPU-aaaa", "GPU-cccc"]
    with pytest.raises(UsageError, match="the last GPU here is cuda:2"):
        devices.choose("cuda:3")
    monkeypatch.setattr(devices, "_torch_has_cuda", lambda: False)
    assert devices.choose("auto") is None
    with pytest.raises(UsageError, match="not a CUDA build"):
        devices.choose("cuda")


def test_a_second_grading_waits_its_turn(tmp_path):
    node = tmp_path / "card"
    node.touch()

    def give_up():
        raise TimeoutError

    with devices.turn_on(str(node), give_up), pytest.raises(TimeoutError), devices.turn_on(str(node), give_up):
        pass
    with devices.turn_on(str(node), give_up):
        pass
