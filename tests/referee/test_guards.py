"""Writes beside a tensor or into an input, and results on another device."""

import json
import random
from pathlib import Path

import pytest
import torch

from grader import Options, Submission
from grader.arena import tree
from grader.arena.memory import ALIGNMENT, BAND, HEAP
from grader.errors import ProblemError
from grader.referee.memory.guards import Guards, Slot
from grader.referee.memory.layout import lay_out
from grader.referee.names import name_of
from grader.referee.task import Call
from tests.formats.native.test_gradings import DEVICES, grade, write

CPU = torch.device("cpu")
NEGATE = """
def generate(rng, n): return {"x": randn(rng, n), "out": randn(rng, n)}
def reference(x): return -x
"""
CASES = 'cases = [{ name = "only", params = { n = 333 } }]'
BEYOND = """
def beyond(tensor, first, count):
    "Float32 elements counted from the tensor's start, as a kernel would reach them."
    address = tensor.data_ptr() + 4 * first
    storage = torch._C._construct_storage_from_data_pointer(address, tensor.device, 4 * count)
    return tensor.new_empty(0).set_(storage, 0, (count,))
"""


def guarded(call, seed=0):
    layout = lay_out(call, CPU, 0)
    memory = torch.zeros(layout.end, dtype=torch.uint8)
    slots = [Slot(tensor, memory, at) for tensor, at in layout.slots]
    edges = [edge for slot in slots for edge in slot.edges()]
    return Guards(call, "def f(x, out)", slots, edges, torch.Generator().manual_seed(seed)), slots, memory


def test_any_byte_of_any_band_is_seen_and_no_byte_of_a_tensor():
    chance = random.Random(0)
    for seed in range(100):
        x, out = (torch.zeros(chance.choice([0, 1, 1023, 1024, 5000]), dtype=torch.uint8) for _ in range(2))
        guards, slots, memory = guarded(Call(args=(x, out)), seed)
        assert slots[0].at == HEAP and slots[1].at % ALIGNMENT == 0
        for slot in slots:
            memory[slot.at : slot.end] += 1
        assert guards.fault() is None
        which, is_end, distance = chance.randrange(2), chance.randrange(2), chance.choice([1, 2, 900, BAND])
        memory[slots[which].end + distance - 1 if is_end else slots[which].at - distance] += 1
        side, name = ("before the start", "past the end")[is_end], ("x", "out")[which]
        assert f"{side} of {name}, by {'at least' if distance == BAND else 'up to'} {distance:,} el" in guards.fault()


@pytest.mark.parametrize("is_end", [False, True])
def test_an_overrun_into_the_neighbour_still_names_the_output(is_end):
    x, out, y = (torch.zeros(256) for _ in range(3))
    guards, (_, slot, _), memory = guarded(Call(args=(x, out, y), outputs={"out": out}))
    (memory[slot.end :] if is_end else memory[: slot.at]).add_(1)
    assert f"{'end' if is_end else 'start'} of out, by at least 2,048 elements" in guards.fault()


def test_a_view_is_guarded_at_the_ends_of_its_storage():
    guards, (slot,), memory = guarded(Call(args=(torch.zeros(99)[3:9],)))
    memory[slot.at : slot.end + 1] += 1
    assert "past the end of the storage of x, by up to 1 element" in guards.fault()


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("def custom_kernel(a, data)", "data[1]['k']"),
        ("def kernel(output, *inputs)", "inputs[0][1]['k']"),
        ("class ModelNew(torch.nn.Module)", "inputs[1][1]['k']"),
        ("the functions that the benchmark calls", "inputs[1][1]['k']"),
    ],
)
def test_an_argument_is_named_as_the_contestant_sees_it(signature, name):
    tensor = torch.zeros(1)
    assert name_of(tensor, Call(args=(3, (torch.zeros(1), {"k": tensor}))), signature) == name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("body", "words"),
    [
        # It copies the input's band to the output's, which equal bands would hide.
        ("beyond(out, 333, 179).copy_(beyond(x, 333, 179))", "past the end of out, by up to 179 elements (716 bytes)"),
        ("if next(calls) == 4: beyond(x, -2, 1).zero_()", "before the start of x, by up to 2 elements"),
    ],
    ids=["past_the_output", "before_an_input_in_a_gated_call"],
)
def test_a_right_answer_with_a_stray_write_is_wrong(warm, tmp_path, device, body, words):
    source = f"{BEYOND}calls = iter(range(1, 99))\ndef f(x, out):\n torch.neg(x, out=out)\n {body}"
    result = grade(warm, write(tmp_path / "p", NEGATE), source, device)
    assert result.verdict == "wrong_answer" and words in result.message, result.message
    assert "first call of this case was right" not in result.message


@pytest.mark.gpu
@pytest.mark.parametrize("stray", [0, 3])
def test_a_write_past_a_result_that_fills_its_block_is_wrong(warm, tmp_path, stray):
    code = "def generate(rng, n): return {'x': randn(rng, n)}\ndef reference(x): return -x"
    cases = CASES.replace("333", str(4 << 20))
    problem = write(tmp_path / "p", code, outputs='y = { match = "value", delivery = "returned" }', more=cases)
    # Only from the fifth call on, which is gated, does the result lie in the arena for certain.
    source = f"{BEYOND}calls = iter(range(1, 9999))\ndef f(x):\n y = -x\n"
    source += f" if next(calls) > 4 and {stray}: beyond(y, len(y), {stray}).zero_()\n return y"
    result = grade(warm, problem, source, "cuda", "ranked")
    assert "past the end of the returned tensor, by up to 3 el" in result.message if stray else result.accepted


@pytest.mark.parametrize("device", DEVICES)
def test_an_input_must_stay_unchanged_only_if_the_problem_says_so(warm, tmp_path, device):
    free, strict = write(tmp_path / "a", NEGATE), write(tmp_path / "b", NEGATE, more=f'unchanged = ["x"]\n{CASES}')
    in_place = "def f(x, out): out.copy_(x.neg_())"
    assert free.sha256 != strict.sha256 and grade(warm, free, in_place, device).accepted
    assert grade(warm, strict, "def f(x, out): torch.neg(x, out=out)", device).accepted
    result = grade(warm, strict, in_place, device)
    assert result.verdict == "wrong_answer" and "changed x, which must stay unchanged" in result.message


@pytest.mark.parametrize(("name", "words"), [("y", "unchanged cannot hold 'y'"), ("x", "also an output")])
def test_only_a_pure_input_can_be_declared_unchanged(tmp_path, name, words):
    with pytest.raises(ProblemError, match=words):
        write(tmp_path / "p", NEGATE, outputs='x = { match = "value" }', more=f'unchanged = ["{name}"]\n{CASES}')


def scaling(folder: Path) -> Path:
    """A definition whose weight is a constant."""
    row, rows = {"shape": ["n"], "dtype": "float32"}, {"shape": ["m", "n"], "dtype": "float32"}
    definition = {
        "name": "scale",
        "op_type": "elementwise",
        "axes": {"m": {"type": "var"}, "n": {"type": "const", "value": 64}},
        "inputs": {"x": rows, "norm_weight": row},
        "outputs": {"y": rows},
        "reference": "def run(x, norm_weight):\n    return x * (1 + norm_weight)\n",
    }
    workload = {"uuid": "a", "axes": {"m": 8}, "inputs": {name: {"type": "random"} for name in definition["inputs"]}}
    folder.mkdir()
    (folder / "definition.json").write_text(json.dumps(definition))
    (folder / "workload.jsonl").write_text(json.dumps(workload))
    return folder


OVERWRITES = "def run(x, norm_weight): return x * norm_weight.add_(1)"


def test_an_overwritten_constant_is_named_in_place_of_the_usual_hint(warm, tmp_path):
    problem = scaling(tmp_path / "p")
    result = grade(warm, problem, OVERWRITES)
    assert result.verdict == "wrong_answer" and "has overwritten norm_weight." in result.message
    assert "Every call gets new values" not in result.message
    once = (
        "done = []\ndef run(x, norm_weight):\n if not done: done.append(norm_weight.add_(1))\n return x * norm_weight"
    )
    assert grade(warm, problem, once).accepted
    stale = grade(warm, problem, "kept = {}\ndef run(x, norm_weight): return kept.setdefault(0, x * 2)").message
    assert "Every call gets new values" in stale and "overwritten" not in stale


@pytest.mark.parametrize(
    ("source", "problem", "words"),
    [
        (
            f"{BEYOND}def relu(x, out):\n out.copy_(x.relu())\n beyond(out, out.numel(), 5).zero_()",
            "relu",
            "up to 5 el",
        ),
        (OVERWRITES, "p", "has overwritten norm_weight."),
        ("def run(x, norm_weight): return x.to('meta')", "p", "on the device meta"),
    ],
    ids=["stray_write", "constant", "device"],
)
def test_debug_says_the_same(cli, tmp_path, source, problem, words):
    scaling(tmp_path / "p")
    (tmp_path / "mine.py").write_text(f"import torch\n{source}\n")
    done = cli("debug", "mine.py", "--problem", problem, "--device", "cpu", "--calls", "2")
    assert done.returncode == 1 and words in done.stdout, done.stdout + done.stderr


def test_a_cpu_tensor_is_allowed_as_often_as_the_reference_has_one_or_a_number():
    gpu, host = torch.device("cuda"), torch.zeros(())
    assert "on the device cpu, but its result must be on cuda" in tree.wrong_device([host], gpu, 0)
    assert tree.wrong_device([host], gpu, 1) is None is tree.wrong_device([host, 1.0], CPU, 0)
    assert tree.wrong_device(tree.leaves({"a": 1.0, "b": (host, "text")}), gpu, 1)


MODEL = """
import torch
class {name}(torch.nn.Module):
    def forward(self, x): return {value}
def get_inputs(): return [torch.randn(99) * 9]
def get_init_inputs(): return []
"""


@pytest.mark.gpu
@pytest.mark.parametrize(("reference", "accepted"), [("x.max()", False), ("x.max().cpu()", True)])
def test_a_result_on_the_host_is_wrong_unless_the_reference_puts_it_there(warm, tmp_path, reference, accepted):
    (tmp_path / "problem.py").write_text(MODEL.format(name="Model", value=reference))
    submission = Submission.from_source(MODEL.format(name="ModelNew", value="torch.tensor(x.max().item())"))
    result = warm.grade(submission, tmp_path / "problem.py", Options(mode="test", device="cuda"))
    assert result.accepted if accepted else result.verdict == "wrong_answer" and "device cpu" in result.message


@pytest.mark.gpu
def test_a_native_reference_may_answer_on_the_host(warm, tmp_path):
    code = "def generate(rng, n): return {'x': randn(rng, n)}\ndef reference(x): return -x.cpu()"
    problem = write(tmp_path / "p", code, outputs='y = { match = "value", delivery = "returned" }')
    result = grade(warm, problem, problem.baseline, "cuda")
    assert result.accepted, result.message
