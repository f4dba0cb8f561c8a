"""A contestant's way through the API, and the rules that meet them."""

import base64
import datetime
import http.client
import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from grader.contest.rules import versions
from grader.core.result import Progress
from grader.errors import VerificationError
from grader.records.keys import generate_key
from grader.records.record import verify_record
from tests.contest.hall import CODE, bearer, on_both, until


def moment(seconds_from_now):
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds_from_now)).isoformat()


@on_both
def test_an_entry_goes_from_waiting_to_a_verified_record_and_the_board(hall):
    ada, bob, onlooker = hall.user("ada"), hall.user("bob"), hall.visitor()
    flood = [ada.enter(score) for score in (30, 20, 25)]
    late = bob.enter(10)
    first = hall.queued()[0]
    assert [ada.entry(each)["place"] for each in flood] == [1, 3, 4]
    assert {key: bob.entry(late)[key] for key in ("state", "place", "workers", "result")} == {
        "state": "waiting",
        "place": 2,
        "workers": 1,
        "result": None,
    }
    assert ada.get(f"entries/{flood[0]}/record").status_code == 404

    hall.worker.take(first)
    hall.worker.report(first, Progress(stage="timing", case="ranked", done=1, total=2))
    running = ada.entry(flood[0])
    assert (running["state"], running["progress"]["case"], bob.entry(late)["place"]) == ("running", "ranked", 1)
    hall.worker.hand_back(first)
    hall.grade()

    done = bob.entry(late)
    result = verify_record(bob.get(f"entries/{late}/record").content, f"{hall.contest.key}.pub")
    assert (done["state"], done["result"]) == ("finished", result.to_json())
    assert (result.options.user, result.options.received, result.score_us) == ("bob", done["received"], 10)
    assert onlooker.board() == [(1, "bob", 10), (2, "ada", 20)]
    assert onlooker.board("relu") == []
    assert [each["id"] for each in ada.get("entries").json()] == flood[::-1]
    assert bob.get(f"entries/{late}/source").content == b"# 10\n"
    for path in (f"entries/{late}", f"entries/{late}/record", f"entries/{late}/source"):
        codes = [each.get(path).status_code for each in (onlooker, ada, hall.user("boss", organiser=True))]
        assert codes == [401, 404, 200]


def test_the_server_alone_sets_the_user_and_the_limits(hall):
    asked = {"problem": "axpy", "user": "bob", "timeout": "9999", "seed": "1", "cases": "odd", "received": moment(-99)}
    assert hall.user("ada").http.post("/api/v1/entries", files={"file": ("k.py", b"# 1\n")}, data=asked).is_success
    hall.grade()
    options = hall.graded[0].options
    assert (options.user, options.mode, options.timeout, options.seed, options.cases) == (
        "ada",
        "ranked",
        None,
        None,
        (),
    )
    assert options.received != asked["received"]


def test_each_refusal_has_its_status_and_a_sentence_and_stores_nothing(hall):
    hall.configure("upload_mib = 0.25")
    ada = hall.user("ada")
    for reply, status, words in [
        (hall.visitor().post("# 1"), 401, "needs your token"),
        (hall.visitor("kg_guess").post("# 1"), 401, "not valid here"),
        (ada.post("# 1", problem="../axpy"), 404, "no problem named"),
        (ada.post("# 1", mode="fast"), 422, "mode: Input should be 'ranked', 'test'"),
        (ada.post(" \n"), 422, "is empty"),
        (ada.post(b"\x00\x01"), 422, "binary"),
        (ada.post(b"PK\x03\x04 no", name="k.zip"), 422, "damaged"),
        (ada.post("#" * (2**18 + 1)), 413, "limit of 0.25 MiB"),
        (ada.post("#" * 2**20), 413, "limit of 0.25 MiB"),
        (ada.http.post("/api/v1/entries", data={"problem": "axpy"}), 422, "file: Field required"),
        (ada.get("entries/99999999999999999999999"), 404, "no entry"),
        (ada.get("boards/none"), 404, "no problem named"),
    ]:
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text
    assert hall.sql("SELECT count(*) FROM entries") == [(0,)]
    assert ada.post("#" * 2**18).status_code == 202


def test_an_upload_over_the_limit_is_refused_before_it_has_arrived(hall):
    hall.configure("upload_mib = 0.25")
    headers = bearer(hall.user("ada").token) | {"Content-Type": "multipart/form-data; boundary=b"}
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="k.py"\r\n\r\n' + b"#" * 2**19
    for more, sent in [({"Content-Length": 10**12}, b""), ({"Transfer-Encoding": "chunked"}, b"fffffff\r\n" + start)]:
        connection = http.client.HTTPConnection("127.0.0.1", hall.port, timeout=60)
        connection.request("POST", "/api/v1/entries", headers=headers | more)
        connection.send(sent)
        assert connection.getresponse().status == 413
        connection.close()


def test_a_zipped_folder_and_a_cpp_file_reach_the_worker_as_they_are(hall):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("mon dossier/submission.py", "# 5\r\n")
        archive.writestr("mon dossier/lib/é.py", "x = 1\n")
    ada = hall.user("ada")
    assert ada.post(packed.getvalue(), name="mon dossier.zip").status_code == 202
    assert ada.post("// 6\n", name="noyau é.cpp").status_code == 202
    hall.grade()
    folder, cuda = (job.submission for job in hall.graded)
    assert folder.files == {"submission.py": b"# 5\r\n", "lib/é.py": b"x = 1\n"}
    assert (cuda.name, cuda.language.name) == ("noyau é.cpp", "cpp")


def test_an_entry_is_on_time_if_its_last_byte_is(hall):
    ada, boss = hall.user("ada"), hall.user("boss", organiser=True)
    hall.configure(f"opens = {moment(3600)}")
    assert "opens at" in ada.post("# 1").json()["detail"]
    assert [each.get("boards/axpy").status_code for each in (ada, boss)] == [403, 200]
    assert (ada.get("contest").json()["problems"], ada.http.get("/problems/axpy").status_code) == ([], 403)
    assert ada.http.get("/problems/axpy/template/python").status_code == 403
    boss.enter(1)

    hall.configure(f"closes = {moment(3600)}")
    in_time = ada.enter(7)
    body = b'--b\r\nContent-Disposition: form-data; name="problem"\r\n\r\naxpy\r\n--b\r\n'
    body += b'Content-Disposition: form-data; name="file"; filename="k.py"\r\n\r\n# 2\r\n--b--\r\n'

    def begun_in_time():
        yield body[:-20]
        time.sleep(0.2)
        hall.configure(f"closes = {moment(0)}")
        yield body[-20:]

    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    late = ada.http.post("/api/v1/entries", content=begun_in_time(), headers=kind)
    assert (late.status_code, "closed at" in late.text) == (403, True)
    hall.grade()
    assert ada.board() == [(1, "ada", 7)]
    assert ada.entry(in_time)["state"] == "finished"


@on_both
def test_quotas_hold_under_concurrent_requests_and_our_faults_cost_none(hall):
    hall.configure("[quota]\nranked_per_day = 5\nwaiting = 3\ntest_per_day = 1")
    ada = hall.user("ada")

    def rush(script):
        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(lambda _: ada.post(f"# {script}\n"), range(12)))
        hall.grade()
        assert {reply.status_code for reply in replies} == {202, 429}
        return sum(reply.status_code == 202 for reply in replies)

    assert [rush("grader_error"), rush("problem_error"), rush("wrong_answer"), rush(4)] == [3, 3, 3, 2]
    refused = ada.post("# 1\n")
    assert 86000 < int(refused.headers["Retry-After"]) <= 86400
    assert (ada.get("me").json()["ranked_left"], "5 in 24 hours" in refused.text) == (0, True)
    assert [ada.post("# 1\n", mode="test").status_code for _ in range(2)] == [202, 429]
    hall.user("bob").enter(1)
    hall.sql("UPDATE entries SET received = received - 86400 WHERE id = 7")
    assert [ada.post("# 1\n").status_code for _ in range(2)] == [202, 429]


def test_signing_up_needs_the_code_and_a_name_that_looks_like_no_other(hall):
    def join(name, code=CODE):
        return hall.visitor().http.post("/api/v1/users", json={"name": name, "code": code})

    token = join("  Ada   Lovelace ").json()["token"]
    assert hall.visitor(token).get("me").json()["user"] == "Ada Lovelace"
    assert [join(name).status_code for name in ("ada lovelace", "\u0410da Lovelace", "", "a\x1b", "a" * 81)] == [
        *(409, 409),
        *(422, 422, 422),
    ]
    assert join("bob", "wrong").status_code == 403
    stored = b"".join(path.read_bytes() for path in hall.folder.glob("contest.db*"))
    assert b"Ada Lovelace" in stored
    assert token.encode() not in stored


@pytest.mark.parametrize("way", ["join", "login", "me"])
def test_guessing_is_rate_limited_even_for_a_right_guess(hall, way):
    token, guest = hall.user("ada").token, hall.visitor()

    def guess(right):
        if way == "join":
            return guest.form("/join", name="bob", code=CODE if right else "wrong")
        if way == "login":
            return guest.form("/login", token=token if right else "wrong")
        return guest.http.get("/api/v1/me", headers=bearer(token if right else "wrong"))

    assert {guess(False).status_code for _ in range(10)} == {403 if way == "join" else 401}
    assert (guess(False).status_code, guess(True).status_code) == (429, 429)
    hall.visitor(token).enter(1)


def test_a_private_contest_shows_nothing_without_a_token(hall):
    ivy = hall.user("ivy")  # Not a name in hex digits, which the random key in a form could spell.
    ivy.enter(3)
    hall.grade()
    hall.configure("public = false")
    paths = ["/", "/help", "/problems/axpy", "/problems/axpy/template/python", "/leaderboards", "/gpus/axpy"]
    for path in [*paths, "/api/v1/boards/axpy", "/api/v1/overall", "/api/v1/contest"]:
        reply = hall.visitor().http.get(path)
        assert (reply.status_code, "ivy" in reply.text, "Scale a vector" in reply.text) == (401, False, False), path
    assert ivy.board() == [(1, "ivy", 3)]


def test_hidden_cases_are_on_no_page_and_in_no_test(hall):
    spec = hall.folder / "problems/axpy/problem.toml"
    hidden = '    { name = "sneaky", params = { n = 77773 }, hidden = true },\n]\n'
    spec.write_text(spec.read_text().replace("2097152 } },\n]\n", "2097152 } },\n" + hidden))
    hall.contest.reload()
    versions.open_anyway(hall.contest, "the test", "axpy", "to save time")
    ada = hall.user("ada").sign_in()
    for mode in ("test", "benchmark", "profile", "ranked"):
        ada.enter(1, mode=mode)
    hall.grade()
    assert [job.options.cases for job in hall.graded] == [*[("odd", "ranked")] * 3, ()]
    shown = "".join(ada.http.get(path).text for path in ("/", "/problems/axpy", "/leaderboards", "/api/v1/contest"))
    assert "2 cases, and 1 hidden" in shown
    assert "n=1001" in shown
    assert "77773" not in shown
    assert "sneaky" not in shown


def test_only_records_under_a_trusted_key_reach_the_board(hall):
    stranger, ada = generate_key(hall.folder / "other.pem"), hall.user("ada")
    first = ada.enter(1)
    hall.grade(stranger)
    refused = ada.entry(first)["result"]
    assert (refused["verdict"], "worker_keys" in refused["message"], ada.board()) == ("grader_error", True, [])

    hall.configure('worker_keys = ["other.pem.pub"]')
    ada.enter(2), hall.user("bob").enter(9)
    hall.grade(stranger)
    ada.enter(5)
    hall.grade()
    assert ada.board() == [(1, "ada", 2), (2, "bob", 9)]
    hall.configure()
    assert ada.board() == [(1, "ada", 5)]


def test_a_record_altered_in_the_database_leaves_the_board(hall):
    ada = hall.user("ada")
    ada.enter(1), ada.enter(5), hall.user("bob").enter(2)
    hall.grade()
    hall.stop()
    hall.sql("UPDATE records SET record = (SELECT record FROM records WHERE grading = 2) WHERE grading = 1")
    hall.sql("UPDATE records SET record = CAST(replace(record, 'eyJ', 'eyK') AS BLOB) WHERE grading = 3")
    hall.start()
    assert ada.board() == [(1, "ada", 5)]


def test_entries_outlast_the_loss_of_their_queue(hall, tmp_path):
    ada = hall.user("ada")
    number = ada.enter(3)
    hall.queued()
    hall.stop()
    hall.url = f"sqlite:///{tmp_path}/empty.db"
    hall.start()
    until(lambda: ada.entry(number)["place"] == 1)
    hall.grade()
    assert ada.board() == [(1, "ada", 3)]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_the_site_takes_entries_while_its_queue_is_down(hall, postgres_server):
    name, ada = hall.worker.database.address.url.database, hall.user("ada")
    postgres_server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres_server.exec_driver_sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    number = ada.enter(3)
    until(lambda: hall.site.dispatcher.trouble)
    assert (ada.entry(number)["state"], ada.board()) == ("waiting", [])
    assert "Cannot use the queue" in hall.user("boss", organiser=True).sign_in().http.get("/organiser").text
    postgres_server.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    hall.grade()
    assert ada.board() == [(1, "ada", 3)]


def test_popcorn_cli_gets_the_answers_that_it_reads(hall):
    popcorn = hall.visitor().http
    assert popcorn.post("/submission/axpy/cpu/test", files={"file": ("k.py", b"# 1")}).status_code == 401
    popcorn.headers["X-Popcorn-Cli-Id"] = hall.user("ada").token
    assert [(each["name"], each["task"]) for each in popcorn.get("/leaderboards").json()] == [
        ("axpy", {}),
        ("relu", {}),
    ]
    assert popcorn.get("/gpus/axpy").json() == ["cpu"]

    def submit(path, script):
        return popcorn.post(f"/submission/{path}", files={"file": ("k.py", f"# {script}\n".encode())})

    assert [submit(path, 1).status_code for path in ("axpy/B200/test", "none/cpu/test", "axpy/cpu/fast")] == [
        *(404, 404, 422)
    ]
    right, wrong = (submit("AXPY/CPU/leaderboard", each).json()["details"]["id"] for each in (250, "wrong_answer"))
    waiting = popcorn.get(f"/user/submissions/{right}").json()
    assert (type(right), waiting["done"], waiting["job"]["status"], waiting["runs"]) == (int, False, "pending", [])
    hall.grade()
    done, failed = (popcorn.get(f"/user/submissions/{each}").json() for each in (right, wrong))
    assert (done["done"], done["code"], done["user_id"], done["leaderboard_name"]) == (True, "# 250\n", "ada", "axpy")
    assert [(run["mode"], run["score"], run["passed"]) for run in done["runs"]] == [("leaderboard", 250e-6, True)]
    assert failed["job"] == {"status": "failed", "error": "wrong_answer: 3 of 8 elements differ."}
    assert [each["id"] for each in popcorn.get("/user/submissions?leaderboard=axpy&limit=1").json()] == [wrong]


def test_benchmarks_and_profiles_share_the_quota_of_tests_and_are_never_ranked(hall):
    hall.configure("[quota]\ntest_per_day = 2\nranked_per_day = 1")
    ada = hall.user("ada")
    timed, profiled = ada.enter(1, mode="benchmark"), ada.enter(1, mode="profile")
    assert [ada.post("# 1", mode=mode).status_code for mode in ("test", "benchmark", "profile")] == [429] * 3
    ada.enter(9)
    hall.grade()
    assert (ada.board(), ada.entry(timed)["score_us"]) == ([(1, "ada", 9)], 1)
    assert not verify_record(ada.get(f"entries/{timed}/record").content, f"{hall.contest.key}.pub").rankable
    assert ada.entry(profiled)["result"]["cases"][0]["profile"]["kernels"][0]["name"] == "my_kernel<é>"
    assert ada.get(f"entries/{profiled}/record").status_code == 404
    with pytest.raises(VerificationError, match="type"):
        verify_record(hall.sql("SELECT record FROM records WHERE grading = 2")[0][0], f"{hall.contest.key}.pub")


def test_popcorn_cli_can_benchmark_and_profile_and_is_refused_the_rest_in_a_sentence(hall):
    popcorn = hall.visitor().http
    popcorn.headers["X-Popcorn-Cli-Id"] = hall.user("ada").token
    number = popcorn.post("/submission/axpy/cpu/benchmark", files={"file": ("k.py", b"# 250")}).json()["details"]["id"]

    def profile(script):
        with popcorn.stream("POST", "/axpy/cpu/profile", files={"file": ("k.py", b"# " + script)}) as reply:
            assert reply.headers["content-type"].startswith("text/event-stream")
            lines = reply.iter_lines()
            assert next(lines) == "event: status"
            hall.grade()
            *_, event, data, _ = lines
        return event, json.loads(data.removeprefix("data:"))

    assert profile(b"wrong_answer") == ("event: error", {"detail": "wrong_answer: 3 of 8 elements differ."})
    event, data = profile(b"1")
    keys = data["results"][0]["runs"]["profile"]["run"]["result"]
    assert (event, keys["benchmark-count"], keys["benchmark.0.spec"]) == ("event: result", 1, "ranked")
    assert "my_kernel<é>" in base64.b64decode(keys["benchmark.0.report"]).decode()
    runs = popcorn.get(f"/user/submissions/{number}").json()["runs"]
    assert (runs[0]["mode"], runs[0]["score"], runs[1]["mode"]) == ("benchmark", 250e-6, "benchmark: 1024x1024")

    for method, path, status in [
        ("GET", "/auth/init?provider=github", 403),
        ("POST", "/user/join", 403),
        ("DELETE", "/user/submissions/1", 403),
        ("POST", "/admin/start", 403),
        ("POST", "/axpy/cpu/profile", 422),
    ]:
        reply = popcorn.request(method, path)
        assert (reply.status_code, reply.json()["detail"].endswith(".")) == (status, True)


@pytest.mark.parametrize("back", ["//elsewhere", "/\\elsewhere", "https://elsewhere/", "/\t/elsewhere"])
def test_signing_in_never_leads_off_the_site(hall, back):
    ada = hall.user("ada")
    assert ada.form("/login", token=ada.token, back=back).headers["location"] == "/"


def test_before_it_opens_no_answer_tells_a_real_problem_from_a_guess(hall):
    hall.configure("opens = 2999-01-01T00:00:00Z")
    ada = hall.user("ada")
    replies = [reply for name in ("axpy", "guess") for reply in (ada.post("# 1", name), ada.get(f"boards/{name}"))]
    assert len({(reply.status_code, reply.text) for reply in replies}) == 1


def test_a_contest_on_a_cpu_refuses_cuda_at_the_door(hall):
    reply = hall.user("ada").post("// 1", name="kernel.cu")
    assert (reply.status_code, "cannot run CUDA" in reply.text) == (422, True)
