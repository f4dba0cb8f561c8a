"""A library's own functions, as submissions and as problems."""

import functools
import importlib
import json
import sys

import pytest

from grader import Grader, Options, UsageError, assert_accepted, make_problem, verify_record
from grader.core.own_code import submission_of
from grader.host.paths import personal_key
from grader.records.keys import generate_key

FILES = {
    "mylib/__init__.py": "",
    "mylib/floor.py": "FLOOR = 0\n",
    "mylib/ops.py": """import torch
from mylib.floor import FLOOR

def keep_positive(x, out):
    out.copy_(x.where(x > 0, FLOOR))

def nosy(x, out):
    import neighbour

class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, gain):
        ctx.save_for_backward(x, gain)
        return x * x * gain

    @staticmethod
    def backward(ctx, upstream):
        x, gain = ctx.saved_tensors
        return 2 * x * gain * upstream, None

def wrong_backward(x, gain):
    return x * x.detach() * gain
""",
    "neighbour.py": "",
    "mylib_checks.py": """import torch

def inputs(shape):
    return torch.randn(shape), torch.randn(shape[-1])

def trainable(rows):
    return torch.randn(rows, 33, requires_grad=True), torch.randn(33)

def square(x, gain):
    return x.square() * gain
""",
}
ON_CPU = Options(device="cpu", mode="test")
ONE_CASE = Options(device="cpu", mode="test", cases=("length333",))


@pytest.fixture
def library(tmp_path, monkeypatch, warm):
    """On the path of this process alone, as pytest's `pythonpath` or an editable install puts it."""
    (tmp_path / "mylib").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("grader.grading.shortcuts._shared", lambda: warm)
    yield importlib.import_module("mylib.ops"), importlib.import_module("mylib_checks")
    for name in [name for name in sys.modules if name.startswith("mylib")]:
        del sys.modules[name]


def test_a_function_is_graded_with_its_package_and_the_record_binds_those_files(library, warm, tmp_path):
    record, key = assert_accepted(library[0].keep_positive, "relu", ONE_CASE).record, f"{personal_key()}.pub"
    assert verify_record(record, key, submission="mylib.ops:keep_positive").accepted
    (tmp_path / "mylib/floor.py").write_text("FLOOR = 1\n")
    assert (
        submission_of("mylib.ops:keep_positive", personal=True).sha256 != verify_record(record, key).submission.sha256
    )
    assert warm.grade("mylib.ops:keep_positive", "relu", ONE_CASE).verdict == "wrong_answer"


def test_nothing_beside_the_package_becomes_readable(library, warm):
    assert "No module named 'neighbour'" in warm.grade("mylib.ops:nosy", "relu", ONE_CASE).message


def test_a_command_finds_the_package_in_its_folder_and_sets_its_constants(library, cli):
    flags = ["--problem", "relu", "--device", "cpu", "--mode", "test", "--case", "length333", "--json"]
    result = json.loads(cli("mylib.ops:keep_positive", *flags, "--define", "FLOOR=0.0").stdout)
    assert (result["verdict"], result["options"]["defines"]) == ("accepted", ["FLOOR=0.0"])


def test_an_organisers_key_grades_no_installed_code(library, tmp_path):
    generate_key(tmp_path / "key.pem")
    with Grader(tmp_path / "key.pem") as grader, pytest.raises(UsageError, match="personal key"):
        grader.grade("mylib.ops:keep_positive", "relu", ONE_CASE)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (lambda: 0, "cannot import"),
        (functools.partial(print), "cannot import"),
        ("no.such:f", "no package no"),
        (7, "7"),
    ],
)
def test_what_no_other_process_could_import_is_bad_usage(given, why):
    with pytest.raises(UsageError, match=why):
        assert_accepted(given, "relu")


def test_two_functions_and_sizes_make_a_problem(library):
    ops, checks = library
    problem = make_problem(checks.inputs, checks.square, [(3, 50), (129,)])
    result = assert_accepted(ops.wrong_backward, problem, ON_CPU)
    assert [case.name for case in result.cases] == ["3x50", "129"] and not result.rankable
    assert problem.sha256 != make_problem(checks.inputs, checks.square, [(3, 50), (129,)], atol=1).sha256


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_input_that_requires_a_gradient_has_it_checked(library, device):
    (ops, checks), options = library, Options(device=device, mode="test")
    problem = make_problem(checks.trainable, checks.square, [{"rows": 5}])
    assert assert_accepted(ops.Square.apply, problem, options).cases[0].name == "rows5"
    with pytest.raises(AssertionError, match=r"wrong_answer.*gradients"):
        assert_accepted(ops.wrong_backward, problem, options)


@pytest.mark.parametrize(("sizes", "more"), [([], {}), ([object()], {}), (7, {}), ([1, "1"], {}), ([1], {"atol": -1})])
def test_bad_sizes_and_tolerances_are_refused(sizes, more):
    with pytest.raises(UsageError):
        make_problem(json.loads, json.dumps, sizes, **more)
