"""`grade api`."""

import logging
from typing import Any

import click

from grader.cli.contest_folder import require_extra, say
from grader.cli.flags import key_option, weak_isolation_option
from grader.cli.queue import optional_queue_option
from grader.errors import UsageError


@click.command()
@click.option("--problems", multiple=True, metavar="PATH", help="Also offer the problems in this folder. May repeat.")
@click.option("--device", "devices", multiple=True, metavar="cuda:N|cpu", help="May repeat. Default: every GPU.")
@click.option(
    "--ahead", type=click.IntRange(0, 64), default=63, metavar="N", help="As for grade worker, on a GPU. Default: 63."
)
@click.option("--no-worker", is_flag=True, help="Leave all grading to workers that you start yourself.")
@click.option("--device-type", metavar="cpu|H100|...", help="The workers that get its jobs. Default: this machine's.")
@optional_queue_option
@key_option
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other than loopback needs --token-file.")
@click.option("--port", type=click.IntRange(0, 65535), default=8001, show_default=True, help="0 takes a free one.")
@click.option("--token-file", metavar="FILE", help="Callers must give the token in it. A new file gets a new one.")
@click.option("--max-waiting", type=click.IntRange(1), default=4096, show_default=True, help="Then it answers 429.")
@click.option("--keep-days", type=float, default=7, show_default=True, help="How long a job is kept once it ends.")
@click.option(
    "--gym-case-arg",
    "gym_case_args",
    multiple=True,
    metavar="KEY=VALUE",
    help="For KernelGYM's routes. Any replaces the default, atol=0.01 and rtol=0.01.",
)
@weak_isolation_option
def api(devices: tuple[str, ...], no_worker: bool, url: str | None, keep_days: float, **given: Any) -> None:
    """Serve gradings over HTTP, to a backend or a trainer.

    It starts a worker on each device. Without --queue, the queue is a SQLite file among your own grader's files.
    """
    if no_worker and (devices or given["key"] or given["allow_weak_isolation"]):
        raise UsageError("--device, --key and --allow-weak-isolation are for workers, so not for --no-worker.")
    if not 0 < keep_days <= 36500:
        raise UsageError(f"--keep-days must be above 0 and at most 36500, not {keep_days}.")
    require_extra("grade api", "prometheus_client")
    from grader.api.service import Settings
    from grader.api.serving import Deployment, serve
    from grader.formats.find import parse_case_args
    from grader.formats.kernelbench.describe import read_case_args
    from grader.grading.machine import name_devices
    from grader.host.devices import device_type, why_no_gpu
    from grader.queue.job import check_device_type

    named = name_devices(devices or ["cpu" if why_no_gpu() else "all"])
    settings = Settings(
        problems=given.pop("problems"),
        device_type=given.pop("device_type") or device_type(named[0]),
        max_waiting=given.pop("max_waiting"),
        keep_seconds=keep_days * 86400,
        gym_case_args=given.pop("gym_case_args"),
    )
    check_device_type(settings.device_type)
    read_case_args(parse_case_args(settings.gym_case_args))
    logging.basicConfig(format="%(asctime)s %(message)s")
    serve(Deployment(queue=url, devices=[] if no_worker else named, **given), settings, say)
