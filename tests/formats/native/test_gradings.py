"""What a problem can express, and how a faulty one is reported, through real gradings."""

from dataclasses import dataclass
from textwrap import dedent

import pytest

from grader import Options, Submission, load_problem

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PRELUDE = """\
import torch
def randn(rng, *shape):
    return torch.randn(shape, device=rng.device, generator=rng)
"""


@dataclass
class Example:
    inputs: list
    outputs: str
    code: str
    right: str
    wrong: str
    complaint: str


EXAMPLES = {
    "passed_and_returned": Example(
        ["x"],
        'low = { match = "bitwise" }, total = { match = "tolerance", atol = 1e-4, delivery = "returned", '
        'dtype = "float32" }, place = { match = "value", delivery = "returned" }',
        """
        def generate(rng, n): return {"x": randn(rng, n, 8), "low": randn(rng, n)}
        def reference(x): return {"low": x.amin(1), "total": x.double().sum(1), "place": x.argmax(1)}
        """,
        "def f(x, low): low.copy_(x.amin(1)); return x.sum(1), x.argmax(1)",
        "def f(x, low): low.copy_(x.amin(1)); return x.sum(1).half(), x.argmax(1)",
        "total has dtype torch.float16, not torch.float32",
    ),
    "in_place": Example(
        ["x", "y"],
        'x = { match = "value" }',
        """
        def generate(rng, n): return {"x": randn(rng, n), "y": randn(rng, n)}
        def reference(x, y): return x.add_(y)
        """,
        "def f(x, y): x += y",
        "def f(x, y): return x + y",
        "never written",
    ),
    "nested_and_scalar": Example(
        ["parts", "settings"],
        'out = { match = "value" }',
        """
        def generate(rng, n):
            settings = {"scale": 2.0, "dtype": torch.float16, "mode": "add", "bias": None}
            return {"parts": [randn(rng, n), (randn(rng, n), 4)], "settings": settings, "out": randn(rng, n).half()}
        def reference(parts, settings):
            return (parts[0] * settings["scale"] + parts[1][0] * parts[1][1]).to(settings["dtype"])
        """,
        "def f(parts, settings, out):\n assert settings == dict(scale=2.0, dtype=out.dtype, mode='add', bias=None)\n"
        " out.copy_(parts[0] * 2 + parts[1][0] * parts[1][1])",
        "def f(parts, settings, out): out.copy_(parts[0] * 2)",
        "elements differ",
    ),
    "strided": Example(
        ["x", "row"],
        'out = { match = "value" }',
        """
        def generate(rng, n):
            x, row = randn(rng, 7, 2 * n)[1:, 1::2], randn(rng, n).expand(6, n)
            return {"x": x, "row": row, "out": randn(rng, n, 6).t()}
        def reference(x, row): return x + row
        """,
        "def f(x, row, out):\n assert (x.stride(1), row.stride(0), out.stride(1)) == (2, 0, 6)\n out.copy_(x + row)",
        "def f(x, row, out): out.t().view(-1).copy_((x + row).reshape(-1))",
        "elements differ",
    ),
    "fp8_and_fp4": Example(
        ["x", "packed"],
        'narrow = { match = "value" }, negated = { match = "value" }',
        """
        FP4, FP8 = torch.float4_e2m1fn_x2, torch.float8_e4m3fn
        def generate(rng, n):
            packed, negated = (randn(rng, n).view(torch.uint8)[1::4].clone().view(FP4) for _ in range(2))
            x = randn(rng, n).to(torch.float8_e5m2)
            return {"x": x, "packed": packed, "narrow": randn(rng, n).to(FP8), "negated": negated}
        def reference(x, packed): return x.float().to(FP8), (packed.view(torch.uint8) ^ 0x88).view(FP4)
        """,
        "def f(x, packed, narrow, negated):\n narrow.copy_(x.float())\n"
        " negated.view(torch.uint8).copy_(packed.view(torch.uint8) ^ 0x88)",
        "def f(x, packed, narrow, negated):\n narrow.copy_(x.float())\n"
        " negated.view(torch.uint8).copy_(packed.view(torch.uint8) ^ 0x08)",
        "negated[",
    ),
    "constants": Example(
        ["x", "weight"],
        'out = { match = "value" }',
        """
        def constants(rng, n): return {"weight": randn(rng, n)}
        def generate(rng, n): return {"x": randn(rng, n), "out": randn(rng, n)}
        def reference(x, weight): return x * weight.abs()
        """,
        "kept = {}\ndef f(x, weight, out):\n if not kept: kept[0] = weight.abs()\n torch.mul(x, kept[0], out=out)",
        "kept = {}\ndef f(x, weight, out):\n if not kept: kept[0] = x * weight.abs()\n out.copy_(kept[0])",
        "elements differ",
    ),
    "custom_checker": Example(
        ["x"],
        'out = { match = "custom" }',
        """
        def generate(rng, n): return {"x": randn(rng, n), "out": randn(rng, n)}
        def reference(x): return x.sort().values
        def check(answer, expected):
            return None if answer["out"].sort().values.equal(expected["out"]) else "out is no permutation of x"
        """,
        "def f(x, out): out.copy_(x.flip(0))",
        "def f(x, out): out.copy_(x.abs())",
        "out is no permutation of x",
    ),
}
NEGATE = """
    def generate(rng, n): return {"x": randn(rng, n), "out": randn(rng, n)}
    def reference(x): return -x
"""


def write(folder, code, inputs=("x",), outputs='out = { match = "value" }', more=None):
    more = more or 'cases = [{ name = "only", params = { n = 333 } }]'
    spec = f'version = 1\nname = "example"\nentry = "f"\ninputs = {list(inputs)}\noutputs = {{ {outputs} }}\n{more}\n'
    folder.mkdir()
    (folder / "problem.toml").write_text(spec)
    (folder / "problem.py").write_text(PRELUDE + code)
    return load_problem(folder)


def grade(warm, problem, source, device="cpu", mode="test"):
    return warm.grade(Submission.from_source(f"import torch\n{source}\n"), problem, Options(mode=mode, device=device))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", EXAMPLES)
def test_right_is_accepted_and_wrong_is_not(warm, tmp_path, name, device):
    example = EXAMPLES[name]
    problem = write(tmp_path / "p", dedent(example.code), example.inputs, example.outputs)
    right, wrong = (grade(warm, problem, source, device) for source in (example.right, example.wrong))
    assert right.verdict == "accepted", right.message
    assert wrong.verdict == "wrong_answer" and example.complaint in wrong.message, wrong.message


@pytest.mark.parametrize("name", ["passed_and_returned", "in_place", "fp8_and_fp4"])
def test_the_wrapped_reference_is_an_accepted_baseline(warm, tmp_path, name):
    example = EXAMPLES[name]
    problem = write(tmp_path / "p", dedent(example.code), example.inputs, example.outputs)
    result = grade(warm, problem, problem.baseline)
    assert result.verdict == "accepted", result.message


def test_a_reference_that_needs_the_case_gives_no_baseline(tmp_path):
    assert write(tmp_path / "p", "def reference(x, n): return x / n").baseline is None


@pytest.mark.gpu
def test_four_gib_of_inputs(warm, tmp_path):
    cases = f'cases = [{{ name = "huge", params = {{ n = {2**30} }} }}]'
    problem = write(tmp_path / "p", dedent(NEGATE), outputs='out = { match = "tolerance", rtol = 1e-6 }', more=cases)
    result = grade(warm, problem, "def f(x, out): torch.neg(x, out=out)", "cuda")
    assert result.verdict == "accepted", result.message


@pytest.mark.parametrize("ranking", ["geomean", "mean", "last"])
def test_rankings(warm, tmp_path, ranking):
    cases = '{ name = "a", params = { n = 9 } }, { name = "b", params = { n = 99 }, weight = 3 }'
    problem = write(tmp_path / "p", dedent(NEGATE), more=f'ranking = "{ranking}"\ncases = [{cases}]')
    result = grade(warm, problem, "def f(x, out): torch.neg(x, out=out)", mode="ranked")
    a, b = (case.time_us for case in result.cases)
    expected = {"geomean": (a * b**3) ** 0.25, "mean": (a + 3 * b) / 4, "last": b}[ranking]
    assert result.score_us == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def generate(rng, n): return 1 / 0", ["generator", "ZeroDivisionError", "problem.py"]),
        ("def generate(rng, n):\n while True: pass", ["generator"]),
        ("def reference(x): raise KeyError('lost')", ["lost", "reference"]),
        ("def reference(x): return x[1:]", ["reference()", "shape (332,), not (333,)"]),
        ("def broken(:", ["SyntaxError", "problem.py"]),
    ],
    ids=["generator_raises", "generator_hangs", "reference_raises", "reference_misshapen", "syntax"],
)
def test_faulty_code_is_a_problem_error_that_names_the_place(warm, tmp_path, code, words):
    more = 'limits = { problem_seconds = 2 }\ncases = [{ name = "only", params = { n = 333 } }]'
    problem = write(tmp_path / "p", dedent(NEGATE) + code, more=more)
    result = grade(warm, problem, "def f(x, out): torch.neg(x, out=out)")
    assert result.verdict == "problem_error" and all(word in result.message for word in words), result.message
