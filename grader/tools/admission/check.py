"""`grade problem check`, as a function."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from grader.core.problem import Problem
from grader.core.text import nearest
from grader.errors import ProblemError
from grader.formats.choose import choose
from grader.formats.native.describe import FORMAT, SPEC_FILE, read_spec
from grader.grading.engine import Engine
from grader.host.devices import device_type
from grader.tools.admission import judge
from grader.tools.admission.findings import OTHER_TESTS, TESTS, Evidence, Finding, Report
from grader.tools.admission.submissions import judge_submissions
from grader.tools.admission.template import judge_template


def check_problem(
    engine: Engine,
    name_or_path: str | os.PathLike[str],
    device: str = "auto",
    on_finding: Callable[[Finding], None] = lambda finding: None,
    case_args: tuple[str, ...] = (),
) -> Report:
    """A faulty problem gives a report that has not passed. An unknown problem or device is a `UsageError`."""
    kind = device_type(device)
    try:
        problem = choose(os.fspath(name_or_path), "", case_args, None)
        spec = read_spec(Path(problem.path)) if problem.format == FORMAT else None
        waived, declared, needs = (spec.waived, spec.precisions, spec.needs) if spec else ({}, None, {})
        _check_waivers(waived)
        evidence = gather_evidence(engine, problem, device)
    except ProblemError as error:
        on_finding(finding := Finding("runs", "fail", str(error)))
        return Report(problem=os.fspath(name_or_path), device=kind, passed=False, findings=(finding,))

    findings: list[Finding] = []

    def report(more: Iterable[Finding]) -> None:
        for each in more:
            if each.test in waived:
                each = Finding(each.test, "skip", f"Waived: {waived[each.test]}")
            findings.append(each)
            on_finding(each)

    checked, skipped = (tuple(case.name for case in evidence.cases if case.checked is side) for side in (True, False))
    shares = judge.tolerance_used(evidence)
    if checked:
        report([Finding("runs", "pass", "The generator, the reference and the checker run.")])
    else:
        report([Finding("runs", "fail", "Every case is marked large. Add a small one, or check on a GPU.")])
    report(Finding("rankable", "warn", reason) for reason in problem.unrankable)
    report([judge_template(problem)])
    report(judge.judge_tests(evidence))
    report([judge.judge_precisions(evidence, declared), judge.judge_tolerance(shares, declared)])
    report([judge.judge_floor(evidence.cases, problem.flops_type), judge.judge_host_reach(evidence.cases)])
    if checked:
        report(judge_submissions(engine, problem, device, kind != "cpu", needs))
    return Report(
        problem=problem.name,
        device=kind,
        passed=all(each.status != "fail" for each in findings),
        findings=tuple(findings),
        cases=checked,
        skipped_cases=skipped,
        tolerance_used=shares,
        precisions=judge.passing_precisions(evidence),
    )


def gather_evidence(engine: Engine, problem: Problem, device: str) -> Evidence:
    return msgspec.convert(
        engine.inspect(problem, "grader.tools.admission.referee.probes:collect", device=device), Evidence
    )


def _check_waivers(waived: Mapping[str, str]) -> None:
    known = [*TESTS, *OTHER_TESTS]
    for test, reason in waived.items():
        if test not in known:
            raise ProblemError(f"{SPEC_FILE}: admission.waive names no test {test!r}. {nearest(test, known)}")
        if not reason.strip():
            raise ProblemError(f"{SPEC_FILE}: admission.waive.{test} must give a reason.")
