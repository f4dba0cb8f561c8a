import contextlib
import json

import pytest

from grader import Options, Submission, load_problem
from grader.cli.main import run


@pytest.fixture(scope="session")
def relu():
    return load_problem("relu")


@pytest.fixture
def check(engine, relu):
    """Grade source, or a `Submission`, on one small case of relu."""

    def judge(source, name="mine.py", *, problem=relu, build=None, **options):
        submission = source if isinstance(source, Submission) else Submission.from_source(source, name)
        options = Options(**{"device": "cpu", "mode": "test", "cases": ("length333",)} | options)
        return engine.judge(submission, problem, options, build=build)

    return judge


@pytest.fixture
def grade_build(tmp_path, capsys, monkeypatch, engine):
    """`grade build --json` in this process, on the warm engine."""
    monkeypatch.setattr("grader.grading.engine.Engine", lambda: contextlib.nullcontext(engine))

    def build(source, name, *args):
        (tmp_path / name).write_text(source)
        code = run(["build", str(tmp_path / name), "--problem", "relu", "--json", *map(str, args)])
        return code, json.loads(capsys.readouterr().out)

    return build
