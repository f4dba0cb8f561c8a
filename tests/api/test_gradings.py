"""The routes under /v1, and the clients."""

import asyncio
import base64
import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import httpx
import pytest

from grader import AsyncClient, Cancelled, Client, GraderError, Options, Submission, UsageError, load_problem
from grader import verify_record as verify
from grader.core.uploads import zipped
from tests.api.conftest import DOUBLE
from tests.children import ROOT

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def client(api):
    with Client(api.address) as made:
        yield made


def seen(site, job):
    return next(call for call in site.calls() if call.get("job") == job)


def test_a_job_goes_from_its_202_to_a_record_that_verifies(api, shared_site):
    reply = api.post("first", "wrong_answer", options={"user": "ada", "mode": "test", "cases": ["length333"]})
    assert (reply.status_code, reply.json()) == (202, {"id": "first"})
    status = api.wait("first")
    record = verify(api.http.get("/v1/gradings/first/record").content, f"{shared_site.key}.pub")
    assert (status["state"], status["result"]) == ("finished", record.to_json(for_training=True))
    assert (record.verdict, record.options.user, record.options.cases) == ("wrong_answer", "ada", ("length333",))
    assert status["result"]["feedback"].startswith("Wrong answer.")
    assert api.http.delete("/v1/gradings/first").status_code == 409
    assert api.http.get("/health").json().items() >= {"status": "ok", "workers": 1}.items()
    assert api.gauge('grader_result_seconds_count{verdict="wrong_answer"}') >= 1


def test_the_same_id_and_request_are_one_job_and_another_request_is_refused(api, shared_site):
    problem = {"source": DOUBLE}
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: api.post("twice", problem=problem).status_code, range(8))) == {202}
    api.wait("twice")
    assert (api.post("twice", problem=problem).status_code, shared_site.gradings("twice")) == (202, 1)
    other = api.post("twice", problem={"source": DOUBLE.replace("2 *", "3 *")})
    assert (other.status_code, "a different problem's source" in other.text) == (409, True)


def test_an_id_is_any_text_without_a_slash(client):
    assert client.grade("# accepted", "relu", Options(job="étape 3?#%2F")).options.job == "étape 3?#%2F"


def test_a_job_with_no_worker_waits_in_its_place_until_it_is_cancelled(api):
    api.post("nobodys", device_type="A100")
    assert api.wait("nobodys", 0.05).items() >= {"state": "waiting", "place": 1, "workers": 0, "result": None}.items()
    assert api.gauge('grader_jobs{state="waiting"}') >= 1
    assert api.http.delete("/v1/gradings/nobodys").status_code == 200
    assert api.wait("nobodys")["state"] == "cancelled"
    assert [api.http.get(f"/v1/gradings/{path}").status_code for path in ("nobodys/record", "unknown")] == [404, 404]
    assert api.http.get("/v1/gradings/unknown").json() == {"detail": "The queue has no job 'unknown'."}


def test_a_problem_is_foreign_unless_the_worker_has_that_version_itself(client, shared_site):
    asked = {"own": "relu", "servers": "level1/1", "brought": {"source": DOUBLE}}
    names = [client.grade("# accepted", problem, Options(job=job)).problem.name for job, problem in asked.items()]
    assert names == ["relu", "1_Double", "problem"]
    assert [seen(shared_site, job)["foreign"] for job in asked] == [False, True, True]
    digest = load_problem(shared_site.folder / "problems/level1/1_Double.py").sha256
    assert seen(shared_site, "servers")["sha256"] == seen(shared_site, "brought")["sha256"] == digest


def test_a_folder_is_uploaded_once_and_case_arguments_follow_it(api, client, shared_site, tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/0.1.0/axpy", tmp_path / "axpy")
    uploads = 'grader_request_seconds_count{route="upload",status="201"}'
    client.grade("# accepted", folder, Options(job="folder"))
    before = api.gauge(uploads)
    assert client.grade("# accepted", folder).accepted and api.gauge(uploads) == before
    assert seen(shared_site, "folder").items() >= {"foreign": True, "sha256": load_problem(folder).sha256}.items()
    (file := tmp_path / "double.py").write_text(DOUBLE)
    client.grade("# accepted", file, Options(job="loose"), case_args={"atol": 0.01})
    assert seen(shared_site, "loose")["sha256"] == load_problem(file, case_args=["atol=0.01"]).sha256


def test_the_record_binds_the_block_of_a_completion_and_the_bytes_of_a_submission(client, shared_site, tmp_path):
    code = "# accepted\nclass ModelNew: ...\n"
    completion = f"First:\n```python\nclass ModelNew: pass\n```\nBetter \ud83d:\n```python\n{code}```\nRun ```it```."
    api_key, record = f"{shared_site.key}.pub", tmp_path / "record.json"
    files = {"submission.py": b"# accepted\n", "table.bin": bytes(range(256))}
    latin = Submission.from_bytes(b"# accepted\n# coding: latin-1\n# \xe9\n")
    for source in (latin, Submission.from_files("mine", files)):
        assert client.grade(source, "relu").submission.sha256 == source.sha256
    result = client.grade(completion, "level1/1", record=record)
    assert result.submission.sha256 == hashlib.sha256(code.encode()).hexdigest()
    assert verify(result.record, api_key, submission=Submission.from_source(code)).accepted


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"problem": "rellu"}, 422, "no problem named 'rellu'"),
        ({"problem": "problems/level1/../level1/1_Double.py"}, 422, "no problem named"),
        ({"problem": {"source": "def (:"}}, 422, "problem.py, line 1: invalid syntax"),
        ({"problem": {"source": "x = 1"}}, 422, "must define Model, get_inputs and get_init_inputs"),
        ({"problem": {"source": "(" * 5000}}, 422, "problem.py"),
        ({"problem": {"source": DOUBLE, "filename": "../a.py"}}, 422, "is not a plain relative path"),
        ({"problem": {"source": "#" * (2**20 + 1)}}, 413, "limit of 1 MiB"),
        ({"problem": {"digest": "0" * 64}}, 404, "Upload it again"),
        ({"problem": "level1/1", "case_args": {"atol": -1}}, 422, "not atol=-1"),
        ({"source": "#" * (2**23 + 1)}, 422, "limit of 8 MiB"),
        ({"source": "?", "encoding": "base64"}, 422, "not base64"),
        ({"source": base64.b64encode(b"PK").decode(), "encoding": "base64", "filename": "a.zip"}, 422, "not a zip"),
        ({"source": None}, 422, "source: Input should be a valid string"),
        ({"id": "a/b"}, 422, "id: String should match"),
        ({"options": {"allow_weak_isolation": True}}, 422, "allow_weak_isolation: Extra inputs"),
        ({"options": {"precision": 7}}, 422, "precision must be a share"),
        ({"options": {"timeout": 3601}}, 422, "at most 3600 seconds"),
        ({"options": {"cases": ["nothing"]}}, 422, "No case matches"),
        ({"device_type": "cuda:0"}, 422, "device type must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_its_cause(api, change, status, words):
    reply = api.http.post("/v1/gradings", json={"problem": "relu", "source": "# accepted"} | change)
    assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text
    assert "/server/" not in reply.text


def test_bodies_that_are_not_json_too_deep_or_too_large_are_refused(api):
    def post(body, headers=JSON):
        return api.http.post("/v1/gradings", content=body, headers=headers)

    good = json.dumps({"problem": "relu", "source": "# accepted"})
    assert "Content-Type: application/json" in post(good, {"Content-Type": "text/plain"}).text
    assert [post(body).status_code for body in ("", "{", "[" * 100_000, b"\xff")] == [422, 422, 400, 400]
    assert "not valid JSON, at character 1" in post("{,").text
    assert post(iter([b" " * 2**20] * 17)).status_code == 413
    assert post(b"\xef\xbb\xbf" + good.encode()).status_code == post(good.encode("utf-16")).status_code == 202


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.py": DOUBLE, "b.py": DOUBLE}, "several problems, such as a and b"),
        ({"notes.txt": "Hello."}, "no problem in a format that we read"),
        ({"../a.py": DOUBLE}, "leaves the folder"),
    ],
)
def test_a_bad_upload_is_told_its_cause(api, files, words):
    reply = api.http.post("/v1/problems", content=zipped(files))
    assert (reply.status_code, words in reply.text) == (422, True), reply.text


def test_a_worker_holds_sixteen_jobs_at_once_while_many_more_clients_wait(api, shared_site):
    def running():
        return sum(call.get("job", "").startswith("many") for call in shared_site.calls())

    async def main():
        async with AsyncClient(api.address) as client:
            tasks = asyncio.gather(*(client.grade("# hold", "relu", Options(job=f"many{n}")) for n in range(64)))
            await asyncio.to_thread(shared_site.until, lambda: (api.gauge("grader_long_polls"), running()) == (64, 16))
            (shared_site.folder / "release").touch()
            return await tasks

    results = asyncio.run(main())
    (shared_site.folder / "release").unlink()
    assert [(each.options.job, each.verdict) for each in results] == [(f"many{n}", "accepted") for n in range(64)]


def test_a_caller_that_gives_up_withdraws_its_job_unless_it_chose_the_id(api, client, shared_site):
    def states():
        return [state for (state,) in shared_site.sql("SELECT state FROM grader_tickets WHERE route = 'grade-b200'")]

    async def cancel():
        async with AsyncClient(api.address) as waiting:
            task = asyncio.create_task(waiting.grade("# accepted", "relu", device_type="B200"))
            await asyncio.to_thread(shared_site.until, states)
            task.cancel()
            await asyncio.wait([task])

    asyncio.run(cancel())
    for options in (None, Options(job="kept")):
        with pytest.raises(TimeoutError):
            client.grade("# accepted", "relu", options, device_type="B200", timeout=0.1)
    assert sorted(states()) == ["cancelled", "cancelled", "waiting"]
    api.http.delete("/v1/gradings/kept")
    with pytest.raises(Cancelled):
        client.grade("# accepted", "relu", Options(job="kept"), device_type="B200")


def test_a_clients_errors_name_the_cause_and_never_the_token(api, client, monkeypatch):
    with pytest.raises(UsageError, match="device: Extra inputs"):
        client.grade("# accepted", "relu", Options(device="cpu"))
    with pytest.raises(UsageError, match="must be a name, a Path or"):
        client.grade("# accepted", load_problem("relu"))
    with pytest.raises(UsageError, match="Give the server as"):
        Client("localhost:8001")
    with Client(api.address.replace("//", "//token:hush@"), patience=0) as lost:
        monkeypatch.setattr(httpx.Client, "send", Mock(side_effect=httpx.ConnectError("no")))
        with pytest.raises(GraderError, match=r"Cannot reach http://127\.0\.0\.1:\d+/?: no"):
            lost.grade("# accepted", "relu")
