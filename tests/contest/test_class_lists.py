"""Class lists in the layouts of course systems, with made-up students, and what becomes of their users."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.contest.rules import overview
from grader.contest.rules.sheets import read_class_list
from grader.errors import UsageError
from tests.contest.hall import CODE
from tests.contest.test_organising import rebuilt

CANVAS = """\ufeffStudent,ID,SIS User ID,SIS Login ID,Section,Lab 1 (77)\r
,,,,,Manual Posting\r
    Points Possible,,,,,10.00\r
"Li, Na",11,S1,nli1,A,9\r
"Li, Na",12,S2,nli2,B,\r
"Roy, Zoë",13,S3,zroy,B,\r
"Student, Test",99,,0a1b2c,A,\r
"""


@pytest.fixture
def enrol(hall, grade, tmp_path):
    """Gives the users whom the printed tokens sign in, the tokens, and what was said."""

    def run(text):
        (tmp_path / "class.csv").write_text(text, newline="")
        code, out, err = grade("contest", "tokens", hall.folder, "class.csv")
        assert code == 0, err
        tokens = [row["token"] for row in csv.DictReader(io.StringIO(out))]
        return [hall.visitor(each).get("me").json()["user"] for each in tokens], tokens, err

    return run


@pytest.mark.parametrize(
    "text",
    [
        "name,email\nAda Lovelace,a@x\nZoë,z@x",
        "Kernels 101, spring\n\nE-mail;Student;Group\r\na@x;Ada Lovelace;1\r\n;;\r\nz@x; Zoe\u0308 \r\n",
        "Name\rAda Lovelace\rZoë\r",
        'id\t"NAME"\n1\t"Ada\nLovelace"\t\n2\tZoë\n',
    ],
)
def test_a_class_list_is_read_however_it_was_saved(text):
    assert [each.name for each in read_class_list(text.encode(), "class.csv").students] == ["Ada Lovelace", "Zoë"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"ada\nbob\n", "no column headed 'name'"),
        (b"email\nada@example.org\n", "no column headed 'name'"),
        (b"name\n", "lists nobody"),
        (b"name,id\nada,1\n,2\n", "line 3: A name needs"),
        (b"name\nada\nbob\nADA\n", "lines 2 and 4, both name ADA"),
        (b"name\nLovelace, Ada\n", "line 2, has more cells"),
        (b"name\nZo\xeb\n", "not UTF-8"),
        (b"name,id\nada,1\nbob,1\n", "lines 2 and 3, give two names the ID '1'"),
        (b"Name,Kernels\nStudent,Points\nada,1\n", "line 1 or line 2 could be the header"),
    ],
)
def test_a_faulty_class_list_is_refused_by_its_line_and_enrols_nobody(hall, organise, tmp_path, data, message):
    (tmp_path / "class.csv").write_bytes(data)
    assert message in organise("tokens", "class.csv", code=2)
    assert overview.list_users(hall.contest) == []


@pytest.mark.parametrize(
    ("data", "students", "skipped"),
    [
        (CANVAS.encode(), [("Li, Na", "11"), ("Li, Na", "12"), ("Roy, Zoë", "13")], [2, 3, 7]),
        (
            b'"First name",Surname,"ID number","Email address"\nNa,Li,7,n@x\nNa,Roy,,R@x\n',
            [("Na Li", "7"), ("Na Roy", "r@x")],
            [],
        ),
        (
            '"Last Name"\t"First Name"\t"Username"\nLi\tNa\tnli\nP_PreviewUser\tP\tp_previewuser\n'.encode("utf-16"),
            [("Na Li", "nli")],
            [3],
        ),
        (b"OrgDefinedId,Username,Last Name,First Name,End-of-Line Indicator\n#7,#nli,Li,Na,#\n", [("Na Li", "7")], []),
        (
            b"Last Name,First Name,Email Address,Lab\nDate,,,1-Mar\nPoints,,,10\nLi,Na,n@x,9\n",
            [("Na Li", "n@x")],
            [2, 3],
        ),
        (b"Name,Kernels,\nTerm,Spring,\n,,\nStudent,ID,Email\nNa Li,1,n@x\n", [("Na Li", "1")], [1, 2]),
        (b"Name,SID\nNa Li,1\nName,SID\nNa Li,1\nBo,2\n", [("Na Li", "1"), ("Bo", "2")], [3, 4]),
    ],
    ids=["Canvas", "Moodle", "Blackboard", "Brightspace", "Google Classroom", "a title", "two sections"],
)
def test_an_export_is_taken_as_it_comes(data, students, skipped):
    listed = read_class_list(data, "class.csv")
    assert ([(each.name, each.id) for each in listed.students], list(listed.skipped)) == (students, skipped)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.lists(st.sampled_from(["", "Name", "ID", "ada", "Bo", "1", "2", "Points Possible"]), max_size=3)))
def test_every_row_is_a_student_or_the_header_or_named_as_skipped(rows):
    try:
        listed = read_class_list("\n".join(map(",".join, rows)).encode(), "class.csv")
    except UsageError:
        return
    assert len(listed.students) + len(listed.skipped) + 1 == sum(map(any, rows))


def test_a_second_run_gives_the_same_tokens_and_none_is_stored(hall, enrol, grade, tmp_path):
    (tmp_path / "class.csv").write_text(CANVAS)
    code, out, err = grade("contest", "tokens", hall.folder, "class.csv", "--dry-run")
    assert (code, "Li, Na (2)" in out, "kg_" in out, "3 new. Nothing was changed" in err) == (0, True, False, True)
    assert (overview.list_users(hall.contest), overview.read_log(hall.contest, 1)[0]["act"]) == ([], "open")

    names, tokens, said = enrol(CANVAS)
    assert names == ["Li, Na", "Li, Na (2)", "Roy, Zoë"]
    assert all(words in said for words in ("Line 3: Skipped 'Points Possible", "Line 7: Skipped 'Student, Test"))
    assert enrol(CANVAS)[:2] == (names, tokens)
    stored = b"".join(path.read_bytes() for path in hall.folder.rglob("*") if path.is_file())
    assert not [token for token in tokens if token[3:].encode() in stored]

    grade("contest", "revoke", hall.folder, "Roy, Zoë")
    again = enrol(CANVAS)
    assert (again[0], again[1][:2], hall.visitor(tokens[2]).get("me").status_code) == (names, tokens[:2], 401)


def test_no_row_is_given_the_account_of_someone_else(hall, enrol, organise, tmp_path):
    hall.user("Kim", organiser=True)
    assert hall.visitor().http.post("/api/v1/users", json={"name": "Jo", "code": CODE}).is_success
    assert enrol("Name,ID\nWei Wang,104\nKim,1\n")[0] == ["Wei Wang", "Kim (2)"]
    assert enrol("Name,ID\nWei Wang,105\n")[0] == ["Wei Wang (2)"]
    assert enrol("Name\nJo\nKim\nAl\n")[0] == enrol("Name\nJo\nKim\nAl\n")[0] == ["Jo (2)", "Kim (2)", "Al"]
    for text, message in [("Name\nWei Wang\n", "Give it an ID"), ("Name,ID\nAl,7\nAl,8\n", "line 2 or line 3")]:
        (tmp_path / "class.csv").write_text(text)
        assert message in organise("tokens", "class.csv", code=2)
    names, _, said = enrol("Name,ID\nWendy Wang,105\n")
    assert (names, "whom this list calls Wendy Wang" in said) == (["Wei Wang (2)"], True)


def test_a_renamed_user_keeps_their_entries_and_their_row(hall, enrol, organise, grade, tmp_path):
    ada, bob = map(hall.visitor, enrol("Name\nada\nbob\n")[1])
    ada.enter(5), bob.enter(6)
    hall.grade()
    ada.enter(5)
    hall.queued()
    assert "is taken" in organise("rename", "ada", "BOB", code=2)
    organise("rename", "ada", "Ada B")
    organise("rename", "bob", "ada")
    hall.grade()
    assert ada.board() == [(1, "Ada B", 5), (2, "ada", 6)]
    assert [each.get("entries/1").status_code for each in (ada, bob)] == [200, 404]
    assert enrol("Name\nada\nbob\n")[0] == ["Ada B", "ada"]
    organise("export", out := tmp_path / "out")
    assert rebuilt(grade, out, out) == {"axpy": ada.board()}


def test_a_removed_user_frees_their_name_and_loses_entries_only_if_that_is_meant(hall, organise):
    ada, _ = hall.user("ada"), hall.user("idle")
    ada.enter(5)
    hall.grade()
    organise("remove", "idle")
    assert ("--with-entries" in organise("remove", "ada", code=2), len(ada.board())) == (True, 1)
    organise("remove", "ada", "--with-entries")
    assert (ada.get("me").status_code, json.loads(organise("users", "--json"))["users"]) == (401, [])
    other = hall.user("ada")
    assert (other.board(), other.get("entries").json(), other.get("entries/1/source").status_code) == ([], [], 404)
    assert organise("source", 1) == "# 5\n"
