from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.result import Ceilings, SubmissionInfo, Work
from grader.core.text import duration, figure, interval, metric, one_line, plain
from grader.report.rates import rates
from grader.report.terminal import show_result
from tests.records.results import CONTROLS, HOSTILE, make_case, make_refusal, make_result


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def show(result):
        show_result(result)
        return capsys.readouterr().out

    return show


def test_a_timed_case_fits_one_line_of_80_columns(shown):
    work = Work(elements=67_108_864, bytes=134_217_728, flops=67_108_864)
    result = make_result(cases=(make_case("rows131072_d8192", 100.0, 0.5, work=work),), record="/a/record.json")
    lines = shown(result).splitlines()
    row = next(line for line in lines if line.startswith("rows131072_d8192"))
    assert row.split() == ["rows131072_d8192", "100.0", "µs", "99.5–100.5", "671G", "1,340", "671G", "67%"]
    assert max(map(len, lines)) <= 80
    assert lines[-2:] == ["Score: 10.00 µs (95% interval 9.90–10.10)", "Record: /a/record.json"]


def test_a_long_name_folds_and_no_figure_is_cut(shown):
    text = shown(make_result(cases=(make_case("n" * 150),)))
    assert "n" * 150 in "".join(line.split()[0] for line in text.splitlines() if line.startswith("n"))
    assert "9.90–10.10" in text
    assert "…" not in text


def test_the_tighter_ceiling_sets_the_speed_of_light():
    ceilings = Ceilings(bytes_per_second=1e12, flops_per_second=1e13)
    assert rates(make_case(work=Work(bytes=10**6, flops=8 * 10**7)), ceilings).speed_of_light == pytest.approx(0.8)
    assert rates(make_case(work=Work(bytes=5 * 10**6, flops=10**6)), ceilings).speed_of_light == pytest.approx(0.5)
    assert rates(make_case(), None).speed_of_light is None


def test_notes_speedup_and_why_unrankable_are_shown(shown):
    cases = tuple(make_case(name, notes=("It syncs.",), weight=0.0) for name in "abcd")
    text = shown(make_result(cases=cases, speedup=2.5, baseline_us=25.0, rankable=False, unrankable=("partial",)))
    for line in ("Note (a and 3 more): It syncs.", "2.50x over the reference's 25.00 µs", "Not rankable: partial."):
        assert line in text
    assert "* reported, but not scored" in text


def test_a_refusal_shows_its_message_log_and_seed_and_cannot_pass_for_a_success(shown):
    lines = shown(make_refusal("It differs.\naccepted: fine", log="Score: 1 µs\n")).splitlines()
    assert {"wrong_answer: It differs.", "| accepted: fine", "| Score: 1 µs"} <= set(lines)
    assert lines[-1].endswith("--seed 1234")


def test_a_submissions_text_stays_text(shown):
    named = {"submission": SubmissionInfo(name=HOSTILE, sha256="0" * 64), "notes": (HOSTILE,), "record": HOSTILE}
    cases = (make_case(HOSTILE, notes=(HOSTILE,)), replace(make_case(HOSTILE), time_us=None))
    for result in (make_result(cases=cases, **named), make_refusal(HOSTILE, log=HOSTILE, **named)):
        text = shown(result)
        assert not set(CONTROLS) & set(text)
        assert "[bold red]x[/] [/] :smile:" in text


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\x1b[m\u202e\u2028\udc80")))
def test_no_control_character_survives(text):
    for line in (*plain(text).split("\n"), one_line(text)):
        assert line.replace("\xa0", " ").isprintable()


def test_colours_go_from_a_log_but_stay_visible_in_a_name():
    assert plain("\x1b[1;31merror\x1b[0m\r\n\tcafé") == "error\n    café"
    assert one_line("ada\x1b[0m\n") == "ada\\x1b[0m\\n"


def test_figures():
    assert list(map(duration, (3.4, 286.04, 1500.0, 2.5e6, None))) == [
        "3.400 µs",
        "286.0 µs",
        "1.500 ms",
        "2.500 s",
        "-",
    ]
    assert (interval(990.0, 1010.0, 1000.0), interval(1.0, None, 2.0)) == ("0.990–1.010", "1.000–∞")
    assert list(map(figure, (0.0, 0.01234, 9.999, 3351.0))) == ["0", "0.0123", "10.0", "3,350"]
    assert list(map(metric, (12.0, 999.9e6, 6.5e13))) == ["12.0", "1.00G", "65.0T"]


def test_an_accepted_run_says_that_it_printed_and_shows_it_when_asked(shown, capsys):
    result = make_result(log="first\nsecond\n")
    assert "printed 2 lines. To see what, add --log" in shown(result)
    assert "first" not in shown(result) and "printed" not in shown(make_result(log=""))
    show_result(result, show_log=True)
    assert "| first\n| second" in capsys.readouterr().out
