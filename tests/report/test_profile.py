import json

import pytest

from grader.report.profile import MAX_TEXT, chrome_trace, read_profile
from grader.report.terminal import show_result
from tests.records.results import CONTROLS, HOSTILE, make_case, make_result

KERNEL = {"name": HOSTILE, "launches": 2, "median_us": 1.5, "total_us": 3.0}
EVENT = {"name": "x" * 10_000, "category": "kernel", "lane": HOSTILE, "start_us": 1, "duration_us": 2, "ph": "?"}
PROFILE = {"calls": 5, "kernels": [KERNEL], "events": [EVENT]}


def test_only_checked_fields_reach_the_trace_and_the_terminal(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    result = make_result(cases=(make_case(profile=PROFILE),))
    process, lane, event = json.loads(chrome_trace(result))["traceEvents"]
    assert process["args"] == {"name": "1024x1024"}
    assert event == {
        "ph": "X",
        "name": "x" * MAX_TEXT,
        "cat": "kernel",
        "pid": 1,
        "tid": 1,
        "ts": 1,
        "dur": 2,
        "args": {},
    }
    show_result(result)
    text = capsys.readouterr().out
    assert "3.000 µs in kernels for each call" in text
    assert not set(CONTROLS) & set(text + lane["args"]["name"])


@pytest.mark.parametrize(
    "forged",
    [
        {},
        PROFILE | {"kernels": "many"},
        PROFILE | {"kernels": [KERNEL | {"total_us": -1}]},
        PROFILE | {"kernels": [KERNEL | {"median_us": 1e308}]},
        PROFILE | {"events": [EVENT | {"lane": ["a"]}]},
        PROFILE | {"events": [EVENT | {"start_us": float("nan")}]},
    ],
)
def test_a_forged_profile_is_reported_and_left_out(forged, capsys):
    result = make_result(cases=(make_case(profile=forged),))
    assert read_profile(result.cases[0]) is None
    assert json.loads(chrome_trace(result))["traceEvents"] == []
    show_result(result)
    assert "malformed" in capsys.readouterr().out
