"""Stores what a release makes and answers, in a folder named for it. Run it once for each release:

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE .ci/postgres python tests/released/make.py NAME

Once committed, the folder is never made again: a test that fails on it has found a broken promise.
"""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import offer
from offer import KEY, PUBLIC_KEY

import grader

HERE = Path(__file__).resolve().parent
RIGHT, WRONG = "axpy/submissions/accepted/torch_eager.py", "axpy/submissions/wrong_answer/forgets_a.py"
PROBLEMS = ("causal_conv1d", "matmul", "nvfp4_swizzle", "relu", "top_k", "./axpy")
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


def fill_batch():
    """A line with a run, one without, and one that gave no code."""
    lines = [{"id": "right", "run": "a", "source": Path(RIGHT).read_text()}, {"id": 2, "source": None}]
    Path("samples.jsonl").write_text("".join(json.dumps(line | {"problem": "axpy"}) + "\n" for line in lines))
    grade(f"batch samples.jsonl --problems axpy --out batch --device cpu --mode test --key {KEY}")
    os.remove("batch/.lock")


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
    os.mkdir(scratch / "release")  # A batch's results state where their records are.
    os.chdir(scratch / "release")
    for name in ("ruff.toml", ".gitattributes"):
        shutil.copy(HERE / "0.1.0" / name, name)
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

    fill_batch()
    source = Path(grader.load_problem("relu").path, "submissions/accepted/cpp_loop.cpp")
    grade(f"build {source} --problem relu --arch cpu --out built")
    grade("debug queue/relu --problem relu --device cpu --case length333 --save saved.pt")

    listing = {
        "digests": {name: grader.load_problem(name).sha256 for name in PROBLEMS},
        "exit_codes": {verdict.value: verdict.exit_code for verdict in grader.Verdict},
        "answers": {line: offer.answer(line) for line in LINES},
    }
    store("offered.json", listing)
    shutil.copytree(".", HERE / sys.argv[1], ignore=shutil.ignore_patterns("__pycache__"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
