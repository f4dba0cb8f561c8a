"""Stacks, hints, and sources that are none."""

import dataclasses

import pytest

from grader import Options, Submission
from grader.build.toolchain import Tool

RIGHT = "def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n"
NVCC_SAYS = 'k.py:103: error: identifier "C10_CUDA_CHECK" is undefined'


def test_a_segfault_shows_the_submissions_stack(check):
    result = check(
        "import ctypes\ndef peek():\n    ctypes.string_at(0)\ndef relu(x, out):\n    print('hi')\n    peek()\n"
    )
    assert (result.verdict, "SIGSEGV" in result.message, result.log) == ("runtime_error", True, "hi\n")
    frames = [line.strip() for line in result.message.splitlines() if line.startswith("  ")]
    assert frames[:4] == [
        'File "mine.py", line 6, in relu',
        "peek()",
        'File "mine.py", line 3, in peek',
        "ctypes.string_at(0)",
    ]
    assert "harness" not in result.message


def test_a_hang_shows_the_submissions_stack(check, relu):
    problem = dataclasses.replace(relu, limits=dataclasses.replace(relu.limits, run_seconds=2))
    result = check(
        f"import time\ncalls = []\n{RIGHT}    time.sleep(60 * len(calls))\n    calls.append(1)", problem=problem
    )
    assert result.verdict == "time_limit"
    assert 'File "mine.py", line 5, in relu' in result.message


@pytest.mark.parametrize(
    ("source", "name", "hint"),
    [
        (f"```python\n{RIGHT}```\n", "k.py", "Markdown fences"),
        ("Here it is:\n```cpp\nint x;\n```\n", "k.cpp", "Markdown fences"),
        (f"import my_helpers\n{RIGHT}", "k.py", "If my_helpers is a file of yours, submit a folder"),
        ("void f() { C10_CUDA_KERNEL_LAUNCH_CHECK(); }", "k.cpp", "Add #include <c10/cuda/CUDAException.h>"),
        ("void f() { AT_CUDA_CHECK(0); }", "k.cpp", "Add #include <ATen/cuda/Exceptions.h>"),
        (f"raise RuntimeError({NVCC_SAYS!r})", "k.py", "Add #include <c10/cuda/CUDAException.h>"),
    ],
)
def test_the_usual_slips_get_a_hint(check, source, name, hint):
    result = check(source, name)
    assert (result.verdict, hint in result.message) == ("build_error", True)


def test_cuda_on_a_cpu_is_told_so_and_not_to_submit_the_toolkits_header(check):
    message = check("#include <cuda_absent.h>\n__global__ void f() {}", "k.cpp").message
    assert ("It is CUDA" in message, "a file of yours" in message) == (True, False)


def test_a_missing_triton_is_the_hosts_fault_only_if_the_host_lacks_it(check, monkeypatch):
    source = "raise ModuleNotFoundError(\"No module named 'triton'\")"
    assert check(source).verdict == "build_error"
    monkeypatch.setattr("grader.build.hints.find_spec", lambda name: None)
    result = check(source)
    assert (result.verdict, "pip install -e '.[triton]'" in result.message) == ("grader_error", True)


def test_a_class_named_model_gets_a_hint(check, relu):
    assert (
        "Rename it to ModelNew"
        in check("class Model: ...", problem=dataclasses.replace(relu, entry="ModelNew")).message
    )


def test_torchs_word_that_ninja_is_missing_counts_only_if_it_is(check, monkeypatch):
    source = "raise RuntimeError('Ninja is required to load C++ extensions')"
    assert check(source).verdict == "build_error"
    monkeypatch.setattr(Tool, "find", lambda _: None)
    result = check(source)
    assert (result.verdict, "pip install -e '.[build]'" in result.message) == ("grader_error", True)


@pytest.mark.parametrize(("data", "words"), [(b"", "is empty"), (b"\x7fELF\0", "binary")])
@pytest.mark.parametrize("name", ["k.py", "k.cu"])
def test_through_the_api_an_empty_or_binary_file_is_a_signed_build_error(warm, tmp_path, data, words, name):
    (tmp_path / name).write_bytes(data)
    for submission in (tmp_path / name, Submission.from_source(data.decode(), name)):
        result = warm.grade(submission, "relu", Options(device="cpu"))
        assert (result.verdict, words in result.message, bool(result.record)) == ("build_error", True, True)


def test_a_cache_too_large_to_save_costs_no_verdict(check):
    """The file is sparse, so it is large only once it is read."""
    source = "import os\nwith open(os.path.expanduser('~/big'), 'wb') as file:\n    file.truncate(1500 << 20)\n"
    result = check(source + RIGHT, memory_limit=1000)
    assert (result.verdict, result.notes) == ("accepted", ())


def test_naming_a_missing_tool_is_no_way_out_once_a_call_was_checked(check, monkeypatch):
    monkeypatch.setattr(Tool, "find", lambda _: None)
    later = "    calls.append(1)\n    assert len(calls) < 2, 'Ninja is required to load C++ extensions'\n"
    assert check(f"calls = []\n{RIGHT}{later}").verdict == "runtime_error"


def test_a_forged_stack_is_cut_short_and_quotes_no_large_file(check):
    frame = '  File "/scratch/work/submission/pad", line 1 in f'
    source = f"print('Current thread 0x1 (most recent call first):', *[{frame!r}] * 500, sep='\\n')\n1 / 0"
    result = check(Submission.from_files("s", {"submission.py": source.encode(), "pad": b"text\n" * 1_000_000}))
    assert (result.message.count("s/pad"), "text" in result.message) == (20, False)
