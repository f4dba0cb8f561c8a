"""The commands that grade, on the CPU, through the real sandbox."""

import contextlib
import csv
import json
from base64 import b64decode
from pathlib import Path

import jsonschema
import pytest

import grader
from grader.cli.main import run
from grader.cli.output import check_outputs
from grader.host.paths import personal_key
from grader.records.record import verify_record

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
