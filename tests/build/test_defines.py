"""What `--define` makes of a file."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import Options, Submission, UsageError
from grader.build.defines import defined_files
from grader.core.options import defined_values
from tests.compilers import needs

PYTHON = """é = "é"; BLOCK = 1
WIDE: int = (
    2 +
    3
)
LEFT, RIGHT = 4, 5
constexpr = lambda value: [value]
WRAPPED = constexpr(6)
MODE = "slow"
DERIVED = BLOCK * 2
def line():
    BLOCK = 7
    return BLOCK
"""
VALUES = {"BLOCK": "8 + 1 # nine", "WIDE": "é", "RIGHT": "0", "WRAPPED": "3", "MODE": "fast"}
CPP = """#define FLOOR 1 /* wrong
until it is defined */
extern "C" void relu(const float* x, float* out, long n, void*) {
    static_assert(__LINE__ == 4 && FROM_OUTSIDE == 3);
    for (long i = 0; i < n; ++i) out[i] = x[i] > 0 ? x[i] : FLOOR;
}
"""


@pytest.mark.parametrize(
    "data",
    [
        PYTHON.encode(),
        codecs.BOM_UTF8 + PYTHON.replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n{PYTHON}".encode("latin-1"),
    ],
)
def test_constants_change_and_lines_keep_their_numbers(data):
    before, after = {}, {}
    exec(data, before)
    exec(defined_files(Submission.from_bytes(data), VALUES)["submission.py"], after)
    names = ("DERIVED", "WIDE", "LEFT", "RIGHT", "WRAPPED", "MODE")
    assert [after[name] for name in names] == [18, "é", 4, 0, [3], "fast"] and after["line"]() == 7
    assert after["line"].__code__.co_firstlineno == before["line"].__code__.co_firstlineno


@needs("c++")
def test_a_macro_beats_the_files_own_and_each_value_has_its_own_build(check):
    results = [check(CPP, "mine.cpp", defines=(f"FLOOR={floor}", "FROM_OUTSIDE=3")) for floor in (0, 2)]
    assert [each.verdict for each in results] == ["accepted", "wrong_answer"]


@pytest.mark.parametrize(
    ("source", "name", "value", "why"),
    [
        ("BLOCK = 1", "a.py", "1", "Did you mean 'BLOCK'"),
        ("def f():\n    BLOK = 1", "a.py", "1", "top level"),
        ("BLOK = 1", "a.py", "import os", "no Python expression"),
        ("int x;", "a.cu", "1", "does not use"),
        ("constexpr int BLOK = 4;", "a.cu", "1", "C\\+\\+ constant"),
        ("{}", "a.json", "1", "needs Python"),
    ],
)
def test_a_value_that_would_have_no_effect_is_refused(source, name, value, why):
    with pytest.raises(UsageError, match=why):
        defined_files(Submission.from_source(source, name), {"BLOK": value})


@pytest.mark.parametrize("defines", [("A",), ("A=",), ("1=2",), ("A=1\n#include <x>",), ("A=1\\",), ("A=1", "A=2")])
def test_malformed_defines_are_refused(defines):
    with pytest.raises(UsageError, match="--define"):
        Options(defines=defines)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("A=1 ,()'\"#\\\n;é", max_size=8), st.sampled_from(["A = 1\nB = 2\n", "A = '''x\n'''\nB = 2\n"]))
def test_any_value_is_refused_or_leaves_the_rest_as_it_was(value, source):
    try:
        made = defined_files(Submission.from_source(source), defined_values((f"A={value}",)))["submission.py"]
    except UsageError:
        return
    compile(made, "made", "exec")
    assert made.endswith(b")\nB = 2\n") and made.count(b"\n") == source.count("\n")
