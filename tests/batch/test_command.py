"""`grade batch` on a scripted engine: what it reads, writes and resumes."""

import fcntl
import json
import threading
import types

import pytest

from grader import verify_record
from grader.batch import inputs
from grader.host import paths
from grader.version import CLOCK_VERSION
from tests.records.results import CONTROLS, HOSTILE

pytestmark = pytest.mark.usefixtures("scripted")


def kernel(level, problem, sample, run="run"):
    return f"{run}/level_{level}_problem_{problem}_sample_{sample}_kernel.py"


def test_a_problem_on_which_no_check_can_tell_gives_kernelbench_no_speedup_either(desk, scripted):
    desk.write(kernel(1, 19, 0), "# 80")
    scripted.weak["19_ReLU"] = ("zeros pass",)
    summary = desk.summary(source="run")
    assert (summary["mean_speedup"], summary["accepted_without_speedup"], scripted.baselines_timed) == (None, 1, 0)
    assert desk.read("baseline_time.json")["level1"]["19_ReLU.py"] == {"mean": 0.08}


def test_a_kernelbench_run_gives_its_files_and_figures(desk, scripted):
    for problem, scripts in {1: ["40", "wrong_answer", "150"], 19: ["build_error", "80", "time_limit"]}.items():
        for sample, script in enumerate(scripts):
            desk.write(kernel(1, problem, sample), f"# {script}")
    desk.write("run/generation_config.yaml", "level: 1")
    scripted.weak["19_ReLU"] = ("the input passes",)
    summary = desk.summary("--checks", "home", source="run")

    assert summary["verdicts"] == {"accepted": 3, "wrong_answer": 1, "build_error": 1, "time_limit": 1}
    assert summary["pass_at_k"] == pytest.approx({"1": 1 / 2, "2": 5 / 6, "3": 1})
    assert summary["fast_p"] == pytest.approx(
        {"0.0": 3 / 6, "0.5": 3 / 6, "0.8": 2 / 6, "1.0": 2 / 6, "1.5": 1 / 6, "2.0": 1 / 6}
    )
    assert (summary["fast_p_first_sample"]["1.0"], summary["fast_p_sound_problems"]["0.0"]) == pytest.approx(
        (1 / 2, 2 / 3)
    )
    assert (summary["weak_problems"], summary["accepted_on_weak_problems"]) == (
        {"level1/19_ReLU": "the input passes"},
        1,
    )
    assert scripted.baselines_timed == 2

    evaluations, baselines = desk.read("eval_results.json"), desk.read("baseline_time.json")["level1"]
    assert {
        problem: [(each["sample_id"], each["compiled"], each["correctness"], each["runtime"]) for each in samples]
        for problem, samples in evaluations.items()
    } == {
        "1": [(0, True, True, 0.04), (1, True, False, -1.0), (2, True, True, 0.15)],
        "19": [(0, False, False, -1.0), (1, True, True, 0.08), (2, True, False, -1.0)],
    }
    first = desk.results()["level_1_problem_1_sample_0"]
    assert baselines["1_Double.py"]["mean"] == first["baseline_us"] / 1000
    assert evaluations["1"][0]["runtime_stats"].keys() == {"mean", "std", "min", "max", "num_trials"}
    assert desk.read("pass_at_k_results.json")["problems"]["19"]["pass@2"] == pytest.approx(2 / 3)
    signed = verify_record(first["record"], f"{paths.personal_key()}.pub", submission=kernel(1, 1, 0))
    assert (signed.speedup, signed.options.precision) == (first["speedup"], 0.01)


def test_a_folder_of_runs_keeps_each_run_and_level_apart(desk):
    for name, script in {kernel(1, 1, 0, "runs/a"): "10", kernel(2, 1, 0, "runs/a"): "wrong_answer"}.items():
        desk.write(name, f"# {script}")
    desk.write(kernel(1, 1, 0, "runs/records"), "# 1000")
    desk.write("runs/a/notes.py", "")
    summary = desk.summary("--plot", "out/fast_p.svg", source="runs")
    a1, a2, renamed = summary["groups"]
    assert (a1, a2) == ("a/level1", "a/level2")
    assert [each["fast_p"]["1.0"] for each in summary["groups"].values()] == [1 / 2, 0, 0]
    assert [desk.read(f"{name}/eval_results.json")["1"][0]["runtime"] for name in (a1, a2, renamed)] == [0.01, -1, 1]
    assert (summary["pass_at_k"], summary["skipped"], len(desk.results())) == ({"1": pytest.approx(2 / 5)}, 1, 3)
    assert "a/level1: fast_0 50.0%" in (desk.out / "fast_p.svg").read_text()


def test_a_sample_is_never_graded_on_another_levels_problem(desk):
    desk.write(kernel(1, 19, 0), "# 10")
    desk.write(kernel(2, 19, 0), "# 10")
    desk.summary(source="run")
    assert desk.verdicts() == {
        "level_1_problem_19_sample_0": "accepted",
        "level_2_problem_19_sample_0": "problem_error",
    }


def test_bad_lines_are_named_and_stop_nothing(desk, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_LINE_BYTES", 10_000)
    good = b'{"id": %b, "problem": "1_Double", "source": "# 10 \xc3\xa9", "reward": NaN}'
    lines = [b"\xef\xbb\xbf" + good % b'"a"', b"", b"{", b"[]", b'{"id": "b"}', good % b'"a"', b"\xff", b"[" * 9000]
    lines += [b"x" * 30_000, good % b'""', good % b"null", good % (b"9" * 30), good % b"7"]
    (desk.folder / "in.jsonl").write_bytes(b"\r\n".join(lines))
    code, out, err = desk.batch("--json")
    assert (code, desk.verdicts()) == (0, {"a": "accepted", 7: "accepted"})
    assert [each["where"] for each in json.loads(out)["skipped_entries"]] == [f"line {n}" for n in range(3, 13)]
    assert "Skipped line 6 of in.jsonl. Its id 'a' is that of line 1." in err
    assert [each["sample_id"] for each in desk.read("eval_results.json")["1"]] == [0, 1]


def test_every_sample_ends_in_one_result_and_one_record(desk):
    desk.write_lines(
        ("empty", "1_Double", None),
        ("binary", "1_Double", "\0"),
        ("lost", "../in.jsonl", "# 10"),
        ("flaky", "1_Double", "# grader_error 10"),
        ("bug", "1_Double", "# raise"),
        *((name, "1_Double", "# 10") for name in ("../up", "A", "a", "é" * 200, HOSTILE)),
    )
    code, out, _ = desk.batch()
    failed = {name: verdict for name, verdict in desk.verdicts().items() if verdict != "accepted"}
    assert failed == {"empty": "build_error", "binary": "build_error", "lost": "problem_error", "bug": "grader_error"}
    assert (code, len(desk.results())) == (3, 10)
    assert "The grader failed on 1 sample" in out


def test_names_stay_text_in_the_terminal(desk, scripted):
    scripted.weak["1_Double"] = (HOSTILE,)
    lines = [
        {"id": HOSTILE + run, "problem": "1_Double", "source": "# 10", "run": run} for run in (HOSTILE, "..", "..")
    ]
    desk.write("in.jsonl", "\n".join(map(json.dumps, lines)))
    code, out, err = desk.batch("--plot", "plot.png")
    assert code == 0 and "[bold red]" in out and "[bold red]" in err
    assert not set(CONTROLS) & set(out + err)
    assert len(list(desk.out.glob("*/eval_results.json"))) == 2


def test_a_resumed_batch_grades_only_the_rest_over_the_same_baseline(desk, scripted):
    desk.write_lines(*((n, "1_Double", "# interrupt 10" if n == 9 else "# 10") for n in range(20)))
    assert desk.batch("--jobs", 1)[0] == 130
    finished = desk.results()
    assert 0 < len(finished) < 20
    with open(desk.out / "results.jsonl", "ab") as journal:
        journal.write(b'{"id": 19, "verdict": "acc')
    (desk.out / "records" / ".0123456789abcdef.tmp").touch()
    before = len(scripted.graded)

    assert desk.summary()["samples"] == 20
    assert len(scripted.graded) - before == 20 - len(finished)
    assert {name: line for name, line in desk.results().items() if name in finished} == finished
    assert {line["baseline_us"] for line in desk.results().values()} == {100}


def test_what_changed_or_was_damaged_is_graded_again(desk, scripted):
    samples = {name: [name, "1_Double", "# 10"] for name in ("damaged", "same", "edited", "no record", "removed")}
    samples |= {
        "new problem": ["new problem", "1_Triple", "# 10"],
        "host": ["host", "1_Double", "# raise raise raise 10"],
    }
    desk.write_lines(*samples.values())
    assert desk.batch()[0] == 3
    (desk.folder / desk.results()["no record"]["record"]).unlink()
    journal = desk.out / "results.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'{"id":"damaged"', b"\0\xff"))
    samples["edited"][2] = "# wrong_answer"
    del samples["removed"]
    desk.write_lines(*samples.values())
    desk.write("problems/level2/1_Triple.py", (desk.folder / "problems/level1/1_Double.py").read_text())
    before = len(scripted.graded)

    assert desk.summary()["verdicts"] == {"accepted": 5, "wrong_answer": 1}
    assert sorted(scripted.graded[before:]) == ["damaged", "edited", "host", "new problem", "no record"]
    assert len(desk.results()) == 7


@pytest.mark.parametrize("older", [{"clock": {"name": "outside"}}, {"checks_version": 1}])
def test_what_an_older_clock_timed_or_older_checks_judged_is_graded_again(desk, scripted, older):
    desk.write_lines(("old", "1_Double", "# 10"))
    desk.summary()
    journal = desk.out / "results.jsonl"
    (line,) = desk.results().values()
    journal.write_text(json.dumps(line | older) + "\n")
    desk.write_lines(("old", "1_Double", "# 10"), ("new", "1_Double", "# 10"))
    before = len(scripted.graded)

    assert "Grading 1 sample again" in desk.batch()[2]
    desk.summary()
    assert sorted(scripted.graded[before:]) == ["new", "old"]
    assert {line["clock"]["version"] for line in desk.results().values()} == {CLOCK_VERSION}


def test_a_device_that_fails_stops_the_batch_and_blames_nobody(desk, scripted):
    desk.write_lines(*((n, "1_Double", "# break_device 10" if n == 5 else "# 10") for n in range(12)))
    code, _, err = desk.batch("--jobs", 1)
    assert (code, set(desk.verdicts().values())) == (3, {"accepted"})
    assert "The device check failed" in err
    scripted.unfit = False
    assert desk.summary()["verdicts"] == {"accepted": 12}


def test_samples_are_built_while_another_is_graded(desk, scripted):
    both_built, overlapped = threading.Barrier(3), []
    scripted.on_build = lambda job: job != "0" and both_built.wait(60)
    scripted.on_judge = lambda options: options.job == "0" and overlapped.append(both_built.wait(60))
    desk.write_lines(*((n, "1_Double", "# 10") for n in range(3)))
    assert desk.summary("--jobs", 2)["verdicts"] == {"accepted": 3}
    assert len(overlapped) == 1


def test_each_gpu_grades_one_sample_at_a_time(desk, scripted, monkeypatch):
    cards = [types.SimpleNamespace(name="NVIDIA H100", uuid=name, node="no node") for name in "ab"]
    monkeypatch.setattr("grader.host.gpus.visible_gpus", lambda: cards)
    monkeypatch.setattr("grader.host.devices.choose", lambda name: cards[int(name.partition(":")[2] or 0)])
    pair, used = threading.Barrier(2), []
    scripted.on_judge = lambda options: (used.append(options.device), pair.wait(60))
    desk.write_lines(*((n, "1_Double", "# 10") for n in range(6)))
    assert desk.summary(device="all")["settings"]["device_type"] == "H100"
    assert scripted.baselines_timed == 2
    assert [sorted(used[n : n + 2]) for n in (0, 2, 4)] == [["cuda:0", "cuda:1"]] * 3
    assert all(line["options"]["kernel_share"] for line in desk.results().values())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--mode", "test"], 'made with mode "ranked", not "test"'),
        (["--case-arg", "precision=fp16"], "made with case_args [], not"),
        (["--case-arg", "precision=fp4"], "No sample's problem could be loaded"),
        (["--problems", "out"], "There is no problem named '1_Double'"),
        (["--out", "in.jsonl"], "Cannot use the output folder in.jsonl"),
        (["--out", "run"], "it holds eval_results.json, which no batch wrote"),
        (["--jobs", "0"], "must be from 1"),
        (["--plot", "plot.txt"], "must end in"),
        (["--device-type", "H100"], "needs --queue"),
    ],
)
def test_a_bad_request_is_refused_and_loses_nothing(desk, flags, words):
    desk.write_lines(("a", "1_Double", "# 10"))
    desk.write("run/eval_results.json", "{}")
    desk.summary()
    before = desk.files()
    code, _, err = desk.batch(*flags)
    assert (code, words in err) == (2, True), err
    assert desk.files() == before


@pytest.mark.parametrize(
    ("data", "words"), [(b"\n", "holds no sample"), ("{}".encode("utf-16"), "UTF-16"), (None, "no such file")]
)
def test_an_input_with_nothing_to_grade_is_refused(desk, data, words):
    if data:
        (desk.folder / "in.jsonl").write_bytes(data)
    code, _, err = desk.batch()
    assert (code, words in err, desk.out.exists()) == (2, True, False), err


def test_two_batches_cannot_share_a_folder(desk):
    desk.write_lines(("a", "1_Double", "# 10"))
    desk.summary()
    with open(desk.out / ".lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another batch is running in it" in desk.batch()[2]


def test_a_runs_folder_may_give_the_level_that_its_files_leave_out(desk):
    desk.write("opus_level2_0903/problem_1_kernel.py", "# 10")
    desk.summary(source="opus_level2_0903")
    assert desk.results()["problem_1"]["problem"]["name"] == "1_Triple"


def test_a_problem_that_goes_missing_costs_no_result(desk):
    desk.write_lines(("a", "1_Double", "# 10"), ("b", "1_Triple", "# 10"), ("c", "5_Late", "# 10"))
    desk.summary()
    (desk.folder / "problems/level2/1_Triple.py").rename("problems/level2/5_Late.py")
    assert desk.summary()["verdicts"] == {"accepted": 3}


def test_kernelbenchs_files_move_to_subfolders_only_for_a_second_level(desk):
    samples = [("a", "1_Double", "# 10"), ("typo", "1_Duoble", "# 10")]
    for more, places in (([], ["."]), ([("b", "1_Triple", "# 10")], ["level1", "level2"])):
        desk.write_lines(*samples, *more)
        desk.summary()
        assert sorted(str(path.parent.relative_to(desk.out)) for path in desk.out.rglob("eval_results.json")) == places
