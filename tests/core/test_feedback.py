from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.core import feedback
from grader.core.result import Advice, Verdict
from tests.records.results import make_refusal, make_result

TRITON = """Case fp32: Traceback (most recent call last):
  File "/lib/site-packages/triton/language/semantic.py", line 623, in arange
    raise ValueError(why)
ValueError: the range must be a power of 2

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/lib/site-packages/torch/nn/modules/module.py", line 1789, in _call_impl
    return call(*args)
           ^^^^^^^^^^^
  File "kernel.py", line 19, in forward
    double[(1,)](x, out)
    ~~~~~~^^^^^^
  File "<string>", line 2, in dynamic_func
CompilationError: at 2:9:
    at = tl.arange(0, 100)
         ^"""


def test_a_traceback_keeps_its_errors_and_the_submissions_own_frames():
    assert replace(make_refusal(TRITON), verdict=Verdict.RUNTIME_ERROR).feedback.split("\n") == [
        "Runtime error.",
        "Case fp32:",
        "ValueError: the range must be a power of 2",
        '  File "kernel.py", line 19, in forward',
        "    double[(1,)](x, out)",
        *TRITON.split("\n")[-3:],
    ]


def test_a_failure_that_is_not_the_submissions_says_so():
    assert "not the submission's fault" in replace(make_refusal(), verdict=Verdict.PROBLEM_ERROR).feedback


def test_an_accepted_result_tells_its_speed_up_and_whether_it_is_a_decoy():
    result = make_result(10, baseline_us=25, speedup=2.5)
    assert result.feedback == "Correct. It takes 10.00 µs.\nThe baseline takes 25.00 µs, so the speed-up is 2.50."
    advised = [replace(result, advice=Advice(own_kernel_share=0, own_launches=own)) for own in (0, 1, None)]
    assert [each.decoy_kernel for each in (*advised, result)] == [True, False, None, None]
    assert ["None of its own kernels ran" in each.feedback for each in advised] == [True, False, False]


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(st.lists(st.sampled_from([*TRITON.split("\n"), "x" * 999, "\x1b[2J"]) | st.text(), max_size=60))
def test_it_is_always_a_few_short_plain_lines(lines):
    made = make_refusal("\n".join(lines)).feedback.split("\n")
    assert len(made) <= feedback.MAX_LINES and max(map(len, made)) <= feedback.MAX_COLUMNS
    assert "\x1b" not in "".join(made)
