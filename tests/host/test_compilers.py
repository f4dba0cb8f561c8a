"""A real gcc, moved out of /usr, works in the sandbox, and what lies around it stays out of sight."""

import os
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from grader import load_problem
from grader.clerk import exposure
from grader.sandbox import Policy
from tests.sandbox.boxes import run_in_box


def install_gcc(prefix):
    """gcc finds its parts relative to itself. This copy's `stddef.h` cannot be mistaken for the system's."""
    driver = Path(shutil.which("gcc")).resolve()
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(driver, prefix / "bin/gcc")
    for program in ("cc1", "collect2"):
        stage = Path(subprocess.check_output([driver, f"-print-prog-name={program}"], text=True).strip())
        (prefix / stage.parent.relative_to("/usr")).mkdir(parents=True, exist_ok=True)
        (prefix / stage.relative_to("/usr")).symlink_to(stage)
    headers = Path(subprocess.check_output([driver, "-print-file-name=include"], text=True).strip())
    (prefix / headers.relative_to("/usr")).mkdir(parents=True)
    (prefix / headers.relative_to("/usr") / "stddef.h").write_text("int the_moved_gcc;\n")


@pytest.mark.parametrize("host", ["as_is", "no_namespaces"])
@pytest.mark.parametrize(
    ("prefix", "named_by"),
    [
        ("opt/gcc-12", "PATH"),
        ("home/envs/build", "CC"),
        ("home/.local", "PATH"),
        ("home", "CC"),
        ("opt/gcc", "wrapper"),
    ],
)
def test_a_compiler_outside_usr_works_without_exposing_a_home(prefix, named_by, host, folder, monkeypatch):
    install_gcc(folder / prefix)
    secrets = [folder / name for name in ("home/.netrc", "home/bin/deploy", "home/lib/notes", "home/.local/share/key")]
    secrets += [folder / "home/project/lib/mine.py"]
    secrets += [folder / prefix / "etc/token"]
    for secret in secrets:
        secret.parent.mkdir(parents=True, exist_ok=True)
        secret.touch()
    monkeypatch.setenv("HOME", str(folder / "home"))
    compiler = folder / prefix / "bin/gcc"
    if named_by == "wrapper":
        (folder / "home/project/bin").mkdir()
        (wrapper := folder / "home/project/bin/mycc").write_text(f'#!/bin/sh\nexec {compiler} "$@"\n')
        wrapper.chmod(0o755)
        compiler = wrapper
    if named_by == "PATH":
        monkeypatch.setenv("PATH", f"{compiler.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CC", "gcc" if named_by == "PATH" else str(compiler))

    def work():
        Path("a.c").write_text("#include <stddef.h>\nint f(void) { return the_moved_gcc; }\n")
        done = subprocess.run([os.environ["CC"], "-c", "a.c"], capture_output=True, text=True)
        read = [str(each) for each in secrets if not subprocess.run(["cat", each], capture_output=True).returncode]
        return done.returncode, done.stderr, read

    policy = msgspec.convert(exposure.policy(load_problem("relu"), None, None), Policy)
    assert run_in_box(host, policy, work)[1] == [0, "", []]
