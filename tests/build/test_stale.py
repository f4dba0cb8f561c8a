"""A kept build is used again exactly while all that its compilers read is unchanged."""

import os
import textwrap
import uuid

import pytest

from grader import Options, Submission, load_problem
from grader.build.folder import folder_files
from grader.build.recipe import Recipe
from grader.build.toolchain import TOOLS
from grader.core.building import Plan
from grader.grading.engine import Engine
from grader.player.building.extension_key import Extension
from grader.player.building.ninja import run_ninja
from grader.player.building.scratch import Scratch
from grader.player.source import Source
from tests.build.test_compiled import CPP
from tests.build.test_extensions import HEAD, outcome
from tests.compilers import needs
from tests.formats.test_trace_solutions import LOOP, TVM_FFI
from tests.formats.trace_files import flashinfer, solution

RIGHT, WRONG = "#define ZERO 0\n", "#define ZERO 1\n"
COMPUTED = "#define TEXT(x) #x\n#define NAMED(n) TEXT(tile_##n.h)\n"
BY_MACRO = COMPUTED + "#include NAMED(128)\n"
INCBIN = r'asm(".data\nzero: .incbin \"" HERE "/zero.bin\"\n.text"); extern "C" char zero[] '
INCBIN += '__attribute__((visibility("hidden")));\n#define ZERO (zero[0] - 48)\n'
PATHS = "extra_include_paths=['first', 'inc']"
ARCHIVE = "os.system('c++ -fPIC -c zero.cpp && ar rcD libzero.a zero.o')\n"
STAMPED = "extra_ldflags=['-Wl,--build-id=uuid']"


def folder(files, prelude=BY_MACRO, arguments=PATHS, before="", threaded=False):
    """What another thread builds is built in the player, and kept only in the home folder."""
    build = f"build(source={prelude!r} + SOURCE.replace(': 0', ': ZERO'), {arguments})"
    if threaded:
        before += "from concurrent.futures import ThreadPoolExecutor\n"
        main = "made = []\ndef relu(x, out):\n"
        main += f"    made[:] = made or [ThreadPoolExecutor().submit(lambda: {build}).result()]"
        main += "\n    call(made[0], x, out)\n"
    else:
        main = f"library = {build}\ndef relu(x, out): call(library, x, out)\n"
    texts = {"submission.py": HEAD + before + main} | files
    return Submission.from_files("mine", {name: text.encode() for name, text in texts.items()})


def generating(text):
    return f"made = tempfile.mkdtemp()\nwith open(made + '/tile_128.h', 'w') as file: file.write({text!r})\n"


@pytest.fixture
def mine(check):
    user = uuid.uuid4().hex
    return lambda submission: check(submission, user=user)


EDITS = {
    "named by a macro": ({"inc/tile_128.h": RIGHT}, {"inc/tile_128.h": WRONG}, {}),
    "hidden by a new one": ({"inc/tile_128.h": RIGHT}, {"first/tile_128.h": WRONG}, {}),
    "hidden, in the player": ({"inc/tile_128.h": RIGHT}, {"first/tile_128.h": WRONG}, {"threaded": True}),
    "the system's, hidden": (
        {},
        {"inc/cfloat": WRONG},
        {"prelude": f"#include <cfloat>\n#ifndef ZERO\n{RIGHT}#endif\n"},
    ),
    "with no suffix, by -isystem": (
        {"inc/zero": RIGHT},
        {"inc/zero": WRONG},
        {"prelude": "#include <zero>\n", "arguments": "extra_cflags=['-isystem', os.path.abspath('inc')]"},
    ),
    "swapped, outside the search path": (
        {"inc/.keep": "", "a/z.h": RIGHT, "b/z.h": WRONG},
        {"a/z.h": WRONG, "b/z.h": RIGHT},
        {"prelude": '#include "../a/z.h"\n'},
    ),
    "only asked for": (
        {},
        {"inc/tile_128.h": ""},
        {"prelude": f"{COMPUTED}#if __has_include(NAMED(128))\n{WRONG}#else\n{RIGHT}#endif\n"},
    ),
    "read by the assembler": (
        {"zero.bin": "0"},
        {"zero.bin": "1"},
        {"prelude": INCBIN, "arguments": """extra_cflags=[f'-DHERE=\\\\"{os.getcwd()}\\\\"']"""},
    ),
    "a file of flags": (
        {"flags": "-DZERO=0"},
        {"flags": "-DZERO=1"},
        {"prelude": "", "arguments": "extra_cflags=['@' + os.path.abspath('flags')]"},
    ),
    "a static library": (
        {"zero.cpp": "int zero() { return 0; }"},
        {"zero.cpp": "int zero() { return 1; }"},
        {
            "prelude": "int zero();\n#define ZERO zero()\n",
            "arguments": "extra_ldflags=['-L' + os.getcwd(), '-l', 'zero']",
            "before": ARCHIVE,
        },
    ),
}


@pytest.mark.parametrize(("files", "edit", "how"), EDITS.values(), ids=EDITS)
def test_an_edit_of_what_the_build_depends_on_is_compiled(mine, files, edit, how):
    right = mine(folder(files, **how))
    assert right.accepted, right.message
    assert outcome(mine(folder(files, **how)))[::2] == ("accepted", 0)
    assert mine(folder(files | edit, **how)).verdict == "wrong_answer"


def test_a_generated_header_counts_by_its_text_and_not_its_folder(mine):
    arguments = f"extra_include_paths=[made], {STAMPED}"
    first, edited, wrong = (
        mine(folder({"notes.txt": notes}, arguments=arguments, before=generating(text)))
        for text, notes in ((RIGHT, "a"), (RIGHT, "b"), (WRONG, "b"))
    )
    assert outcome(first) == outcome(edited) == ("accepted", 0, 0)
    assert (edited.build.sha256, wrong.verdict) == (first.build.sha256, "wrong_answer")


def test_a_failed_build_is_tried_again_once_its_header_exists(check):
    before = f"made = tempfile.mkdtemp()\ntry: build(source={BY_MACRO!r} + SOURCE, extra_include_paths=[made])\n"
    before += "except RuntimeError: open(made + '/tile_128.h', 'w').close()\n"
    before += f"library = build('again', {BY_MACRO!r} + SOURCE, extra_include_paths=[made])\n"
    assert outcome(check(f"{HEAD}{before}def relu(x, out): call(library, x, out)")) == ("accepted", 0, 0)


def built_folder(engine, submission, problem):
    recipe = Recipe(submission=submission, problem=problem, arch="cpu", portable=True)
    build = engine.check_build(recipe, Options(mode="test"))
    return folder_files(submission, problem, build.info, build.files)


def test_an_edit_in_a_built_folder_is_compiled(engine, relu, check):
    files = built_folder(engine, folder({"inc/tile_128.h": RIGHT}), relu)
    assert check(Submission.from_files("out", files | {"inc/tile_128.h": WRONG.encode()})).verdict == "wrong_answer"


def test_a_built_folder_with_no_list_of_inputs_is_compiled_again(engine, relu, check):
    files = built_folder(engine, folder({"inc/tile_128.h": RIGHT}), relu)
    older = {name: b"spoilt" if name.endswith(".so") else data for name, data in files.items() if ".json" not in name}
    assert outcome(check(Submission.from_files("out", older))) == ("accepted", 0, 0)


def test_an_edit_in_a_built_tvm_ffi_solution_is_compiled(engine, tmp_path):
    problem = load_problem(flashinfer(tmp_path))
    text = solution(tmp_path / "s.json", {"main.cpp": TVM_FFI, "lib/loop.h": ""}, "main.cpp::go").read_bytes()
    files = {"solution.json": text, "lib/loop.h": LOOP.encode()}
    files = built_folder(engine, Submission.from_files("mine", files), problem)
    options = Options(mode="test", device="cpu")
    right = engine.judge(Submission.from_files("out", files), problem, options)
    assert (right.verdict, right.build.compilers) == ("accepted", {})
    edited = files | {"lib/loop.h": LOOP.replace("* gain", "").encode()}
    assert engine.judge(Submission.from_files("out", edited), problem, options).verdict == "wrong_answer"


def test_tvm_ffi_in_python_sees_a_header_that_hides_another(mine):
    before = textwrap.dedent("""
        import tvm_ffi.cpp
        def load_inline(name, source, extra_include_paths, **_):
            return tvm_ffi.cpp.build_inline(name, cpp_sources=source, extra_include_paths=extra_include_paths)
        os.makedirs(kept := os.path.expanduser("~/inc"), exist_ok=True)
        if not os.listdir(kept):
            with open(kept + "/tile_128.h", "w") as file: file.write("#define ZERO 0")
    """)
    how = {"before": before, "arguments": "extra_include_paths=['first', kept]", "threaded": True}
    assert outcome(mine(folder({}, **how)))[::2] == ("accepted", 1)
    assert outcome(mine(folder({}, **how)))[::2] == ("accepted", 0)
    assert mine(folder({"first/tile_128.h": WRONG}, **how)).verdict == "wrong_answer"


@pytest.mark.parametrize("language", ["py", "cpp"])
def test_an_edited_header_of_the_host_is_compiled(relu, tmp_path, monkeypatch, language):
    (header := tmp_path / "library/tile_128.h").parent.mkdir()
    header.write_text(RIGHT)
    monkeypatch.setenv("CPATH", str(header.parent))
    source = BY_MACRO + CPP.replace(": 0", ": ZERO")
    submission = folder({}) if language == "py" else Submission.from_source(source, "mine.cpp")
    with Engine() as engine:

        def grade():
            return engine.judge(submission, relu, Options(device="cpu", mode="test", cases=("length333",)))

        first, again = grade(), grade()
        assert (first.verdict, again.verdict, again.build.cached) == ("accepted", "accepted", True), first.message
        header.write_text(WRONG)
        assert grade().verdict == "wrong_answer"


@needs("nvcc")
def test_a_header_that_only_device_code_reads_counts(tmp_path, monkeypatch):
    for variable in ("HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
        (tmp_path / variable).mkdir()
    (build := tmp_path / "work/build").mkdir(parents=True)
    (header := tmp_path / "work/tile_128.h").write_text(RIGHT)
    (source := tmp_path / "work/k.cu").write_text(f"#ifdef __CUDA_ARCH__\n{BY_MACRO}#endif\n")
    script = f"nvcc = {TOOLS['nvcc'].find()}\nrule cuda_compile\n  command = $nvcc  $cuda_cflags -c $in -o $out\n"
    (build / "build.ninja").write_text(f"{script}build k.o: cuda_compile {source}\ndefault k.o\n")
    monkeypatch.setenv("PATH", f"{os.path.dirname(TOOLS['ninja'].find())}{os.pathsep}{os.environ['PATH']}")
    assert run_ninja(build, Source("k.py", Plan(), source.parent)) is None
    extension = Extension(build, Scratch(source.parent))
    inputs = extension.inputs(failed=False, portable=False)
    assert extension.is_unchanged(inputs)
    header.write_text(WRONG)
    assert not extension.is_unchanged(inputs)


def test_a_long_literal_and_many_macros_build_within_the_limit(check):
    macros = "".join(f"#define M{number} {number}\n" for number in range(50_000))
    text = f'#if 0\n#include <torch/extension.h>\n#endif\n{macros}const char* table = "{"a" * 400_000}";\n{RIGHT}'
    assert outcome(check(folder({}, prelude=text))) == ("accepted", 0, 0)
