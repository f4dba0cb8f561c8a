"""A Tensara problem of our own making. Like the real ones, it fixes its seeds and hard-codes CUDA."""

import hashlib

import pytest
import torch

from grader import ProblemError, UsageError, load_problem
from grader.formats.catalog import Catalog
from grader.referee.task import Answer
from grader.tools.admission.check import check_problem

DEFINITION = """
    import torch
    from problem import Problem

    class row_stats(Problem):
        parameters = [
            {"name": "table", "type": "float", "pointer": True, "const": True},
            {"name": "gain", "type": "float", "pointer": False},
            {"name": "sums", "type": "float", "pointer": True, "const": False},
            {"name": "peaks", "type": "int", "pointer": True, "const": False},
            {"name": "shape", "type": "size_t", "pointer": True, "const": True},
            {"name": "rank", "type": "size_t", "pointer": False, "const": False},
        ]

        def __init__(self):
            super().__init__(name="row-stats")

        def reference_solution(self, table, gain):
            return table.sum(1) * gain, table.argmax(1).to(self.param_dtype("peaks"))

        def case(self, rows, columns):
            def make():
                source = torch.Generator(device="cuda").manual_seed(Problem.get_seed(self.name))
                return torch.randn(rows, columns, device="cuda", dtype=self.param_dtype(0), generator=source), 0.5
            return {"name": f"{rows} x {columns}", "dims": (rows, columns), "create_inputs": make}

        def generate_test_cases(self):
            return [self.case(40, 9), self.case(64, 33)]

        def generate_sample(self):
            return self.case(2, 3)

        def verify_result(self, expected, actual):
            gap = (expected[0] - actual[0]).abs().max().item()
            return gap < 1e-4 and torch.equal(expected[1], actual[1]), {"widest_gap": gap}

        def get_flops(self, case):
            return case["dims"][0] * case["dims"][1]

        def get_extra_params(self, case):
            return [torch.tensor(case["dims"], device="cuda"), 2]
"""
ADDS_INTO_ZEROS = """
    def solution(table, gain, sums, peaks, shape, rank):
        assert (shape.tolist(), rank) == (list(table.shape), 2)
        sums += table.sum(1) * gain
        peaks += table.argmax(1)
"""
IN_CPP = """
    #include <cstddef>
    extern "C" void solution(const float* table, float gain, float* sums, int* peaks, const size_t* shape, size_t) {
        for (size_t row = 0; row < shape[0]; row++, table += shape[1])
            for (size_t at = 0; at < shape[1]; at++) {
                sums[row] += table[at] * gain;
                if (table[at] > table[peaks[row]]) peaks[row] = at;
            }
    }
"""


@pytest.fixture
def tensara(write):
    def make(old="", new=""):
        assert old in DEFINITION
        write("problems/row-stats/problem.md", '---\nslug: "row-stats"\ntitle: "Row Stats"\n---\n\nSum each row.\n')
        write("problems/row-stats/torch.py", "raise SystemExit('a sample solution, and not the library')")
        return write("problems/row-stats/def.py", DEFINITION.replace(old, new)).parent

    return make


def test_it_is_described_without_being_run(tensara, tmp_path):
    folder = tensara("import torch", "raise SystemExit")
    problem = load_problem(folder)
    assert (problem.name, problem.title, problem.statement) == (
        "row-stats",
        "Row Stats",
        "# Row Stats\n\nSum each row.\n",
    )
    assert problem.c_entry.declaration("cuda") == (
        'extern "C" void solution(const float* table, float gain, float* sums, int* peaks, '
        "const size_t* shape, size_t rank)"
    )
    assert problem.support == {}
    assert load_problem(folder / "def.py") == problem
    assert Catalog(tmp_path).problems() == {"problems/row-stats": folder}


def test_the_digest_ignores_line_ends_and_prose(tensara):
    folder = tensara()
    digest = load_problem(folder).sha256
    for file in (folder / "def.py", folder / "problem.md"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert (load_problem(folder).sha256, load_problem(folder).title) == (digest, "Row Stats")
    assert digest != load_problem(tensara("1e-4", "1e-3")).sha256


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("row_stats(Problem)", "row_stats", "no subclass of Problem"),
        ("parameters = [", "arguments = [", "no list of parameters"),
        ("parameters = [", "parameters = shared + [", "not written out"),
        ('"type": "int"', '"type": "long"', "'long'"),
        ('"float", "pointer": False', '"float16", "pointer": False', "only be passed by a pointer"),
    ],
)
def test_a_faulty_definition_is_refused_by_cause(tensara, old, new, message):
    with pytest.raises(ProblemError, match=message):
        load_problem(tensara(old, new))


def test_fixed_seeds_give_new_inputs_and_outputs_arrive_zeroed(tensara, hosted):
    task, draw = hosted(load_problem(tensara()))
    first, again, other = draw(1), draw(1), draw(2)
    assert torch.equal(first.args[0], again.args[0]) and not torch.equal(first.args[0], other.args[0])
    assert [(name, each.dtype, each.any().item()) for name, each in first.outputs.items()] == [
        ("sums", torch.float32, False),
        ("peaks", torch.int32, False),
    ]
    assert [(case.name, case.params) for case in task.cases()][1] == ("64 x 33", {"dims": [64, 33]})
    assert task.check(first, task.reference(first)) is None
    assert "widest_gap" in task.check(first, Answer(task.reference(other).outputs))
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_stand_in_derives_seeds_as_the_engine_does():
    from grader.player.drivers.tensara_base import Problem

    for text in ("relu", "größe", ""):
        assert Problem.get_seed(text) == int.from_bytes(hashlib.md5(text.encode()).digest()[:4], "little") & 0x7FFFFFFF


def test_arguments_that_do_not_fit_the_parameters_are_the_problems_fault(tensara, hosted):
    _, draw = hosted(load_problem(tensara('device="cuda"), 2]', 'device="cuda")]')))
    with pytest.raises(ProblemError, match="do not fit"):
        draw()


def test_the_sample_is_graded_only_on_request_and_never_ranked(tensara, hosted):
    problem = load_problem(tensara(), case_args={"cases": "sample"})
    assert [case.name for case in hosted(problem)[0].cases()] == ["sample"]
    assert problem.unrankable and problem.sha256 != load_problem(tensara()).sha256
    with pytest.raises(UsageError, match="cases=sample"):
        load_problem(tensara(), case_args={"rows": 3})


def test_gradings(tensara, graded):
    problem = load_problem(tensara())
    result = graded(ADDS_INTO_ZEROS, problem, "ranked")
    assert result.accepted, result.message
    assert [case.work.flops for case in result.cases] == [360, 2112]
    assert graded(problem.template, problem).verdict == "wrong_answer"


@pytest.mark.parametrize(("writes", "hinted"), [("pass", True), ("sums += 1; peaks += 1", False)])
def test_a_returned_answer_is_pointed_out_only_if_the_outputs_are_still_zero(tensara, graded, writes, hinted):
    source = f"def solution(table, gain, sums, peaks, *_):\n    {writes}\n    return table.sum(1) * gain\n"
    result = graded(source, load_problem(tensara()))
    assert result.verdict == "wrong_answer"
    assert ("returned a tensor, which is ignored" in result.message) == hinted


def test_a_solution_in_cpp(tensara, write, warm):
    from grader import Options

    result = warm.grade(write("mine.cpp", IN_CPP), tensara(), Options(mode="test", device="cpu", cases=("*",)))
    assert result.accepted, result.message


def test_problem_check_passes_it(tensara, engine):
    report = check_problem(engine, str(tensara()), device="cpu")
    assert [each.message for each in report.findings if each.status == "fail"] == []
    assert any("reference, as a submission" in each.message for each in report.findings)
