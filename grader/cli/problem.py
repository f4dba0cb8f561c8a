"""`grade problem`: list, show and template for contestants; new and check for organisers."""

import dataclasses
import os
import shlex
from pathlib import Path
from typing import Any

import click

from grader.cli.flags import case_arg_option, device_option
from grader.cli.output import json_option, print_json
from grader.core.options import Options
from grader.core.problem import Case, Problem
from grader.core.text import count, one_line, plain
from grader.core.values import json_value
from grader.errors import ProblemError, UsageError
from grader.formats import table, templates
from grader.formats.catalog import Catalog
from grader.formats.find import installed_problems, load_problem, locate, missing_problems
from grader.formats.starter import write_starter
from grader.tools.admission.findings import Finding, Report

_COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "skip": None}
_RANKINGS = {"geomean": "the weighted geometric mean of", "mean": "the weighted mean of", "last": "the last of"}
_COMPILED = {"cuda": ".cu:", "cpp": ".cpp:", "mojo": ".mojo:"}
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
    listed = {row["name"] for row in rows}
    rows += [{"name": name, "error": why} for name, why in missing_problems().items() if name not in listed]
    if as_json:
        print_json({"problems": rows})
        return
    width = max((len(row["name"]) for row in rows), default=0)
    for row in rows:
        about = f"cannot be loaded: {row['error']}" if "error" in row else row["title"]
        click.echo(one_line(f"{row['name']:<{width}}  {about}".rstrip()))


@problem.command()
@_name_argument
@click.option("--hidden", is_flag=True, help="Also show the names and parameters of hidden cases.")
@json_option
def show(name: str, hidden: bool, as_json: bool) -> None:
    """Show a problem's statement, cases and limits."""
    found = load_problem(name)
    found = found if hidden else _without_hidden_details(found)
    entry = found.c_entry
    compiled = {each: entry.declaration(each) for each in _COMPILED} if entry else {}
    if as_json:
        details = {key: getattr(found, key) for key in ("statement", "cases", "limits", "ranking", "cache")}
        print_json(_summary(found) | json_value(details) | {"declarations": compiled})
        return
    width = max((len(case.name) for case in found.cases), default=0)
    limits = found.limits
    lines = [
        found.statement.strip() or f"# {found.title or found.name}",
        "",
        f"Define: {found.signature}",
        *(f"{_COMPILED[each]:<8}{' '.join(text.split())}" for each, text in compiled.items()),
        f"Score:  {_RANKINGS[found.ranking]} the scored cases' median times, with a {found.cache} L2 cache",
        f"Limits: {limits.build_seconds:g} s to load and compile, {limits.run_seconds:g} s for all later calls, "
        f"{limits.memory_mib:,} MiB of host memory",
        "Cases:" if found.cases else "Cases:  listed by the problem's code when it is graded",
        *(f"  {case.name:<{width}}  {_role(case):<18}  {_parameters(case)}".rstrip() for case in found.cases),
    ]
    click.echo(plain("\n".join(lines)))


@problem.command()
@_name_argument
@click.option(
    "--language", type=click.Choice(templates.LANGUAGES), default="python", help="Save as .py, .cu, .cpp or .mojo."
)
def template(name: str, language: str) -> None:
    """Print a submission to start from."""
    click.echo(plain(templates.template(load_problem(name), language)).rstrip("\n"))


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
    """Run the admission tests on a problem, or on every problem in a folder. Exits with 1 if any fails."""
    from grader.grading.engine import Engine
    from grader.host.devices import device_type
    from grader.tools.admission.check import check_problem

    Options(device=device)
    kind = device_type(device)
    several = _problems_in(name)
    with Engine() as engine:
        if not several:
            report = check_problem(engine, name, device, _ignore if as_json else _show_finding, case_args)
            if as_json:
                print_json(json_value(report))
            else:
                click.echo(plain(f"\n{_conclusion(report)}"))
            return 0 if report.passed else 1
        reports = []
        for label, path in several.items():
            try:
                report = check_problem(engine, path, device, _ignore, case_args)
            except UsageError as error:  # such as a --case-arg that this one lacks: the rest still get their turn
                findings = (Finding("runs", "fail", str(error)),)
                report = Report(problem=label, device=kind, passed=False, findings=findings)
            reports.append(report := dataclasses.replace(report, problem=label))
            if not as_json:
                _show_briefly(report)
    failed = sum(not each.passed for each in reports)
    if as_json:
        print_json({"passed": not failed, "problems": json_value(reports)})
    else:
        click.echo(f"\nOf {count(len(reports), 'problem')}, {len(reports) - failed} passed and {failed} failed.")
    return 1 if failed else 0


def _problems_in(name: str) -> dict[str, Path]:
    """The problems under a folder that is not itself a problem. Empty for any other name."""
    try:
        path = locate(name)
        return Catalog(path).problems() if os.path.isdir(path) and not table.format_of(path) else {}
    except ProblemError:  # the check of that one problem reports it
        return {}


def _without_hidden_details(found: Problem) -> Problem:
    """Hidden cases as results show them, so that what `show` prints can be handed to contestants."""
    hidden = [case for case in found.cases if case.hidden]
    bare = [dataclasses.replace(case, name=f"hidden {at}", params={}, large=False) for at, case in enumerate(hidden, 1)]
    return dataclasses.replace(found, cases=(*(case for case in found.cases if not case.hidden), *bare))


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


def _ignore(_finding: Finding) -> None:
    pass


def _show_briefly(report: Report) -> None:
    click.echo(one_line(_conclusion(report)))
    for finding in report.findings:
        if finding.status in ("warn", "fail"):
            _show_finding(finding)


def _conclusion(report: Report) -> str:
    failures, warnings = (sum(each.status == status for each in report.findings) for status in ("fail", "warn"))
    outcome = "passes" if report.passed else f"fails {count(failures, 'test')}"
    text = f"{report.problem} {outcome} on {report.device}, with {count(warnings, 'warning')}."
    if report.skipped_cases:
        text += f" Check on a GPU too, for the large cases: {', '.join(report.skipped_cases)}."
    return text
