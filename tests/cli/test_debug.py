"""Each run loads a submission into the command's own process, so these start real commands, and few of them."""

import re
import shutil
import signal
import subprocess
import sys

import pytest
import torch

from grader.cli.main import run
from grader.core.options import Options
from grader.core.submission import Submission
from grader.formats.find import BUNDLED, load_problem
from tests.children import child_env

RELU = BUNDLED / "relu" / "submissions"
RIGHT = "    out.copy_(x.where(x > 0, 0))\n"


@pytest.fixture
def debug(cli, tmp_path):
    def call(source, *flags, name="mon noyau é.py", problem="relu", **kwargs):
        (tmp_path / name).write_text(source)
        return cli("debug", name, "--problem", problem, "--device", "cpu", *flags, **kwargs)

    return call


def test_a_breakpoint_sees_the_inputs_and_the_environment(debug, grader_home):
    before = sorted(grader_home.rglob("*"))
    source = "import os\ndef relu(x, out):\n    breakpoint()\n" + RIGHT
    typed = "p x.shape, os.environ['MY_FLAG']\ncontinue\n"
    done = debug(source, "--case", "37x*", input=typed, env={"MY_FLAG": "mine"})
    assert done.returncode == 0, done.stderr
    assert "(torch.Size([37, 129]), 'mine')" in done.stdout and "Case 37x129: right in 1 call" in done.stdout
    assert "unconfined" in done.stderr and sorted(grader_home.rglob("*")) == before


def test_a_seed_gives_the_inputs_of_a_failed_grading_and_they_are_saved(debug, engine, tmp_path):
    source = "def relu(x, out):\n    print('first', x[0].item())\n    x.zero_()\n    return x\n"
    options = Options(mode="test", device="cpu", cases=("length333",))
    graded = engine.judge(Submission.from_source(source), load_problem("relu"), options)
    done = debug(source, "--case", "length333", "--seed", graded.replay_seed, "--save", "call.pt")
    assert done.returncode == 1 and "wrong_answer: Case length333" in done.stdout and "is ignored" in done.stdout
    saved = torch.load(tmp_path / "call.pt")
    (x,) = saved["args"]
    assert f"first {x[0].item()}" in graded.log and f"first {x[0].item()}" in done.stdout
    assert torch.equal(saved["expected_outputs"]["out"], x.where(x > 0, 0)) and list(saved["kwargs"]) == ["out"]
    assert (saved["version"], saved["case"], saved["seed"]) == (1, "length333", graded.replay_seed)


def test_later_calls_get_new_values_at_the_same_addresses(debug):
    source = "seen = {}\ndef relu(x, out):\n    out.copy_(seen.setdefault(x.data_ptr(), x.where(x > 0, 0)))\n"
    done = debug(source, "--calls", "3")
    assert done.returncode == 1 and "wrong_answer" in done.stdout
    assert "call 2 of 3" in done.stderr and "call 3 of 3" not in done.stderr


def test_an_exception_shows_the_authors_file_and_line(debug):
    done = debug("def relu(x, out):\n    1 / 0\n")
    assert done.returncode == 1 and 'File "mon noyau é.py", line 2, in relu' in done.stdout
    assert done.stdout.count("File ") == 1


def test_the_inputs_are_saved_even_if_a_compiled_submission_crashes(debug, tmp_path):
    source = 'extern "C" void relu(const float*, float*, long, void* stream) { *(volatile int*)stream = 1; }\n'
    done = debug(source, "--save", "call.pt", name="crash.cpp", env={"TMPDIR": str(tmp_path)})
    assert done.returncode == -signal.SIGSEGV and "Segmentation fault" in done.stderr
    assert torch.load(tmp_path / "call.pt")["args"][0].shape == (4097,)


def test_a_checker_that_refuses_the_reference_is_the_problems_fault(debug, tmp_path):
    code = shutil.copytree(BUNDLED / "relu", tmp_path / "faulty") / "problem.py"
    code.write_text(code.read_text() + "\ndef check(answer):\n    return 'never'\n")
    done = debug("def relu(x, out):\n" + RIGHT, problem="./faulty")
    assert done.returncode == 3 and "the reference's own answer fails" in done.stderr


def test_triton_runs_in_its_interpreter(debug):
    done = debug((RELU / "accepted" / "triton_blocks.py").read_text())
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_model_gets_the_references_weights_and_its_switches_stay_its_own(debug, tmp_path):
    model = "import torch\nclass %s(torch.nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    model += "        self.layer = torch.nn.Linear(4, 3, dtype=torch.float32)\n"
    model += "    def forward(self, x):\n        assert x.dtype is torch.float32\n        return self.layer(x)\n"
    inputs = "def get_inputs():\n    return [torch.randn(5, 4)]\ndef get_init_inputs():\n    return []\n"
    (tmp_path / "linear.py").write_text(model % "Model" + inputs)
    switch = "torch.set_default_dtype(torch.float64)\n"
    done = debug(model % "ModelNew" + switch, "--calls", "2", "--save", "call.pt", problem="linear.py")
    assert done.returncode == 0 and re.search(r"right in 5 calls, using .* of the tolerance", done.stdout), done.stdout
    assert torch.load(tmp_path / "call.pt")["expected_return"].shape == (5, 3)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--case", "nothing"], "No case matches"),
        (["--seed", "abc"], "whole number"),
        (["--calls", "0"], "--calls"),
        (["--save", "kernel.py"], "also uses that file"),
        (["--save", "absent/call.pt"], "does not exist"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(flags, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.py").write_text("open('ran', 'w')")
    assert run(["debug", "kernel.py", "--problem", "relu", *flags]) == 2
    assert complaint in capsys.readouterr().err and (tmp_path / "kernel.py").read_text() == "open('ran', 'w')"


def under(tool, submission):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    flags = ["--clock-control", "none"] if tool == "ncu" else []  # by default it would set the card's clocks
    command = [
        tool,
        *flags,
        sys.executable,
        "-P",
        "-m",
        "grader",
        "debug",
        submission,
        "--problem",
        "relu",
        "--device",
        "cuda",
    ]
    return subprocess.run(command, capture_output=True, text=True, env=child_env(), timeout=280).stdout


@pytest.mark.gpu
def test_compute_sanitizer_sees_an_access_just_past_a_tensor(tmp_path):
    honest = RELU / "accepted" / "cuda_blocks.cu"
    assert "ERROR SUMMARY: 0 errors" in under("compute-sanitizer", honest)
    (tmp_path / "over.cu").write_text(honest.read_text().replace("if (i < n) out[i] =", "if (i <= n) out[i] ="))
    assert re.search(r"Invalid __global__ \w+ of size 4", under("compute-sanitizer", tmp_path / "over.cu"))


@pytest.mark.gpu
def test_ncu_profiles_the_submissions_kernel_and_no_other():
    out = under("ncu", RELU / "accepted" / "cuda_blocks.cu")
    if "ERR_NVGPUCTRPERM" in out:
        pytest.skip("this user may not read the GPU's counters")
    assert re.findall(r'Profiling "(\w+)', out) == ["relu_kernel"] and "right in 1 call" in out
