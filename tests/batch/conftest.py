"""Small KernelBench problems, and `grade batch` in this process, on a scripted engine or on the real one."""

import json

import pytest

from grader.cli.main import run
from tests.batch.scripted import ScriptedEngine

PROBLEM = """import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return {}


def get_inputs():
    return [torch.{}(64, 64)]


def get_init_inputs():
    return []
"""


class Desk:
    def __init__(self, folder, capsys):
        self.folder, self.out, self._capsys = folder, folder / "out", capsys
        self.write("problems/level1/1_Double.py", PROBLEM.format("2 * x", "randn"))
        self.write("problems/level1/19_ReLU.py", PROBLEM.format("torch.relu(x)", "rand"))
        self.write("problems/level2/1_Triple.py", PROBLEM.format("3 * x", "randn"))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def write_lines(self, *samples):
        lines = [json.dumps(dict(zip(("id", "problem", "source"), each, strict=True))) for each in samples]
        self.write("in.jsonl", "\n".join(lines) + "\n")

    def write_objects(self, *lines, name="in.jsonl"):
        self.write(name, "".join(json.dumps({"problem": "1_Double"} | line) + "\n" for line in lines))

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def batch(self, *flags, source="in.jsonl", device="cpu"):
        """The exit code, stdout and stderr."""
        flags = ["--problems", "problems", "--out", "out", "--device", device, *map(str, flags)]
        return run(["batch", source, *flags]), *self._capsys.readouterr()

    def summary(self, *flags, **named):
        code, out, err = self.batch("--json", *flags, **named)
        assert code == 0, err
        assert json.loads(out) == self.read("summary.json")
        return json.loads(out)

    def read(self, name):
        return json.loads((self.out / name).read_text())

    def results(self):
        """By id, having checked that each sample has one line and one record."""
        lines = [json.loads(line) for line in (self.out / "results.jsonl").read_bytes().splitlines()]
        assert len({line["id"] for line in lines}) == len(lines)
        assert sorted(line["record"] for line in lines) == sorted(map(str, (self.out / "records").iterdir()))
        return {line["id"]: line for line in lines}

    def verdicts(self):
        return {name: line["verdict"] for name, line in self.results().items()}


@pytest.fixture
def desk(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    return Desk(tmp_path, capsys)


@pytest.fixture
def scripted(monkeypatch):
    engine = ScriptedEngine()
    monkeypatch.setattr("grader.grading.pool.Engine", lambda key: engine)
    return engine


@pytest.fixture
def real(engine, monkeypatch):
    """The session's warm engine, which a batch must leave open."""
    monkeypatch.setattr("grader.grading.pool.Engine", lambda key: engine)
    monkeypatch.setattr("grader.grading.pool.Pool.close", lambda pool: None)
    return engine
