"""`grade login`, and `submit` and `result` with --server."""

import gzip
import http.server
import io
import json
import stat
import subprocess
import sys
import threading

import pytest

from grader.client.logins import logins_file
from grader.client.server import Server
from grader.client.transport import send
from grader.records.record import verify_record
from tests.children import child_env
from tests.contest.hall import CODE, until
from tests.host.test_not_linux import NOT_LINUX


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("GRADER_TOKEN", raising=False)
    (tmp_path / 'mon "noyau" é.py').write_text("# 12.5\n")
    (tmp_path / "k.py").write_text("# wrong_answer\n")


def test_from_login_to_a_verified_record_across_a_restart_of_the_server(hall, grade, tmp_path, monkeypatch):
    server = ["--server", f"{hall.address}/problems/axpy"]
    assert "First run: grade login" in grade("submit", "k.py", "--problem", "axpy", *server)[2]
    assert grade("login", hall.address, "--token", "kg_wrong")[0] == 2
    assert not logins_file().exists()
    monkeypatch.setattr(sys, "stdin", io.StringIO(hall.user("ada").token + "\r\n"))
    assert "Spring kernels as ada" in grade("login", hall.address)[1]
    assert stat.S_IMODE(logins_file().stat().st_mode) == 0o600

    def restart_and_grade():
        until(hall.queued)
        hall.stop()
        hall.start()
        hall.grade()

    (grader := threading.Thread(target=restart_and_grade)).start()
    path = 'mon "noyau" é.py'
    code, out, err = grade("submit", path, "--problem", "axpy", *server, "--json", "--record", "record.json")
    grader.join()
    result = verify_record(tmp_path / "record.json", f"{hall.contest.key}.pub", submission=tmp_path / path)
    assert (code, err, result.score_us, result.submission.name) == (0, "", 12.5, "mon _noyau_ é.py")
    assert json.loads(out) == result.to_json() | {"record": str(tmp_path / "record.json"), "id": 1, "state": "finished"}

    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/submission.py").write_text("# wrong_answer\n")
    assert grade("submit", "folder", "--problem", "relu", "--mode", "test", *server, "--no-wait") == (0, "2\n", "")
    hall.queued()
    assert grade("result", 2, *server) == (4, "Entry 2 is waiting, in place 1 of the queue.\n", "")
    hall.grade()
    code, out, _ = grade("result", 2, *server, "--wait")
    assert (code, "wrong_answer: 3 of 8" in out, hall.graded[-1].submission.folder) == (1, True, True)


def test_ctrl_c_says_that_the_entry_goes_on(hall, grade, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("GRADER_TOKEN", hall.user("ada").token)
    with monkeypatch.context() as patch:
        patch.setattr(Server, "status", interrupt)
        code, _, err = grade(
            "submit", 'mon "noyau" é.py', "--problem", "axpy", "--mode", "profile", "--server", hall.address
        )
    assert (code, "Entry 1 goes on" in err) == (130, True)
    hall.grade()
    code, out, _ = grade(*err.partition("result: grade ")[2].splitlines()[0].split())
    assert (code, "my_kernel" in out) == (0, True)


def test_bad_usage_gets_one_line(hall, grade, monkeypatch):
    monkeypatch.setenv("GRADER_TOKEN", hall.user("ada").token)
    submit = ["submit", "k.py", "--problem", "axpy"]
    for args, message in [
        ([*submit, "--server", hall.address, "--user", "bob"], "--user cannot go with --server"),
        ([*submit, "--server", hall.address, "--problem", "none"], "no problem named 'none'"),
        ([*submit, "--server", "example"], "https://HOST"),
        ([*submit, "--mode", "profile"], "--mode profile needs --server"),
        ([*submit, "--server", hall.address, "--mode", "profile", "--record", "r"], "has no record"),
        ([*submit, "--no-wait"], "--no-wait needs --server"),
        (submit, "--server URL, or a queue"),
        (["result", "a b/é", "--server", hall.address], "nothing at this address"),
        (["result", ".", "--server", hall.address], "no entry '.'"),
        (["login", hall.address, "--join", CODE, "--name", "caf\udce9"], "name"),
        (["login", hall.address, "--token", "two words"], "not a token"),
        (["login", hall.address, "--join", CODE], "give both"),
        (["login", hall.address, "--join", CODE, "--name", "ADA"], "is taken"),
    ]:
        code, out, err = grade(*args)
        assert (code, out, err.count("\n"), message in err) == (2, "", 1, True), err
    assert hall.sql("SELECT count(*) FROM entries") == [(0,)]


@pytest.fixture
def other():
    """A server that is no contest. It gives each of its `answers` once, and notes the paths that it has `seen`."""

    class Other(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.path)
            status, headers, body = server.answers.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Other) as server:
        server.seen, server.address = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_server_that_redirects_or_is_no_contest_gets_no_second_request(grade, other):
    other.answers = [(status, {"Location": "/elsewhere"}, b"") for status in (302, 200)]
    answers = [grade("login", other.address, "--token", "kg_1") for _ in range(2)]
    assert [(code, err.rpartition(str(other.server_port))[2]) for code, _, err in answers] == [
        (2, " has moved to /elsewhere.\n"),
        (3, " does not answer as a contest does.\n"),
    ]
    assert other.seen == ["/api/v1/me"] * 2


def test_a_reply_is_read_within_a_limit_and_never_unpacked(other):
    packed = gzip.compress(bytes(10**6))
    other.answers = [(200, {"Content-Encoding": "gzip"}, packed)] * 2
    assert [send(other.address, "/", None, limit)[1] for limit in (10, 10**6)] == [packed[:10], packed]


def test_a_proxy_is_used_unless_the_host_is_exempt_and_other_programs_settings_do_no_harm(other, monkeypatch):
    other.answers = [(200, {}, b"")] * 2
    monkeypatch.setenv("http_proxy", other.address.removeprefix("http://"))
    monkeypatch.setenv("all_proxy", other.address.replace("http", "socks5"))
    for exempt in ("fd00::/8", "fd00::/8,127.0.0.1"):
        monkeypatch.setenv("no_proxy", exempt)
        send(other.address, "/a", None, 10)
    assert other.seen == [f"{other.address}/a", "/a"]


def test_a_contestant_needs_neither_an_extra_nor_linux(hall, tmp_path):
    script = """if True:
        import sys
        for name in ("dbos", "sqlalchemy", "alembic", "fastapi", "starlette", "uvicorn", "torch"):
            sys.modules[name] = None
        from grader.cli.main import run
        address, code = sys.argv[1:]
        login, submit = ["login", address, "--join", code, "--name", "Zoë"], ["submit", "k.py", "--problem", "axpy"]
        print([run(each) for each in (login, [*submit, "--server", address], ["serve", "."], ["contest", "new", "x"])])
    """
    command = [sys.executable, "-c", script, hall.address, CODE]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=child_env() | NOT_LINUX, text=True, **pipes) as child:
        until(lambda: hall.queued() or child.poll() is not None)
        hall.grade()
        out, err = child.communicate(timeout=120)
    assert out.endswith("[0, 1, 2, 2]\n"), err
    assert err.count("pip install -e '.[serve]'") == 2
