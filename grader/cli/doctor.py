"""`grade doctor`."""

import click

from grader.cli.flags import device_option
from grader.cli.output import json_option, print_json
from grader.core.options import Options
from grader.core.text import one_line
from grader.core.values import json_value

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@device_option
@json_option
def doctor(device: str, as_json: bool) -> None:
    """Try this host's isolation, GPU and clock. Exits with 1 if a check fails, but not for a warning."""
    from grader.grading.engine import Engine
    from grader.tools.doctor import examine

    checks = []
    with Engine() as engine:
        for check in examine(engine, Options(device=device).device):
            checks.append(check)
            if not as_json:
                status = click.style(f"{check.status:4}", fg=_COLOURS[check.status])
                click.echo(f"{status} {check.name:14} {one_line(check.detail)}")
                if check.next_step:
                    click.echo(f"{'':19} → {check.next_step}")
    healthy = all(check.status != "fail" for check in checks)
    if as_json:
        print_json({"healthy": healthy, "checks": json_value(checks)})
    raise SystemExit(0 if healthy else 1)
