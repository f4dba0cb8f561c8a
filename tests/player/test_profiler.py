import json

import pytest
import torch

from grader.player import profiler
from grader.player.probe import Probe
from grader.report.profile import read_profile
from tests.records.results import make_case


def run_profile(folder, function, device):
    x = torch.randn(256, 256, device=device)
    probe = Probe(
        case='a "case"',
        function=function,
        arguments=lambda: ((x,), {"out": torch.empty_like(x)}),
        outputs={},
        returns=False,
        device=torch.device(device),
        main=folder / "submission.py",
        entry="relu",
        driven=False,
    )
    return read_profile(make_case(profile=json.loads(json.dumps(profiler.profile(probe)))))


def two_steps(x, out):
    torch.mm(x, x, out=out)
    out.sin_().sin_()


@pytest.fixture(autouse=True)
def every_call_is_quick(monkeypatch):
    monkeypatch.setattr(profiler, "SLOW_CALL_SECONDS", 1000)


def test_a_cpu_profile_counts_the_outermost_operators_of_one_call(tmp_path):
    push = torch.cuda.nvtx.range_push
    profile = run_profile(tmp_path, two_steps, "cpu")
    assert {kernel.name: kernel.launches for kernel in profile.kernels} == {"aten::mm": 1, "aten::sin_": 2}
    ranges = [event.name for event in profile.events if event.category == "user_annotation"]
    assert ranges == [f"a 'case': call {number}" for number in range(1, 6)]
    assert torch.cuda.nvtx.range_push is push
    assert not list(tmp_path.iterdir())


def test_a_long_timeline_is_cut_but_the_totals_are_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "MAX_EVENTS", 10)
    profile = run_profile(tmp_path, lambda x, out: [out.zero_() for _ in range(20)], "cpu")
    assert (len(profile.events), profile.kernels[0].launches) == (10, 20)
    assert profile.dropped_events >= 95


@pytest.mark.gpu
@pytest.mark.holds_gpu
def test_a_gpu_profile_has_the_kernels_and_the_submissions_nvtx_ranges(tmp_path):
    def function(x, out):
        with torch.cuda.nvtx.range("my step"):
            torch.sin(x, out=out)

    profile = run_profile(tmp_path, function, "cuda:0")
    (kernel,) = profile.kernels
    assert kernel.launches == 1
    assert kernel.median_us > 0
    assert "grid" in kernel.launch
    assert "my step" in {event.name for event in profile.events}
