"""The lighter headers, on a tiny stand-in for torch's include folder, and the cutting of compilers' output."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core.building import Plan
from grader.player.building import diagnostics, ninja
from grader.player.building.dependencies import prerequisites
from grader.player.building.light_headers import Shortcut
from grader.player.building.ninja import run_ninja
from grader.player.building.unknown_names import unknown_names
from grader.player.source import Source

SCRIPT = """cflags = -isystem include -fPIC
rule compile
  command = c++ $cflags -c $in -o $out
rule link
  command = c++ -shared $in -o $out
build main.o: compile {folder}/main.cpp
build mine.so: link main.o
default mine.so
"""
HEADERS = {
    "Python.h": "",
    **{f"torch/{name}.h": "" for name in ("cuda", "version", "python")},
    "torch/types.h": "#pragma once\nnamespace at { inline int late(); }",
    "torch/utils.h": "#pragma once\nconst int less_rare = 6;",
    "torch/extension.h": "#include <torch/types.h>\n#define WHOLE 1\nconst int rare = 7;\nint at::late() { return 8; }",
}
WHICH = "\n#ifndef WHOLE\n#define WHOLE 0\n#endif\n"


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Gives the value of a C++ expression, or the compiler's errors."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name, text in HEADERS.items():
        (tmp_path / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "include" / name).write_text(text)

    def run(expression, before=""):
        code = f'{before}#include <torch/extension.h>{WHICH}extern "C" int value() {{ return {expression}; }}'
        (tmp_path / "main.cpp").write_text(code)
        (tmp_path / "build.ninja").write_text(SCRIPT.format(folder=tmp_path))
        return run_ninja(tmp_path, Source("k.py", Plan(), tmp_path)) or ctypes.CDLL(tmp_path / "mine.so").value()

    return run


@pytest.mark.parametrize(
    ("expression", "before", "value"),
    [
        ("WHOLE", "", 0),
        ("less_rare + WHOLE", "", 6),
        ("rare", "", 7),
        ("\n#if WHOLE\n5\n#else\nabsent\n#endif\n", "", 5),
        ("at::late()", "", 8),
        ("WHOLE /* torch::nn */", "", 1),
        ("WHOLE", "#define N 4\n", 1),
    ],
)
def test_the_whole_header_is_used_only_where_it_may_matter(build, expression, before, value):
    assert build(expression, before) == value


def test_errors_are_those_of_the_build_as_written(build):
    errors = build("rare + absent")
    assert errors.count("error:") == 1 and "absent" in errors.splitlines()[0]


@pytest.mark.parametrize(("expression", "compilations"), [("absent", 1), ("at::absent()", 1), ("absent + *1", 3)])
def test_only_a_name_that_no_header_has_needs_no_second_compilation(build, monkeypatch, expression, compilations):
    scripts, run = [], ninja._run
    monkeypatch.setattr(
        ninja, "_run", lambda folder, script, *only: scripts.append(script) or run(folder, script, *only)
    )
    errors = build(expression)
    assert sum(" -c " in script for script in scripts) == compilations
    monkeypatch.setattr(ninja, "shortcuts", lambda *_: [])
    assert "absent" in errors and errors == build(expression)


def test_a_shortcut_that_changed_the_gpus_code_gives_way_to_the_next(build, monkeypatch, tmp_path):
    (tmp_path / "k.cubin").write_bytes(b".nv.constant4")
    offered = [Shortcut("-DWHICH=1", tmp_path), Shortcut("-DWHICH=2"), Shortcut("-DWHICH=3")]
    monkeypatch.setattr(ninja, "shortcuts", lambda sources, *_: offered if sources else [])
    assert build("WHICH") == 2


def test_the_compiler_stops_once_it_has_more_errors_than_are_shown(build, monkeypatch):
    outputs = []

    def noting(output, *others):
        outputs.append(output)
        return diagnostics.first_errors(output, *others)

    monkeypatch.setattr(ninja, "first_errors", noting)
    errors = build(" + ".join(f"absent{each}" for each in range(50)))
    assert errors.count("error:") == 8 and errors.endswith("[and more errors]")
    assert outputs[0].count("error:") == 9


def test_an_error_in_a_header_names_the_line_that_led_to_it(tmp_path):
    (tmp_path / "submission.py").write_text('A = """\n  f(1);\n"""\nB = f"""\nvoid g() {{\n  f(1);\n}}"""\n')
    (tmp_path / "main.cpp").write_text("#include <torch/extension.h>\n\nvoid g() {\n  f(1);\n}")
    output = (
        "[1/2] c++ -c main.cpp\nFAILED: main.o\nc++ -Werror: -c main.cpp\n"
        "/usr/include/f.h: In instantiation of 'void f(T)':\n"
        f"{tmp_path}/main.cpp:4:4:   required from here\n/usr/include/f.h:9:1: error: no match\n    9 | a + b\n"
        "ninja: build stopped: subcommand failed.\n"
    )
    assert diagnostics.first_errors(output, tmp_path, Source("k.py", Plan(), tmp_path)).splitlines() == [
        "/usr/include/f.h:9:1: error: no match",
        "k.py:6:   required from here",
        "    9 | a + b",
    ]


def test_only_the_lines_that_are_shown_are_sought_in_the_source(tmp_path, monkeypatch):
    sought = []
    monkeypatch.setattr(diagnostics._Places, "_origin", lambda _, path, number: sought.append(number))
    output = "".join(f"main.cpp:{line}:1: warning: unused\n" for line in range(1, 500)) + "main.cpp:500:1: error: no"
    diagnostics.first_errors(output, tmp_path, Source("k.py", Plan(), tmp_path))
    assert sought == [500]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.lists(st.text("ab #$é.", min_size=1, max_size=30).map("h{}h".format), max_size=6, unique=True))
def test_the_compilers_list_of_headers_is_read_back(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("headers")
    for name in names:
        (folder / name).touch()
    (folder / "a.cpp").write_text("".join(f'#include "{name}"\n' for name in names), encoding="utf-8")
    subprocess.run(["c++", "-MM", "-MP", "-MF", "a.d", "a.cpp"], cwd=folder, check=True)
    assert prerequisites(folder / "a.d") == ["a.cpp", *names]


PIECES = ["\n", " ", "error: ", "warning: ", "a.cu(3): ", "a.cpp:0:1: ", "/:1:", "FAILED: ", "required from", "x" * 400]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=300).map("".join))
def test_any_output_is_cut_to_a_bounded_message(output):
    folder = Path("/nonexistent")
    lines = diagnostics.first_errors(output, folder, Source("k.py", Plan(), folder)).splitlines()
    assert len(lines) <= diagnostics.MOST_ERRORS * diagnostics.MOST_LINES_EACH + 1
    assert all(len(line) <= diagnostics.MOST_COLUMNS + len(" [...]") for line in lines)


@pytest.mark.parametrize(
    ("errors", "names"),
    [
        (['identifier "a" is undefined', 'namespace "at::cuda" has no member "b"'], {"a", "b"}),
        (['identifier "a" is undefined', "expected an expression"], set()),
        (['identifier "a" is undefined in device code'], set()),
    ],
)
def test_nvccs_unknown_names(errors, names):
    output = "".join(f"k.cu(1): error: {error}\n  a;\n" for error in errors) + "2 errors detected in the compilation"
    assert unknown_names(output) == names
