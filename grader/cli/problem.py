"""`grade problem`: list, show and template for contestants; new and check for organisers."""

import shlex
from pathlib import Path
from typing import Any

import click

from grader.admission.findings import Finding, Report
from grader.cli.flags import case_arg_option, device_option
from grader.cli.output import json_option, print_json
from grader.core.options import Options
from grader.core.problem import Case, Problem
from grader.core.text import count, one_line, plain
from grader.core.values import json_value
from grader.errors import ProblemError, UsageError
from grader.formats.find import installed_problems, load_problem
from grader.formats.native.starter import write_starter

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "skip": None}
_RANKINGS = {"geomean": "the weighted geometric mean of", "mean": "the weighted mean of", "last": "the last of"}
_name_argument = click.argument("name", metavar="NAME|PATH")


@click.group()
def problem() -> None:
    """List, show, start or check problems."""


@problem.command("list")
@json_option
def list_problems(as_json: bool) -> None:
    """List the bundled and installed problems."""
    rows = []
    for name, path in installed_problems().items():
        try:
            rows.append({**_summary(load_problem(path)), "name": name})
        except (ProblemError, UsageError) as error:  # one broken package must not hide the rest
            rows.append({"name": name, "path": str(path), "error": str(error)})
    if as_json:
        print_json({"problems": rows})
        return
    width = max((len(row["name"]) for row in rows), default=0)
    for row in rows:
        about = f"cannot be loaded: {row['error']}" if "error" in row else row["title"]
        click.echo(one_line(f"{row['name']:<{width}}  {about}".rstrip()))


@problem.command()
@_name_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a problem's statement, cases and limits."""
    found = load_problem(name)
    if as_json:
        details = {key: getattr(found, key) for key in ("statement", "cases", "limits", "ranking", "cache")}
        print_json(_summary(found) | json_value(details))
        return
    width = max((len(case.name) for case in found.cases), default=0)
    limits = found.limits
    lines = [
        found.statement.strip() or f"# {found.title or found.name}",
        "",
        f"Define: {found.signature}",
        f"Score:  {_RANKINGS[found.ranking]} the scored cases' median times, with a {found.cache} L2 cache",
        f"Limits: {limits.build_seconds:g} s to load and compile, {limits.run_seconds:g} s for all later calls, "
        f"{limits.memory_mib:,} MiB of host memory",
        "Cases:" if found.cases else "Cases:  listed by the problem's code when it is graded",
        *(f"  {case.name:<{width}}  {_role(case):<18}  {_parameters(case)}".rstrip() for case in found.cases),
    ]
    click.echo(plain("\n".join(lines)))


@problem.command()
@_name_argument
def template(name: str) -> None:
    """Print a submission to start from."""
    found = load_problem(name)
    if not found.template:
        raise UsageError(f"The problem {found.name} has no template. A submission must define: {found.signature}")
    click.echo(plain(found.template).rstrip("\n"))


@problem.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def new(folder: Path) -> None:
    """Write a small working problem to DIR."""
    write_starter(folder)
    path = shlex.quote(str(folder) if len(folder.parts) > 1 else f"./{folder}")
    click.echo(
        plain(f"Wrote a problem to {folder}. Edit problem.toml and problem.py, then: grade problem check {path}")
    )


@problem.command()
@_name_argument
@device_option
@case_arg_option
@json_option
def check(name: str, device: str, case_args: tuple[str, ...], as_json: bool) -> int:
    """Run the admission tests on a problem. Exits with 1 if it fails any."""
    from grader.admission.check import check_problem
    from grader.clerk.engine import Engine

    Options(device=device)
    with Engine() as engine:
        report = check_problem(engine, name, device, (lambda finding: None) if as_json else _show_finding, case_args)
    if as_json:
        print_json(json_value(report))
    else:
        click.echo(plain(_conclusion(report)))
    return 0 if report.passed else 1


def _summary(found: Problem) -> dict[str, Any]:
    return {key: getattr(found, key) for key in ("name", "title", "format", "signature", "sha256", "path")}


def _role(case: Case) -> str:
    if not case.timed:
        return "checked only"
    return f"scored, weight {case.weight:g}" if case.weight else "timed, not scored"


def _parameters(case: Case) -> str:
    return ", ".join(f"{key}={value}" for key, value in case.params.items())


def _show_finding(finding: Finding) -> None:
    status = click.style(finding.status, fg=_COLOURS[finding.status], dim=finding.status == "skip")
    click.echo(f"{status}  {finding.test:<18} " + plain(finding.message).replace("\n", "\n" + " " * 25))


def _conclusion(report: Report) -> str:
    failures, warnings = (sum(each.status == status for each in report.findings) for status in ("fail", "warn"))
    outcome = "passes" if report.passed else f"fails {count(failures, 'test')}"
    text = f"\n{report.problem} {outcome} on {report.device}, with {count(warnings, 'warning')}."
    if report.skipped_cases:
        text += f" Check on a GPU too, for the large cases: {', '.join(report.skipped_cases)}."
    return text
