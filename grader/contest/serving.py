"""Runs a contest: the site, the dispatcher, and the workers on this machine."""

import gc
import importlib
from collections.abc import Sequence

from grader.contest.dispatch import Dispatcher
from grader.contest.rules.overview import warnings
from grader.contest.rules.versions import Say, admit_new
from grader.contest.store.config import own_queue
from grader.contest.store.database import Contest
from grader.contest.web.app import make_app
from grader.contest.web.rendering import compile_templates
from grader.contest.web.site import Site
from grader.errors import UsageError
from grader.host import devices
from grader.queue import Queue
from grader.web.serving import Threads, bind, listen, only_server, run_app


def serve(contest: Contest, host: str, port: int, url: str | None, workers: Sequence[str] | None, say: Say) -> None:
    """Until SIGTERM or Ctrl-C. `workers` are their devices: by default this machine's, if the contest can use it."""
    device = contest.config.local_device(workers[0] if workers else None)
    for each in workers or ():
        if not _suits(contest, each):
            raise UsageError(f"The contest runs on {contest.config.device_type}, and {each} is no such device.")
    if workers is None:
        workers = [device] if _suits(contest, device) else []
        if not workers:
            say(f"This machine has no {contest.config.device_type}, so entries wait for workers on other machines.")
    url = url or own_queue(contest.folder)
    with (
        only_server(contest.folder / "serve.lock", f"Another server is running {contest.folder} already."),
        bind(host, port) as listener,
        Queue(url, patient=True) as queue,
        Threads() as threads,
    ):
        for each in workers:
            threads.keep_worker(["contest", "work", str(contest.folder)], url, each)
        admit_new(contest, device, say)
        with contest.reading() as connection:
            for warning in warnings(contest, connection):
                say(warning)
        site = Site(contest, Dispatcher(contest, queue, devices.device_type(device)), device)
        _warm_up(site)
        threads.start(site.dispatcher.run)
        say(f"{contest.config.name} is at {listen(listener, host)}")
        run_app(make_app(site), listener)


def _warm_up(site: Site) -> None:
    """Do now what would otherwise hold up the first requests."""
    importlib.import_module("dbos")
    compile_templates()
    for name in site.contest.config.problems:
        site.boards.get(name)
    gc.freeze()  # Or each full collection would walk all of that again.


def _suits(contest: Contest, device: str) -> bool:
    gpu = devices.choose(device)
    names = (devices.device_type(device), *((gpu.name, gpu.uuid) if gpu else ()))
    return contest.config.device_type is None or contest.config.device_type.lower() in map(str.lower, names)
