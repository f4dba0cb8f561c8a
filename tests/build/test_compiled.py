"""C++, Mojo and CUDA files, from source to verdict."""

import codecs
import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader import Options, Submission, UsageError, verify_record
from grader.build.recipe import Recipe
from grader.build.toolchain import TOOLS
from grader.clerk.lanes import Lanes
from grader.core.problem import digest_files
from grader.grading.phases import Observer
from grader.host import paths
from tests.compilers import needs

CPP = """// café
extern "C" void relu(const float* x, float* out, long n, void* stream) {
    for (long i = 0; i < n; ++i) out[i] = x[i] > 0 ? x[i] : 0;
}
"""
CUDA = """__global__ void kernel(const float* x, float* out, long n) {
    long i = blockIdx.x * 256L + threadIdx.x;
    if (i < n) out[i] = x[i] > 0 ? x[i] : 0;
}
extern "C" void relu(const float* x, float* out, long n, cudaStream_t stream) {
    kernel<<<(n + 255) / 256, 256, 0, stream>>>(x, out, n);
}
"""
ON_CPU = Options(device="cpu", mode="test", cases=("length333",))


def test_the_record_binds_the_product_and_names_the_compiler(warm, engine, relu):
    submission = Submission.from_source(CPP + "// signed", "mine.cpp")
    first, again = (warm.grade(submission, relu, ON_CPU) for _ in range(2))
    assert first.accepted, first.message
    info = verify_record(first.record, f"{paths.personal_key()}.pub").build
    assert info.sha256 == digest_files(engine.build(submission, relu, ON_CPU).files.items()) == again.build.sha256
    assert (info.language, info.arch, info.c_entry_sha256) == ("cpp", "cpu", relu.c_entry.sha256)
    assert info.compilers == {"c++": TOOLS["c++"].version()}
    assert (info.cached, again.build.cached, info.prebuilt) == (False, True, False)


def test_a_product_goes_to_no_other_user(check):
    cached = [check(CPP + "// own", "a.cpp", user=user).build.cached for user in ("ada", "bob", "ada")]
    assert cached == [False, False, True]


@pytest.mark.parametrize("data", [codecs.BOM_UTF8 + CPP.replace("\n", "\r\n").encode(), CPP.encode("utf-16")])
def test_a_file_builds_however_it_was_saved(check, data):
    assert check(Submission.from_bytes(data, "mon noyau é.cc")).accepted


def test_builds_run_side_by_side_and_take_no_turn_on_the_device(engine, relu, check, monkeypatch):
    submissions = [Submission.from_source(f"{CPP}// {number}", "k.cpp") for number in range(2)]
    options, both_building = dataclasses.replace(ON_CPU, compile_cache=False), threading.Barrier(2, timeout=60)
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(Lanes, "take", None)
        observer = Observer(lambda _: both_building.wait())
        builds = list(pool.map(lambda each: engine.build(each, relu, options, observer), submissions))
    stages = []
    result = engine.judge(submissions[0], relu, options, Observer(lambda s: stages.append(s.stage)), build=builds[0])
    assert result.accepted and "building" not in stages
    wrong = Submission.from_source(CPP.replace(": 0", ": 1"), "k.cpp")
    assert check(wrong, build=builds[1]).verdict == "wrong_answer"  # another submission's build is not used


def test_a_build_cannot_read_the_users_files(check, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "secret.h").write_text("#error the secret\n")
    result = check(f'#include "{tmp_path}/secret.h"\n{CPP}', "k.cpp")
    assert result.verdict == "build_error"
    assert "secret.h" in result.message and "the secret" not in result.message + result.log


def test_a_build_has_limits(check):
    endless = '#include "/dev/zero"\n'
    assert check(endless, "k.cpp", memory_limit=700).verdict == "memory_limit"
    result = check(CPP, "k.cpp", timeout=0.001, compile_cache=False)
    assert (result.verdict, "for building" in result.message) == ("time_limit", True)


def test_the_first_error_comes_first_at_the_authors_line(check):
    result = check("int f() { }\n" + CPP.replace("x[i] : 0", "y[i] : 0") + "int z = q;\n", "my kernel.cpp")
    errors = [line for line in result.message.splitlines() if "error:" in line]
    assert (result.verdict, result.message.startswith("my kernel.cpp:4:")) == ("build_error", True)
    assert [line.split(":")[1] for line in errors] == ["4", "6"]
    assert "warning" not in result.message


def test_a_folder_may_have_headers_and_a_single_file_is_told_so(check):
    files = {"submission.cpp": b'#include "lib/relu.h"\n', "lib/relu.h": CPP.encode()}
    assert check(Submission.from_files("mine", files)).accepted
    broken = check(Submission.from_files("mine", files | {"lib/relu.h": b"\nint x = y;"}))
    assert broken.message.startswith("mine/lib/relu.h:2:")
    assert "If lib/relu.h is a file of yours, submit a folder" in check('#include "lib/relu.h"\n', "k.cpp").message


def test_an_entry_that_is_not_exported_is_shown_its_declaration(check, relu):
    assert relu.c_entry.declaration("cpp") in check(CPP.replace('extern "C" ', ""), "k.cpp").message


def test_a_problems_flags_reach_the_compiler(check, relu):
    problem = dataclasses.replace(relu, compiler_flags={"cpp": ("-DZERO=0",)})
    verdicts = [check(CPP.replace(": 0", ": ZERO"), "k.cpp", problem=each).verdict for each in (problem, relu)]
    assert verdicts == ["accepted", "build_error"]


def test_what_cannot_be_tried_is_refused_with_the_reason(check, relu):
    result = check(CPP, "k.cpp", problem=dataclasses.replace(relu, c_entry=None))
    assert (result.verdict, relu.signature in result.message) == ("build_error", True)
    assert "does not take" in check("{}", "k.json").message
    with pytest.raises(UsageError, match="grade build"):
        check(CUDA, "k.cu")


def test_a_missing_compiler_is_named_and_is_not_the_submissions_fault(check, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    result = check(CPP, "k.cpp")
    assert (result.verdict, result.host.device) == ("grader_error", "cpu")
    assert "c++" in result.message and "apt install g++" in result.message


def test_a_compiler_that_the_host_kills_is_not_the_submissions_fault(check, relu):
    killed_as_it_starts = dataclasses.replace(relu, compiler_flags={"cpp": ("-wrapper", "sh,-c,kill -9 $PPID")})
    result = check(CPP, "k.cpp", problem=killed_as_it_starts)
    assert (result.verdict, "was killed" in result.message) == ("grader_error", True)


def test_a_built_folder_is_graded_with_no_compiler_and_its_label_is_not_believed(
    grade_build, check, relu, tmp_path, monkeypatch
):
    code, report = grade_build(CPP, "k.cpp", "--arch", "cpu", "--out", tmp_path / "out")
    assert (code, report["built"], report["out"]) == (0, True, str(tmp_path / "out"))
    assert grade_build(CPP, "k.cpp", "--out", tmp_path / "out")[0] == 2
    monkeypatch.setenv("CXX", "no-such-compiler")
    folder = Submission.from_path(tmp_path / "out")
    result = check(folder)
    assert (result.verdict, result.submission.sha256) == ("accepted", folder.sha256)
    assert (result.build.language, result.build.prebuilt, result.build.compilers) == ("library", True, {})

    def with_files(**changed):
        return check(Submission.from_files("out", folder.files | changed))

    label = json.loads(folder.files["built.json"])
    for change, words in [({"arch": "sm_90"}, "built for sm_90"), ({"c_entry_sha256": "0"}, "another function")]:
        assert words in with_files(**{"built.json": json.dumps(label | change).encode()}).message
    assert "damaged" in with_files(**{"built.json": b"[" * 100_000}).message
    assert "cannot be loaded" in with_files(**{"submission.so": b"junk"}).message


@needs("nvcc")
def test_cuda_builds_with_no_gpu_and_its_errors_have_the_authors_line(grade_build, tmp_path):
    code, report = grade_build(CUDA, "k.cu", "--arch", "sm_90", "--out", tmp_path / "out")
    assert (code, report["build"]["arch"], list(report["build"]["compilers"])) == (0, "sm_90", ["nvcc", "c++"])
    assert b"sm_90a" in (tmp_path / "out/submission.so").read_bytes()
    code, report = grade_build(CUDA.replace("i < n", "i < j"), "k.cu")
    assert (code, report["verdict"]) == (1, "build_error")
    assert report["message"].startswith('k.cu:3: error: identifier "j" is undefined')


@needs("mojo")
def test_mojo_is_built_with_its_runtime_and_graded_on_the_cpu(grade_build, check, relu, tmp_path):
    with open(f"{relu.path}/submissions/accepted/mojo_cpu.mojo") as file:
        source = file.read()
    assert grade_build(source, "k.mojo", "--arch", "cpu", "--out", tmp_path / "out")[0] == 0
    assert check(Submission.from_path(tmp_path / "out")).accepted
    assert check("\ndef f():\n    print(nothing)\n", "k.mojo").message.startswith("k.mojo:3:")


def test_an_architecture_must_look_like_one(relu):
    with pytest.raises(UsageError, match="like sm_90"):
        Recipe(submission=Submission.from_source("x"), problem=relu, arch="90 -o x")


@pytest.mark.gpu
@needs("nvcc")
def test_cuda_is_accepted_and_a_failed_launch_is_named(check):
    assert check(CUDA, "k.cu", device="cuda", mode="ranked", cases=("1024x1024",)).accepted
    result = check(CUDA.replace(", 256, 0,", ", 4096, 0,"), "k.cu", device="cuda")
    assert (result.verdict, "kernel launch failed" in result.message) == ("wrong_answer", True)
