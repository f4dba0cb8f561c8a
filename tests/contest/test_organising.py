"""What an organiser does by command while the site runs, and what contestants then see."""

import csv
import io
import json
import random
import re
import threading
import zipfile

import pytest

from grader.contest.rules import overview, versions
from grader.contest.web.site import Site
from grader.core.result import Clock
from grader.records.record import verify_record
from tests.contest.hall import on_both, until


def edit_problem(hall):
    spec = hall.folder / "problems/axpy/problem.toml"
    spec.write_text(spec.read_text().replace("1001", "1003"))
    hall.contest.reload()


def acts(organise):
    return [each["act"] for each in json.loads(organise("log", "--json"))["log"] if each["who"] != "the test"]


def rebuilt(grade, folder, export):
    code, out, err = grade("board", folder, "--key", export / "key.pub", "--json")
    assert (code, json.loads(out)["excluded"]) == (0, []), err
    return {
        board["problem"]["name"]: [(each["rank"], each["user"], each["score_us"]) for each in board["entries"]]
        for board in json.loads(out)["boards"]
    }


def test_tokens_are_given_singly_or_from_a_class_list_and_revoked(hall, organise, tmp_path):
    token = organise("token", "Zoë")
    zoe = hall.visitor(token.strip()).sign_in()
    assert (token.count("\n"), zoe.get("me").json()["user"]) == (1, "Zoë")
    assert hall.visitor(organise("token", "zoë ").strip()).get("me").json()["user"] == "Zoë"
    assert "is a contestant" in organise("token", "ZOË", "--organiser", code=2)

    (tmp_path / "class é.csv").write_text('\ufeffID;Name\r\n1;"Lovelace; Ada"\r\n\r\n2;zoë\r\n3;=1+1\r\n', newline="")
    header, ada, known, formula = csv.reader(io.StringIO(organise("tokens", "class é.csv")))
    assert (header, known[:2], formula[1]) == (["ID", "Name", "token"], ["2", "zoë"], "'=1+1")
    assert hall.visitor(known[2]).get("me").json()["user"] == "Zoë"
    assert hall.visitor(ada[2]).get("me").json()["user"] == "Lovelace; Ada"

    organise("revoke", "ZOË")
    assert (zoe.get("me").status_code, zoe.http.get("/entries").status_code) == (401, 401)
    assert {each["name"]: each["tokens"] for each in json.loads(organise("users", "--json"))["users"]} == {
        "=1+1": 1,
        "Lovelace; Ada": 1,
        "Zoë": 0,
    }
    assert "no user named" in organise("revoke", "nobody", code=2)
    assert acts(organise) == ["token", "token", "tokens", "revoke"]


@pytest.mark.parametrize(("year", "word"), [(2020, "closed"), (2999, "closes")])
def test_status_says_when_the_contest_closes(hall, organise, year, word):
    hall.configure(f"closes = {year}-01-01T00:00:00Z")
    assert f"It {word} at {year}-01-01 00:00 UTC." in organise("status")


@on_both
def test_seeing_the_queue_reading_a_source_and_cancelling(hall, organise):
    hall.configure("[quota]\nranked_per_day = 2")
    ada = hall.user("ada")
    first, second = ada.enter("1 \x1b[2J"), ada.enter(2)
    job = hall.queued()[0]
    until(lambda: overview.live_workers(hall.contest))
    status = organise("status")
    assert "Worker scripted: cpu, card card-1, idle" in status
    assert f"entry {second}: axpy, ranked, by ada" in status
    assert json.loads(organise("status", "--json"))["pending"] == {"entry": 2}
    assert organise("source", first) == "# 1 \\x1b[2J\n"

    organise("cancel", first)
    assert (ada.entry(first)["state"], ada.get("me").json()["ranked_left"]) == ("cancelled", 1)
    hall.grade()
    assert (hall.queue.status(job).state, ada.board()) == ("cancelled", [(1, "ada", 2)])
    assert "is finished already" in organise("cancel", second, code=2)
    assert "no entry '7x'" in organise("cancel", "7x", code=2)
    assert [each["state"] for each in json.loads(organise("entries", "--json"))["entries"]] == ["finished", "cancelled"]
    assert "cancelled" in organise("entries", "--user", "ada", "--problem", "axpy")
    assert acts(organise) == ["source", "cancel"]


def test_disqualifying_takes_the_same_bytes_or_the_whole_user_and_can_be_undone(hall, organise):
    ada, bob = hall.user("ada"), hall.user("bob")
    cheat, copy, _, _ = ada.enter(1), ada.enter(1), ada.enter(8), bob.enter(5)
    hall.grade()
    organise("disqualify", "--entry", cheat, "--reason", "It is not your work.")
    assert (bob.board(), ada.entry(copy)["disqualified"]) == ([(1, "bob", 5), (2, "ada", 8)], "It is not your work.")
    organise("disqualify", "--user", "Bob", "--reason", "Two accounts.")
    assert (bob.board(), bob.post("# 1").json()["detail"]) == ([(1, "ada", 8)], "You are disqualified: Two accounts.")
    assert "Give a reason" in organise("disqualify", "--user", "ada", "--reason", " ", code=2)
    assert "either a user or an entry" in organise("disqualify", "--reason", "x", code=2)

    organise("reinstate", "--user", "bob")
    organise("reinstate", "--entry", copy)
    assert bob.board() == [(1, "ada", 1), (2, "bob", 5)]
    assert "no disqualification" in organise("reinstate", "--user", "bob", code=2)
    assert acts(organise) == ["disqualify", "disqualify", "reinstate", "reinstate"]


def test_a_freeze_hides_later_entries_from_all_but_organisers(hall, organise):
    ada, bob, boss = hall.user("ada"), hall.user("bob"), hall.user("boss", organiser=True)
    ada.enter(9)
    organise("freeze")
    late = bob.enter(4.321)
    hall.grade()
    assert (bob.board(), boss.board()) == ([(1, "ada", 9)], [(1, "bob", 4.321), (2, "ada", 9)])
    assert bob.entry(late)["score_us"] == 4.321
    assert "4.321" in boss.sign_in().http.get("/problems/axpy").text
    for path in ("/", "/problems/axpy", "/api/v1/overall"):
        shown = ada.http.get(path).text
        assert ("bob" in shown, "4.321" in shown, "ada" in shown) == (False, False, True)
    organise("freeze", "--undo")
    assert ada.board() == boss.board()


@on_both
def test_an_edit_changes_nothing_until_a_regrade_moves_everyone(hall, organise):
    ada, bob = hall.user("ada").sign_in(), hall.user("bob")
    first, _, _ = ada.enter(5), bob.enter("wrong_answer"), ada.enter(1, mode="test")
    hall.grade()
    old = ada.get(f"entries/{first}/record").content
    in_flight = ada.enter(6)
    hall.queued()
    edit_problem(hall)
    held = hall.user("cy").enter(7)
    assert "n=1001" in ada.http.get("/problems/axpy").text
    hall.queued()
    assert ada.board() == [(1, "ada", 5)]
    assert "was edited" in organise("check", code=1)

    assert "4 gradings to do again" in organise("open", "axpy", "--reason", "a longer case")
    assert (ada.board(), ada.entry(first)["state"]) == ([], "waiting")
    hall.graded.clear()
    hall.grade(script=lambda job: {"ada": "50", "bob": "30", "cy": "40"}[job.options.user])
    assert {job.options.job.rpartition("-")[0] for job in hall.graded[:2]} == {f"entry-{held}", f"entry-{in_flight}"}
    assert "n=1003" in ada.http.get("/problems/axpy").text
    assert {job.problem_sha256 for job in hall.graded} == {hall.contest.listed("axpy").problem.sha256}
    assert (len(hall.graded), ada.board()) == (4, [(1, "bob", 30), (2, "cy", 40), (3, "ada", 50)])
    assert ada.entry(in_flight)["result"]["options"]["received"] == ada.entry(in_flight)["received"]
    assert ada.http.get(f"/entries/{first}/record?grading=1").content == old
    assert "4 gradings to do again" in organise("regrade", "axpy")
    assert "only being graded again" in organise("cancel", first, code=2)
    assert "4 gradings to do again" in organise("regrade", "axpy")


def test_saving_a_source_replaces_no_other_file(hall, organise, tmp_path):
    entry, out = hall.user("ada").enter(1), tmp_path / "kernel.py"
    organise("source", entry, "--out", out)
    organise("source", entry, "--out", out)
    out.write_text("mine")
    assert "it exists" in organise("source", entry, "--out", out, code=2) and out.read_text() == "mine"


def test_a_problem_that_fails_admission_stays_closed_unless_the_organiser_says_so(hall, organise):
    assert versions.admit_new(hall.contest, "cpu", print)
    hall.configure(problems='["problems/axpy", { path = "problems/axpy", name = "lax" }]')
    spec = hall.folder / "problems/axpy/problem.toml"
    ada = hall.user("ada")
    ada.enter(1)
    hall.grade()
    spec.write_text(spec.read_text().replace("2097152", "64"))
    with open(spec.with_name("problem.py"), "a", encoding="utf-8") as code:
        code.write("\ndef reference(x): return 0 * x\n")
    for path in (hall.folder / "problems/axpy/submissions").rglob("*.py"):
        path.unlink()
    hall.contest.reload()

    assert "zeros: " in organise("check", code=1)
    assert (ada.post("# 1", "lax").status_code, ada.get("contest").json()["problems"]) == (403, ["axpy"])
    boss = hall.user("boss", organiser=True).sign_in()
    assert boss.form("/organiser/regrade", problem="axpy").status_code == 303
    until(lambda: "fails its admission tests, so nothing has changed" in organise("log"))
    assert ada.board() == [(1, "ada", 1)]
    assert "Open it anyway" in boss.http.get("/organiser").text
    spec.write_text(spec.read_text().replace("atol = 1e-5", "atol = 1e-4"))
    hall.contest.reload()
    assert "zeros: " not in boss.http.get("/organiser").text, "a failure outlasted the files that it was about"
    organise("open", "lax", "--reason", "It is a warm-up")
    ada.enter(1, "lax")
    assert "Opened lax without its tests: It is a warm-up" in organise("log")


@on_both
def test_a_final_ranks_the_leaders_by_fresh_gradings_on_one_card(hall, organise, grade, tmp_path):
    users = {name: hall.user(name) for name in ("lucky", "steady", "flaky", "fourth", "=fifth")}
    for score, user in enumerate(users.values(), 10):
        user.enter(score)
    ada = users["lucky"]
    until(lambda: overview.live_workers(hall.contest))
    assert "5 gradings still to do" in organise("final", code=2)
    hall.grade()
    hall.configure("closes = 2999-01-01T00:00:00Z")
    assert "is open until" in organise("final", code=2)
    assert "They have card-1" in organise("final", "--early", "--card", "other", code=2)
    before = ada.board()

    organise("freeze")
    assert "3 finalists in 3 rounds" in organise("final", "--early", "--top", 3, "--rounds", 3)
    assert (ada.post("# 1").status_code, ada.post("# 1", "relu").status_code) == (403, 202)
    times = {"lucky": ["22", "20", "9"], "steady": ["15", "16", "14"], "flaky": ["17", "wrong_answer", "19"]}
    hall.graded.clear()
    hall.grade(script=lambda job: job.problem == "axpy" and times[job.options.user].pop())
    final = [job for job in hall.graded if job.problem == "axpy"]
    assert {job.device_type for job in final} == {"card-1"}
    assert [{job.options.user for job in final[start : start + 3]} for start in (0, 3, 6)] == [set(times)] * 3
    assert (ada.board(), "final" in ada.sign_in().http.get("/entries/1").text) == (before, False)

    organise("freeze", "--undo")
    after = [(1, "steady", 15), (2, "flaky", 18), (3, "lucky", 20), (4, "fourth", 13), (5, "=fifth", 14)]
    assert ada.board() == after
    assert "1 failed in the final" in ada.http.get("/problems/axpy").text
    points = {each["user"]: each["by_problem"]["axpy"] for each in ada.get("overall").json()["entries"]}
    assert points == {"steady": 100, "flaky": 83.33, "lucky": 75, "fourth": 75, "=fifth": 75}

    organise("export", out := tmp_path / "out")
    assert (rebuilt(grade, out / "final", out), rebuilt(grade, out / "records", out)["axpy"]) == (
        {"axpy": after[:3]},
        before,
    )
    with open(out / "standings.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["problem"] == "axpy"]
    assert [(int(row["rank"]), row["user"].lstrip("'"), float(row["score_us"])) for row in rows] == after
    assert rows[-1]["user"] == "'=fifth"
    assert "grade board final --key key.pub" in (out / "index.html").read_text()
    assert not [path for path in out.rglob("*.*") if b"PRIVATE" in path.read_bytes() or b"kg_" in path.read_bytes()]
    assert "not an empty folder" in organise("export", out, code=2)

    assert "has had its final" in organise("final", "axpy", "--early", code=2)
    organise("final", "--undo")
    assert ada.board() == before
    assert acts(organise) == ["freeze", "final", "unfreeze", "export", "final"]


def test_versions_of_the_checks_are_named_and_ranked_apart(hall):
    ada, bob = hall.user("ada"), hall.user("bob")
    ada.enter(10)
    hall.grade()
    bob.enter(12)
    hall.grade(checks_version=2)
    entries = ada.get("boards/axpy").json()["entries"]
    assert [(each["rank"], each["checks_version"]) for each in entries] == [(1, 1), (1, 2)]
    assert re.findall(r"under version (\d) of the checks", ada.http.get("/problems/axpy").text) == ["1", "2"]


def test_versions_of_the_clock_are_named_and_ranked_apart_until_a_regrade(hall, organise, tmp_path):
    ada, bob, newer = hall.user("ada"), hall.user("bob"), Clock(name="outside", version=2)
    ada.enter(10)
    hall.grade()
    assert "of the clock" not in ada.http.get("/problems/axpy").text
    bob.enter(12)
    hall.grade(clock=newer)

    entries = ada.get("boards/axpy").json()["entries"]
    assert [(each["rank"], each["user"], each["clock_version"]) for each in entries] == [(1, "ada", 1), (1, "bob", 2)]
    assert re.findall(r"On Test GPU, by version (\d) of the clock", ada.http.get("/problems/axpy").text) == ["1", "2"]
    organise("export", out := tmp_path / "out")
    with open(out / "standings.csv", encoding="utf-8") as file:
        assert [row["clock_version"] for row in csv.DictReader(file)] == ["1", "2"]

    organise("regrade", "axpy")
    hall.grade(clock=newer)
    assert ada.board() == [(1, "ada", 10), (2, "bob", 12)]


def test_the_live_board_is_always_the_one_that_grade_board_rebuilds(hall, organise, grade, tmp_path):
    chance, users = random.Random(16), [hall.user(f"user {number}") for number in range(8)]
    for step in range(4):
        for _ in range(15):
            chance.choice(users).enter(chance.randrange(4), chance.choice(["axpy", "relu"]))
        hall.grade(script=lambda job: chance.choice([str(chance.randrange(10, 30))] * 5 + ["time_limit"]))
        if step == 1:
            organise("disqualify", "--entry", 3, "--reason", "copied")
        live = {name: users[0].board(name) for name in ("axpy", "relu")}
        organise("export", out := tmp_path / f"out{step}")
        assert rebuilt(grade, out, out) == live
    totals = users[0].get("overall").json()["entries"]
    with open(out / "overall.csv", encoding="utf-8") as file:
        assert [(row["user"], float(row["points"])) for row in csv.DictReader(file)] == [
            (each["user"], each["points"]) for each in totals
        ]
    best = {name: board[0][2] for name, board in live.items()}
    expected = sum(
        100 * best[name] / score for name in live for _, user, score in live[name] if user == totals[0]["user"]
    )
    assert totals[0]["points"] == pytest.approx(expected, abs=0.02)


def test_each_act_on_the_page_needs_an_organiser_and_a_form_of_this_site(hall, organise):
    ada, boss = hall.user("ada").sign_in(), hall.user("boss", organiser=True).sign_in()
    ada.enter(1)
    hall.grade()
    until(lambda: overview.live_workers(hall.contest))
    hall.configure(problems='["problems/axpy", "relu", "matmul"]')
    forms = {
        "token": {"name": "cy"},
        "cancel": {"entry": ada.enter(2)},
        "disqualify": {"entry": 1, "reason": "copied"},
        "reinstate": {"entry": 1},
        "freeze": {},
        "open": {"problem": "matmul", "reason": "known"},
        "final": {"problem": "axpy"},
        "export": {"provisional": 1},
        "revoke": {"user": "cy"},
        "rename": {"user": "cy", "name": "di"},
        "remove": {"user": "di"},
        "regrade": {"problem": "axpy", "undo_final": 1},
    }
    for act, fields in forms.items():
        path, key = f"/organiser/{act}", {"form_key": "0" * 64}
        assert [each.form(path, **fields).status_code for each in (hall.visitor(), ada)] == [401, 403]
        assert [boss.http.post(path, data=fields | more).status_code for more in ({}, key)] == [403, 403]
        boss.http.headers["Sec-Fetch-Site"] = "same-site"
        assert boss.form(path, **fields).status_code == 403
        del boss.http.headers["Sec-Fetch-Site"]
        reply = boss.form(path, **fields)
        assert reply.status_code in (200, 303), reply.text
        if act == "export":
            with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
                assert verify_record(
                    archive.read("export/records/axpy/entry-1-1.json"), f"{hall.contest.key}.pub"
                ).accepted
    until(lambda: acts(organise) == list(forms))
    for path in ("/organiser", "/organiser/users", "/organiser/entries"):
        assert [each.http.get(path).status_code for each in (hall.visitor(), ada, boss)] == [401, 403, 200]


def test_a_session_is_new_at_sign_in_ends_at_sign_out_and_opens_no_api(hall):
    ada = hall.user("ada")
    cookie = ada.http.get("/login").headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (True, True, False)
    behind_tls = hall.visitor().http.get("/login", headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    assert (behind_tls.startswith("__Host-"), "Secure" in behind_tls) == (True, True)
    assert ada.http.post("/login", data={"token": ada.token}).status_code == 403
    planted, thief = dict(ada.http.cookies), hall.visitor().http
    session = dict(ada.sign_in().http.cookies)

    def with_cookie(cookies, path):
        return thief.get(path, headers={"Cookie": "=".join(*cookies.items())}).status_code

    assert [with_cookie(planted, "/entries"), with_cookie(session, "/entries")] == [401, 200]
    assert with_cookie(session, "/api/v1/entries") == hall.visitor(*session.values()).get("me").status_code == 401
    ada.form("/logout")
    assert with_cookie(session, "/entries") == 401


def test_an_entry_that_a_regrade_overtakes_still_waits_and_can_be_refunded(hall, organise):
    hall.configure("[quota]\nwaiting = 1\nranked_per_day = 1")
    ada = hall.user("ada")
    ada.enter("grader_error")
    hall.queued()
    organise("regrade", "axpy")
    assert ada.post("# 5", mode="test").status_code == 429
    hall.grade()
    assert ada.post("# 5").status_code == 202


def test_a_regrade_that_ends_while_the_desk_is_drawn_is_still_reported(hall, monkeypatch):
    boss, looked = hall.user("boss", organiser=True).sign_in(), threading.Event()
    act_after, in_background, sites = overview.act_after, Site.in_background, []

    def held_back(site, who, what, work):
        sites.append(site)
        in_background(site, who, what, lambda: looked.wait(60) and work())

    def look_and_let_it_end(*arguments):
        notice = act_after(*arguments)
        looked.set()
        until(lambda: not sites[0].chore)
        return notice

    monkeypatch.setattr(Site, "in_background", held_back)
    monkeypatch.setattr(overview, "act_after", look_and_let_it_end)
    desk = boss.form("/organiser/regrade", problem="axpy").headers["location"]
    assert '<div id="notice" data-live="1"></div>' in boss.http.get(desk).text
    assert 'role="status">Regraded axpy' in boss.http.get(desk).text
