import csv
import io
from xml.etree import ElementTree

import pytest

from grader.core.result import Clock, Work
from grader.errors import UsageError
from grader.report.comparison import Contender, compare_results, comparison_csv, comparison_json
from grader.report.plot import draw_plot, plot_format, sizes
from grader.report.terminal import show_comparison
from tests.records.results import CONTROLS, HOSTILE, make_case, make_refusal, make_result

COMPARISON = compare_results(
    [
        Contender("_close.py", make_result(10.1)),
        Contender("wrong.py", make_refusal(cases=(make_case(time_us=1.0),))),
        Contender(HOSTILE, make_result(10.0)),
        Contender("reference", make_result(40.0), reference=True),
    ]
)


def test_rows_are_ordered_and_compared_with_the_reference_and_each_other():
    rows = comparison_json(COMPARISON)["cases"][0]["times"]
    assert [(row["submission"], row["speedup"], row["too_close_to"]) for row in rows] == [
        (HOSTILE, 4.0, ("_close.py",)),
        ("_close.py", 40 / 10.1, (HOSTILE,)),
        ("reference", 1.0, ()),
    ]
    assert COMPARISON.exit_code == 1


def test_without_a_sound_reference_the_first_accepted_submission_is_the_baseline():
    entrants = [
        Contender("a", make_result(20.0)),
        Contender("b", make_result(5.0)),
        Contender("ref", make_refusal(), True),
    ]
    comparison = compare_results(entrants)
    assert (comparison.baseline, comparison.scores[0].speedup, comparison.exit_code) == ("a", 4.0, 3)


def test_a_wrong_submission_is_shown_as_wrong_and_has_no_time(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    show_comparison(COMPARISON)
    text = capsys.readouterr().out
    assert text.count("wrong.py") == 1
    assert "wrong.py is not ranked.\nwrong_answer: 3 of 8" in text
    assert text.count("too close to call") == 4
    assert not set(CONTROLS) & set(text)


@pytest.mark.parametrize("label", [HOSTILE, "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a,"=1'])
def test_no_csv_cell_is_a_formula(label):
    entrants = [Contender(label, make_result()), Contender("b", make_result()), Contender(f"{label} ", make_refusal())]
    text = comparison_csv(compare_results(entrants)).decode()
    for delimiter in ",;":
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
        assert len(rows) == 4
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    first, _, refused = csv.DictReader(io.StringIO(text))
    assert (first["time_us"], first["gigabytes_per_second"][:3]) in {("10.0", "800"), ("10.0", "799")}
    assert (refused["verdict"], refused["time_us"]) == ("wrong_answer", "")


def test_the_plot_names_every_accepted_entrant_as_text():
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    svg = ElementTree.fromstring(draw_plot(COMPARISON, "svg"), parser)
    texts = {node.text.strip() for node in svg.iter(ElementTree.Comment)}
    assert {"_close.py", "reference", "problem size (elements)"} <= texts
    assert "wrong.py" not in texts
    assert not any("script" in str(node.tag) for node in svg.iter())
    with pytest.raises(UsageError, match=r"\.png"):
        plot_format("plot.bmp")


def test_size_is_the_swept_parameter_or_else_what_the_problem_counts():
    cases = [make_case("a", params={"n": 4, "shape": [2]}, work=Work(bytes=32))]
    assert sizes(cases, ("n",)) == ("n", {"a": 4})
    assert sizes(cases, ("shape",)) == ("problem size (bytes)", {"a": 32})


def test_erratic_calls_are_neither_tied_with_nor_close_to_a_far_faster_kernel():
    clock = Clock(name="outside", error_us=0.4)
    scores = {"erratic": (1000.0, 900.0), "steady": (110.0, 0.5), "twin": (110.3, 0.5), "near": (110.9, 0.5)}
    rows = compare_results([Contender(name, make_result(*each, clock=clock)) for name, each in scores.items()]).scores
    assert [(row.submission, row.rank, row.too_close_to) for row in rows] == [
        ("steady", 1, ("twin", "near")),
        ("twin", 1, ("steady", "near")),
        ("near", 3, ("steady", "twin")),
        ("erratic", 4, ()),
    ]


def test_a_cases_note_is_shown_beside_the_comparison(capsys):
    floored = make_result(10.0, cases=(make_case(time_us=10.0, notes=("Under the floor.",)),))
    show_comparison(compare_results([Contender("mine.py", floored)]))
    assert f"(mine.py in {floored.cases[0].name}): Under the floor." in capsys.readouterr().out
