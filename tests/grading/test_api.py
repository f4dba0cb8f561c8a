"""The promises of the Python API, and the programs that a released manual showed."""

import contextlib
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import grader
from grader import Cancelled, Grader, Options, Submission, UsageError, assert_accepted, verify_record
from grader.host.paths import personal_key, records_folder
from grader.records.keys import generate_key
from tests.children import ROOT, child_env

RIGHT = "def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n"
WRONG = "def relu(x, out):\n    out.copy_(x)\n"
ENDLESS = Submission.from_source("import time\n\ndef relu(x, out):\n    time.sleep(1000)\n")
QUICK = {"mode": "test", "device": "cpu", "cases": ("length333",)}
PROGRAMS = ROOT / "tests/released/41045f9/programs"
NO_TORCH = "\nimport sys\nassert not {'torch', 'triton', 'submission', 'problem'} & sys.modules.keys()\n"


def python(folder, *args):
    return subprocess.Popen([sys.executable, *args], cwd=folder, env=child_env(), stdout=subprocess.PIPE, text=True)


@contextlib.contextmanager
def ended(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


def run_example(folder, source):
    with ended(python(folder, "-c", source + NO_TORCH)) as process:
        lines = process.communicate(timeout=200)[0].splitlines()
    assert process.returncode == 0
    return lines


def living(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return set(filter(lives, processes))


def descendants():
    return living(psutil.Process().children(recursive=True))


def test_the_asyncio_example(tmp_path):
    generate_key(tmp_path / "organiser.pem")
    lines = run_example(tmp_path, (PROGRAMS / "in_process.py").read_text())
    assert lines[-3:] == ["ada: accepted", "bob: wrong_answer", "eve: cancelled"]
    assert any("stage='checking', case='length333'" in line for line in lines)
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["ada.json", "bob.json"]


def test_the_queue_example(tmp_path):
    generate_key(tmp_path / "organiser.pem")
    command = "worker --queue sqlite:///jobs.db --device cpu --key organiser.pem"
    with ended(python(tmp_path, "-m", "grader", *command.split())) as worker:
        assert run_example(tmp_path, (PROGRAMS / "through_the_queue.py").read_text()) == ["upload-17: accepted"]
        family = psutil.Process(worker.pid).children(recursive=True)
        worker.terminate()
        assert worker.wait(60) == 0
    assert family
    assert not living(family)
    assert verify_record(tmp_path / "upload-17.json", tmp_path / "organiser.pem.pub").options.user == "ada"


def test_no_public_name_imports_torch(tmp_path):
    assert run_example(tmp_path, "from grader import *\nprint(load_problem('relu').name)") == ["relu"]


def test_threads_share_a_grader_and_each_gets_its_own_result(warm):
    def grade(number):
        submission = Submission.from_source(f"print('I am {number}')\n{WRONG if number % 2 else RIGHT}")
        threads = set()
        options = Options(job=str(number), **QUICK)
        result = warm.grade(submission, "relu", options, on_progress=lambda _: threads.add(threading.get_ident()))
        assert threads == {threading.get_ident()}
        verified = verify_record(result.record, f"{personal_key()}.pub", submission=submission)
        return verified.options.job, verified.verdict, verified.log.strip()

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(grade, range(6)))
    assert found == [(str(n), "wrong_answer" if n % 2 else "accepted", f"I am {n}") for n in range(6)]


def test_only_a_grading_with_less_precision_goes_without_the_second_calibration(warm):
    def clock(**more):
        options = Options(device="cpu", cases=("1024x1024",), **more)
        return warm.grade(Submission.from_source(RIGHT), "relu", options).clock

    assert clock().after_us > 0
    brief = clock(precision=0.5)
    assert brief.after_us is None
    assert brief.empty_round_us == brief.before_us > 0


def test_progress_counts_the_cases(warm):
    steps = []
    options = Options(mode="test", device="cpu", cases=("length*",))
    result = warm.grade(Submission.from_source(RIGHT), "relu", options, on_progress=steps.append)
    assert steps[0].stage == "starting"
    checking = dict.fromkeys((step.case, step.done, step.total) for step in steps if step.stage == "checking")
    assert list(checking) == [(case.name, done, 3) for done, case in enumerate(result.cases)]


@pytest.mark.parametrize("stage", ["starting", "loading", "checking"])
@pytest.mark.parametrize("how", ["event", "exception"])
def test_a_grading_that_is_cut_short_leaves_nothing_behind(warm, stage, how):
    assert warm.grade(Submission.from_source(RIGHT), "relu", Options(**QUICK)).accepted
    for card in warm.pool.engine._cards.values():
        card.close()
    cancel = threading.Event()

    def on_progress(step):
        if step.stage == stage and how == "exception":
            raise LookupError
        if step.stage == stage:
            threading.Timer(0.2, cancel.set).start()

    before = descendants(), set(records_folder().iterdir()), psutil.Process().num_fds()
    with pytest.raises(Cancelled if how == "event" else LookupError):
        warm.grade(ENDLESS, "relu", Options(**QUICK), on_progress=on_progress, cancel=cancel)
    assert descendants() <= before[0]
    assert (set(records_folder().iterdir()), psutil.Process().num_fds()) == before[1:]


def test_cancelling_one_grading_spares_another_and_an_earlier_record(warm, tmp_path):
    record, cancel, running = tmp_path / "record.json", threading.Event(), threading.Event()
    warm.grade(Submission.from_source(""), "relu", Options(**QUICK), record=record)
    earlier = record.read_text()

    def note_running(step):
        if step.stage == "checking":
            running.set()

    def cancel_the_other(step):
        if step.stage == "checking":
            cancel.set()
            assert isinstance(endless.exception(60), Cancelled)

    with ThreadPoolExecutor(1) as pool:
        options = Options(**QUICK)
        endless = pool.submit(
            warm.grade, ENDLESS, "relu", options, record=record, on_progress=note_running, cancel=cancel
        )
        assert running.wait(120)
        assert warm.grade(Submission.from_source(RIGHT), "relu", options, on_progress=cancel_the_other).accepted
    assert record.read_text() == earlier


def test_closing_a_grader_ends_its_grading_and_its_processes(tmp_path):
    before, running, family = descendants(), threading.Event(), set()

    def on_progress(step):
        if step.stage == "checking":
            family.update(descendants() - before)
            running.set()

    with ThreadPoolExecutor(1) as pool, Grader() as own:
        grading = pool.submit(own.grade, ENDLESS, "relu", Options(timeout=60, **QUICK), on_progress=on_progress)
        assert running.wait(120)
        time.sleep(0.5)  # into the call, where a death could be taken for the submission's fault
    assert grading.result().verdict == "grader_error"
    deadline = time.monotonic() + 30
    while living(family):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_launcher_does_not_get_the_callers_secrets(monkeypatch):
    for name in ("GRADER_QUEUE", "PGPASSWORD"):
        monkeypatch.setenv(name, "SECRET")
    before = descendants()
    with Grader() as own:
        own.warm_up()
        (launcher,) = descendants() - before
        while not (environment := launcher.environ()):
            time.sleep(0.01)
    assert "SECRET" not in str(environment)


@pytest.mark.parametrize(
    ("submission", "problem", "record", "message"),
    [
        (RIGHT, "relu", None, "Cannot read the submission"),
        (ENDLESS, "rellu", None, "no problem named 'rellu'"),
        (ENDLESS, "relu", "no/such/folder/record.json", "Cannot write the record"),
    ],
)
def test_a_bad_request_raises_before_anything_starts(submission, problem, record, message):
    steps = []
    with pytest.raises(UsageError, match=message):
        grader.grade(submission, problem, record=record, on_progress=steps.append)
    assert not steps


def test_assert_accepted(warm, monkeypatch):
    monkeypatch.setattr("grader.grading.shortcuts._shared", lambda: warm)
    assert assert_accepted(Submission.from_source(RIGHT), "relu", Options(**QUICK)).accepted
    with pytest.raises(AssertionError, match=r"(?s)^wrong_answer: .*seed \d+.*\\x1b\[2J"):
        assert_accepted(Submission.from_source(f"print('\\x1b[2J')\n{WRONG}"), "relu")
