"""Reading definitions and workloads, with none of their code run."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import ProblemError, UsageError, load_problem
from grader.formats.catalog import Catalog
from grader.formats.trace.axes import evaluate
from grader.formats.trace.files import VARIABLE
from grader.formats.trace.fills import sol_fill
from grader.formats.trace.schema import Tensor
from tests.formats.trace_files import DEFINITION, REFERENCE, flashinfer, sol, workload


def blob(path):
    return workload(norm_weight={"type": "safetensors", "path": path, "tensor_key": "w"})


def plan(problem):
    return next(iter(problem.settings["plans"].values()))


def test_each_workload_is_a_case(tmp_path):
    folder = sol(tmp_path, reference="raise SystemExit\ndef run(): pass")
    problem = load_problem(folder)
    assert [(case.name, case.params) for case in problem.cases] == [
        ("w0_rows10", {"rows": 10}),
        ("w1_rows30", {"rows": 30}),
    ]
    assert (problem.name, problem.format) == ("scale_rows", "sol-execbench")
    assert problem.signature == "def run(x, norm_weight, gain, y, sums)"
    assert "`x`: `float32[rows, wide]`" in problem.statement
    assert (problem.support, problem.unrankable) == ({}, ())
    assert load_problem(folder / "definition.json") == problem


def test_flashinfer_takes_its_own_workloads_from_any_file_and_has_its_own_defaults(tmp_path):
    problem = load_problem(flashinfer(tmp_path))
    assert (problem.format, [case.name for case in problem.cases]) == ("flashinfer-trace", ["w0_rows10"])
    assert [each["fill"] for each in plan(problem)["inputs"]] == ["random", "random", "scalar"]
    assert plan(problem)["tolerance"]["required_matched_ratio"] == 1
    assert plan(load_problem(flashinfer(tmp_path, op_type="moe")))["tolerance"]["required_matched_ratio"] == 0.95
    assert str(tmp_path / "set/workloads") in problem.settings["private"]


@pytest.mark.parametrize("tolerance", [None, {"required_match_ratio": 1.0}, {"required_match_ratio": None}])
def test_required_match_ratio_leaves_the_digest_as_it_was_released(tmp_path, tolerance):
    digest = load_problem(sol(tmp_path, [workload(tolerance=tolerance)])).sha256
    assert digest == "40a38719d14a58ba88f9598271dee00795ba7876031784edb452c113fc19417d"


def test_a_catalog_knows_both_layouts_by_the_definitions_name(tmp_path):
    folder, file = sol(tmp_path, name="other_name"), flashinfer(tmp_path)
    catalog = Catalog(tmp_path)
    assert catalog.problems() == {"scale": folder, "set/definitions/scale/scale_rows": file}
    assert (catalog.find("other_name"), catalog.find("scale_rows")) == (folder, file)


def test_the_digest_covers_what_binds_and_nothing_else(tmp_path):
    folder = sol(tmp_path, [blob("w.bin")])
    (folder / "w.bin").write_bytes(b"one")
    digest = load_problem(folder).sha256
    moved = shutil.copytree(folder, tmp_path / "été 2")
    for file in (moved / "definition.json", moved / "workload.jsonl"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n").replace(b"Scale, then", b"So"))
    assert load_problem(moved).sha256 == digest
    (folder / "w.bin").write_bytes(b"two")
    others = [load_problem(folder).sha256, load_problem(moved, case_args={"atol": 0.5}).sha256]
    others += [
        load_problem(sol(tmp_path, [each])).sha256 for each in (workload(), workload(11), workload(10, {"max_atol": 1}))
    ]
    assert len({digest, *others}) == 6


@pytest.mark.parametrize(
    ("workloads", "changes", "message"),
    [
        ([workload(), {"uuid": "u", "axes": {}}], {}, r"workload.jsonl, line 2: .*`inputs`"),
        ([workload(-1)], {}, "line 1: Expected `int` >= 0"),
        ([workload() | {"axes": {}}], {}, "the axis rows has no size"),
        ([workload(x={"type": "custom"})], {}, "needs a custom_inputs_entrypoint"),
        ([workload(gain={"type": "scalar"})], {}, "needs a value"),
        ([workload(tolerance={"required_matched_ratio": 0})], {}, "required_matched_ratio"),
        ([workload()] * 1001, {}, "at most 1,000 workloads"),
        ([blob("../w.bin")], {}, "stay inside its folder"),
        ([blob("/w.bin")], {}, "stay inside its folder"),
        (None, {"reference": "def walk(): pass"}, "does not define run"),
        (None, {"reference": "def run(:"}, "line 1"),
        (None, {"custom_inputs_entrypoint": "absent"}, "does not define absent"),
        (None, {"outputs": {"y": {"shape": [], "dtype": "float7"}}}, "float7"),
        (None, {"outputs": {"x": {"shape": [], "dtype": "bool"}}}, "both an input and an output"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, workloads, changes, message):
    with pytest.raises(ProblemError, match=message):
        load_problem(sol(tmp_path, workloads, **changes))


@pytest.mark.parametrize("data", [b"", b"\xff\x00", b"[]", b'{"junk": ' + b"[" * 100_000, b" " * (17 << 20)])
def test_a_definition_that_is_not_json(tmp_path, data):
    folder = sol(tmp_path)
    (folder / "definition.json").write_bytes(data)
    with pytest.raises(ProblemError, match=r"definition\.json"):
        load_problem(folder)


def test_blobs_are_sought_in_the_folder_and_then_in_the_named_data_set(tmp_path, write, monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    folder, file = sol(tmp_path, [blob("data/set/blob/w.bin")]), write("set/blob/w.bin", "bytes")

    def found():
        return plan(load_problem(folder))["inputs"][1]["blob"]

    assert VARIABLE in found()["fault"]
    monkeypatch.setenv(VARIABLE, str(tmp_path / "set"))
    assert found()["file"] == str(file)
    file.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in found()["fault"]
    (folder / "w.bin").symlink_to(file)
    with pytest.raises(ProblemError, match="a link that leaves"):
        found()


def test_a_workload_with_nothing_secret_is_unrankable(tmp_path):
    public = workload(x={"type": "safetensors", "path": "x.bin", "tensor_key": "x"}, gain={"type": "random"})
    (reason,) = load_problem(sol(tmp_path, [workload(3), public])).unrankable
    assert "w1_rows10" in reason
    custom = [workload(x={"type": "custom"})]
    for reference, is_public in ((REFERENCE, False), (REFERENCE.replace("torch.rand", "torch.ones"), True)):
        problem = load_problem(sol(tmp_path, custom, custom_inputs_entrypoint="make", reference=reference))
        assert bool(problem.unrankable) == is_public


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"op_type": "sampling"}, "sampling"),
        ({"name": "dsa_topk_indexer_fp8"}, "top-k indexer"),
        ({"name": "dsa_sparse_attention_h16"}, "sparse attention"),
    ],
)
def test_special_evaluators_are_refused_by_name(tmp_path, changes, kind):
    with pytest.raises(UsageError, match=kind):
        load_problem(flashinfer(tmp_path, **changes))


def test_case_arguments_make_workloads(tmp_path):
    file = flashinfer(tmp_path, [])
    with pytest.raises(UsageError, match=r"no workloads.*--case-arg rows=\S+ --case-arg gain="):
        load_problem(file)
    problem = load_problem(file, case_args=["rows=1", "rows=2", "gain=4", "rtol=0.5"])
    assert [case.name for case in problem.cases] == ["w0_rows1", "w1_rows2"]
    assert (plan(problem)["inputs"][2]["value"], plan(problem)["tolerance"]["max_rtol"]) == (4, 0.5)
    for arguments, message in (
        (["row=1"], "Did you mean 'rows'"),
        (["rows=many"], "does not fit"),
        (["gain=1"], "rows="),
    ):
        with pytest.raises(UsageError, match=message):
            load_problem(file, case_args=arguments)


def test_the_template_is_python_whatever_the_names(tmp_path):
    inputs = DEFINITION["inputs"] | {"class": {"shape": None, "dtype": "bool"}, "a\nb": {"shape": [], "dtype": "bool"}}
    names = {}
    exec(load_problem(sol(tmp_path, inputs=inputs)).template, names)
    assert names["run"].__code__.co_argcount == 7


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "n.real",
        "[n]",
        "n / 4",
        "n // 0",
        "9 ** 9 ** 9",
        "n << 99",
        "m",
        "(-n) ** 0.5",
        "1e999",
        "n = 1",
        "",
        "\0",
    ],
)
def test_expressions_that_are_refused(expression):
    with pytest.raises(ValueError, match="cannot work out"):
        evaluate(expression, {"n": 6})


EXPRESSIONS = st.recursive(
    st.sampled_from(["n", "1", "2", "7"]),
    lambda part: st.tuples(part, st.sampled_from(["+", "-", "*", "//", "%", "/", "* -"]), part).map(
        lambda parts: f"({' '.join(parts)})"
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS)
def test_expressions_mean_what_they_do_in_python(expression):
    try:
        value = eval(expression, {"n": 6})
    except ZeroDivisionError:
        value = 0.5
    if value == int(value):
        assert evaluate(expression, {"n": 6}) == value
    else:
        with pytest.raises(ValueError, match="cannot work out"):
            evaluate(expression, {"n": 6})


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.sampled_from(sorted(DEFINITION)),
    st.sampled_from([None, 3, "", "x", [], {}, {"a": None}, {"a": {"type": "const"}}]),
)
def test_any_damage_to_a_definition_is_refused_or_harmless(tmp_path_factory, key, value):
    folder = sol(tmp_path_factory.mktemp("damaged"), **{key: value})
    try:
        assert load_problem(folder).cases
    except ProblemError as error:
        assert str(folder) in str(error), json.dumps({key: value})


@pytest.mark.parametrize(
    ("name", "about", "shape", "fill"),
    [
        ("post_layernorm2_weight", "", (4, 4), "ones"),
        ("q_norm_bias", "", (4,), "zeros"),
        ("attention_mask", "", (2, 4, 4), "causal"),
        ("attention_mask", "", (2, 4), "binary"),
        ("m", "Causal attention mask", (4, 4), "causal"),
        ("pad_mask", "0 or 1", (4,), "binary"),
        ("pad_mask", "", (4,), "random"),
        ("rope_sin", "", (4,), "sin"),
        ("ln_rstd1", "", (4,), "positive"),
        ("A_cumsum", "", (4,), "summed_decay"),
        ("routing_weights", "", (4, 4), "softmax"),
        ("p", "Output of the softmax", (4,), "softmax"),
        ("up_proj3", "", (4, 4), "weight"),
        ("up_proj", "", (4,), "random"),
    ],
)
def test_what_random_means_for_a_name(name, about, shape, fill):
    assert sol_fill(name, Tensor([], "bfloat16", about), shape) == fill
    assert sol_fill(name, Tensor([], "float8_e4m3fn", about), shape) == "random"
