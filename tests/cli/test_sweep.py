import pytest

from grader.cli.compare import labels
from grader.cli.sweep import parse_sweep, swept_problem, variants
from grader.errors import UsageError
from grader.formats.find import load_problem


def timed_params(problem, text, patterns=()):
    return [case.params for case in swept_problem(problem, parse_sweep(text), patterns).cases if case.timed]


def test_a_sweep_copies_a_scored_case_keeps_the_checks_and_is_not_rankable():
    problem = load_problem("nvfp4_swizzle")
    swept = swept_problem(problem, parse_sweep(" rows = 256, 512,256"), ())
    assert [(case.name, case.params) for case in swept.cases if case.timed] == [
        ("rows=256", {"rows": 256, "d": 8192}),
        ("rows=512", {"rows": 512, "d": 8192}),
    ]
    assert [case for case in swept.cases if not case.timed] == [case for case in problem.cases if not case.timed]
    assert swept.unrankable
    assert timed_params(problem, "rows=7", ("*_d1024",)) == [{"rows": 7, "d": 1024}]
    assert timed_params(problem, "rows,d=64") == [{"rows": 64, "d": 64}]


@pytest.mark.parametrize(
    "text",
    [
        "rows",
        "rows=",
        "=1",
        "rows=0",
        "rows=-1",
        "rows=1k",
        "rows=true",
        "rows=[[1]]",
        "rows=1e99",
        "rows=1]",
        "rows=" + "1," * 64 + "1",
    ],
)
def test_a_malformed_sweep_shows_an_example(text):
    with pytest.raises(UsageError, match="such as rows=256"):
        parse_sweep(text)


@pytest.mark.parametrize(
    ("text", "patterns", "message"),
    [("row=1", (), "It has: rows, d"), ("rows=1.5", (), "same kind"), ("rows=1", ("nope",), "no timed case")],
)
def test_a_sweep_that_does_not_fit_the_problem_says_why(text, patterns, message):
    with pytest.raises(UsageError, match=message):
        timed_params(load_problem("nvfp4_swizzle"), text, patterns)


def test_every_submission_gets_a_label_of_its_own():
    paths = ["/a/k.py", "/b/k.py", "/x.py", "/x.py", "/reference"]
    assert labels(paths) == ["a/k.py", "b/k.py", "x.py", "x.py #2", "reference #2"]


def test_defines_combine_and_a_comma_inside_a_value_stays():
    assert variants(()) == [()]
    assert variants(("A=1, 2,1", "B=(1,2),'x,y'")) == [(f"A={a}", f"B={b}") for a in "12" for b in ("(1,2)", "'x,y'")]
    with pytest.raises(UsageError, match="81 combinations"):
        variants(tuple(f"{name}=1,2,3" for name in "ABCD"))
