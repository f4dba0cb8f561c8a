import ast
import dataclasses

import pytest

from grader import Options, Submission, UsageError, load_problem
from grader.build.recipe import Recipe
from grader.core.c_entry import TYPES, CEntry, Parameter
from grader.formats.find import BUNDLED
from grader.formats.templates import template
from tests.compilers import needs

NAMES = ["nvfp4_swizzle", "relu", "top_k", "matmul", "causal_conv1d"]
FILES = {"triton": "start.py", "cuda": "start.cu", "cpp": "start.cpp", "mojo": "start.mojo"}


def start(problem, language):
    return Submission.from_source(template(problem, language), FILES[language])


def with_every_type():
    """Building this one covers the types of all problems, and an entry with no stream."""
    pointers = [Parameter(name=f"to_{name}", type=name, argument=0, pointer=True) for name in TYPES]
    scalars = [Parameter(name=f"one_{name}", type=name, argument=0) for name in TYPES if TYPES[name].by_value]
    keyword = Parameter(name="out", type="float", argument=0, pointer=True)
    entry = CEntry(symbol="solution", parameters=(*pointers, *scalars, keyword), stream=False)
    return dataclasses.replace(load_problem("relu"), c_entry=entry)


def failure_to_build(engine, submission, problem, arch):
    return engine.check_build(Recipe(submission=submission, problem=problem, arch=arch), Options(mode="test")).failure


@pytest.mark.parametrize(
    ("name", "language", "device"),
    [
        *((name, "triton", "cpu") for name in NAMES),
        ("causal_conv1d", "cpp", "cpu"),
        pytest.param("top_k", "mojo", "cpu", marks=needs("mojo")),
        *(pytest.param(name, "triton", "cuda", marks=pytest.mark.gpu) for name in NAMES),
        *(pytest.param(name, "cuda", "cuda", marks=[pytest.mark.gpu, needs("nvcc")]) for name in NAMES),
        *(pytest.param(name, "mojo", "cuda", marks=[pytest.mark.gpu, needs("mojo")]) for name in NAMES),
    ],
)
def test_a_template_builds_and_runs_and_lacks_only_the_answer(engine, name, language, device):
    problem = load_problem(name)
    options = Options(mode="test", device=device, cases=(problem.cases[1].name,))
    result = engine.judge(start(problem, language), problem, options)
    assert result.verdict == "wrong_answer" and not result.log, result.message + result.log


@pytest.mark.parametrize(
    "language", [pytest.param("cuda", marks=needs("nvcc")), pytest.param("mojo", marks=needs("mojo"))]
)
def test_a_template_with_every_type_builds_for_a_gpu(engine, language):
    problem = with_every_type()
    assert failure_to_build(engine, start(problem, language), problem, "sm_90") is None


@needs("nvcc")
def test_the_bundled_cuda_submissions_and_templates_compile(engine):
    """As one file, to start nvcc only once. Each has a namespace, and only the first keeps its entry's name."""
    sources = [path.read_text() for path in sorted(BUNDLED.glob("*/submissions/accepted/*.cu"), reverse=True)]
    assert len(sources) == len(NAMES)
    sources += [template(load_problem(name), "cuda") for name in NAMES]
    includes = [line for source in sources for line in source.splitlines() if line.startswith("#include")]
    others = [f"namespace n{at} {{\n{each}}}".replace('extern "C"', "") for at, each in enumerate(sources[1:])]
    joined = Submission.from_source("\n".join([*includes, *others, sources[0]]), "all.cu")
    assert failure_to_build(engine, joined, load_problem("top_k"), "sm_90") is None


def test_a_problems_text_stays_a_comment():
    docstring = "ends with a backslash \\\n#include <nothing>"
    problem = dataclasses.replace(load_problem("relu"), template=f"def relu(x, out):\n    {docstring!r}\n")
    assert template(problem, "cuda").startswith("// ends with a backslash\n// #include <nothing>\n")
    assert isinstance(ast.parse(template(problem, "triton")).body[0], ast.Import)


def test_without_a_c_entry_there_is_only_the_python_template():
    problem = dataclasses.replace(load_problem("relu"), c_entry=None)
    assert template(problem, "python") == problem.template
    with pytest.raises(UsageError, match="no C entry"):
        template(problem, "cuda")
