"""`grade api` with no set-up and the real engine."""

import contextlib

import psutil

from grader.cli.main import run
from tests.api.conftest import DOUBLE, Api


def test_from_nothing_to_a_verdict_and_no_worker_outlives_a_kill(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GRADER_HOME", str(tmp_path / "home"))
    with contextlib.closing(Api(tmp_path, "--device=cpu")) as api:
        reference = DOUBLE.replace("Model", "Net")
        task = {"task_id": "t", "reference_code": reference, "kernel_code": reference.replace("Net", "NetNew")}
        assert api.http.post("/evaluate", json=task | {"entry_point": "Net", "run_performance": False}).json()[
            "correctness"
        ]

        assert run(["api", "--port=0", "--device=cpu"]) == 2
        assert "Another grade api" in capsys.readouterr().err
        (worker,) = psutil.Process(api.process.pid).children()
        api.kill()
        while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:  # The test's own timeout bounds this.
            psutil.wait_procs([worker], 0.1)
