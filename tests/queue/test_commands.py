"""`grade submit`, `worker` and `result` as a user meets them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from grader.queue.address import parse_address
from grader.records.record import verify_record

RELU = "def relu(x, out):\n    out.copy_(x.where(x > 0, 0))\n"
HOSTILE = "[red]<b>\x1b[2J=1+1"
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "mon noyau é.py"
    path.write_bytes(b"\xef\xbb\xbf" + RELU.replace("\n", "\r\n").encode())
    return path


@on_sqlite
def test_from_submit_to_a_verified_record_with_the_real_grader(site, grade, source, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "submission.py").write_text("from helper import relu\n")
    (folder / "helper.py").write_text(RELU)
    (tmp_path / "wrong.py").write_text(RELU.replace("x > 0", "x > 1"))
    queue = ["--queue", site.url]
    for job, path, cases in [
        ("file", source, "length333"),
        ("folder", folder, "length333"),
        ("wrong", "wrong.py", "length333"),
        ("no case", source, "nothing"),
    ]:
        flags = ["--problem", "relu", "--mode", "test", "--case", cases, "--device-type", "cpu", "--user", HOSTILE]
        assert grade("submit", path, *queue, *flags, "--id", job, "--json") == (0, json.dumps({"job": job}) + "\n", "")

    assert site.drain(real=True, GRADER_HOME=str(tmp_path / "home")) == 0

    for job, path in [("file", source), ("folder", folder)]:
        code, out, _ = grade("result", job, *queue, "--wait", "--json", "--record", f"{job}.json")
        result = verify_record(tmp_path / f"{job}.json", f"{site.key}.pub", submission=path)
        assert (code, result.verdict, result.options.user, result.options.job) == (0, "accepted", HOSTILE, job)
        assert json.loads(out) == result.to_json() | {
            "record": str(tmp_path / f"{job}.json"),
            "job": job,
            "state": "finished",
        }
    assert [grade("result", job, *queue, "--record", "file.json")[0] for job in ("file", "folder")] == [0, 2]
    assert verify_record(tmp_path / "file.json", f"{site.key}.pub").options.job == "file"
    code, out, _ = grade("result", "wrong", *queue, "--json")
    assert (code, json.loads(out)["verdict"], json.loads(out)["record"]) == (1, "wrong_answer", None)
    code, out, _ = grade("result", "no case", *queue)
    assert code == 3
    assert "nothing" in out
    assert "\x1b" not in out + grade("result", "file", *queue)[1] + site.log
    assert not [path for path in (tmp_path / "home").rglob("length333") if path.is_file() and path.stat().st_size]

    site.sql("UPDATE grader_jobs SET record = :cut WHERE id = 'file'", cut=site.queue.status("file").record[:-9])
    code, _, err = grade("result", "file", *queue)
    assert code == 3
    assert "cannot be read" in err


def test_an_unfinished_job_says_so(site, grade, source, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADER_QUEUE", site.url)
    code, out, err = grade("submit", source, "--problem", "relu", "--device-type", "H100", "--id", HOSTILE)
    assert (code, out) == (0, "[red]<b>\\x1b[2J=1+1\n")
    assert err.endswith("it is waiting in place 1, and the queue has 0 live H100 workers.\n")
    assert grade("result", HOSTILE, "--record", "record.json", "--timeout", 0.1) == (4, err, "")
    assert not (tmp_path / "record.json").exists()
    code, out, _ = grade("result", HOSTILE, "--json")
    assert (code, json.loads(out)) == (
        4,
        {"job": HOSTILE, "state": "waiting", "message": err.strip(), "cases": [], "place": 1}
        | dict.fromkeys(["verdict", "score_us", "record"]),
    )
    assert grade("result", "other")[0] == 2


def test_a_job_is_for_this_machines_type_by_default(grade, source, sqlite_url):
    from grader.host.devices import device_type

    code, _, err = grade("submit", source, "--problem", "relu", "--queue", sqlite_url)
    assert code == 0
    assert f"0 live {device_type('auto')} workers" in err


@on_sqlite
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["submit", "SOURCE", "--problem", "../problems/relu"], "never a path"),
        (["submit", "missing.py", "--problem", "relu"], "missing.py"),
        (["submit", "SOURCE", "--problem", "relu", "--id", ""], "1 to 200 characters"),
        (["submit", "SOURCE", "--problem", "relu", "--queue", "queue.db"], "must be sqlite:///FILE or"),
        (["submit", "SOURCE", "--problem", "relu", "--queue", "sqlite:///no/queue.db"], "there is no folder"),
        (["submit", "SOURCE", "--problem", "relu", "--queue", "sqlite:///."], "is a folder"),
        (["submit", "SOURCE", "--problem", "relu", "--queue", "sqlite:///key.pem"], "not a database"),
        (["result", "nobody"], "has no job 'nobody'"),
        (["result", "\udcff"], "valid text"),
        (["result", "job", "--queue", "sqlite:///typo.db"], "There is no queue at"),
        (["result", "job", "--record", "queue é.db"], "also uses that file"),
        (["result", "job", "--record", "no/record.json", "--wait"], "Cannot write the record"),
        (["result", "job", "--timeout", "nan"], "0 seconds or more"),
    ],
)
def test_bad_usage_gets_one_line_and_harms_nothing(site, grade, source, monkeypatch, args, message):
    monkeypatch.setenv("GRADER_QUEUE", site.url)
    site.submit("job", "accepted")
    key = site.key.read_bytes()
    code, out, err = grade(*(source if arg == "SOURCE" else arg for arg in args))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert (site.key.read_bytes(), site.sql("SELECT id FROM grader_jobs")) == (key, [("job",)])


@pytest.mark.parametrize("command", ["submit", "result", "worker"])
def test_an_unreachable_server_is_named_but_its_password_is_not(cli, source, tmp_path, command):
    args = {"submit": [source, "--problem", "relu", "--json"], "result": ["job"], "worker": ["--device", "cpu"]}
    done = cli(command, *args[command], "--queue", f"postgresql://ada:SECRET@/jobs?host={tmp_path}&sslpassword=SECRET")
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert f"Cannot use the queue at {tmp_path}/jobs" in done.stderr
    assert "SECRET" not in done.stdout + done.stderr


def test_a_refused_login_does_not_show_the_password(grade, postgres_url):
    url = parse_address(postgres_url).url.set(username="no_such_role", password="SECRET")
    code, out, err = grade("result", "job", "--queue", url.render_as_string(hide_password=False), "--json")
    assert code == 3
    assert "no_such_role" in err
    assert "SECRET" not in out + err


def test_without_the_extra_each_command_says_how_to_get_it(source, sqlite_url):
    script = """if True:
        import sys
        sys.modules["dbos"] = sys.modules["sqlalchemy"] = None
        from grader.cli.main import run
        commands = [["submit", sys.argv[1], "--problem", "relu"], ["result", "job"], ["worker"], ["worker", "--help"]]
        print([run([*command, "--queue", sys.argv[2]]) for command in commands])
    """
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script, source, sqlite_url], capture_output=True, text=True, cwd=root)
    assert done.stdout.endswith("[2, 2, 2, 0]\n")
    assert done.stderr.count("pip install -e '.[queue]'") == done.stderr.count("\n") == 3
