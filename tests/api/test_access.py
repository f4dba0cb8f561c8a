"""Who may call, and what the command refuses to start with."""

import stat

import httpx
import pytest

from grader import Client, UsageError
from grader.cli.main import run
from tests.api.conftest import on_site


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org:80"},
    ],
)
def test_what_a_web_page_sends_is_refused(api, shared_site, headers):
    reply = api.http.post("/v1/gradings", json={"id": "page", "problem": "relu", "source": "#"}, headers=headers)
    assert (reply.status_code, shared_site.queue.unknown(["page"])) == (403, {"page"})


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8001", "[::1]:8001", "[::1]"])
def test_every_name_of_loopback_will_do(api, host):
    assert api.http.get("/health", headers={"Host": host}).status_code == 200


def test_a_token_is_made_and_can_be_given_in_a_header_or_in_the_url(api, shared_site, monkeypatch):
    with on_site(shared_site, "--token-file=token") as guarded:
        file = shared_site.folder / "token"
        token, http = file.read_text().strip(), guarded.http
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert [http.get(path).status_code for path in ("/health", "/metrics", "/openapi.json")] == [200, 401, 401]
        for wrong in (f"Bearer {token}x", "Bearer ", "Basic ?", "Basic Og==", token):
            assert http.post("/evaluate", headers={"Authorization": wrong.strip()}).status_code == 401
        named = {"Authorization": f"Bearer {token}", "Host": "grader.example.org"}
        assert http.get("/metrics", headers=named).status_code == 200
        assert http.get("/metrics", headers=named | {"Origin": "https://example.org"}).status_code == 403
        for credentials in (f"token:{token}", token):
            address = guarded.address.replace("//", f"//{credentials}@")
            assert httpx.get(f"{address}/metrics").status_code == 200
            with Client(address) as client:
                assert client.grade("# accepted", "relu").accepted
        with Client(guarded.address) as client, pytest.raises(UsageError, match="Give the server's token"):
            client.grade("# accepted", "relu")
        monkeypatch.setenv("GRADER_API_TOKEN", token)
        with Client(guarded.address) as client:
            assert client.grade("# accepted", "relu").accepted
        assert token not in guarded.log


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--host 0.0.0.0", "give --token-file"),
        ("--host=", "give --token-file"),
        ("--token-file short", "16 to 512"),
        ("--key short", "short"),
        ("--problems gone", "no such file or folder"),
        ("--keep-days nan", "--keep-days must be"),
        ("--gym-case-arg atol=x", "not atol=x"),
        ("--no-worker --device cpu", "not for --no-worker"),
        ("--device-type auto", "device type must be"),
        ("--queue mysql://x", "must be sqlite"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_served(flags, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADER_HOME", str(tmp_path))
    monkeypatch.setattr("grader.api.serving.listen", lambda *_: pytest.fail("It would have served."))
    (tmp_path / "short").write_text("secret")
    assert run(["api", "--port=0", *flags.split()]) == 2
    assert words in capsys.readouterr().err
