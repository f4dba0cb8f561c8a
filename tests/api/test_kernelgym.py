"""KernelGYM's routes. benchmarks/api.py runs its real client against them."""

import dataclasses

import pytest

from grader import load_problem
from grader.api import kernelgym
from grader.core.result import Advice, Verdict
from grader.queue import JobStatus
from tests.api.conftest import DOUBLE
from tests.records.results import make_result


def evaluate(api, task, script="accepted", **more):
    body = {"task_id": task, "reference_code": DOUBLE, "kernel_code": f"# {script}\n", "unknown": 1, **more}
    return api.http.post("/evaluate", json=body)


@pytest.mark.parametrize(
    ("verdict", "status", "compiled", "code"),
    [
        ("accepted", "completed", True, None),
        ("wrong_answer", "completed", True, "CORRECTNESS_ERROR"),
        ("runtime_error", "completed", True, "RUNTIME_ERROR"),
        ("build_error", "failed", False, "COMPILATION_ERROR"),
        ("time_limit", "timeout", True, "TIMEOUT_ERROR"),
    ],
)
def test_all_three_routes_agree_on_each_ending(api, verdict, status, compiled, code):
    reply = evaluate(api, task := f"a/{verdict} é", verdict)
    result, polled = reply.json(), api.http.get(f"/status/{task}").json()
    assert (reply.status_code, result["status"], result["compiled"], result["error_code"]) == (
        200,
        status,
        compiled,
        code,
    )
    assert (result["correctness"], result["kernel_runtime"], result["speedup"]) == (verdict == "accepted", -1, 0)
    assert polled == {"task_id": task, "status": status, "error_message": result["error_message"]}
    assert api.http.get(f"/results/{task}").json() == result


def test_every_verdict_has_an_ending():
    assert set(kernelgym._ENDINGS) == set(Verdict)


def test_a_known_id_gives_the_stored_result_unless_it_is_refreshed(api):
    assert evaluate(api, "again").json()["correctness"]
    assert evaluate(api, "again", "wrong_answer").json()["correctness"]
    assert not evaluate(api, "again", "wrong_answer", force_refresh=True).json()["correctness"]
    assert not api.http.get("/results/again").json()["correctness"]


def test_the_requests_choices_reach_the_grading(api, shared_site):
    asked = {"run_performance": False, "reference_backend": "torch_compile", "timeout": 30}
    job = evaluate(api, "chosen", **asked).json()["metadata"]["job"]
    options = shared_site.verified(job).options
    assert (options.mode, options.baseline, options.timeout, options.kernel_share) == (
        "test",
        "torch.compile",
        30,
        True,
    )
    (call,) = (each for each in shared_site.calls() if each.get("job") == job)
    loose = load_problem({"source": DOUBLE}, case_args={"atol": 1e-2, "rtol": 1e-2})
    assert (call["foreign"], call["sha256"]) == (True, loose.sha256)


def test_a_malformed_request_gets_400_and_an_unknown_task_404(api):
    changes = [{"reference_code": "x = 1"}, {"task_id": ""}, {"task_id": "x" * 101}, {"entry_point": "a;b"}]
    assert [evaluate(api, "bad", **each).status_code for each in changes] == [400] * 4
    assert [api.http.get(f"/{route}/bad").status_code for route in ("status", "results")] == [404, 404]


def test_times_are_milliseconds_and_the_advice_has_the_rewards_keys():
    advice = Advice(own_kernel_share=0, own_launches=0, launches=3, own_us=0, gpu_us=240)
    result = make_result(250, baseline_us=500, speedup=2, advice=advice)
    status = JobStatus(job="j", state="finished", device_type="H100", workers=1, result=result)
    answer = kernelgym._result("t", status)
    assert (answer.kernel_runtime, answer.reference_runtime, answer.speedup, answer.decoy_kernel) == (
        0.25,
        0.5,
        2,
        True,
    )
    assert (answer.metadata["num_total_kernels"], answer.metadata["total_kernel_run_time_in_profiling_us"]) == (3, 240)
    unfinished = [dataclasses.replace(status, state=each, result=None) for each in ("waiting", "running", "cancelled")]
    assert [kernelgym._result("t", each).status for each in unfinished] == ["pending", "processing", "failed"]
