"""Solutions of each kind, through the real sandbox."""

import json
import shutil

import pytest

from grader import Options, Submission, UsageError, load_problem
from grader.cli.output import check_outputs
from grader.formats.choose import choose
from grader.formats.trace.lines import check_trace_path, require_traceable, trace_lines
from grader.tools.admission.check import check_problem
from tests.formats.trace_files import flashinfer, sol, solution, workload

ADDS = "def go(x, weight, gain, y, sums):\n    y += x * weight * gain\n    sums += y.sum(1)\n"
RETURNS = "def go(x, weight, gain):\n    y = x * weight * gain\n    return {'sums': y.sum(1), 'y': y}\n"
TRITON = """
import triton, triton.language as tl

@triton.jit
def kernel(x, weight, gain, y, sums):
    column = tl.arange(0, 32)
    at, inside = tl.program_id(0) * 20 + column, column < 20
    row = tl.load(x + at, inside, 0) * tl.load(weight + column, inside, 0) * gain
    tl.store(y + at, row, inside)
    tl.store(sums + tl.program_id(0), tl.sum(row))
"""
LOOP = """
inline void scale(const float* x, const float* weight, double gain, float* y, float* sums, long rows) {
    for (long row = 0; row < rows; row++) {
        sums[row] = 0;
        for (long at = row * 20; at < row * 20 + 20; at++) sums[row] += y[at] = x[at] * weight[at % 20] * gain;
    }
}
"""
TVM_FFI = """
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
#include "lib/loop.h"
using View = tvm::ffi::TensorView;
static float* data(View view) { return static_cast<float*>(view.data_ptr()); }
void go(View x, View weight, double gain, View y, View sums) {
    scale(data(x), data(weight), gain, data(y), data(sums), x.size(0));
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(go, go);
"""
# Python's own C interface, since torch's headers take most of a minute to compile.
EXTENSION = """
#include <Python.h>
#include "loop.h"
static float* data(PyObject* tensor) { return (float*)PyLong_AsVoidPtr(PyObject_CallMethod(tensor, "data_ptr", 0)); }
static PyObject* go(PyObject*, PyObject* arguments) {
    PyObject *x, *weight, *y, *sums;
    double gain;
    if (!PyArg_ParseTuple(arguments, "OOdOO", &x, &weight, &gain, &y, &sums)) return nullptr;
    scale(data(x), data(weight), gain * FROM_A_FLAG, data(y), data(sums), PyObject_Length(x));
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"go", go, METH_VARARGS}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "benchmark_kernel", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_benchmark_kernel() { return PyModule_Create(&module); }
"""


@pytest.fixture
def grade(warm, tmp_path):
    def grade(submission, problem=None, mode="test"):
        return warm.grade(submission, problem or sol(tmp_path, [workload()]), Options(mode=mode, device="cpu"))

    return grade


def test_a_solution_may_lean_on_zeroed_outputs_only_in_sol(grade, tmp_path):
    file = solution(tmp_path / "s.json", {"main.py": ADDS})
    assert grade(file).verdict == "accepted"
    assert grade(file, flashinfer(tmp_path)).verdict == "wrong_answer"


def test_a_triton_solution_whose_files_import_each_other_both_ways(grade, tmp_path):
    main = "import launch\nfrom .launch import go\n"
    launch = f"{TRITON}\ndef go(x, *rest):\n    kernel[(len(x),)](x, *rest)\n"
    result = grade(solution(tmp_path / "s.json", {"main.py": main, "launch.py": launch}, languages=["triton"]))
    assert result.accepted, result.message


ONCE = "import builtins\nassert vars(builtins).setdefault({0!r}, globals()) is globals(), 'run twice'\n"


@pytest.mark.parametrize("spec", [{"languages": ["pytorch"]}, {"language": "python"}], ids=["sol", "flashinfer"])
@pytest.mark.parametrize("in_a_folder", [False, True])
def test_each_source_runs_once_by_whichever_name_it_is_imported(grade, write, tmp_path, spec, in_a_folder):
    files = {
        "main.py": f"FIRST = 1\nimport helper, lib.part\nfrom .lib import part\nfrom . import helper\n{ADDS}",
        "helper.py": "import main\nfrom main import FIRST\n",
        "lib/part.py": "import helper, main\n",
    }
    files = {name: ONCE.format(name) + text for name, text in files.items()}
    file = solution(tmp_path / "mine/solution.json", files, **spec)
    for name, text in files.items():
        write(f"mine/{name}", text)
    result = grade(file.parent if in_a_folder else file)
    assert result.accepted, result.message


def test_a_python_folders_files_run_once_too(grade, write):
    write("mine/helper.py", ONCE.format("helper"))
    main = f"import helper\nfrom . import helper, submission\n{ADDS.replace('go', 'run')}"
    result = grade(write("mine/submission.py", ONCE.format("main") + main).parent)
    assert result.accepted, result.message


@pytest.mark.parametrize("launches", [False, True])
def test_the_interpreter_is_noted_only_if_it_ran_a_kernel(grade, write, launches):
    launch = "def go(x, *rest):\n    kernel[(len(x),)](x, *rest)\n" if launches else ADDS
    result = grade(solution(write("s.json", ""), {"main.py": TRITON + launch}, languages=["triton"]))
    assert (result.verdict, any("interpreter" in note for note in result.notes)) == ("accepted", launches)


def test_required_match_ratio_tightens_the_rule_unless_a_case_arg_replaces_it(grade, write, tmp_path):
    one_wrong = write("plain.py", ADDS.replace("go", "run") + "    y[0, 0] += 9\n")
    strict = sol(tmp_path, [workload(tolerance={"required_match_ratio": 1.0})])
    assert "None may" in grade(one_wrong, strict).message
    assert grade(one_wrong, choose(str(strict), "", ("required_matched_ratio=0.99",), None)).verdict == "accepted"


def test_a_flashinfer_source_may_be_named_after_a_library(grade, tmp_path):
    source = f"import colorsys\ncolorsys.rgb_to_hsv\n{ADDS}"
    result = grade(solution(tmp_path / "s.json", {"colorsys.py": source}, "colorsys.py::go", language="python"))
    assert result.accepted, result.message


def test_a_folder_fills_in_the_sources_that_its_json_leaves_empty(grade, write, tmp_path):
    file = solution(tmp_path / "mine/solution.json", {"main.py": ""}, destination_passing_style=False)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes() + b"\r\n")
    write("mine/main.py", RETURNS)
    assert grade(file.parent).verdict == "accepted"
    assert "Submit the folder" in grade(file).message


@pytest.mark.parametrize("source", [ADDS, RETURNS])
def test_the_style_of_a_plain_file_follows_from_its_parameters(grade, write, source):
    result = grade(write("plain.py", source.replace("go", "run")))
    assert result.accepted, result.message


@pytest.mark.parametrize(
    ("files", "entry", "message"),
    [
        ({"../main.py": ADDS}, "../main.py::go", "stay inside the solution"),
        ({"main.py": ADDS}, "other.py::go", "entry_point must be"),
        ({"main.py": ADDS}, "main.py::walk", "does not define walk"),
        ({"main.cu": "int a;"}, "main.cu::go", "cannot run on a CPU"),
        ({"main.py": 3}, "main.py::go", "not a solution's JSON"),
    ],
)
def test_a_faulty_solution_is_a_build_error_that_names_its_cause(grade, tmp_path, files, entry, message):
    result = grade(solution(tmp_path / "s.json", files, entry))
    assert (result.verdict, message in result.message) == ("build_error", True), result.message


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_cpp_with_each_harnesss_default_binding(grade, tmp_path):
    spec = {"languages": ["cuda_cpp"], "compile_options": {"cflags": ["-DFROM_A_FLAG=1"]}}
    files = {"main.cpp": EXTENSION, "loop.h": LOOP, "unused/skipped.cpp": "not C++"}
    result = grade(solution(tmp_path / "s.json", files, "main.cpp::go", **spec))
    assert result.accepted, result.message
    files = {"main.cpp": TVM_FFI, "lib/loop.h": LOOP}
    result = grade(solution(tmp_path / "s.json", files, "main.cpp::go", language="cpp"), flashinfer(tmp_path))
    assert result.accepted, result.message
    result = grade(solution(tmp_path / "s.json", {"main.cpp": "int go = oops;"}, "main.cpp::go", language="cpp"))
    assert (result.verdict, "oops" in result.message) == ("build_error", True), result.message


def test_a_solution_names_its_problem_in_a_folder_of_many(tmp_path):
    file, text = flashinfer(tmp_path), solution(tmp_path / "s.json", {"main.py": ADDS}).read_text()
    assert choose(str(tmp_path / "set"), text, (), None).path == str(file)
    with pytest.raises(UsageError, match="not a problem"):
        choose(str(tmp_path / "set"), ADDS, (), None)


def test_the_command_writes_trace_lines(cli, tmp_path):
    file = solution(tmp_path / "s.json", {"main.py": ADDS.replace("* gain", "* gain + 0.0002")})
    path = sol(tmp_path, [workload()])
    done = cli(file, "--problem", path, "--device", "cpu", "--trace-lines", "out.jsonl", "--json")
    assert done.returncode == 0, done.stderr
    (case,), (line,) = json.loads(done.stdout)["cases"], (tmp_path / "out.jsonl").read_text().splitlines()
    line, evaluation = json.loads(line), json.loads(line)["evaluation"]
    assert (line["definition"], line["solution"], evaluation["status"]) == ("scale_rows", "mine", "PASSED")
    assert workload().items() <= line["workload"].items()
    assert evaluation["correctness"]["max_absolute_error"] == pytest.approx(0.004, rel=0.05)
    times = evaluation["performance"]
    assert (times["latency_ms"], times["reference_latency_ms"]) == (case["time_us"] / 1000, case["baseline_us"] / 1000)

    problem, ours, workloads = load_problem(path), tmp_path / "out.jsonl", tmp_path / "workloads.jsonl"
    workloads.write_text(json.dumps(line | {"evaluation": None}, separators=(",", ":")))
    check_outputs({"trace lines": str(ours)}, [])
    check_trace_path(str(ours), problem, Submission.from_path(file))
    for taken, submission in [(ours, Submission.from_source(ADDS)), (workloads, Submission.from_path(file))]:
        with pytest.raises(UsageError, match="is not this grader's trace of the same problem and solution"):
            check_trace_path(str(taken), problem, submission)


@pytest.mark.parametrize(
    ("source", "statuses", "keys"),
    [
        (RETURNS.replace("* gain", ""), ["INCORRECT_NUMERICAL"], {"correctness"}),
        (RETURNS.replace("sum(1)", "sum(0)"), ["INCORRECT_SHAPE"], set()),
        (RETURNS.replace("sum(1)", "sum(1).half()"), ["INCORRECT_DTYPE"], set()),
        ("def go(:", ["COMPILE_ERROR"] * 2, set()),
    ],
)
def test_trace_lines_of_failures(grade, write, tmp_path, source, statuses, keys):
    problem = load_problem(sol(tmp_path))
    result = grade(write("plain.py", source.replace("go", "run")), problem)
    lines = [json.loads(line) for line in trace_lines(result, problem, source).splitlines()]
    assert [(line["solution"], line["evaluation"]["status"]) for line in lines] == [
        ("plain.py", each) for each in statuses
    ]
    assert lines[0]["evaluation"].keys() & {"correctness", "performance"} == keys


def test_trace_lines_need_such_a_problem_and_a_time(tmp_path):
    for problem, mode, message in (("relu", "ranked", "applies only"), (sol(tmp_path), "test", "ranked mode")):
        with pytest.raises(UsageError, match=message):
            require_traceable(load_problem(problem), mode)


def test_problem_check_objects_only_to_the_share_of_elements_that_may_be_wrong(engine, tmp_path):
    def failures(*case_args):
        report = check_problem(engine, str(sol(tmp_path, [workload(40)])), device="cpu", case_args=case_args)
        return [each.message for each in report.findings if each.status == "fail"]

    assert ["allowance of wrong elements" in message for message in failures()] == [True]
    assert failures("required_matched_ratio=1") == []


@pytest.mark.parametrize(("flags", "wanted"), [([], "sm_100a"), (["-arch=sm_90"], "sm_90")])
def test_cuda_gets_the_cards_own_instructions_unless_it_names_an_architecture(monkeypatch, tmp_path, flags, wanted):
    from grader.player.drivers import trace

    monkeypatch.setenv("GRADER_ARCH", "sm_100")
    monkeypatch.setattr(trace, "_nvcc", str)
    monkeypatch.setattr(trace, "toolkit_folders", lambda _: [])
    monkeypatch.setattr("torch.utils.cpp_extension.load", lambda **given: given["extra_cuda_cflags"])
    spec = trace.Spec("k.cu::run", languages=["cuda_cpp"], compile_options=trace.CompileOptions(cuda_cflags=flags))
    assert [flag.rpartition("=")[2] for flag in trace._build(spec, tmp_path, [tmp_path / "k.cu"])] == [wanted]
