"""docs/api.md as it is printed, with no set-up and the real engine."""

import contextlib
import re
import subprocess
import sys

import psutil

from grader.cli.main import run
from tests.api.conftest import DOUBLE, Api
from tests.children import ROOT, child_env
from tests.grading.test_api import NO_TORCH

(EXAMPLE,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)


def test_from_nothing_to_rewards_and_no_worker_outlives_a_kill(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GRADER_HOME", str(tmp_path / "home"))
    with contextlib.closing(Api(tmp_path, "--device=cpu")) as api:
        command = [sys.executable, "-c", EXAMPLE.replace("http://127.0.0.1:8001", api.address) + NO_TORCH]
        done = subprocess.run(command, env=child_env(), capture_output=True, text=True, timeout=250)
        assert done.returncode == 0, done.stderr
        right, wrong = (float(each) for each in re.findall(r"(?m)^reward (\S+)", done.stdout))
        assert (right > 0, wrong) == (True, 0) and "Wrong answer." in done.stdout, done.stdout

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
