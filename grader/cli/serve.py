"""`grade serve`."""

import logging

import click

from grader.cli.contest_folder import folder_argument, open_contest, say
from grader.cli.queue import optional_queue_option
from grader.core.options import Options
from grader.errors import UsageError


@click.command()
@folder_argument
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@optional_queue_option
@click.option("--device", "devices", multiple=True, metavar="cuda:N|cpu", help="Start a worker here. May be repeated.")
@click.option("--no-worker", is_flag=True, help="Leave all grading to workers that you start yourself.")
def serve(folder: str, host: str, port: int, url: str | None, devices: tuple[str, ...], no_worker: bool) -> None:
    """Run the site of the contest in DIR, with a worker on this machine. New problems take their admission tests first.

    Without --queue, the queue is a SQLite file in DIR.
    """
    if devices and no_worker:
        raise UsageError("--device starts a worker, so it cannot go with --no-worker.")
    for device in devices:
        Options(device=device)
    with open_contest(folder) as contest:
        from grader.contest import serving

        logging.basicConfig(format="%(asctime)s %(message)s")
        serving.serve(contest, host, port, url, () if no_worker else devices or None, say)
