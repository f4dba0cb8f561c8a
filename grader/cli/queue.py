"""`grade submit`, `grade worker` and `grade result`. The queue is imported late, so that --help needs no extra."""

import contextlib
import dataclasses
import logging
import os
import signal
import threading
from typing import TYPE_CHECKING, Any, NoReturn

import click

from grader.cli.flags import (
    case_option,
    device_option,
    key_option,
    memory_limit_option,
    timeout_option,
    weak_isolation_option,
)
from grader.cli.output import check_outputs, json_option, print_failure, print_json, result_json
from grader.core.options import Options
from grader.core.text import count, one_line, plain
from grader.errors import Cancelled, GraderError, UsageError

if TYPE_CHECKING:
    from grader.queue import JobStatus
    from grader.queue.worker import Worker

UNFINISHED = 4

_queue_option = click.option(
    "--queue",
    "url",
    required=True,
    envvar="GRADER_QUEUE",
    show_envvar=True,
    metavar="URL",
    help="sqlite:///FILE, or a PostgreSQL URL.",
)


@click.command()
@click.argument("path", metavar="SUBMISSION")
@click.option("--problem", required=True, metavar="NAME", help="A problem that the workers have installed.")
@_queue_option
@click.option("--device-type", metavar="cpu|H100|...", help="Which workers may take it. Default: this machine's type.")
@click.option("--user", metavar="NAME", help="Whose submission it is, for the record.")
@click.option("--id", "job", metavar="ID", help="The job's ID. The same ID twice is one job.")
@click.option("--mode", type=click.Choice(["ranked", "test"]), default="ranked", help="test only checks.")
@case_option
@timeout_option
@memory_limit_option
@json_option
def submit(path: str, problem: str, url: str, device_type: str | None, as_json: bool, **chosen: Any) -> int:
    """Put SUBMISSION, a Python file or a folder, on a queue, and print the job's ID."""
    from grader.core.submission import Submission
    from grader.queue import Queue

    options, submission = Options(**chosen), Submission.from_path(path)
    if device_type is None:
        from grader.host import devices

        device_type = devices.device_type("auto")
    with Queue(url) as queue:
        status = queue.status(queue.submit(submission, problem, options, device_type=device_type))
    if as_json:
        print_json({"job": status.job})
    else:
        click.echo(one_line(status.job))
        if status.state == "waiting" and not status.workers:
            click.echo(_describe(status), err=True)
    return 0


@click.command()
@click.argument("job")
@_queue_option
@click.option("--record", metavar="FILE", help="Write the job's signed record here.")
@click.option("--wait", is_flag=True, help="Wait until the job has finished.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Wait, but for no longer than this.")
@json_option
def result(job: str, url: str, record: str | None, wait: bool, timeout: float | None, as_json: bool) -> int:
    """Show what became of JOB. Exits as `grade` does for its verdict, or with 4 if it has not finished."""
    from grader.core.files import write_atomically
    from grader.queue import Queue
    from grader.queue.address import parse_address

    if timeout is not None and not timeout >= 0:
        raise UsageError(f"The timeout must be 0 seconds or more, not {timeout}.")
    file = parse_address(url).file
    check_outputs({"record": record}, [f"{file}{suffix}" for suffix in ("", "-wal", "-shm") if file])
    with Queue(url, create=False) as queue:
        status = queue.wait(job, timeout) if wait or timeout else queue.status(job)

    if status.result is None or status.record is None:
        if as_json:
            print_failure(_describe(status), None, job=job, state=status.state)
        else:
            click.echo(_describe(status))
        return UNFINISHED
    if record is not None:
        write_atomically(record, status.record)
    finished = dataclasses.replace(status.result, record=record and os.path.abspath(record))
    if as_json:
        print_json(result_json(finished) | {"job": job, "state": status.state})
    else:
        from grader.report.terminal import show_result

        show_result(finished)
    return finished.verdict.exit_code


def _describe(status: "JobStatus") -> str:
    if status.state == "running":
        return f"Job {one_line(status.job)} has not finished: it is running."
    workers = count(status.workers, f"live {one_line(status.device_type)} worker")
    return f"Job {one_line(status.job)} has not finished: it is waiting, and the queue has {workers}."


@click.command()
@_queue_option
@device_option
@key_option
@click.option("--drain", is_flag=True, help="End once no job of this type is waiting or held by a dead worker.")
@weak_isolation_option
def worker(url: str, device: str, key: str | None, drain: bool, allow_weak_isolation: bool) -> NoReturn:
    """Grade the queue's jobs of this device's type, one at a time.

    SIGTERM or Ctrl-C hands back the job in progress and exits with 0. A device that fails its check exits with 3.
    """
    from grader.queue.opening import open_worker

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None if stop.is_set() else stop.set())
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("grader.queue").setLevel(logging.INFO)

    options = Options(device=device, allow_weak_isolation=allow_weak_isolation)
    code = 0
    with contextlib.suppress(Cancelled), open_worker(url, key, options, stop) as opened:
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
