"""What a kill leaves is swept up, and a suspension is not the submission's fault."""

import contextlib
import json
import time
import uuid
from pathlib import Path

import psutil
import pytest

from grader import Submission, load_problem
from grader.build import hints, toolchain
from grader.build.recipe import Recipe
from grader.clerk.supervise import SUSPENDED_SECONDS
from grader.core.result import Verdict
from grader.host.scratch import scratch_folder
from tests.sandbox.test_containment import PROBLEM, named, start, wait_until


@contextlib.contextmanager
def sleeping(folder, *flags):
    mark = uuid.uuid4().hex[:15]
    (folder / "mine.py").write_text(f"import ctypes, time\nctypes.CDLL(None).prctl(15, b'{mark}')\ntime.sleep(100)")
    with start("as_is", folder, "mine.py", "--problem", PROBLEM, "--device", "cpu", *flags) as clerk:
        try:
            wait_until(lambda: named(mark))
            yield clerk
        finally:
            clerk.kill()


def test_the_next_grading_sweeps_a_killed_ones_folder_and_no_other(tmp_path, monkeypatch):
    scratch = tmp_path / "tmp"
    monkeypatch.setenv("GRADER_TRUST_PROBLEMS", "1")  # a confined referee has no folder on the host
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    with sleeping(tmp_path):
        [left] = scratch.glob("kernel-grader-*")
        with scratch_folder():
            assert left.is_dir()
    (kept := tmp_path / "kept").mkdir()
    (kept / "file").touch()
    (link := Path(f"{left}-link")).symlink_to(kept)
    assert left.is_dir()
    with scratch_folder() as folder:
        assert set(scratch.glob("kernel-grader-*")) == {Path(folder), link}
    assert (Path(folder).exists(), (kept / "file").exists()) == (False, True)


def test_time_that_ran_out_during_a_suspension_is_the_hosts_fault(tmp_path):
    with sleeping(tmp_path, "--mode", "test", "--timeout", SUSPENDED_SECONDS) as clerk:
        family = [psutil.Process(clerk.pid), *psutil.Process(clerk.pid).children(recursive=True)]
        for act in (psutil.Process.suspend, psutil.Process.resume):
            for each in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    act(each)
            time.sleep((SUSPENDED_SECONDS + 0.5) * (act is psutil.Process.suspend))
        result = json.loads(clerk.communicate(timeout=100)[0])
    assert (result["verdict"], "was suspended" in result["message"]) == ("grader_error", True), result["message"]


@pytest.mark.parametrize(
    "message", ["/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found", "error: cuda_runtime.h: No such file or directory"]
)
@pytest.mark.parametrize(("version", "verdict"), [(None, "grader_error"), ("13.0", "build_error")])
def test_a_cuda_folder_without_nvcc_is_the_hosts_fault(monkeypatch, message, version, verdict):
    monkeypatch.setattr(hints, "torch_has_cuda", lambda: True)
    monkeypatch.setattr(toolchain.Tool, "version", lambda tool: version)
    recipe = Recipe(submission=Submission.from_source("pass"), problem=load_problem("relu"), arch="sm_90")
    assert hints.explained(hints.Failure(Verdict.BUILD_ERROR, message, ""), recipe).verdict == verdict
