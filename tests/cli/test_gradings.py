"""The commands that grade, on the CPU, through the real sandbox."""

import contextlib
import csv
import json
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

import grader
from grader.cli.main import run
from grader.cli.output import check_outputs
from grader.core.result import Clock, Host, Verdict
from grader.host.paths import personal_key
from grader.records.record import verify_record
from tests.records.results import make_result

RIGHT = "import torch\ndef relu(x, out):\n    torch.where(x > 0, x, x.new_zeros(()), out=out)\n"
WRONG = "def relu(x, out):\n    print('[red]hello\\x1b[2J')\n    out.copy_(x)\n"
ON_CPU = ["--problem", "relu", "--device", "cpu"]
ONE_CASE = [*ON_CPU, "--case", "1024x1024"]


@pytest.fixture
def grade(warm, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, on the warm grader, and gives its exit code and stdout."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(grader, "Grader", lambda key: contextlib.nullcontext(warm))
    Path("right.py").write_text(RIGHT)
    Path("wrong.py").write_text(WRONG)
    return lambda *args: (run(list(args)), capsys.readouterr().out)


def test_real_results_and_records_fit_their_schemas(grade):
    result_schema, record_schema = (json.loads(grade("schema", name)[1]) for name in ("result", "record"))
    statement_schema = {"$ref": "#/$defs/Statement", "$defs": record_schema["$defs"]}
    for name, expected in (("right.py", (0, "accepted")), ("wrong.py", (1, "wrong_answer"))):
        code, out = grade("--json", *ONE_CASE, "--user", "ada", "--job", "7", "--record", "record.json", name)
        result, envelope = json.loads(out), json.loads(Path("record.json").read_text())
        assert (code, result["verdict"]) == expected
        jsonschema.validate(result, result_schema)
        jsonschema.validate(envelope, record_schema)
        jsonschema.validate(json.loads(b64decode(envelope["payload"])), statement_schema)
        signed = verify_record("record.json", f"{personal_key()}.pub", submission=name)
        assert signed.to_json() == result | {"record": None}
        assert (signed.options.user, signed.options.job, signed.complete) == ("ada", "7", False)
    jsonschema.validate(json.loads(grade("absent.py", *ON_CPU, "--json")[1]), result_schema)


def test_the_seed_that_a_failure_prints_replays_it(grade):
    code, first = grade("wrong.py", *ONE_CASE, "--mode", "test")
    assert code == 1
    assert "| [red]hello\\x1b[2J" in first
    seed = first.partition("--seed ")[2].split()[0]
    _, again = grade("wrong.py", *ONE_CASE, "--mode", "test", "--seed", seed)
    _, fresh = grade("wrong.py", *ONE_CASE, "--mode", "test")
    first, again, fresh = (
        text.partition("wrong_answer")[2].partition("--seed")[0][:200] for text in (first, again, fresh)
    )
    assert first == again != fresh


def test_profile_mode_lists_the_work_writes_a_trace_and_signs_nothing(grade):
    code, out = grade("right.py", *ONE_CASE, "--mode", "profile", "--json")
    result = json.loads(out)
    assert (code, result["record"]) == (0, None)
    assert "aten::where" in {kernel["name"] for kernel in result["cases"][0]["profile"]["kernels"]}
    assert "1024x1024: call 1" in {
        event["name"] for event in json.loads(Path(result["trace"]).read_text())["traceEvents"]
    }
    check_outputs({"trace": result["trace"]}, [])  # a later trace may replace it


TUNED = "import time, torch\nPAUSE = 0\ndef relu(x, out):\n    time.sleep(PAUSE)\n" + RIGHT.splitlines()[-1]
QUICK = [*ON_CPU, "--sweep", "shape=[64]", "--precision", "0.5"]


def test_compare_sweeps_defines_and_holds_a_kernel_to_a_record(grade):
    Path("tuned.py").write_text(TUNED)
    code, out = grade("compare", "tuned.py", *QUICK, "--define", "PAUSE=0,0.05", "--json")
    records = {each["name"]: each["record"] for each in json.loads(out)["submissions"]}
    assert (code, list(records)) == (0, ["tuned.py PAUSE=0", "tuned.py PAUSE=0.05", "reference"])
    quick, slow, reference = (verify_record(each, f"{personal_key()}.pub") for each in records.values())
    assert [each.options.defines for each in (quick, slow, reference)] == [("PAUSE=0",), ("PAUSE=0.05",), ()]
    assert "PAUSE=0.05" in grade("verify", records["tuned.py PAUSE=0.05"], "--key", f"{personal_key()}.pub")[1]

    against = ["compare", "tuned.py", *QUICK, "--against"]
    code, out = grade(*against, records["tuned.py PAUSE=0"], "--define", "PAUSE=0.05", "--json")
    assert (code, json.loads(out)["slower"]) == (1, ["shape=[64]"])
    code, out = grade(*against, records["tuned.py PAUSE=0.05"])
    assert code == 0 and "No case is slower" in out


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        ({"host": Host(device="NVIDIA H100")}, "another card"),
        ({"host": Host(device="cpu", card="GPU-1")}, "another card"),
        ({"problem": make_result().problem}, "another problem"),
        ({"verdict": Verdict.WRONG_ANSWER}, "has no time"),
        ({"clock": Clock(name="cpu", cache="untouched", version=1)}, "another clock"),
    ],
)
def test_a_record_that_does_not_compare_is_refused(grade, warm, changed, why):
    problem = replace(make_result().problem, sha256=grader.load_problem("relu").sha256)
    fitting = make_result(problem=problem, host=Host(device="cpu"))
    Path("old.json").write_bytes(warm.pool.sign(replace(fitting, **changed)).record)
    code, out = grade("compare", "right.py", *QUICK, "--against", "old.json", "--json")
    assert code == 2 and why in json.loads(out)["message"]


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--against", "right.py"], "Cannot compare against"),
        (["wrong.py", "--against", "x"], "one submission"),
        (["--slower-by", "0.1"], "needs --against"),
        (["--against", "x", "--slower-by", "nan"], "a share"),
        (["--define", "BLOCK=1,2"], "no line `BLOCK = ...`"),
        (["--define", "BLOCK"], "NAME=VALUE"),
    ],
)
def test_compare_names_a_slip_before_it_grades(grade, warm, flags, why):
    warm.pool.load_key()
    code, out = grade("compare", "right.py", *flags, *ON_CPU, "--json")
    assert code == 2 and why in json.loads(out)["message"]


def test_compare_says_why_it_has_no_time_to_show(grade):
    code, out = grade("compare", "right.py", *ON_CPU, "--case", "length333")
    assert code == 0 and "only checked" in out


def test_compare_sweeps_sizes_and_leaves_a_wrong_submission_unranked(grade):
    flags = ["--sweep", "shape=[64,64],[512,512]", "--plot", "plot.png", "--csv", "table.csv", "--json"]
    code, out = grade("compare", "right.py", "wrong.py", *ON_CPU, *flags)
    compared = json.loads(out)
    assert code == 1
    verdicts = {each["name"]: each["verdict"] for each in compared["submissions"]}
    assert verdicts == {"right.py": "accepted", "wrong.py": "wrong_answer", "reference": "accepted"}
    assert [{row["submission"] for row in case["times"]} for case in compared["cases"]] == [
        {"right.py", "reference"}
    ] * 2
    signed = verify_record(compared["submissions"][0]["record"], f"{personal_key()}.pub")
    assert [case.work.elements for case in signed.cases if case.time_us] == [64 * 64, 512 * 512]
    assert not signed.rankable
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader(Path("table.csv").read_text().splitlines()))
    assert [row["verdict"] for row in rows] == ["accepted"] * 4 + ["wrong_answer"]
