"""What building costs, and whom it keeps waiting. Each switch runs one part.

python benchmarks/build.py --source --beside --hold       on a GPU; with --device cpu, C++ stands in for CUDA
python benchmarks/build.py --make-mojo DIR                where Mojo is installed; needs no GPU
python benchmarks/build.py --mojo DIR                     on the GPU host, which needs no Mojo
"""

import argparse
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grader import Grader, Options, Submission, load_problem
from grader.build.folder import folder_files, write_folder
from grader.build.recipe import Recipe
from grader.grading.engine import Engine
from grader.host import devices

PROBLEMS = Path(__file__).parent.parent / "problems"
IN_MOJO = ("relu", "top_k", "matmul", "causal_conv1d")
INLINE = """
import ctypes, functools, torch
from torch.utils.cpp_extension import load_inline

@functools.cache
def launch():
    path = load_inline("relu", {sources}, no_implicit_headers={bare}, is_python_module=False)
    function = ctypes.CDLL(path).relu
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]
    return function

def relu(x, out):
    launch()(x.data_ptr(), out.data_ptr(), x.numel(), torch.cuda.current_stream().cuda_stream if x.is_cuda else 0)
"""


def accepted(problem, pattern):
    return min((PROBLEMS / problem / "submissions/accepted").glob(pattern))


def compiled(problem, on_gpu):
    return accepted(problem, "*.cu" if on_gpu else "*.cpp")


def require(result):
    assert result.accepted, f"{result.submission.name}: {result.verdict}: {result.message}\n{result.log}"
    return result


def from_source_to_record(grader, device, on_gpu):
    path = compiled("nvfp4_swizzle", on_gpu)
    for _ in range(3):
        start = time.monotonic()
        result = require(grader.grade(path, "nvfp4_swizzle", Options(device=device, compile_cache=False)))
        seconds = time.monotonic() - start
        print(f"{path.name}, source to record: {seconds:.2f} s, of which {result.build.seconds:.2f} s building")


def beside_a_build(engine, device, on_gpu):
    """A thread compiles over and over for as long as the second grading lasts."""
    relu, timed = load_problem("relu"), Submission.from_path(accepted("relu", "torch_eager.py"))
    options, over = Options(device=device, cases=("1024x1024",), compile_cache=False), threading.Event()

    def compile_until_over():
        builds = 0
        while not over.is_set():
            assert not engine.build(Submission.from_path(compiled("relu", on_gpu)), relu, options).failure
            builds += 1
        return builds

    def show(label, result):
        (case,) = require(result).cases
        disturbed = f"{case.samples_us.count(None)} of {len(case.samples_us)} rounds disturbed"
        print(f"{label}: {case.time_us} us ({case.low_us} to {case.high_us}), {disturbed}")

    show("Timed alone", engine.judge(timed, relu, options))
    with ThreadPoolExecutor(1) as pool:
        builds = pool.submit(compile_until_over)
        try:
            result = engine.judge(timed, relu, options)
        finally:
            over.set()
    show(f"Timed beside {builds.result()} builds", result)


def holding_the_device(engine, device, on_gpu, torch_headers):
    """The seconds of a grading that are not its builds, over all its attempts."""
    text = ("#include <torch/extension.h>\n" if torch_headers else "") + compiled("relu", on_gpu).read_text()
    sources = f"'', cuda_sources={text!r}" if on_gpu else repr(text)
    in_a_call = INLINE.format(sources=sources, bare=not torch_headers)
    on_import = Submission.from_source(in_a_call + "launch()\n")
    relu, options = load_problem("relu"), Options(device=device, cases=("1024x1024",), compile_cache=False)
    ahead = engine.build(on_import, relu, options)
    submissions = {
        "prebuilt": Submission.from_files("out", folder_files(on_import, relu, ahead.info, ahead.files)),
        "on import": on_import,
        "in its first call": Submission.from_source(in_a_call),
    }
    for label, submission in submissions.items():
        result = require(engine.judge(submission, relu, options))
        held = sum(seconds for phase, seconds in result.phase_seconds.items() if phase != "building")
        print(
            f"Inline, {label}: held {held:.2f} s, built {result.build.seconds:.2f} s, {result.build.restarts} restarts"
        )


def make_mojo(engine, folder, arch):
    folder.mkdir(exist_ok=True)
    for name in IN_MOJO:
        submission = Submission.from_path(accepted(name, "mojo_cpu.mojo" if arch == "cpu" else "mojo_gpu.mojo"))
        recipe = Recipe(submission=submission, problem=load_problem(name), arch=arch, portable=True)
        build = engine.check_build(recipe, Options(mode="test"))
        assert not build.failure, build.failure.message
        files = folder_files(submission, recipe.problem, build.info, build.files)
        write_folder(folder / name, files)
        print(f"{folder / name}: {build.seconds:.1f} s, {sum(map(len, files.values())) / 1e6:.1f} MB")


def grade_mojo(engine, folder, device, mode):
    for name in IN_MOJO:
        result = engine.judge(
            Submission.from_path(folder / name), load_problem(name), Options(device=device, mode=mode)
        )
        print(f"{name} in Mojo: {result.verdict}, score {result.score_us} us. {result.message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", action="store_true", help="a compiled swizzle, from source to record")
    parser.add_argument("--beside", action="store_true", help="time one submission while another compiles")
    parser.add_argument("--hold", action="store_true", help="how long an inline build holds the device")
    parser.add_argument("--torch-headers", action="store_true", help="make --hold include torch/extension.h")
    parser.add_argument("--make-mojo", type=Path, metavar="DIR", help="build the Mojo submissions into this folder")
    parser.add_argument("--mojo", type=Path, metavar="DIR", help="grade the folders that --make-mojo wrote")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--mode", default="ranked", help="for --mojo")
    args = parser.parse_args()
    on_gpu = devices.choose(args.device) is not None
    if args.source:
        with Grader() as grader:
            grader.check_device(args.device)  # this warms it
            from_source_to_record(grader, args.device, on_gpu)
    with Engine() as engine:
        if args.beside or args.hold:
            engine.check_device(args.device)
        if args.beside:
            beside_a_build(engine, args.device, on_gpu)
        if args.hold:
            holding_the_device(engine, args.device, on_gpu, args.torch_headers)
        if args.make_mojo:
            make_mojo(engine, args.make_mojo, args.arch)
        if args.mojo:
            grade_mojo(engine, args.mojo, args.device, args.mode)


if __name__ == "__main__":
    main()
