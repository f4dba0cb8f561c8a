"""`grade submit` and `grade result` with --server."""

import dataclasses
import os
import shlex
from typing import Any

import click
import msgspec

from grader.cli.output import UNFINISHED, check_outputs, print_failure, print_json, print_result
from grader.client.server import Server
from grader.core.result import Progress, Result
from grader.core.submission import Submission
from grader.core.text import one_line
from grader.errors import GraderError, UsageError
from grader.records.storing import check_record_path, write_record
from grader.report.progress import progress_bar


def submit(url: str, path: str, problem: str, mode: str, *, wait: bool, record: str | None, as_json: bool) -> int:
    server, submission = Server.logged_in(url), Submission.from_path(path)
    check_outputs({"record": record}, [path])
    if record is not None and mode == "profile":
        raise UsageError("A profile has no record.")
    if record is not None:
        check_record_path(record, None)
    entry = server.enter(submission, problem, mode)
    if wait:
        if not as_json:
            click.echo(one_line(f"Received: {server.address}/entries/{entry}"), err=True)
        return show(url, str(entry), timeout=float("inf"), record=record, as_json=as_json)
    if as_json:
        print_json({"id": entry})
    else:
        click.echo(entry)
    return 0


def show(url: str, entry: str, *, timeout: float, record: str | None, as_json: bool) -> int:
    """Exits as `grade` does for the verdict."""
    server = Server.logged_in(url)
    check_outputs({"record": record}, [])
    try:
        with progress_bar() as advance:
            status = server.wait(entry, timeout, lambda seen: advance(_step(seen)) if advance else None)
        result = msgspec.convert(status.get("result"), Result | None)
    except KeyboardInterrupt:
        again = shlex.join(["grade", "result", entry, "--server", server.address, "--wait"])
        click.echo(one_line(f"Entry {entry} goes on. To see its result: {again}"), err=True)
        raise
    except msgspec.ValidationError as error:
        raise GraderError(f"The server's answer cannot be read: {error}. It may run a newer grader.") from None
    about = {"id": status.get("id"), "state": status["state"]}
    if result is None:
        place = f", in place {status['place']} of the queue" if status.get("place") else ""
        message = one_line(f"Entry {entry} is {status['state']}{place}.")
        if as_json:
            print_failure(message, None, **about, place=status.get("place"))
        else:
            click.echo(message)
        return UNFINISHED
    if record is not None:
        write_record(record, server.record(entry))
    result = dataclasses.replace(result, record=record and os.path.abspath(record))
    print_result(result, as_json, **about)
    if result.replay_seed and not result.accepted and not as_json:
        click.echo(one_line(f"To get the problem for that, see {server.address}/entries/{entry}"))
    return int(result.verdict.exit_code)


def _step(status: dict[str, Any]) -> Progress:
    if status.get("progress"):
        return msgspec.convert(status["progress"], Progress)
    nobody = ", with no live worker" if status.get("workers") == 0 else ""
    return Progress(
        stage=f"waiting in place {status['place']}{nobody}" if status.get("place") else str(status["state"])
    )
