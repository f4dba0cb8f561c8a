"""A batch and a worker, on the same scripted engine, treat each fault alike."""

import json
import subprocess
import sys

import pytest

from tests.children import child_env
from tests.queue.conftest import HERE, PATIENCE

pytestmark = pytest.mark.parametrize("url", ["sqlite"], indirect=True)
FAULTS = {  # The verdict, how often the job is graded, and how often the device is checked.
    "wrong_answer accepted": ("wrong_answer", 1, 0),
    "problem_error accepted": ("problem_error", 1, 0),
    "bad_problem accepted": ("problem_error", 1, 0),
    "bad_request accepted": ("problem_error", 1, 1),
    "grader_error bad_request accepted": ("problem_error", 2, 2),
    "grader_error raise accepted": ("accepted", 3, 2),
    "grader_error": ("grader_error", 3, 3),
    "small_disk": ("grader_error", 3, 3),
    "raise": ("grader_error", 3, 3),
}


def batch(site, scripts):
    """The exit code, and each sample's verdict and message."""
    lines = [json.dumps({"id": script, "problem": "relu", "source": f"# {script}"}) for script in scripts]
    (site.folder / "in.jsonl").write_text("\n".join(lines))
    words = ["batch", "in.jsonl", "--out", "out", "--device", "cpu", "--key", site.key]
    command = [sys.executable, "-P", HERE / "stand_in.py", site.folder, *words]
    code = subprocess.run(command, env=child_env(), cwd=site.folder, timeout=PATIENCE).returncode
    results = map(json.loads, (site.folder / "out/results.jsonl").read_text().splitlines())
    return code, {each["id"]: (each["verdict"], each["message"]) for each in results}


def account(site, endings):
    """In the form of FAULTS. It forgets the calls, so that the scripts start again."""
    checks, job = dict.fromkeys([None, *endings], 0), None
    for call in site.calls():
        job = call.get("job", job)
        checks[job] += call["call"] == "check"
    found = {job: (verdict, site.gradings(job), checks[job]) for job, (verdict, _) in endings.items()}
    (site.folder / "calls").unlink()
    return found


def test_each_fault_ends_the_same_in_a_batch_and_on_a_queue(site):
    code, in_batch = batch(site, FAULTS)
    assert (code, account(site, in_batch)) == (3, FAULTS)

    for script in FAULTS:
        site.submit(script, script)
    assert site.drain() == 0
    on_queue = {job: (site.verified(job).verdict, site.verified(job).message) for job in FAULTS}
    assert (on_queue, account(site, on_queue)) == (in_batch, FAULTS)


@pytest.mark.parametrize("script", ["break_device", "fill_disk"])
def test_an_unfit_device_stops_either_and_gives_no_verdict(site, script):
    assert batch(site, [script]) == (3, {})
    (site.folder / "unfit").unlink()
    site.submit("job", script)
    assert site.drain() == 3
    assert (site.gradings("job"), site.queue.status("job").state) == (1, "waiting")


def test_a_job_that_breaks_every_device_is_given_up(site):
    site.submit("job", "break_device")
    for _ in range(3):
        assert site.drain() == 3
        (site.folder / "unfit").unlink()
    assert (site.drain(), site.gradings("job"), site.verified("job").verdict) == (0, 3, "grader_error")
    assert site.verified("job").message.startswith("The grader failed 3 times")
