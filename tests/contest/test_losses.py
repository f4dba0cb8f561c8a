"""No act of an organiser's, and no accident of a contestant's, loses an entry by surprise."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from grader.contest.rules import final, overview, people
from grader.contest.store.database import Contest
from grader.contest.store.folder import ContestFolder
from grader.queue.job import decode_job
from grader.records.keys import generate_key
from grader.records.record import sign_record
from tests.contest.hall import CODE, until
from tests.contest.test_organising import edit_problem, rebuilt

RELEASED = Path(__file__).parents[1] / "released/0.1.0"


def hold_final(hall, organise):
    ada = hall.user("ada")
    ada.enter(5)
    hall.grade()
    until(lambda: overview.live_workers(hall.contest))
    organise("final", "--rounds", 1)
    return ada


def move_to(hall, folder):
    hall.stop()
    hall.contest.close()
    hall.folder, hall.contest = folder, Contest(folder)
    hall.key = hall.contest.private_key
    hall.start()


@pytest.mark.parametrize("change", ["edit", "stray file", "mistake", "removal"])
def test_a_worker_gets_the_version_that_an_entry_was_sent_for(hall, change):
    worker, folder = ContestFolder(hall.folder), hall.folder / "problems/axpy"
    hall.user("ada").enter(5)
    job = decode_job(hall.worker.take(hall.queued()[0]).payload)
    if change == "edit":
        edit_problem(hall)
    elif change == "removal":
        shutil.rmtree(folder)
        hall.configure(problems='["relu"]')
    else:
        (folder / ("notes.txt" if change == "stray file" else "problem.toml")).write_text("version =")
    problem = worker.problem_for(job)
    assert (problem.sha256, problem.cases[0].params) == (job.problem_sha256, {"n": 1001})
    assert not Path(problem.path).is_relative_to(folder)


def test_an_edit_that_leaves_the_digest_reaches_the_copy_and_a_lost_copy_holds_entries(hall, organise):
    ada = hall.user("ada").sign_in()
    (hall.folder / "problems/axpy/statement.md").write_text("Mended words.")
    hall.contest.reload()
    assert "Mended words." in ada.http.get("/problems/axpy").text
    shutil.rmtree(hall.folder / "versions")
    edit_problem(hall)
    assert "Your entry is kept" in ada.http.get(f"/entries/{ada.enter(5)}").text
    assert "no copy of its open version" in organise("status")
    organise("open", "axpy", "--reason", "tested")
    hall.grade()
    assert ada.board() == [(1, "ada", 5)]


def test_an_entry_that_is_sent_just_as_a_regrade_begins_is_graded_on_the_new_version(hall, organise):
    ada = hall.user("ada")
    ada.enter(5)
    (job,) = hall.queued()
    hall.stop()
    hall.sql("UPDATE gradings SET state = 'new'")  # The queue has it, and the contest has not noted that yet.
    edit_problem(hall)
    organise("open", "axpy", "--reason", "tested")
    hall.start()
    record = sign_record(hall.result_of(decode_job(hall.worker.take(job).payload)), hall.key)
    hall.worker.finish(job, record, hall.key.public_key().public_bytes_raw())
    until(hall.queued)
    hall.grade()
    assert ada.board() == [(1, "ada", 5)]


def test_a_regrade_discards_a_final_only_if_told_to(hall, organise):
    ada = hold_final(hall, organise)
    hall.grade(script=lambda job: "7")
    assert "would discard it" in organise("regrade", "axpy", code=2)
    assert hall.user("boss", organiser=True).sign_in().form("/organiser/regrade", problem="axpy").status_code == 422
    edit_problem(hall)
    assert "would discard it" in organise("open", "axpy", "--reason", "x", code=2)
    assert ada.board() == [(1, "ada", 7)]
    assert "Its final is undone" in organise("open", "axpy", "--reason", "x", "--undo-final")


def test_the_only_organiser_cannot_be_locked_out(hall, organise):
    boss = hall.user("boss", organiser=True).sign_in()
    assert [boss.form(f"/organiser/{act}", user="boss").status_code for act in ("revoke", "remove")] == [422, 422]
    assert "only organiser" in organise("revoke", "boss", code=2)
    new = hall.visitor(organise("token", "boss", "--replace").strip())
    assert [each.get("me").status_code for each in (boss, new)] == [401, 200]
    hall.user("deputy", organiser=True)
    organise("revoke", "boss")


def test_an_export_waits_for_settled_standings_or_says_that_they_are_not(hall, organise, tmp_path):
    ada = hold_final(hall, organise)
    assert "A final has 1 grading to go" in organise("export", "out", code=2)
    organise("regrade", "axpy", "--undo-final")
    assert "A regrade has 1 grading to go" in organise("export", "out", code=2)
    assert not (tmp_path / "out").exists()
    assert "provisional" in organise("export", "early", "--provisional")
    assert "These standings are provisional" in (tmp_path / "early/index.html").read_text()
    hall.grade(script=lambda job: "grader_error")
    assert "The regrade of axpy failed" in organise("export", "out")
    ada.enter(4)
    hall.configure("closes = 2020-01-01T00:00:00Z")
    assert "The queue has 1 grading to go" in organise("export", "late", code=2)


def test_waiting_for_a_final_notices_that_the_server_has_stopped(hall, organise, grade, monkeypatch):
    monkeypatch.setattr(final, "RESTART_SECONDS", 0.3)
    hold_final(hall, organise)
    organise("final", "--undo")

    def stop_once_begun():
        until(lambda: hall.sql("SELECT 1 FROM problems WHERE final_card IS NOT NULL"))
        hall.stop()

    (stopper := threading.Thread(target=stop_once_begun)).start()
    code, _, err = grade("contest", "final", hall.folder, "--rounds", 2, "--wait")
    stopper.join()
    hall.start()
    assert (code, "The server has stopped" in err, "2 gradings left" in err) == (3, True, True)


def test_a_backup_is_a_whole_contest_and_repeats_no_later_cancellation(hall, organise, tmp_path):
    shutil.copytree(RELEASED / "foreign", elsewhere := tmp_path / "elsewhere")
    generate_key(elsewhere / "worker.pem")
    listed = '["problems/axpy", "relu", { path = "../elsewhere/kernelbench.py", case_args = ["precision=fp16"] }]'
    more = f'closes = 2999-01-01T00:00:00Z  # extended\nworker_keys = ["{elsewhere}/worker.pem.pub"]'
    hall.configure(more, problems=listed)
    organise("open", "kernelbench", "--reason", "tested")
    ada = hall.user("ada")
    ada.enter(9, "kernelbench")
    hall.grade()
    waiting = ada.enter(5)
    hall.queued()
    edit_problem(hall)
    assert "inside the contest" in organise("backup", hall.folder / "copy", code=2)
    organise("backup", backup := tmp_path / "backup")
    assert (backup.stat().st_mode & 0o777, "not an empty" in organise("backup", backup, code=2)) == (0o700, True)
    organise("cancel", waiting)
    hall.queued()

    before, old = hall.contest.config, hall.folder
    move_to(hall, backup)
    shutil.rmtree(elsewhere), shutil.rmtree(old)
    hall.contest.reload()
    after = hall.contest.config
    assert (hall.contest.config_error, after.closes, after.keys) == (None, before.closes, before.keys)
    assert "# extended" in (backup / "contest.toml").read_text()
    until(lambda: ada.entry(waiting)["place"])
    hall.grade()
    assert (ada.board(), ada.board("kernelbench")) == ([(1, "ada", 5)], [(1, "ada", 9)])
    assert ContestFolder(backup).problem_for(hall.graded[-1]).sha256 == hall.graded[-1].problem_sha256
    assert hall.sql("SELECT * FROM pragma_journal_mode") == [("wal",)]


def test_entries_for_a_problem_that_is_no_longer_listed_are_reported_and_block_nobody(hall, organise):
    ada, boss = hall.user("ada").sign_in(), hall.user("boss", organiser=True).sign_in()
    number = ada.enter(5)
    hall.configure("[quota]\nwaiting = 1", problems='["relu"]')
    for shown in (organise("status"), organise("export", "out"), boss.http.get("/organiser").text):
        assert "axpy is no longer listed, so its entries (1) are on no board" in shown
    assert "not in the contest at present" in ada.http.get(f"/entries/{number}").text
    ada.enter(5, "relu")


def test_a_form_that_is_sent_twice_is_one_account_or_one_entry(hall):
    browser, planter = hall.visitor(), hall.visitor()
    key = browser.http.get("/login").text.partition('name="form_key" value="')[2][:64]
    cookie, form = {"Cookie": "=".join(*browser.http.cookies.items())}, {"form_key": key, "name": "ada", "code": CODE}
    with ThreadPoolExecutor(2) as pool:
        pages = list(pool.map(lambda _: browser.http.post("/join", data=form | {"nonce": "1"}, headers=cookie), "12"))
    (token,) = {page.text.partition('tabindex="0">')[2].partition("<")[0] for page in pages}
    assert planter.http.post("/join", data=form | {"nonce": "2"}, headers=cookie).status_code == 409

    hall.configure("[quota]\nranked_per_day = 1")
    ada = hall.visitor(token).sign_in()
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: ada.form("/entries", problem="axpy", source="# 5"), "12"))
    assert [reply.headers["location"] for reply in replies] == ["/entries/1"] * 2
    hall.sql("UPDATE entries SET received = received - 60")
    assert ada.form("/entries", problem="axpy", source="# 5").status_code == 429


def test_a_contest_of_version_1_opens_whole(hall, grade, tmp_path):
    shutil.copytree(RELEASED / "axpy", (old := tmp_path / "old") / "axpy")
    for suffix in ("", ".pub"):
        shutil.copy(RELEASED / f"throwaway-test-key.pem{suffix}", old / f"key.pem{suffix}")
    (old / "contest.toml").write_text('version = 1\nname = "Old"\ndevice_type = "cpu"\nproblems = ["./axpy"]')

    def stored(database):
        return {table: database.execute(f"SELECT {names} FROM {table}").fetchall() for table, names in columns.items()}

    with closing(sqlite3.connect(old / "contest.db")) as database:
        database.executescript(Path(__file__).with_name("version_1.sql").read_text())
        listing = "SELECT m.name, group_concat(c.name) FROM sqlite_master m, pragma_table_info(m.name) c GROUP BY 1"
        columns = {table: names for table, names in database.execute(listing) if table != "grader_migrations"}
        before = stored(database)
    Contest(old).close()
    with closing(sqlite3.connect(old / "contest.db")) as database:
        assert (stored(database), database.execute("PRAGMA user_version").fetchone()) == (before, (2,))

    move_to(hall, old)
    ada = hall.visitor("kg_ada")
    assert ada.board() == [(1, "Ada Byron", 6), (2, "Wei Wang", 7)]
    assert ada.entry(1)["result"]["log"] == "printed by it"
    until(lambda: hall.visitor("kg_boss").entry(5)["place"])
    hall.grade()
    (tmp_path / "class.csv").write_text("Name,ID\nAda Byron,1\n")
    token = grade("contest", "tokens", old, "class.csv")[1].strip().rpartition(",")[2]
    assert people.identify(hall.contest, token, "token") == people.identify(hall.contest, "kg_ada", "token")
    assert grade("contest", "export", old, out := tmp_path / "out")[0] == 0
    assert rebuilt(grade, out / "final", out) == {"axpy": [(1, "Ada Byron", 6)]}
