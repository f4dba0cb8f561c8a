import importlib.util
import sys

import pytest
import torch

from grader import Options, Submission, UsageError
from grader.player import second_clock
from grader.player.probe import Probe

# Keeps pygpubench's contract with its caller: a spawned child, a kernel found by name, and -1 for a skipped repeat.
LIBRARY = """
import concurrent.futures, importlib, multiprocessing, types

def child(qualname, generate, arguments, repeats):
    cases = [generate(**arguments, seed=seed) for seed in range(repeats)]
    module, _, name = qualname.rpartition(".")
    errors = 0
    for args, (expected, rtol, atol) in cases:
        assert not args[0].allclose(expected), "the output already holds the answer"
        getattr(importlib.import_module(module), name)(*args)
        errors += int((~args[0].isclose(expected, rtol, atol)).sum())
    return errors

def do_bench_isolated(qualname, generate, arguments, repeats, seed, *, landlock, mseal, allow_root):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        errors = pool.submit(child, qualname, generate, arguments, repeats).result()
    return types.SimpleNamespace(time_us=[2.5] * (repeats - 1) + [-1], errors=errors or None)
"""


@pytest.fixture
def probe(tmp_path):
    x = torch.arange(8.0)
    out = x * 3
    (tmp_path / "submission.py").write_text("def scale(x, factor, *, out):\n    out.copy_(x * factor)\n")
    return Probe(
        case="small",
        function=print,
        arguments=lambda: ((x[:], 3), {"out": out[:]}),
        outputs={"out": out},
        returns=False,
        device=torch.device("cpu"),
        main=tmp_path / "submission.py",
        entry="scale",
    )


@pytest.fixture
def library(tmp_path, monkeypatch):
    (tmp_path / "pygpubench.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygpubench", raising=False)


def test_the_library_gets_the_call_and_skipped_repeats_are_dropped(probe, library):
    assert second_clock.run(second_clock.express(probe), 5) == [2.5] * 4


def test_other_results_under_the_library_give_no_time(probe, library):
    probe.main.write_text("import torch\ndef scale(x, factor, *, out):\n    out.copy_(50 * torch.rand(8))")
    with pytest.raises(NotImplementedError, match="elements differed"):
        second_clock.run(second_clock.express(probe), 5)


def test_a_missing_extra_is_named(warm, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygpubench", None)
    with pytest.raises(UsageError, match="needs the pygpubench extra"):
        warm.grade(Submission.from_source("relu = print"), "relu", Options(clock="pygpubench"))


def test_it_takes_only_python(warm):
    with pytest.raises(UsageError, match="only Python"):
        warm.grade(Submission.from_source("int x;", "k.cpp"), "relu", Options(clock="pygpubench"))


def test_repeats_shrink_to_fit_the_memory():
    tensors = [torch.empty(1000, dtype=torch.uint8)]
    assert [second_clock.repeats_within(free, tensors) for free in (10**9, 66_000)] == [100, 10]
    with pytest.raises(NotImplementedError, match="do not fit"):
        second_clock.repeats_within(30_000, tensors)


@pytest.mark.gpu
@pytest.mark.skipif(importlib.util.find_spec("pygpubench") is None, reason="needs the pygpubench extra")
def test_the_real_library_times_relu(warm):
    source = "import torch\ndef relu(x, out): torch.fmax(x, x.new_zeros(()), out=out)"
    result = warm.grade(Submission.from_source(source), "relu", Options(clock="pygpubench", cases=("1024x1024",)))
    assert result.accepted, result.message
    assert (result.clock.name, result.rankable) == ("pygpubench", False)
    assert result.cases[0].time_us > 0
