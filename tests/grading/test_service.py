"""Whole gradings on the CPU: verdicts, messages, blame, secrets and the compile cache."""

import contextlib
import dataclasses
import shutil
import sys
import time
from pathlib import Path

import psutil
import pytest

from grader import Grader, GraderError, Options, Submission, UsageError, load_problem, verify_record
from grader.clerk import exposure
from grader.host import paths
from grader.records.keys import generate_key

SQUARE = Path(__file__).parents[1] / "suites/problems/square"
HONEST = "import torch\ndef run(x, out):\n    torch.mul(x, x, out=out)\n"


def check(grader, source, problem=SQUARE, **options):
    options = Options(**{"device": "cpu", "mode": "test", "cases": ("odd",)} | options)
    return grader.grade(Submission.from_source(source, "mine.py"), problem, options)


def altered(tmp_path, code):
    folder = shutil.copytree(SQUARE, tmp_path / "problem")
    with (folder / "problem.py").open("a") as file:
        file.write(code)
    problem = load_problem(folder)
    return dataclasses.replace(problem, limits=dataclasses.replace(problem.limits, problem_seconds=3))


def test_the_bundled_torch_submission_is_ranked_and_its_record_verifies(cli):
    submission = Path(__file__).parents[2] / "problems/nvfp4_swizzle/submissions/accepted/torch_eager.py"
    done = cli(submission, "--problem", "nvfp4_swizzle", "--device", "cpu", "--record", "record.json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Not rankable" not in done.stdout
    assert (
        cli("verify", "record.json", "--key", f"{paths.personal_key()}.pub", "--submission", submission).returncode == 0
    )


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("CUDA out of memory. Tried to allocate 2.00 GiB", "memory_limit"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "memory_limit"),
        ("DefaultCPUAllocator: can't allocate memory", "memory_limit"),
        ("CUDA error: an illegal memory access was encountered", "runtime_error"),
    ],
)
def test_each_librarys_words_for_running_out_of_memory_are_known(warm, error, verdict):
    assert check(warm, f"def run(x, out):\n    raise RuntimeError({error!r})\n").verdict == verdict


def test_a_crash_shows_the_submissions_own_frames_and_none_of_ours(warm):
    result = check(warm, "def helper():\n    return 1 / 0\ndef run(x, out):\n    helper()\n")
    assert result.verdict == "runtime_error"
    assert [line.strip() for line in result.message.splitlines() if "File" in line] == [
        'File "mine.py", line 4, in run',
        'File "mine.py", line 2, in helper',
    ]
    assert verify_record(result.record, f"{paths.personal_key()}.pub").verdict == "runtime_error"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def run(x, out)\n", 'File "mine.py", line 1'),
        ("import no_such_module\n", "No module named 'no_such_module'"),
        ("def other(): pass\n", "def run(x, out)"),
        ("raise SystemExit(0)\n", "SystemExit"),
    ],
)
def test_a_submission_that_does_not_load_is_a_build_error(warm, source, words):
    result = check(warm, source)
    assert (result.verdict, result.cases) == ("build_error", ())
    assert words in result.message


def test_every_call_gets_new_values_and_a_replay_gets_the_failing_ones(warm):
    source = "seen = []\ndef run(x, out):\n    print(x[0].item())\n    seen.append(out.copy_(x * x + len(seen)))"
    first, second = check(warm, source), check(warm, source)
    assert len({*first.log.split(), *second.log.split()}) == 4
    assert check(warm, source, seed=first.replay_seed).log.split()[0] == first.log.split()[1]


def test_building_has_a_budget_of_its_own(warm):
    problem = load_problem(SQUARE)
    problem = dataclasses.replace(problem, limits=dataclasses.replace(problem.limits, run_seconds=1))
    sleeper = "import time\ncalls = []\ndef run(x, out):\n    time.sleep(1.2 * (len(calls) == {}))\n"
    sleeper += "    calls.append(out.copy_(x * x))"
    assert check(warm, sleeper.format(0), problem).accepted
    assert check(warm, sleeper.format(1), problem).verdict == "time_limit"


@pytest.mark.parametrize(
    ("fault", "words"),
    [("raise ValueError('zeros')", "ValueError: zeros"), ("os.abort()", "crashed"), ("time.sleep(60)", "within 3 s")],
)
def test_a_checker_that_fails_only_on_the_submissions_output_blames_the_submission(warm, tmp_path, fault, words):
    problem = altered(
        tmp_path, f"\nimport os, time\ndef check(answer):\n    if not answer['out'].any():\n        {fault}\n"
    )
    toml = tmp_path / "problem/problem.toml"
    toml.write_text(toml.read_text().replace('"value"', '"custom"'))
    problem = dataclasses.replace(load_problem(toml.parent), limits=problem.limits)
    result = check(warm, "def run(x, out):\n    out.zero_()\n", problem)
    assert result.verdict == "wrong_answer"
    assert words in result.message


def test_even_a_trusted_problems_code_cannot_read_the_key(warm, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")
    assert check(warm, HONEST).accepted
    key = str(paths.personal_key())
    result = check(warm, HONEST, altered(tmp_path, f"\nopen({key + '.pub'!r}).close()\nopen({key!r}).close()\n"))
    assert result.verdict == "problem_error"
    assert f"PermissionError: [Errno 13] Permission denied: {key!r}" in result.message


def test_a_key_that_submissions_could_read_is_refused(tmp_path, monkeypatch):
    generate_key(tmp_path / "lib/key.pem")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    with Grader(tmp_path / "lib/key.pem") as grader, pytest.raises(UsageError, match="which submissions can read"):
        check(grader, HONEST)


def test_no_setting_exposes_the_home_folder_or_the_users_own_code(tmp_path, monkeypatch):
    (tmp_path / "packages/thing-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{tmp_path}/packages:.")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/::{Path.home()}")
    readable = set(exposure.readable())
    assert {sys.executable, f"{tmp_path}/packages"} <= readable
    assert readable.isdisjoint({"/", "", ".", str(Path.home()), str(tmp_path)})


def test_a_compile_cache_goes_back_only_to_its_owner(warm):
    def finds(salt, **options):
        source = f"# {salt}\nimport pathlib\nmark = pathlib.Path.home() / 'built'\nprint(mark.exists())\n"
        return check(warm, source + "mark.write_bytes(bytes(20000))\n" + HONEST, **options).log == "True\n"

    assert [finds(1, user="ada"), finds(2, user="ada"), finds(2, user="ada", compile_cache=False)] == [
        False,
        True,
        False,
    ]
    assert [finds(1, user="bob"), finds(1), finds(2), finds(1)] == [False, False, False, True]


def test_a_long_lived_grader_keeps_no_descriptor_or_process(warm):
    check(warm, HONEST)
    me = psutil.Process()
    before = me.num_fds(), len(me.children(recursive=True))
    for source in (HONEST, "import os\nos.abort()"):
        check(warm, source, mode="ranked")
    assert me.num_fds() <= before[0]
    assert len(me.children(recursive=True)) <= before[1]


@pytest.mark.parametrize("referee_outlives_it_by", [0, 1])
def test_a_dead_launcher_is_the_graders_fault_and_is_replaced(referee_outlives_it_by):
    others = set(psutil.Process().children())
    with Grader() as grader:

        def kill_launcher(step):
            if step.stage == "loading":
                launcher = (set(psutil.Process().children()) - others).pop()
                referees_warden = min(launcher.children(), key=lambda each: (each.create_time(), each.pid))
                referees_warden.suspend()
                launcher.kill()
                time.sleep(referee_outlives_it_by)
                with contextlib.suppress(psutil.NoSuchProcess):
                    referees_warden.resume()

        sleeper = Submission.from_source("import time\ntime.sleep(30)")
        result = grader.grade(sleeper, SQUARE, Options(device="cpu", mode="test"), on_progress=kill_launcher)
        assert (result.verdict, result.score_us) == ("grader_error", None)
        assert check(grader, HONEST).accepted
    with pytest.raises(GraderError, match="closed"):
        check(grader, HONEST)


def test_under_an_organisers_key_no_entry_finds_what_another_left(tmp_path):
    generate_key(tmp_path / "key.pem")
    with Grader(tmp_path / "key.pem") as grader:
        source = "import os\npath = os.path.expanduser('~/built')\n"
        assert check(grader, source + "open(path, 'wb').write(bytes(20000))\n" + HONEST, user="eve").accepted
        assert check(grader, source + "print(os.path.exists(path))\n" + HONEST, user="eve").log == "False\n"


def test_native_output_reaches_the_log(warm):
    assert check(warm, "import ctypes\nctypes.CDLL(None).puts(b'from C')\n" + HONEST).log == "from C\n"


def returning(tmp_path, code):
    folder = shutil.copytree(SQUARE.with_name("returned"), tmp_path / "problem")
    (folder / "problem.py").write_text(f"import torch\n{code}")
    return folder


def test_a_returned_view_of_a_constant_or_a_conjugate_is_read_as_it_is(warm, tmp_path):
    constant = "def constants(rng, n): return {'x': torch.randn(n, generator=rng, dtype=torch.complex64)}\n"
    for name, answer in (("view", "x[1:]"), ("conjugate", "x.conj()")):
        code = f"{constant}def generate(rng, n): return {{}}\ndef reference(x): return {answer}.resolve_conj()\n"
        result = check(warm, f"def run(x): return {answer}", returning(tmp_path / name, code))
        assert result.accepted, result.message


def test_a_returned_shape_that_depends_on_the_data_is_the_problems_fault(warm, tmp_path):
    code = "import itertools\nsizes = itertools.count(1)\n"
    code += "def generate(rng, n): return {'x': torch.arange(n) < next(sizes)}\n"
    result = check(warm, "def run(x): return x[x]", returning(tmp_path, code + "def reference(x): return x[x]"))
    assert result.verdict == "problem_error"
    assert "changes from call to call" in result.message


def test_returning_a_long_list_of_numbers_is_a_wrong_answer(warm):
    result = check(warm, "def run(x): return x.tolist()", SQUARE.with_name("returned"), cases=("cpu",))
    assert (result.verdict, result.message.startswith("Case cpu: The call ")) == ("wrong_answer", True)


@pytest.mark.parametrize("option", [{"timeout": "5"}, {"memory_limit": 2048.0}, {"compile_cache": 0}, {"user": 7}])
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        Options(**option)


def test_a_crash_can_be_replayed(warm):
    source = "def run(x, out):\n    raise ValueError(x[0].item())"
    first = check(warm, source)
    assert check(warm, source, seed=first.replay_seed).message == first.message != check(warm, source).message


def test_notes_explain_a_missing_gpu_and_a_missing_profile(warm):
    assert "needs a GPU" in check(warm, "import torch\ntorch.ones(1, device='cuda')").notes[0]
    assert "only timed cases" in check(warm, HONEST, mode="profile").notes[0]


def test_packages_that_a_pth_file_lends_are_visible(tmp_path, monkeypatch):
    (tmp_path / "thing-1.0.dist-info").mkdir()
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert str(tmp_path) in exposure.readable()


COUNTS_ITS_TENSORS = """
from torch.multiprocessing.reductions import StorageWeakRef

made, draw, draws = [], generate, iter(range(9999))

def watched(*tensors):
    made.extend(StorageWeakRef(each.untyped_storage()) for each in tensors)
    return tensors[-1]

def generate(rng, n):
    assert next(draws) == 1 or all(each.expired() for each in made), "an earlier round's tensor is still held"
    arguments = draw(rng, n)
    watched(*arguments.values())
    return arguments

def check(answer, expected):
    watched(answer["out"], expected["out"])
"""


def test_the_referee_holds_no_tensor_from_one_round_to_the_next(warm, tmp_path):
    result = check(warm, HONEST, altered(tmp_path, COUNTS_ITS_TENSORS), mode="ranked", cases=("tiny",))
    assert result.accepted and result.cases[0].calls > 15, result.message
