import concurrent.futures
import dataclasses

import pytest
import torch

from grader import Options, load_problem
from grader.core.result import Verdict
from grader.grading.baseline import Baselines, speedup_interval
from tests.records.results import make_refusal, make_result


class Judge:
    def __init__(self, *results):
        self.results, self.asked = list(results), []

    def __call__(self, submission, problem, options):
        self.asked.append((submission, options))
        return self.results.pop(0)


def ranked(**options):
    return make_result(10, 0.4, options=Options(**{"device": "cpu", "baseline": "reference"} | options))


def test_relative_errors_add_in_quadrature():
    assert speedup_interval(make_result(1000, 3), make_result(500, 2)) == pytest.approx((1.99, 2.01), abs=1e-4)
    unbounded = make_result(1000, 3, score_high_us=None)
    assert speedup_interval(unbounded, make_result(500, 2))[1] is None
    assert speedup_interval(make_result(500, 2), unbounded)[0] == 0


def test_a_baseline_is_shared_by_users_and_threads_but_not_by_clocks():
    baselines, problem, judge = Baselines(), load_problem("relu"), Judge(make_result(20), make_result(50))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(
                lambda user: baselines.with_speedup(
                    ranked(user=user, job=user, received=f"202{user}-01-01T00:00:00Z"), problem, judge
                ),
                "1234",
            )
        )
    assert {(result.speedup, result.cases[0].baseline_us) for result in results} == {(2, 20)}
    assert judge.asked[0][1].user is None
    assert baselines.with_speedup(ranked(launch_overhead=True, timeout=5), problem, judge).speedup == 5
    assert judge.asked[1][1].timeout == problem.limits.build_seconds
    assert baselines.with_speedup(ranked(baseline="auto"), problem, judge).speedup is None


def test_a_baseline_by_another_version_of_the_clock_is_timed_again(monkeypatch):
    baselines, problem, judge = Baselines(), load_problem("relu"), Judge(make_result(20), make_result(50))
    assert baselines.with_speedup(ranked(), problem, judge).speedup == 2
    monkeypatch.setattr("grader.grading.baseline.CLOCK_VERSION", 99)
    assert baselines.with_speedup(ranked(), problem, judge).speedup == 5


def test_only_a_failure_of_the_host_is_tried_again():
    baselines, problem = Baselines(), load_problem("relu")
    verdicts = [Verdict.RULE_VIOLATION, Verdict.GRADER_ERROR, Verdict.WRONG_ANSWER]
    judge = Judge(*(dataclasses.replace(make_refusal(), verdict=verdict) for verdict in verdicts))
    results = [baselines.with_speedup(ranked(), problem, judge) for _ in range(3)]
    assert "(grader_error)" in results[0].notes[0]
    assert "(wrong_answer)" in results[1].notes[0] == results[2].notes[0]
    assert all(result.accepted and result.speedup is None for result in results)


@pytest.mark.parametrize("source", ["def f(x):\n    return x + 1", "from torch.nn import ReLU as f"])
def test_torch_compile_wraps_a_function_or_a_model(source, monkeypatch):
    compiled, judge = [], Judge(make_result())
    problem = dataclasses.replace(load_problem("relu"), baseline=source, entry="f")
    Baselines().with_speedup(ranked(baseline="torch.compile"), problem, judge)
    monkeypatch.setattr(torch, "compile", lambda function, **_: lambda x: compiled.append(x) or function(x))
    names = {}
    exec(judge.asked[0][0].source, names)
    function = names["f"]() if isinstance(names["f"], type) else names["f"]
    assert function(torch.ones(1)) > 0 and len(compiled) == 1
