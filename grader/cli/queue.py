"""`grade submit`, `grade worker` and `grade result`. The queue is imported late, so that --help needs no extra."""

import contextlib
import dataclasses
import functools
import logging
import math
import os
import signal
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import click

from grader.cli.flags import (
    case_arg_option,
    case_option,
    device_option,
    key_option,
    memory_limit_option,
    timeout_option,
    weak_isolation_option,
)
from grader.cli.output import UNFINISHED, check_outputs, json_option, print_failure, print_json, result_json
from grader.core.options import Options
from grader.core.text import count, one_line, plain
from grader.errors import Cancelled, GraderError, UsageError

if TYPE_CHECKING:
    from grader.queue import JobStatus
    from grader.queue.runner import Load
    from grader.queue.worker import Worker

_queue = functools.partial(
    click.option,
    "--queue",
    "url",
    envvar="GRADER_QUEUE",
    show_envvar=True,
    metavar="URL",
    help="sqlite:///FILE, or a PostgreSQL URL.",
)
_queue_option, optional_queue_option = _queue(required=True), _queue()
_server_option = click.option("--server", metavar="URL", help="A contest that you have logged in to.")
ahead_option = click.option(
    "--ahead", type=click.IntRange(0, 64), metavar="N", help="Hold N more jobs, to keep a GPU busy. Default: 1."
)


def _stop_event(_context: click.Context, _flag: click.Parameter, at_end_of_input: bool) -> threading.Event:
    stop = threading.Event()

    def watch() -> None:
        while os.read(0, 1024):
            pass
        stop.set()

    if at_end_of_input:
        threading.Thread(target=watch, daemon=True).start()
    return stop


stop_option = click.option("--until-stdin-closes", "stop", is_flag=True, hidden=True, callback=_stop_event)
"""For a server's own worker, which then cannot outlive it."""


@click.command()
@click.argument("path", metavar="SUBMISSION")
@click.option("--problem", required=True, metavar="NAME", help="A problem that the workers have.")
@optional_queue_option
@_server_option
@click.option("--no-wait", is_flag=True, help="With --server: print the entry's ID, and do not wait for its result.")
@click.option("--record", metavar="FILE", help="With --server: write the signed record here.")
@click.option(
    "--device-type", metavar="cpu|H100|...", help="The workers' type or exact model. Default: this machine's."
)
@click.option("--priority", type=click.Choice(["high", "normal", "low"]), default="normal", help="high goes first.")
@click.option("--user", metavar="NAME", help="Whose submission it is, for the record.")
@click.option("--id", "job", metavar="ID", help="The job's ID. The same ID twice is one job.")
@click.option(
    "--mode",
    type=click.Choice(["ranked", "test", "benchmark", "profile"]),
    default="ranked",
    help="test only checks. With --server, benchmark times it without ranking, and profile lists its kernels.",
)
@case_option
@timeout_option
@memory_limit_option
@case_arg_option
@click.option("--kernel", metavar="NAME", help="The function to call, for a pygpubench problem.")
@json_option
def submit(
    path: str,
    problem: str,
    url: str | None,
    server: str | None,
    no_wait: bool,
    record: str | None,
    device_type: str | None,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Put SUBMISSION, a file or a folder, on a queue, and print the job's ID.

    With --server, enter it in that contest instead, wait for its result, and exit as `grade` does.
    """
    if server is not None:
        from grader.cli import remote

        _refuse_flags({"url", "device_type", *chosen} - {"mode"}, "cannot go with --server: the contest decides that")
        return remote.submit(server, path, problem, chosen["mode"], wait=not no_wait, record=record, as_json=as_json)
    _refuse_flags({"no_wait", "record"}, "needs --server")
    if chosen["mode"] not in ("ranked", "test"):
        raise UsageError(f"--mode {chosen['mode']} needs --server.")
    url = _required(url)
    from grader.core.submission import Submission
    from grader.queue import Queue

    about_job = {name: chosen.pop(name) for name in ("priority", "case_args", "kernel")}
    options, submission = Options(**chosen), Submission.from_path(path)
    if submission.flaw:
        raise UsageError(submission.flaw)
    if device_type is None:
        from grader.host import devices

        device_type = devices.device_type("auto")
    with Queue(url) as queue:
        status = queue.status(queue.submit(submission, problem, options, device_type=device_type, **about_job))
    if as_json:
        print_json({"job": status.job})
    else:
        click.echo(one_line(status.job))
        if status.state == "waiting" and not status.workers:
            click.echo(_describe(status), err=True)
    return 0


@click.command()
@click.argument("job")
@optional_queue_option
@_server_option
@click.option("--record", metavar="FILE", help="Write the job's signed record here.")
@click.option("--wait", is_flag=True, help="Wait until the job has finished.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Wait, but for no longer than this.")
@json_option
def result(
    job: str, url: str | None, server: str | None, record: str | None, wait: bool, timeout: float | None, as_json: bool
) -> int:
    """Show what became of JOB. Exits as `grade` does for its verdict, or with 4 if it has not finished."""
    if timeout is not None and not timeout >= 0:
        raise UsageError(f"The timeout must be 0 seconds or more, not {timeout}.")
    patience = (math.inf if wait else 0.0) if timeout is None else timeout
    if server is not None:
        from grader.cli import remote

        _refuse_flags({"url"}, "cannot go with --server")
        return remote.show(server, job, timeout=patience, record=record, as_json=as_json)
    url = _required(url)
    from grader.queue.address import parse_address
    from grader.records.storing import write_record

    file = parse_address(url).file
    check_outputs({"record": record}, [f"{file}{suffix}" for suffix in ("", "-wal", "-shm") if file])
    status = _wait(url, job, patience)

    if status.result is None or status.record is None:
        if as_json:
            print_failure(_describe(status), None, job=job, state=status.state, place=status.place)
        else:
            click.echo(_describe(status))
        return UNFINISHED
    if record is not None:
        write_record(record, status.record)
    finished = dataclasses.replace(status.result, record=record and os.path.abspath(record))
    if as_json:
        print_json(result_json(finished) | {"job": job, "state": status.state})
    else:
        from grader.report.terminal import show_result

        show_result(finished)
    return finished.verdict.exit_code


def _required(url: str | None) -> str:
    if url is None:
        raise UsageError("Name a contest with --server URL, or a queue with --queue URL or GRADER_QUEUE.")
    return url


def _refuse_flags(names: set[str], why: str) -> None:
    context = click.get_current_context()
    for flag in context.command.params:
        if flag.name in names and context.get_parameter_source(flag.name) is click.core.ParameterSource.COMMANDLINE:
            raise UsageError(f"{flag.opts[0]} {why}.")


def _wait(url: str, job: str, timeout: float) -> "JobStatus":
    """The database may be restarting just as the command starts, too."""
    from grader.queue import Queue
    from grader.queue.outage import Patience

    started = time.monotonic()
    patience = Patience(timeout, warn=lambda error: click.echo(f"{plain(str(error))} Trying again.", err=True))
    with patience.call(Queue, url, create=False) as queue:
        return queue.wait(job, timeout - (time.monotonic() - started))


def _describe(status: "JobStatus") -> str:
    if status.state == "cancelled":
        return f"Job {one_line(status.job)} was cancelled."
    if status.state == "running":
        return f"Job {one_line(status.job)} has not finished: it is running."
    workers = count(status.workers, f"live {one_line(status.device_type)} worker")
    place = f"in place {status.place}"
    return f"Job {one_line(status.job)} has not finished: it is waiting {place}, and the queue has {workers}."


@click.command()
@click.argument("job")
@_queue_option
def cancel(job: str, url: str) -> int:
    """Withdraw JOB, and stop its grading. Exits with 1 if it had finished already."""
    from grader.queue import Queue

    with Queue(url, create=False) as queue:
        cancelled = queue.cancel(job)
    click.echo(f"Job {one_line(job)} {'is cancelled' if cancelled else 'had finished, and keeps its record'}.")
    return 0 if cancelled else 1


@click.command()
@_queue_option
@device_option
@key_option
@click.option("--problems", multiple=True, metavar="PATH", help="Also offer the problems in this folder. May repeat.")
@ahead_option
@click.option("--drain", is_flag=True, help="End once no job of this type is waiting or held by a dead worker.")
@weak_isolation_option
@stop_option
def worker(
    url: str,
    key: str | None,
    problems: Sequence[str],
    ahead: int | None,
    drain: bool,
    stop: threading.Event,
    **chosen: Any,
) -> NoReturn:
    """Grade the queue's jobs of this device's type.

    SIGTERM or Ctrl-C hands back the job in progress and exits with 0. A device that fails its check exits with 3.
    """
    from grader.queue.opening import from_shelf

    work(url, key, Options(**chosen), from_shelf(problems), stop, ahead=ahead, drain=drain)


def work(
    url: str,
    key: str | None,
    options: Options,
    load: "Load",
    stop: threading.Event,
    *,
    ahead: int | None,
    drain: bool = False,
) -> NoReturn:
    """Turn this process into a worker, until `stop` is set or a signal comes."""
    from grader.queue.opening import open_worker

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None if stop.is_set() else stop.set())
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("grader").setLevel(logging.INFO)

    code = 0
    with contextlib.suppress(Cancelled), open_worker(url, key, options, stop, load, ahead) as opened:
        code = _run(opened, drain)
    os._exit(code)


def _run(worker: "Worker", drain: bool) -> int:
    """Nothing may be raised from here on: the process could not end in the usual way. See `Worker`."""
    try:
        worker.run(drain=drain)
    except GraderError as error:
        click.echo(f"grade: {plain(str(error))}", err=True)
        return 3
    except Exception:
        logging.exception("This is a fault in the grader.")
        return 3
    return 0
