"""The real `grade api`, as a process. Most tests give it workers with the queue tests' stand-in engine."""

import contextlib
import re
import subprocess
import sys

import httpx
import pytest

from tests.batch.conftest import PROBLEM
from tests.children import child_env
from tests.queue.conftest import Site, postgres_server, postgres_url, site, sqlite_url, url  # noqa: F401

DOUBLE = PROBLEM.format("2 * x", "randn")


class Api:
    def __init__(self, folder, *flags, **env):
        self.folder, self._flags, self._env, self._port = folder, list(map(str, flags)), env, 0
        self.start()
        self.http = httpx.Client(base_url=self.address, trust_env=False, timeout=200)

    def start(self):
        """Again, it takes the port that it had."""
        command = [sys.executable, "-P", "-m", "grader", "api", f"--port={self._port}", *self._flags]
        with open(self.folder / "api.log", "a") as log:
            self.process = subprocess.Popen(
                command, env=child_env(**self._env), cwd=self.folder, stdout=subprocess.PIPE, stderr=log, text=True
            )
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert found, self.log
        self.address, self._port = found[0], found[1]

    def kill(self):
        with self.process:
            self.process.kill()

    def close(self):
        self.http.close()
        self.kill()
        print(self.log)

    @property
    def log(self):
        return (self.folder / "api.log").read_text()

    def post(self, job, script="accepted", problem="relu", **more):
        return self.http.post("/v1/gradings", json={"id": job, "problem": problem, "source": f"# {script}\n", **more})

    def wait(self, job, seconds=120):
        return self.http.get(f"/v1/gradings/{job}", params={"wait": seconds}).json()

    def gauge(self, name):
        return float(re.search(rf"(?m)^{re.escape(name)} (.*)", self.http.get("/metrics").text)[1])


def on_site(place, *flags):
    flags = ("--no-worker", "--device-type=cpu", f"--queue={place.url}", *flags)
    return contextlib.closing(Api(place.folder, *flags, GRADER_HOME=str(place.folder / "server")))


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, grader_home):
    folder = tmp_path_factory.mktemp("api")
    with contextlib.closing(Site(f"sqlite:///{folder}/queue.db", folder)) as made:
        yield made


@pytest.fixture(scope="module")
def api(shared_site):
    """For tests that kill nothing. The server has level1/1, which its worker lacks. Nobody grades for an A100."""
    (level := shared_site.folder / "problems/level1").mkdir(parents=True)
    (level / "1_Double.py").write_text(DOUBLE)
    shared_site.start(STAND_IN_AHEAD="15")
    with on_site(shared_site, "--problems=problems") as made:
        yield made
