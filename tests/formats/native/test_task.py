import re

import pytest
import torch

from grader.errors import ProblemError
from grader.formats.find import load_problem
from grader.formats.native.referee.task import NativeTask
from grader.formats.starter import write_starter
from grader.referee.seeds import Seed


@pytest.fixture
def task_with(tmp_path):
    """The starter problem, with more code at the end of its problem.py."""

    def make(code):
        write_starter(tmp_path)
        with (tmp_path / "problem.py").open("a") as file:
            file.write(f"\nsound = generate\n{code}\n")
        task = NativeTask(load_problem(tmp_path), torch.device("cpu"))
        return task, task.cases()[0]

    return make


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("del reference", "must define the function reference()"),
        ("def generate(rng, size): ...", "generate() asks for 'size', but can have only n, rng"),
        ("def generate(rng, n): return (1, 2)", "generate() must return a dict of arguments, not a tuple of 2"),
        ("def generate(rng, n): return {'a': 1}", "generate() returned no 'x'"),
        ("def generate(rng, n): return sound(rng, n) | {'z': 1}", "generate() returned 'z'"),
        ("def generate(rng, n): return sound(rng, n) | {'out': 1}", "the output 'out' as a tensor"),
        ("def generate(rng, n): return (made := sound(rng, n)) | {'out': made['x']}", "share memory with an input"),
        ("def constants(): return {'a': 1}", "both returned 'a'"),
        ("def reference(x): return None", "reference() must return out, not None"),
        ("def reference(x): return [3]", "not a tensor"),
        ("def reference(x): return x.half()", "dtype torch.float16, not torch.float32"),
        ("def reference(x): return x.neg_()", "reference() changed an input"),
        ("def check(answer): return True", "check() must return None or say what is wrong, not True"),
        ("def tolerance(): return {'out': {'atoll': 1}}", "tolerance().out.atoll"),
        ("def work(): return {'flop': 1}", "Did you mean 'flops'"),
    ],
)
def test_code_that_returns_the_wrong_thing(task_with, code, message):
    with pytest.raises(ProblemError, match=re.escape(message)):
        task, case = task_with(code)
        call = task.draw(case, Seed(1, 2))
        task.check(call, task.reference(call))
        task.work(case)


def test_outputs_are_poisoned_afresh_for_each_call(task_with):
    task, case = task_with("")
    first, again, other = (task.draw(case, Seed(1, call)).outputs["out"].view(torch.int32) for call in (2, 2, 3))
    assert first.equal(again) and (first != other).all()


def test_constants_depend_on_the_case_seed_alone(task_with):
    task, case = task_with(
        "def constants(rng, n): return {'y': torch.rand(n, generator=rng) + torch.rand(n)}\n"
        "def generate(rng, n): return {'a': 1, 'x': torch.rand(n), 'out': torch.empty(n)}"
    )
    first, other, again, later = (task.draw(case, Seed(*seed)) for seed in [(1, 2), (9, 2), (1, 2), (1, 3)])
    assert first.constants[0] is first.args[2]
    assert first.args[2].equal(again.args[2]) and first.args[2].equal(later.args[2])
    assert not first.args[2].equal(other.args[2])
    assert first.args[1].equal(again.args[1]) and not first.args[1].equal(later.args[1])


def test_a_problem_that_changed_since_it_was_loaded_is_refused(tmp_path):
    write_starter(tmp_path)
    problem = load_problem(tmp_path)
    (tmp_path / "problem.py").write_text("")
    with pytest.raises(ProblemError, match="changed after it was loaded"):
        NativeTask(problem, torch.device("cpu"))
