import json
import subprocess
import sys

import pytest
import torch

from grader.core.findings import Kernel
from grader.player import profiler
from grader.player.probe import Probe
from grader.referee.advice import read_advice
from grader.report.profile import read_profile
from tests.build.test_findings import TRITON
from tests.children import child_env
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


@pytest.mark.parametrize(("seen", "spill_bytes"), [(16, 0), (255, 96)])
def test_a_launch_gets_the_spills_of_the_namesake_with_the_nearest_registers(monkeypatch, seen, spill_bytes):
    monkeypatch.setattr(profiler, "occupancy", lambda *_: 1.0)
    compiled = [
        Kernel(name=name, registers=registers, spill_bytes=spills, stack_bytes=spills, shared_bytes=0)
        for name, registers, spills in [("other", 16, 8), ("mine", 10, 0), ("mine", 255, 96)]
    ]
    event = {"name": "mine", "args": {"block": [64, 1, 1], "registers per thread": seen, "shared memory": 1024}}
    assert profiler._resources(event, compiled)["spill_bytes"] == spill_bytes
    assert "spill_bytes" not in profiler._resources(event | {"name": "library"}, compiled)


WATCHED = """
import types
from grader.core.findings import Findings
from grader.player.building.triton_kernels import OnlyCompiling, resources_of, watching_launches
source = types.SimpleNamespace(plan=types.SimpleNamespace(arch="sm_90"), findings=Findings())
OnlyCompiling(source, thorough=True, listings=False)
import mine, torch
mine.relu(x := torch.empty(4096), x)
with watching_launches() as launched:
    mine.relu(x, x)
tried, (chosen,) = source.findings.kernels, launched
assert len(tried) == 2 and resources_of(chosen) == tried[:1], tried
"""


def test_of_an_autotuners_kernels_only_the_chosen_one_is_seen_to_launch(tmp_path):
    (tmp_path / "mine.py").write_text(TRITON)
    env = child_env(TRITON_HOME=str(tmp_path))
    done = subprocess.run([sys.executable, "-c", WATCHED], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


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


def launch(at, kernel, *, operator=None, thread=1, us=10):
    """The events of one launch, in the profiler's form."""
    around = [{"cat": "cpu_op", "name": operator, "ts": at, "dur": 5, "tid": 1}] if operator else []
    tie = {"args": {"correlation": at}}
    return [
        *around,
        {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": at + 1, "dur": 2, "tid": thread, **tie},
        {"cat": "kernel", "name": kernel, "ts": at + 6, "dur": us, "tid": 7, **tie},
    ]


@pytest.mark.parametrize(
    ("events", "share"),
    [
        (launch(100, "decoy(float*)", us=1) + launch(200, "any name", operator="aten::mm", us=99), 0.01),
        (launch(100, "any name", operator="aten::mm") + launch(200, "mine(float*)", us=30), 0.75),
        (launch(100, "mine", operator="my_ops::fused"), 1),
        (launch(100, "mine", operator="aten::mm", thread=2), 1),
        (launch(100, "faster_than_cublas(at::Half const*)") + launch(200, "void cutlass::Kernel<MyGemm>()"), 1),
        (launch(100, "sm90_xmma_gemm_f32f32_tf32f32_f32_nn") + launch(200, "triton_poi_fused_relu_0"), 0),
        (launch(100, "void at::native::vectorized_elementwise_kernel<4>(int)"), 0),
        ([*launch(100, "mine"), {"cat": "gpu_memcpy", "name": "Memcpy DtoD", "ts": 200, "dur": 10, "tid": 7}], 0.5),
        ([], None),
    ],
)
def test_the_own_share_leaves_out_what_torch_and_vendors_ran(events, share):
    advice = read_advice(list(profiler.own_work(events)))
    assert (advice and advice.own_kernel_share) == share
    assert advice is None or (advice.own_launches > 0) == (share > 0)


def test_launches_are_counted_without_copies():
    copy = {"cat": "gpu_memcpy", "name": "Memcpy DtoD", "ts": 300, "dur": 5, "tid": 7}
    events = [*launch(100, "mine", us=30), *launch(200, "any", operator="aten::mm"), copy]
    assert profiler.own_work(events) == (1, 2, 30, 45)


@pytest.mark.parametrize("said", [None, 0.5, [2, 1, 1, 1], [1, 1, 2, 1], [-1, 1, 0, 1], [1, 1, 1, 1e300], ["1"] * 4])
def test_figures_that_do_not_fit_together_are_no_advice(said):
    assert read_advice(said) is None
