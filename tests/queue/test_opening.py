"""One worker to a GPU."""

import os
import threading

import pytest

from grader.core.options import Options
from grader.core.result import Host
from grader.core.submission import Submission
from grader.errors import UsageError
from grader.host import devices
from grader.host.gpus import Gpu
from grader.queue import opening


def test_a_gpu_takes_one_worker_under_any_of_its_names_and_auto_is_pinned(monkeypatch, sqlite_url):
    gpus = [Gpu(f"test-{os.getpid()}-{number}") for number in range(2)]
    monkeypatch.setattr(devices, "why_no_gpu", lambda: None)
    for module in (devices, opening):
        monkeypatch.setattr(module, "visible_gpus", lambda: gpus)
    monkeypatch.setattr(opening.Pool, "check_device", lambda pool, options, observer: Host())
    monkeypatch.setattr(opening, "gradings_at_once", lambda *_: 9)
    monkeypatch.setattr(opening, "Worker", lambda runner, ahead: runner.options.device)

    def start(device):
        return opening.open_worker(sqlite_url, None, Options(device=device), threading.Event(), opening.from_shelf())

    with start("auto") as first, start("cuda:1") as second, start("cpu"), start("cpu"):
        assert (first, second) == ("cuda:0", "cuda:1")
        with pytest.raises(UsageError, match="Another worker is using cuda:0"), start("cuda"):
            pass
    with start("cuda") as again:
        assert again == "cuda:0"


@pytest.mark.gpu
@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_real_gpu_worker_times_a_job_and_keeps_a_second_worker_out(site):
    submission = Submission.from_source("def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n")
    kind = devices.device_type("cuda")
    site.queue.submit(submission, "relu", Options(job="job", cases=("1024x1024",)), device_type=kind)
    worker = site.start("--device", "auto", real=True)
    site.until(lambda: worker.poll() is not None or site.queue.status("job").state == "finished")
    result = site.verified("job")
    assert (result.verdict, result.host.device_type, result.options.device) == ("accepted", kind, "cuda:0")
    assert result.cases[0].time_us > 0
    assert site.start("--device", "cuda:0", "--drain", real=True).wait(60) == 2
    worker.terminate()
    assert worker.wait(60) == 0
