"""`grade profile`. The pages in `matmuls/` are what Nsight Compute 2025.3 read of those kernels on an H100."""

import json
import sys
import types
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.cli.main import run
from grader.host import devices
from grader.player.occupancy import occupancy
from grader.tools.nsight.pages import kernels_of

MATMULS = Path(__file__).with_name("matmuls")
CAUSES = {
    "naive.cu": "global memory",
    "tiled.cu": "shared memory",
    "naive.py": "global memory",
    "tiled.py": "arithmetic",
}
RAW, DETAILS = ((MATMULS / f"{page}.csv").read_text() for page in ("raw", "details"))
STAND_IN = f"""#!{sys.executable}
import os, pathlib, sys
after = dict(zip(sys.argv, sys.argv[1:]))
if "--import" in after:
    print(pathlib.Path({str(MATMULS)!r}, after["--page"] + ".csv").read_text())
elif error := os.environ.get("NCU_ERROR"):
    pathlib.Path(after["--log-file"]).write_text(f"==ERROR== {{error}}")
    sys.exit(1)
else:
    pathlib.Path(after["--export"]).write_text("NVR\\0" + "\\n".join(sys.argv))
"""


@pytest.fixture
def profile(tmp_path, monkeypatch, capsys):
    """The command, on a made-up card whose ncu gives the stored pages."""
    (tmp_path / "ncu").write_text(STAND_IN)
    (tmp_path / "ncu").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(devices, "why_no_gpu", lambda: None)
    monkeypatch.setattr(devices, "choose", lambda _: types.SimpleNamespace(name="Test GPU", node=None))
    command = ["profile", str(MATMULS / "naive.cu"), "--problem", "matmul"]
    return lambda *flags: (run([*command, *flags]), *capsys.readouterr())


def test_it_profiles_a_scored_case_at_the_cards_own_clocks_and_names_each_cause(profile):
    code, out, _ = profile("--json", "--out", "mine.ncu-rep", "--define", "A=$(x) y")
    report, given_to_ncu = json.loads(out), Path("mine.ncu-rep").read_text()
    assert (code, report["case"], report["report"]) == (0, "1028x1028x1028", "mine.ncu-rep")
    assert "--clock-control\nnone" in given_to_ncu and "\n--define=A=$(x) y\n" in given_to_ncu
    kernels = {each["name"]: each for each in report["kernels"]}
    assert {name: each["cause"] for name, each in kernels.items()} == CAUSES
    assert (kernels["naive.cu"]["time_us"], kernels["naive.cu"]["memory"]) == pytest.approx((432.1, 0.89), rel=0.01)
    assert kernels["tiled.py"]["tensor_cores"] > kernels["naive.py"]["tensor_cores"] == 0
    assert kernels["tiled.cu"]["stalls"][0]["reason"] == "mio_throttle"
    code, out, _ = profile("--out", "mine.ncu-rep")
    assert code == 0 and "wait most for shared memory" in out and "ncu (up to 45%)" in out


def test_it_replaces_no_other_file(profile):
    assert profile("--out", "ncu")[0] == 2 and Path("ncu").read_text() == STAND_IN


def test_it_says_how_to_get_the_counters_and_the_tool(profile, monkeypatch):
    monkeypatch.setenv("NCU_ERROR", "ERR_NVGPUCTRPERM - The user does not have permission")
    code, _, said = profile()
    assert code == 3 and "NVreg_RestrictProfilingToAdminUsers=0" in said
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    code, _, said = profile()
    assert code == 3 and "nsight-compute" in said
    code, _, said = profile("--device", "cpu")
    assert code == 2 and "--mode profile" in said


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(RAW)), st.integers(0, 40), st.sampled_from(["", "n/a", "nan", "-1", '","', "\n", "1,000"]))
def test_a_page_with_odd_cells_gives_figures_that_json_can_hold(at, length, text):
    for kernel in kernels_of(RAW[:at] + text + RAW[at + length :], DETAILS):
        assert all(0 <= each.share <= 1 for each in kernel.stalls)
        json.dumps([kernel.time_us, kernel.compute, kernel.memory], allow_nan=False)


@pytest.mark.parametrize(("block", "share"), [((256, 32, 0), 1), ((256, 96, 96 << 10), 0.25), ((64, 255, 8), 0.125)])
def test_occupancy_on_an_h100(monkeypatch, block, share):
    card = {"major": 9, "minor": 0, "max_threads_per_multi_processor": 2048}
    card["shared_memory_per_multiprocessor"] = 228 << 10
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda _: types.SimpleNamespace(**card))
    assert occupancy(*block) == share


@pytest.mark.gpu
@pytest.mark.parametrize("name", CAUSES)
def test_the_real_tool_tells_a_naive_product_from_a_tiled_one(cli, name):
    done = cli("profile", MATMULS / name, "--problem", "matmul", "--json")
    if done.returncode == 3 and "Nsight Compute" in done.stderr:
        pytest.skip(done.stderr)
    (kernel,) = json.loads(done.stdout)["kernels"]
    assert (kernel["cause"] == "global memory") == name.startswith("naive")
