import pytest

from grader import Options, Submission, load_problem


@pytest.fixture(scope="session")
def relu():
    return load_problem("relu")


@pytest.fixture
def check(engine, relu):
    """Grade source, or a `Submission`, on one small case of relu."""

    def run(source, name="mine.py", *, problem=relu, build=None, **options):
        submission = source if isinstance(source, Submission) else Submission.from_source(source, name)
        options = Options(**{"device": "cpu", "mode": "test", "cases": ("length333",)} | options)
        return engine.judge(submission, problem, options, build=build)

    return run
