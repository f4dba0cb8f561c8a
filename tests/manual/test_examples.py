"""Each page's examples run as they are printed, from top to bottom, in a new folder and on the CPU.

A block whose first line is a comment with a file's name is saved under that name. A line of shell that ends in
`# needs ...` is left out, and so is the README's set-up, which `.ci/run` does. Servers get free ports.
"""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import sys

import click
import psutil
import pytest

from grader.cli.main import command_in
from tests.children import ROOT, child_env
from tests.grading.test_api import NO_TORCH
from tests.manual.pages import PAGES, name_of, tokens_of

SERVERS = {"8001": "grade api", "8000": "grade serve spring"}
RELU = """import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu()

def get_inputs():
    return [torch.rand(64, 256)]

def get_init_inputs():
    return []
"""
FILES = {
    "bin/python": f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n',
    "bin/grade": '#!/bin/sh\nexec python -P -m grader "$@"\n',
    "work/KernelBench/KernelBench/level1/19_ReLU.py": RELU,
    "work/KernelBench/runs/mine/level_1_problem_19_sample_0_kernel.py": "ModelNew = Model\n",
}
PRINTED = {
    "docs/api.md": [r"^(?!0 )[\d.]+ 0$", r'"state":"finished".*"verdict":"wrong_answer"', r"^accepted: "],
    "docs/batch.md": [r"^pass@1 50\.0% +pass@2 100\.0%$", r"^0 accepted \d"],
}
"""What an exit code does not show. The first is a reward for the right answer, and none for the wrong one."""


def as_shell(block):
    text = block.content
    if block.info == "sh":
        text = re.sub(r"(?m)^python3 -m venv .*pytest.*$|^.*# needs .*$", "", text)
        return re.sub(r"python3 -m venv .*\.venv/bin/grade problems/", f"grade {ROOT}/problems/", text)
    if name := re.match(r"# (\S+\.\w+)\n", text):
        return f"install -D -m 644 /dev/stdin {name[1]} <<'BLOCK'\n{text}BLOCK\n"
    return f"python - <<'BLOCK'\n{text}{NO_TORCH}BLOCK\n" if block.info == "python" else ""


def script_of(page):
    return "".join(as_shell(each) for each in tokens_of(page) if each.type == "fence")


def run_script(script, folder):
    """Its exit code and output."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    for usual, server in SERVERS.items():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        script = script.replace(f":{usual}", f":{port}").replace(f"{server} &", f"{server} --port {port} &")
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = child_env(PATH=path, GRADER_HOME=str(folder / "home"), CUDA_VISIBLE_DEVICES="", no_proxy="127.0.0.1")
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{script}"
    with open(folder / "output", "w") as output:
        shell = psutil.Popen(["bash", "-exc", script], cwd=folder / "work", env=env, stdout=output, stderr=output)
    try:
        with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            shell.wait(560)
    finally:
        for process in [*shell.children(recursive=True), shell] if shell.returncode is None else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    return shell.returncode, (folder / "output").read_text()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=name_of)
def test_a_pages_examples_run(page, tmp_path):
    code, output = run_script(script_of(page), tmp_path)
    assert code == 0, output[-4000:]
    assert [each for each in PRINTED.get(name_of(page), ()) if not re.search(each, output, re.M)] == [], output


@pytest.mark.parametrize("block", ["sh\ngrade problem show nothing\ntrue", "python\nassert False"])
def test_an_example_that_fails_is_found(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert run_script(script_of(page), tmp_path)[0] in (1, 2)


def unknown_flags(line):
    command, _, words = command_in(line.partition("grade ")[2].partition("#")[0].split())
    if isinstance(command, click.Group) and words:
        command = command.commands.get(words[0], command)
    known = {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
    return [word for word in words if word.startswith("--") and word not in known]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_are_not_run_have_real_flags(page):
    code = [each.content for each in tokens_of(page) if each.type == "code_inline" or each.info == "sh"]
    lines = [line for each in code for line in each.splitlines() if re.search(r"\bgrade \S", line)]
    assert {line: flags for line in lines if (flags := unknown_flags(line))} == {}


def test_a_flag_of_another_command_is_found():
    assert unknown_flags("grade contest final spring --top 3 --sweep n=1  # --comment") == ["--sweep"]
