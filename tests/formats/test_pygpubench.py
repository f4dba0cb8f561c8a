import pytest
import torch

from grader.errors import ProblemError, UsageError
from grader.formats.choose import choose
from grader.referee.task import Answer

PROBLEM = """
    import pygpubench
    import torch
    from helper import OFFSET

    def generate_test_case(*, seed, size, start="empty", limits=(0.1, 0.001)) -> pygpubench.ExpectedResult:
        x = torch.rand(size, device="cuda", generator=torch.Generator("cuda").manual_seed(seed)) + OFFSET
        expected = x * 2
        output = {"empty": torch.empty_like(x), "answer": expected, "ones": torch.ones_like(x)}[start]
        return (output, x, 2), (expected, *limits)

    if __name__ == "__main__":
        pygpubench.do_bench_isolated("submission.double", generate_test_case, {"size": 12}, 100, 5)
"""


@pytest.fixture
def problem(write):
    write("helper.py", "OFFSET = 50\n")
    file = write("double.py", PROBLEM)
    return lambda *case_args, kernel=None: choose(str(file), "", case_args, kernel)


def test_cases_and_kernel_come_from_flags_or_else_from_the_file(problem):
    written, flagged = problem(), problem("size=4", "size=8", "start=ones", kernel="module.other")
    assert (written.entry, [case.params for case in written.cases]) == ("double", [{"size": 12}])
    assert (flagged.entry, [case.name for case in flagged.cases]) == ("other", ["size4_startones", "size8_startones"])
    assert written.sha256 == problem("size=12").sha256 != flagged.sha256
    assert written.support == {}


@pytest.mark.parametrize("flags", [["size"], ["=1"], ["seed=1"], [f"{key}={n}" for key in "ab" for n in range(11)]])
def test_bad_case_arguments(problem, flags):
    with pytest.raises(UsageError, match="--case-arg"):
        problem(*flags)


def test_a_missing_case_argument_is_named(problem, hosted):
    with pytest.raises(UsageError, match=r"'size'.*--case-arg"):
        hosted(problem("start=ones"))[1]()


@pytest.mark.parametrize(
    ("limits", "error", "passes"),
    [
        ("[0.1,0.001]", 9, True),  # Expected values are about 100, so the first number is rtol.
        ("[0.001,0.1]", 9, False),
        ("[0,10]", 9, True),
        ("[0.1,10]", 15, False),  # Within the sum of the two, but within neither.
        ("[0.1,10]", torch.nan, False),
        ("[]", 0, True),
        ("[]", 1e-4, False),
    ],
)
def test_tolerances_follow_pygpubench_s_code(problem, hosted, limits, error, passes):
    task, draw = hosted(problem("size=9", f"limits={limits}"))
    call = draw()
    answer = Answer({"output": task.reference(call).outputs["output"] + error})
    assert (task.check(call, answer) is None) == passes


def test_an_output_that_holds_the_answer_is_poisoned_and_other_starting_values_stay(problem, hosted):
    task, draw = hosted(problem("size=9", "start=answer", "start=ones"))
    call = draw()
    assert task.check(call, task.reference(call)) is None
    assert "never written" in task.check(call, Answer(call.outputs))
    assert draw(case=1).args[0].tolist() == [1] * 9


@pytest.mark.parametrize("value", ["None", "(x,), (x, 1)", "(x,), (x.double(),)"])
def test_a_malformed_test_case(write, hosted, value):
    file = write("p.py", f"import torch\nx = torch.ones(4)\ndef generate_test_case(seed): return {value}\n")
    with pytest.raises(ProblemError, match="generate_test_case"):
        hosted(choose(str(file), "", (), None))[1]()


@pytest.mark.parametrize(("body", "verdict"), [("output.copy_(x * factor)", "accepted"), ("pass", "wrong_answer")])
def test_grading(problem, graded, body, verdict):
    result = graded(f"def double(output, x, factor): {body}", problem("size=9", "start=answer"), "ranked")
    assert result.verdict == verdict, result.message
