"""Python submissions that compile torch extensions. These leave torch's headers out, so each takes under a second."""

import dataclasses
import json
import os
import tempfile
import textwrap

import msgspec
import pytest

from grader import Options, Submission
from grader.build import stage
from grader.build.folder import folder_files
from grader.build.recipe import Recipe
from grader.build.stage import MAX_RESTARTS

HEAD = '''import ctypes, os, subprocess, tempfile, torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
extern "C" void launch(const float* x, float* out, long n) {
    for (long i = 0; i < n; ++i) out[i] = x[i] > 0 ? x[i] : 0;
}
"""

def build(name="mine", source=SOURCE, **more):
    library = ctypes.CDLL(load_inline(name, source, no_implicit_headers=True, is_python_module=False, **more))
    library.launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]
    return library

def call(library, x, out):
    library.launch(x.data_ptr(), out.data_ptr(), x.numel())

def watch(command, *args, run=subprocess.run, **kwargs):
    if "grader.ninja" in command:
        print("compiled here")
    return run(command, *args, **kwargs)

subprocess.run = watch
'''
ON_IMPORT = HEAD + "library = build()\ndef relu(x, out): call(library, x, out)\n"


def in_first_call(arguments=""):
    return HEAD + textwrap.dedent(f"""
        built = {{}}
        def relu(x, out):
            if x.shape not in built:
                built[x.shape] = build({arguments})
            call(built[x.shape], x, out)
    """)


def outcome(result):
    """The verdict, the restarts, and how many builds the player that was graded had to do itself."""
    return result.verdict, result.build and result.build.restarts, result.log.count("compiled here")


def test_a_precompiled_header_and_an_old_standard_still_build_and_warnings_are_kept(grade_build):
    source = 'SOURCE + "static_assert(__cplusplus >= 201703L); static int idle;"'
    flags = f"source={source}, use_pch=True, extra_cflags=['-std=c++14', '-Wall']"
    code, report = grade_build(ON_IMPORT.replace("= build()", f"= build({flags})"), "mine.py", "--arch", "cpu")
    assert code == 0, report["message"]
    assert "idle" in report["warnings"]


def test_what_is_built_on_import_is_built_ahead_and_kept(check):
    first, again = check(ON_IMPORT), check(ON_IMPORT)
    assert outcome(first) == outcome(again) == ("accepted", 0, 0)
    assert (first.build.language, first.build.cached, again.build.cached) == ("python", False, True)
    assert first.build.sha256 == again.build.sha256 and "c++" in first.build.compilers


def test_every_extension_with_torchs_header_is_found_again(check):
    """The header's stand-in is a file that the sources name, and must not count among the next one's inputs."""
    header = "#if 0\n#include <torch/extension.h>\n#endif\n"
    more = f"for n in range(2): build(f'more{{n}}', {header!r} + SOURCE + f'// {{n}}')\n"
    assert outcome(check(ON_IMPORT + more)) == ("accepted", 0, 0)


def test_a_users_extension_outlives_an_edit_of_the_python_around_it(check):
    """The linker stamps each library with a random ID, so two products are equal only if one was reused."""
    stamped = ON_IMPORT.replace("= build()", "= build(extra_ldflags=['-Wl,--build-id=uuid'])")
    products = [check(f"{stamped}# {n}", user=user).build.sha256 for n, user in enumerate(("ada", "ada", "bob"))]
    assert products[0] == products[1] != products[2]


def test_a_build_in_the_first_call_restarts_the_grading_whatever_its_name_and_folder(check):
    source = in_first_call('f"m{os.urandom(8).hex()}", build_directory=tempfile.mkdtemp()')
    assert outcome(check(source)) == ("accepted", 1, 0)


def test_a_python_module_is_found_under_a_name_that_changes(check):
    module = """
#include <Python.h>
#define JOIN2(a, b) a##b
#define JOIN(a, b) JOIN2(a, b)
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "any"};
PyMODINIT_FUNC JOIN(PyInit_, TORCH_EXTENSION_NAME)() { return PyModule_Create(&definition); }
"""
    source = f'{HEAD}load_inline(f"m{{os.urandom(8).hex()}}", {module!r}, no_implicit_headers=True)\n'
    assert outcome(check(source + "def relu(x, out): out.copy_(x.where(x > 0, 0))")) == ("accepted", 0, 0)


def test_restarts_are_few_and_then_it_builds_in_place(check):
    source = in_first_call('f"m{x.numel()}", SOURCE + f"// {x.numel()}"')
    result = check(source, cases=("length*", "37x129"))
    assert outcome(result) == ("accepted", MAX_RESTARTS, 4 - MAX_RESTARTS)


def test_sources_that_change_from_run_to_run_cost_one_restart(check):
    assert outcome(check(in_first_call('source=SOURCE + f"// {os.urandom(8).hex()}"'))) == ("accepted", 1, 1)


def test_a_restart_works_with_a_toolchain_under_tmp(check, monkeypatch):
    with tempfile.NamedTemporaryFile(dir="/tmp") as tool:
        os.chmod(tool.name, 0o644)
        monkeypatch.setenv("TRITON_PTXAS_PATH", tool.name)
        assert outcome(check(in_first_call(), compile_cache=False)) == ("accepted", 1, 0)


def test_what_the_build_sandbox_cannot_carry_out_is_built_in_the_player(check):
    spoilt = "import grader.player.building.scratch as s\ns.Scratch.request = lambda *_: b'unreadable'\n"
    result = check(spoilt + in_first_call())
    assert (result.verdict, result.log.count("compiled here")) == ("accepted", 1)


def test_only_a_first_call_of_a_public_case_can_restart_a_grading(check, relu):
    later = "calls = []\ndef relu(x, out):\n    calls.append(len(calls) == 1 and build())\n"
    timed = {"mode": "ranked", "cases": ("1024x1024",)}
    assert outcome(check(f"{HEAD}{later}    out.copy_(x.where(x > 0, 0))", **timed)) == ("accepted", None, 1)
    hidden = dataclasses.replace(relu, cases=tuple(dataclasses.replace(case, hidden=True) for case in relu.cases))
    assert outcome(check(in_first_call(), problem=hidden)) == ("accepted", None, 0)  # the log is sealed by then


def test_a_generated_header_tells_two_extensions_apart(check):
    source = HEAD + textwrap.dedent("""
        def with_zero(zero):
            folder = tempfile.mkdtemp()
            with open(f"{folder}/zero.h", "w") as file:
                file.write(f"#define ZERO {zero}")
            text = "#include <zero.h>" + SOURCE.replace(": 0", ": ZERO")
            return build(f"m{os.urandom(8).hex()}", text, extra_include_paths=[folder])
        wrong = with_zero(1)
        right = []
        def relu(x, out):
            right[:] = right or [with_zero(0)]
            call(right[0], x, out)
    """)
    assert outcome(check(source)) == ("accepted", 1, 0)


@pytest.mark.parametrize("source", [ON_IMPORT, in_first_call()], ids=["on import", "in a call"])
def test_a_compilers_error_comes_first_at_the_line_of_the_python_file(check, source):
    result = check(source.replace("x[i] : 0", "y[i] : 0"))
    assert result.verdict == "build_error"
    assert result.message.removeprefix("Case length333: ").startswith("mine.py:6: error: ")
    assert 'File "mine.py", line 11, in build' in result.message
    assert "ninja" not in result.message and "cpp_extension" not in result.message


def test_a_submission_may_catch_a_failed_build(check):
    fallback = "try:\n    build(source='nonsense')\nexcept RuntimeError as error:\n    print(error)\n"
    result = check(f"{HEAD}{fallback}def relu(x, out): out.copy_(x.where(x > 0, 0))")
    assert outcome(result) == ("accepted", 0, 0)
    assert result.log.startswith("Error building extension 'mine'")


def test_a_build_behind_a_cuda_check_is_made_with_no_gpu(engine, relu):
    guarded = "if torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0):\n    build()\n"
    submission = Submission.from_source(f"{HEAD}{guarded}torch.cuda.current_stream()\n")
    build = engine.check_build(Recipe(submission=submission, problem=relu, arch="sm_90"), Options(mode="test"))
    assert (build.failure, build.imported.ending) == (None, "needs_gpu")
    assert [name.rpartition("/")[2] for name in build.files if name.endswith(".so")] == ["mine.so"]


def test_a_prebuilt_python_folder_is_not_built_again(engine, relu, check):
    submission = Submission.from_source(ON_IMPORT + "# prebuilt")
    recipe = Recipe(submission=submission, problem=relu, arch="cpu", portable=True)
    build = engine.check_build(recipe, Options(mode="test"))
    result = check(Submission.from_files("out", folder_files(submission, relu, build.info, build.files)))
    assert outcome(result) == ("accepted", 0, 0)
    assert (result.build.sha256, result.build.prebuilt, result.build.compilers) == (build.info.sha256, True, {})


def test_a_driver_may_load_a_language_itself(check, relu):
    driver = "import json, types\ndef load(path):\n    module = types.ModuleType('m')\n"
    driver += "    exec(json.loads(path.read_text()), vars(module))\n    return module\n"
    driver += "def bind(module, setup): return module.relu"
    problem = dataclasses.replace(relu, driver=driver, driver_languages=("solution",))
    assert outcome(check(json.dumps(ON_IMPORT), "s.json", problem=problem)) == ("accepted", 0, 0)


def test_no_restart_follows_a_timed_case(check, relu):
    sizes = [dataclasses.replace(case, timed=True, weight=1.0) for case in relu.cases if not case.large][:2]
    second = (
        "sizes = set()\ndef relu(x, out):\n    if x.shape not in sizes and sizes: build()\n    sizes.add(x.shape)\n"
    )
    problem = dataclasses.replace(relu, cases=tuple(sizes))
    result = check(f"{HEAD}{second}    out.copy_(x.where(x > 0, 0))", problem=problem, mode="ranked", cases=())
    assert outcome(result) == ("accepted", None, 1)


def test_a_restart_charges_the_build_for_the_calls_before_it(check, relu):
    slow = (
        "import time\ncalls = []\ndef relu(x, out):\n    calls.append(x.shape)\n    time.sleep(2 * (len(calls) == 2))\n"
    )
    slow += "    if calls.count(x.shape) == 1 < len(calls): build()\n    out.copy_(x.where(x > 0, 0))"
    problem = dataclasses.replace(relu, cases=tuple(case for case in relu.cases if not case.timed)[:2])
    result = check(HEAD + slow, problem=problem, cases=())
    assert (result.verdict, result.build.restarts, result.build.seconds > 2) == ("accepted", 1, True)


@pytest.mark.parametrize(("count", "kept"), [(0, True), (15, True), (4096, True), (4097, False), (70_000, False)])
def test_a_product_of_too_many_files_is_refused_before_it_is_decoded(monkeypatch, count, kept):
    monkeypatch.setattr(stage, "check_files", lambda *_: None)
    product = msgspec.msgpack.encode({"files": {str(number): b"" for number in range(count)}})
    assert (stage._read(product) is not None) is kept
