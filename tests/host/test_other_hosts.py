"""Gradings, and `grade doctor`, on hosts unlike the one that runs the tests. `.ci/hosts` installs the real ones."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from grader.host import advice, system
from grader.records.keys import generate_key
from grader.tools import doctor
from tests.children import ROOT, child_env
from tests.host.fake_nvml import GIB, Card, install
from tests.sandbox.test_containment import HONEST, PROBLEM, grade, start

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
MOVES_A_FILE = "import os, tempfile\nos.replace(tempfile.mkstemp()[1], os.path.expanduser('~/cached'))\n"


def provided(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set: run the tests through .ci/hosts")


def grade_with(python, folder, *args, **env):
    (folder / "mine.py").write_text(HONEST)
    command = [*python, "-P", "-m", "grader", folder / "mine.py", "--problem", PROBLEM, "--case", "tiny", *args]
    done = subprocess.run(
        [*command, "--device", "cpu", "--json"], env=child_env(**env), capture_output=True, timeout=200
    )
    return json.loads(done.stdout)


def examine(host, folder):
    with start(host, folder, "doctor", "--device", "cpu") as process:
        return {check["name"]: check for check in json.loads(process.communicate(timeout=200)[0])["checks"]}


def test_conda_forges_python_grades(folder):
    python = f"{provided('GRADER_TEST_CONDA')}/bin/python"
    result = grade_with([python], folder, PYTHONPATH=f"{ROOT}:{sysconfig.get_path('purelib')}")
    assert result["verdict"] == "accepted", result["message"]
    assert result["score_us"] > 0


@as_root
def test_a_self_check_works_under_gvisor(folder):
    python = [provided("GRADER_TEST_RUNSC"), "--network=none", "--ignore-cgroups", "do", sys.executable]
    result = grade_with(python, folder, "--mode", "test")
    assert result["verdict"] == "accepted", result["message"]
    assert "mount" in result["isolation"]["missing"]["namespaces"]
    assert "weak isolation" in result["unrankable"]


def test_the_advice_under_gvisor_offers_no_flag_that_cannot_help(monkeypatch):
    monkeypatch.setattr(system, "is_gvisor", lambda: True)
    monkeypatch.setattr(system, "is_container", lambda: True)
    assert advice.to_close_gaps({"namespaces": "", "landlock": ""}).startswith("This is gVisor")


def test_linux_5_15_ranks_on_the_namespaces_and_lets_a_cache_move_its_files(folder):
    result, _ = grade("linux_5_15_in_docker", folder, MOVES_A_FILE + HONEST)
    assert (result["verdict"], result["isolation"]["gaps"]) == ("accepted", []), result["message"]
    assert "5.19" in result["isolation"]["missing"]["landlock"] and result["isolation"]["confined_referee"]


def test_docker_on_an_old_kernel_says_so_and_which_flags_would_do(folder):
    host = "linux_5_15_in_docker+no_namespaces"
    result, code = grade(host, folder, HONEST)
    assert (result["verdict"], code) == ("grader_error", 3)
    assert all(words in result["message"] for words in ("5.15.0-generic is too old", "--cap-add SYS_ADMIN"))
    checks = examine(host, folder)
    assert "too old" in checks["truncation"]["detail"]
    assert "--security-opt seccomp=unconfined" in checks["namespaces"]["next_step"]
    assert [checks[name]["status"] for name in ("files", "answers", "cc", "moving files")] == ["fail", *["ok"] * 3]


@as_root
def test_a_user_with_no_home_needs_one_only_for_the_personal_key_and_records(folder):
    result, code = grade("homeless", folder, HONEST)
    assert (code, "Set HOME or GRADER_HOME" in result["message"]) == (2, True)
    generate_key(folder / "key.pem")
    (folder / "key.pem").chmod(0o644)
    result, code = grade("homeless", folder, HONEST, "--key", "key.pem", "--record", "record.json", "--mode", "test")
    assert (result["verdict"], code) == ("accepted", 0), result["message"]


def test_doctor_finds_from_inside_the_sandbox_that_a_compiler_is_broken(engine, folder, monkeypatch):
    (folder / "private").touch()
    (folder / "c++").write_text(f'#!/bin/sh\ncat {folder}/private && exec c++ "$@"\n')
    (folder / "c++").chmod(0o755)
    monkeypatch.setenv("CXX", str(folder / "c++"))
    checks = {check.name: check for check in doctor._tools(doctor._probe(engine, on_gpu=False), on_gpu=False)}
    assert [checks[name].status for name in ("cc", "c++", "moving files")] == ["ok", "warn", "ok"]
    assert f"{folder}/private" in checks["c++"].detail


@pytest.mark.parametrize(
    ("display", "held", "status", "words"),
    [
        (0, 0, "ok", "nothing keeps another container"),
        (0, GIB, "warn", "another container"),
        (1, GIB, "warn", "desktop"),
    ],
)
def test_doctor_says_who_else_has_the_card(display, held, status, words, monkeypatch):
    card = install(monkeypatch, Card("a", DisplayActive=display), container=True)
    card.held = held
    checks = {check.name: check for check in doctor._gpu_state(card.gpu)}
    assert (checks["other users"].status, words in checks["other users"].detail) == (status, True)


def test_doctor_reports_a_gpu_that_cannot_be_used_and_goes_on(engine, monkeypatch):
    install(monkeypatch, Card("a", MigMode=[1, 1]))
    check = next(check for check in doctor.examine(engine, "auto") if check.name == "gpu")
    assert (check.status, "MIG" in check.detail) == ("fail", True)
