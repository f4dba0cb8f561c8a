"""Small problems in each foreign format. Like real ones, they hard-code CUDA."""

import importlib
import textwrap

import pytest
import torch
import yaml

from grader.arena.randomness import seed_globals
from grader.referee.seeds import Seed

SCALE = """
    import torch
    from utils import close

    def generate_input(size, seed):
        generator = torch.Generator(device="cuda")
        generator.manual_seed(seed)
        return torch.randn(size, device="cuda", generator=generator), torch.empty(size, device="cuda")

    def ref_kernel(data):
        x, out = data
        out[...] = x * 2
        return out

    def check_implementation(data, output):
        return (True, "fine") if close(output, ref_kernel(data)) else (False, "not doubled")
"""


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def gpu_mode(write):
    """Writes a checkout with one problem, `scale_v2`, and returns its folder. `more` is added to its reference.py."""

    def make(more="", offered=("H100",), **keys):
        files = {"submission.py": "@SUBMISSION@", "task.py": "task.py", "utils.py": "../utils.py"}
        files |= {"reference.py": "reference.py", "eval.py": "../eval.py"}
        task = {
            "files": [{"name": name, "source": source} for name, source in files.items()],
            "lang": "py",
            "description": "Double it.",
            "config": {"main": "eval.py"},
            "tests": [{"size": 5, "seed": 11}],
            "benchmarks": [{"size": 64, "seed": 12}, {"size": 256, "seed": 13}],
        }
        listing = {"directory": "set/scale_py", "name": "scale_v2", "gpus": list(offered)}
        write("checkout/problems/set.yaml", yaml.safe_dump({"name": "A set", "problems": [listing]}))
        write("checkout/problems/set/utils.py", "def close(a, b):\n    return not (a != b).any()\n")
        write("checkout/problems/set/scale_py/task.py", "input_t = output_t = object\n")
        write("checkout/problems/set/scale_py/reference.py", textwrap.dedent(SCALE) + textwrap.dedent(more))
        return write("checkout/problems/set/scale_py/task.yml", yaml.safe_dump(task | keys, sort_keys=False)).parent

    return make


@pytest.fixture
def hosted():
    """Loads a problem's task in this process. Returns it, and a function that draws a call as the referee does."""

    def load(problem, device="cpu"):
        module, _, name = problem.task.partition(":")
        task = getattr(importlib.import_module(module), name)(problem, torch.device(device))

        def draw(call_seed=1, case=0):
            seed_globals(call_seed)
            return task.draw(task.cases()[case], Seed(7, call_seed))

        return task, draw

    return load


@pytest.fixture
def graded(warm):
    """Grades source text on the CPU, through the real sandbox."""
    from grader import Options, Submission

    def grade(source, problem, mode="test", **options):
        submission = Submission.from_source(textwrap.dedent(source))
        return warm.grade(submission, problem, Options(mode=mode, **{"device": "cpu", **options}))

    return grade
