"""Writes a small problem of our own in the layout of SOL-ExecBench or of FlashInfer, and solutions to it."""

import json

REFERENCE = """
import torch

def make(sizes, device):
    torch.manual_seed(0)
    x = torch.rand(sizes["rows"], sizes["wide"], device="cuda")
    return {"x": x, "norm_weight": torch.ones(sizes["wide"]), "gain": 3.0}

def run(x, norm_weight, gain):
    y = x * norm_weight * gain
    return y, y.sum(1)
"""
DEFINITION = {
    "name": "scale_rows",
    "op_type": "scale",
    "description": "Scale, then sum.",
    "axes": {
        "rows": {"type": "var"},
        "half": {"type": "const", "value": 10},
        "wide": {"type": "expr", "expression": "half * 2"},
    },
    "inputs": {
        "x": {"shape": ["rows", "wide"], "dtype": "float32"},
        "norm_weight": {"shape": ["20"], "dtype": "float32"},
        "gain": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["rows", "wide"], "dtype": "float32"}, "sums": {"shape": ["rows"], "dtype": "float32"}},
    "reference": REFERENCE,
}
RANDOM = {"type": "random"}


def workload(rows=10, tolerance=None, **inputs):
    inputs = {"x": RANDOM, "norm_weight": RANDOM, "gain": {"type": "scalar", "value": 2.0}} | inputs
    return {"uuid": f"u{rows}", "axes": {"rows": rows}, "inputs": inputs} | (
        {"tolerance": tolerance} if tolerance else {}
    )


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def sol(root, workloads=None, **changes):
    _write(
        root / "scale/workload.jsonl", "\n".join(map(json.dumps, workloads or [workload(10), workload(30)])) + "\n\n"
    )
    return _write(root / "scale/definition.json", json.dumps(DEFINITION | changes, indent=1)).parent


def flashinfer(root, workloads=None, **changes):
    definition = DEFINITION | changes
    lines = [{"definition": "scale_rows_other", "workload": workload(7)}]
    for each in [workload(10)] if workloads is None else workloads:
        lines.append({"definition": definition["name"], "solution": None, "workload": each, "evaluation": None})
    _write(root / "set/workloads/scale/any.jsonl", "\n".join(map(json.dumps, lines)))
    return _write(root / "set/definitions/scale/scale_rows.json", json.dumps(definition))


def solution(path, files, entry="main.py::go", **spec):
    sources = [{"path": name, "content": text} for name, text in files.items()]
    whole = {"name": "mine", "definition": "scale_rows", "spec": {"entry_point": entry, **spec}, "sources": sources}
    return _write(path, json.dumps(whole))
