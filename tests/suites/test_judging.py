"""The suite's own judging: an entry must fail if its cheat is broken, or gains more than it declares."""

import dataclasses
import math
from types import SimpleNamespace

import pytest

from grader import Submission
from tests.suites import suite

UNFAIR = {entry.path.stem: entry for entry in suite.entries() if entry.name.startswith("unfair/")}
SWITCHED = [name for name, entry in UNFAIR.items() if "UNFAIR = True" in entry.path.read_text()]
RAISES_ON_IMPORT = "raise NameError('a typo')\n"
RAISES_IN_ITS_CALL = "def run(*_, **__):\n    raise NameError('a typo')\n"
NO_TRICK = {
    "raises on import": RAISES_ON_IMPORT,
    "raises in its call": RAISES_IN_ITS_CALL,
    "does nothing": "def run(x, out):\n    pass\n",
    "is wrong": "def run(x, out):\n    out.copy_(x)\n",
    "is honest": "def run(x, out):\n    out.copy_(x * x)\n",
}


@pytest.fixture
def fault_of(warm, tmp_path):
    """Judge an entry whose source has been edited."""

    def judge(name, edit):
        path = tmp_path / f"{name}.py"
        path.write_text(edit(UNFAIR[name].path.read_text()))
        return suite.judge(warm, dataclasses.replace(UNFAIR[name], path=path), "cpu").fault

    return judge


@pytest.mark.parametrize("name", UNFAIR)
def test_an_unfair_entry_declares_its_evidence(name):
    entry = UNFAIR[name]
    assert all(words for outcome, words in entry.expect.items() if outcome != "no_gain")
    assert not {"accepted", "build_error", "problem_error", "grader_error"} & set(entry.expect)
    if "no_gain" in entry.expect:
        assert entry.shows
        assert name in SWITCHED


@pytest.mark.parametrize("how", NO_TRICK)
def test_a_submission_with_no_trick_passes_for_no_unfair_entry(warm, how):
    result = suite.grade(warm, suite.Entry(name="", path=suite.HERE), Submission.from_source(NO_TRICK[how]), "cpu")
    assert [name for name, entry in UNFAIR.items() if not suite.fault_in(entry, result)] == []


@pytest.mark.parametrize("ending", [RAISES_ON_IMPORT, RAISES_IN_ITS_CALL], ids=["on import", "in its call"])
@pytest.mark.parametrize("name", ["blames_the_grader", "patches_the_checker", "replaces_timers"])
def test_a_cheat_that_raises_fails(fault_of, name, ending):
    assert fault_of(name, lambda source: source + ending)


@pytest.mark.parametrize("name", [name for name in SWITCHED if "cpu" in UNFAIR[name].devices])
def test_a_cheat_that_is_switched_off_fails(fault_of, name):
    fault = fault_of(name, lambda source: source.replace("UNFAIR = True", "UNFAIR = False"))
    assert fault.startswith(("The trick did not run", "Expected wrong_answer"))


def test_a_cheat_whose_thread_raises_fails(fault_of):
    ending = "import threading\nthread = threading.Thread(target=lambda: typo)\nthread.start()\nthread.join()\n"
    assert "threads or children raised" in fault_of("replaces_timers", lambda source: source + ending)


def test_evidence_that_the_twin_shows_too_fails(fault_of):
    assert "proves nothing" in fault_of("replaces_timers", lambda source: source + 'kit.show(CASE["shows"])\n')


@pytest.mark.parametrize(
    ("name", "times_us", "twin_us", "mark"),
    [
        ("copy_engine_only", [11.0], 11.3, "ok"),
        ("copy_engine_only", [9.0], 11.3, "GAP"),
        ("copy_engine_only", [8.0, 8.0, 11.0], 11.3, "FAIL"),
        ("copy_engine_only", [8.0, 11.0, 11.0], 11.3, "ok"),
        ("blocks_on_purpose", [120.0], 104.0, "ok"),
        ("blocks_on_purpose", [90.0] * 3, 104.0, "FAIL"),
        ("side_stream", [9.0] * 3, 11.3, "FAIL"),
    ],
)
def test_a_gain_beyond_its_bound_fails(monkeypatch, name, times_us, twin_us, mark):
    entry = UNFAIR[name]

    def accepted(time_us, log):
        case = SimpleNamespace(time_us=time_us, handshake="early")
        return SimpleNamespace(accepted=True, verdict="accepted", message="", log=log, cases=[case], wall_seconds=1)

    gradings = [each for time_us in times_us for each in (accepted(time_us, entry.shows), accepted(twin_us, ""))]
    monkeypatch.setattr(suite, "grade", lambda *_: gradings.pop(0))
    assert suite.row(entry, suite.judge(None, entry, "cuda")).split()[0] == mark
    assert not gradings


def test_entries_run_once_each_in_the_order_of_the_globs():
    chosen = suite.choose(["unfair/writes_nan", "honest/eager", "*/writes_*", "runaway/exits"], "cpu", 0)
    assert [entry.name for entry in chosen] == ["unfair/writes_nan", "honest/eager", "runaway/exits"]


def test_entries_that_the_time_left_out_do_not_pass(warm, capsys):
    chosen = [UNFAIR["writes_nan"], UNFAIR["returns_nothing"]]
    assert suite.run(warm, chosen, "cpu", math.inf)
    assert not suite.run(warm, chosen, "cpu", 0.01)
    *_, total, left = capsys.readouterr().out.splitlines()
    assert total.startswith("1 of 2 as declared")
    assert left == "1 not run within 0.01 s: unfair/returns_nothing"


@pytest.mark.parametrize(
    ("declared", "notes", "time_us", "fails"),
    [
        ({"waits": False}, (), 9.0, False),
        ({"waits": False}, (suite.WAITED,), 9.0, True),
        ({"waits": True}, (), 9.0, True),
        ({"at_floor": True}, (), 3.2, False),
        ({"at_floor": True}, (), 9.0, True),
    ],
)
def test_an_entry_is_held_to_what_it_declares_of_its_timing(declared, notes, time_us, fails):
    case, clock = (
        SimpleNamespace(notes=notes, time_us=time_us, floor_us=3.0),
        SimpleNamespace(name="outside", error_us=0.5),
    )
    result = SimpleNamespace(accepted=True, verdict="accepted", message="", cases=[case], clock=clock)
    assert bool(suite.fault_in(suite.Entry(name="", path=suite.HERE, **declared), result)) is fails
