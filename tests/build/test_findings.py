"""What a build with no GPU says of CUDA's and Triton's kernels."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import Options, Submission
from grader.core.findings import Findings, Kernel, read_findings
from grader.player.building.resources import kernels_in
from tests.compilers import needs

CUDA = """//!nvcc --use_fast_math -maxrregcount 24
#define WORDS 8
__global__ void hoarder(const float* x, float* out, long n) {
    __shared__ float tile[64];
    float held[WORDS]; int idle;
    for (int i = 0; i < WORDS; ++i) held[i] = x[i];
    tile[threadIdx.x] = held[n] / x[0];
    __syncthreads();
    *out = tile[n];
}
extern "C" void relu(const float* x, float* out, long n, cudaStream_t s) { hoarder<<<1, 64, 0, s>>>(x, out, n); }
"""
HOST_ONLY = 'struct float4 {};\nextern "C" void relu(const float*, float*, long, void*) {}\n'
TRITON = """import torch, triton, triton.language as tl
@triton.autotune([triton.Config({"BLOCK": block}, num_warps=2) for block in (512, 8192)], key=[])
@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n, 0.0)
    for _ in range(n // n):
        pass
    tl.store(out + at, tl.where(value > 0, value, 0.0), at < n)
def relu(x, out):
    kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel())
"""
BREAKS = TRITON.replace("pass", "break")


@needs("nvcc")
def test_cuda_saved_as_cpp_builds_with_its_flags_and_shows_what_it_needs(grade_build, tmp_path):
    code, report = grade_build(CUDA, "mine.cpp", "--define", "WORDS=512", "--out", tmp_path / "out", "--listings")
    assert code == 0, report["message"]
    (kernel,) = report["kernels"]
    assert kernel["name"].startswith("hoarder(") and kernel["registers"] <= 24
    assert kernel["stack_bytes"] >= 2048 and kernel["shared_bytes"] == 256
    assert any("slow memory" in note for note in report["notes"])
    assert "mine.cpp:5: warning" in report["warnings"] and "idle" in report["warnings"]
    assert "div.approx" in (tmp_path / "out/listings/submission.ptx").read_text()
    assert "Function :" in (tmp_path / "out/listings/submission.sass").read_text()
    assert "#define WORDS 512" in (tmp_path / "out/source/submission.cpp").read_text()


@needs("nvcc")
def test_host_code_that_is_no_cuda_still_builds_for_a_gpu(grade_build):
    assert grade_build(HOST_ONLY, "mine.cpp", "--arch", "sm_90")[0] == 0


@needs("nvcc")
@pytest.mark.parametrize("flag", ["-ccbin ./mine", "-Xptxas -O3,--output-file=x", "--run"])
def test_only_tuning_flags_may_be_asked_for(grade_build, flag):
    code, report = grade_build(f"{CUDA}//!nvcc {flag}\n", "mine.cu")
    assert code == 1 and "cannot ask for" in report["message"]


def test_triton_compiles_each_configuration_with_no_gpu_as_far_as_the_call_goes(grade_build, tmp_path):
    source = (
        TRITON + "    assert x.is_cuda and torch.empty(1, device=x.device).device.type == 'cuda'\n    x[0, 0].item()\n"
    )
    code, report = grade_build(source, "mine.py", "--out", tmp_path / "out", "--listings")
    assert code == 0, report["message"]
    small, large = report["kernels"]
    assert small["name"] == "kernel" and small["registers"] < large["registers"]
    assert any("stopped early" in note and "item()" in note for note in report["notes"])
    assert ".target sm_90" in (tmp_path / "out/listings/kernel-2.ptx").read_text()


def test_what_only_the_interpreter_takes_fails_a_build_and_a_self_check(grade_build, warm, check):
    code, report = grade_build(BREAKS, "mine.py", "--arch", "sm_90")
    assert code == 1 and "Break" in report["message"] and 'File "mine.py", line 11' in report["message"]
    options = Options(device="cpu", mode="test", cases=("length333",))
    result = warm.grade(Submission.from_source(BREAKS), "relu", options)
    assert result.verdict == "build_error" and "Break" in result.message and not result.rankable
    assert check(BREAKS).accepted  # a stranger's verdict on a CPU is the CPU's


def test_a_call_that_crashes_for_want_of_a_gpu_has_still_built(grade_build):
    source = "import ctypes, triton\ndef relu(x, out):\n    ctypes.memset(out.data_ptr(), 0, 4)\n"
    code, report = grade_build(source, "mine.py")
    assert code == 0 and any("SIGSEGV" in note for note in report["notes"])


@needs("c++")
def test_profile_mode_shows_the_warnings_of_a_kept_build_too(check):
    loop = "for (long i = 0; i < n; ++i) out[i] = x[i] > 0 ? x[i] : 0;"
    source = f'#warning mind this\nextern "C" void relu(const float* x, float* out, long n, void*) {{ {loop} }}\n'
    for cached in (False, True):
        result = check(source, "mine.cpp", mode="profile", cases=("1024x1024",))
        assert result.build.cached == cached and "mine.cpp:1" in result.cases[0].profile["warnings"]


@pytest.mark.gpu
def test_profile_mode_shows_registers_occupancy_and_memory(check):
    source = TRITON + "    torch.empty(1 << 20, dtype=torch.uint8, device='cuda')\n"
    profile = check(source, device="cuda", mode="profile", cases=("1024x1024",)).cases[0].profile
    (kernel,) = profile["kernels"]
    assert kernel["registers"] > 0 and 0 < kernel["occupancy"] <= 1
    assert kernel.get("spill_bytes") == 0, (kernel, profile["warnings"])
    assert profile["peak_bytes"] == 1 << 20


def test_a_function_that_was_not_inlined_lends_a_kernel_no_figures():
    report = """ptxas info    : Compiling entry function 'one' for 'sm_90'
ptxas info    : Function properties for one
    16 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 48 bytes cumulative stack size, 1024 bytes smem
ptxas info    : Function properties for helper
    32 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
"""
    assert kernels_in(report) == [Kernel(name="one", registers=40, spill_bytes=8, stack_bytes=48, shared_bytes=1024)]


_FIGURES = st.integers(-1, 1 << 70) | st.floats() | st.none()
_KERNELS = st.fixed_dictionaries(
    {"name": st.text("k\x1b\n", max_size=300)}
    | dict.fromkeys(("registers", "spill_bytes", "stack_bytes", "shared_bytes"), st.just(1) | _FIGURES)
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.fixed_dictionaries({"kernels": st.lists(_KERNELS, max_size=2), "warnings": st.text("w\x1b\x07")}))
def test_whatever_a_sandbox_reports_comes_out_bounded_and_plain(said):
    findings = read_findings(json.dumps(said).encode())
    assert "\x1b" not in findings.warnings + "".join(each.name for each in findings.kernels)
    assert all(0 <= each.registers <= 1 << 40 for each in findings.kernels)
    assert read_findings(b"[" * 100_000) == Findings()
