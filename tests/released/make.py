"""Stores what a release makes and offers, in the folder named for its version. Run it once for each release:

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE .ci/postgres python tests/released/make.py

First give that folder the `foreign/`, `ruff.toml` and `.gitattributes` of the last release. Once committed, the folder
is never edited or made again: a test that fails on it has found a broken promise.
"""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import offer
from offer import KEY, PUBLIC_KEY

import grader

FOLDER = Path(__file__).resolve().parent / grader.__version__
RIGHT, WRONG = "axpy/submissions/accepted/torch_eager.py", "axpy/submissions/wrong_answer/forgets_a.py"
PROBLEMS = (
    *("causal_conv1d", "matmul", "nvfp4_swizzle", "relu", "top_k", "./axpy"),
    *("foreign/kernelbench.py", "foreign/gpu_mode", "foreign/hf_kernels/benchmarks/benchmark.py"),
    "foreign/pygpubench_double.py",
)
LINES = (
    f"verify records/accepted.json --key {PUBLIC_KEY} --submission {RIGHT}",
    f"verify records/refused.json --key {PUBLIC_KEY}",
    f"verify records/accepted.json --key {PUBLIC_KEY} --submission {WRONG}",
    f"board records --key {PUBLIC_KEY}",
    "problem list",
    "problem show ./axpy",
    f"{RIGHT} --problem absent",
)
# Records state the kernel's release, and workers are named for their host.
ANONYMOUS = """
import os, socket
real = os.uname()
os.uname = lambda: os.uname_result((real.sysname, "host", "0.0.0", "", real.machine))
socket.gethostname = lambda: "host"
"""


def grade(line, expect=0):
    assert subprocess.run([sys.executable, "-P", "-m", "grader", *line.split()]).returncode == expect, line


def fill_queue(url):
    job = f"--queue {url} --problem relu --device-type cpu --mode test --case length333"
    grade(f"submit queue/relu/submission.py {job} --id finished --user ada")
    grade(f"worker --queue {url} --device cpu --key {KEY} --drain")
    grade(f"submit queue/relu {job} --id waiting --user bob --timeout 200 --memory-limit 8192")


def store(name, value):
    """One line for each entry of each part."""

    def lines(value, depth):
        if depth == 0 or not isinstance(value, dict):
            return json.dumps(value)
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {lines(item, depth - 1)}" for key, item in value.items()) + "\n}"

    Path(name).write_text(lines(value, 2) + "\n")


def main(scratch):
    (scratch / "sitecustomize.py").write_text(ANONYMOUS)
    os.environ["PYTHONPATH"] = f"{Path(grader.__file__).parent.parent}{os.pathsep}{scratch}"
    os.environ["GRADER_HOME"] = str(scratch / "home")
    os.chdir(FOLDER)
    grade(f"keygen {KEY}")
    grade("problem new axpy")

    os.mkdir("records")
    ranked = f"--problem ./axpy --device cpu --key {KEY}"
    grade(f"{RIGHT} {ranked} --user ada --job first --record records/accepted.json")
    grade(f"{WRONG} {ranked} --user bob --record records/refused.json", expect=1)

    os.makedirs("queue/relu")
    Path("queue/relu/submission.py").write_text("def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n")
    fill_queue(f"sqlite:///{scratch}/queue.db")
    with contextlib.closing(sqlite3.connect(scratch / "queue.db")) as database:
        Path("queue/sqlite.sql").write_text("\n".join(["PRAGMA journal_mode=WAL;", *database.iterdump(), ""]))
    url = os.environ["GRADER_TEST_POSTGRES"].replace("/postgres?", "/released?")
    fill_queue(url)
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", url], text=True)
    Path("queue/postgres.sql").write_text(re.sub(r"(?m)^(--.*|\\.*)?\n", "", dump))  # Comments, and psql's commands

    listing = {
        "digests": {name: grader.load_problem(name).sha256 for name in PROBLEMS},
        "exit_codes": {verdict.value: verdict.exit_code for verdict in grader.Verdict},
        "answers": {line: offer.answer(line) for line in LINES},
        "commands": offer.command_line(),
        "python": offer.python_api(),
    }
    store("offered.json", listing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
