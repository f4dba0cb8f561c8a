"""What outlasts a kill, and what expires, on each database."""

import signal
from concurrent.futures import ThreadPoolExecutor

from grader import Client, Options, load_problem
from tests.api.conftest import DOUBLE, on_site


def test_jobs_and_clients_outlast_a_full_queue_and_kills_of_the_server_and_a_worker(site):
    with on_site(site, "--max-waiting=2") as api, Client(api.address) as client, ThreadPoolExecutor(2) as threads:
        assert api.post("bare", "die accepted", {"source": DOUBLE}).status_code == 202
        polling = threads.submit(client.grade, "# wrong_answer", "relu", Options(job="polling"))
        site.until(lambda: api.gauge("grader_long_polls") == 1)
        full, again = api.post("extra"), api.post("bare", "die accepted", {"source": DOUBLE})
        assert (full.status_code, full.headers["Retry-After"], again.status_code) == (429, "2", 202)
        assert site.queue.unknown(["extra"]) == {"extra"}
        blocked = threads.submit(client.grade, "# accepted", {"source": DOUBLE}, Options(job="blocked"))
        api.kill()
        first = site.start()
        api.start()
        assert first.wait(120) == -signal.SIGKILL
        site.start()
        assert (polling.result().verdict, blocked.result().verdict) == ("wrong_answer", "accepted")
        assert api.wait("bare")["result"]["verdict"] == "accepted"
        assert [site.gradings(job) for job in ("bare", "polling", "blocked")] == [2, 1, 1]

        api.post("nobodys", device_type="A100")
        waiting = threads.submit(api.wait, "nobodys")
        site.until(lambda: api.gauge("grader_long_polls") == 1)
        api.process.terminate()
        assert (waiting.result()["state"], api.process.wait(60)) == ("waiting", 0)
        assert "Traceback" not in api.log


def test_ended_jobs_and_unused_problems_expire_and_the_id_can_be_used_again(site, tmp_path):
    def stored(table):
        return site.sql(f"SELECT count(*) FROM grader_{table}")[0][0]

    (file := tmp_path / "triple.py").write_text(triple := DOUBLE.replace("2 *", "3 *"))
    site.start()
    with on_site(site, "--keep-days=0.000003") as api:
        for job, problem in (
            ("source", {"source": triple}),
            ("path", file),
            ("loaded", load_problem({"source": triple})),
        ):
            site.submit(job, "accepted", problem)
        api.post("open", problem={"source": f"{DOUBLE}# 1\n"}, device_type="A100")
        api.post("withdrawn", problem={"source": f"{DOUBLE}# 2\n"}, device_type="A100")
        api.post("old", problem={"source": DOUBLE})
        api.http.delete("/v1/gradings/withdrawn")
        site.until(lambda: len(site.queue.unknown(["old", "withdrawn"])) == 2 and stored("parcels") == 3)
        assert (api.wait("open", 0)["state"], api.http.get("/v1/gradings/old").status_code) == ("waiting", 404)
        assert (stored("jobs"), stored("tickets"), stored("problems")) == (4, 4, 3)
        assert api.post("old", "wrong_answer").status_code == 202
        site.until(lambda: site.gradings("old") == 2)
    brought = [call for call in site.calls() if call.get("job") in ("source", "path", "loaded")]
    assert [(call["foreign"], call["sha256"]) for call in brought] == [(True, load_problem(file).sha256)] * 3
    assert all(site.verified(call["job"]).accepted for call in brought)
