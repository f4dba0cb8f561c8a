"""contest.toml, the database and uploaded zips, as people and programs really make them."""

import contextlib
import csv
import io
import sqlite3
import stat
import struct
import warnings
import zipfile

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.contest.rules.sheets import to_csv
from grader.contest.store import tables
from grader.contest.store.config import read_config
from grader.contest.store.database import Contest
from grader.contest.store.starter import write_contest
from grader.core.files import TooLarge
from grader.core.submission import Submission
from grader.core.uploads import as_upload, read_upload
from grader.errors import UsageError

GOOD = 'version = 1\nname = "Spring"\nproblems = ["problems/axpy"]\n'
LIMIT = 1 << 20


@pytest.fixture
def folder(tmp_path):
    write_contest(tmp_path / 'spring "é"', "H100")
    return tmp_path / 'spring "é"'


def test_a_new_contest_is_private_to_its_owner_and_never_overwritten(folder, grade):
    config = read_config(folder)
    assert (config.name, config.device_type, list(config.problems)) == ('Spring "é"', "H100", ["axpy"])
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert grade("contest", "new", folder)[0] == 2
    assert read_config(folder) == config
    assert "is not a contest" in grade("serve", folder.parent)[2]


def test_settings_are_read_as_windows_saves_them(folder):
    text = GOOD + "closes = 2027-03-15T01:00:00+01:00\n[quota]\nwaiting = 3\n"
    (folder / "contest.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    config = read_config(folder)
    assert (config.closes, config.quota.waiting, config.quota.ranked_per_day) == (1805068800, 3, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "close = 1", "unknown key 'close'. Did you mean 'closes'?"),
        (GOOD + "[quota]\nwaitng = 1", "unknown key 'quota.waitng'"),
        (GOOD + "[quota]\nwaiting = 0", "quota.waiting must be above 0"),
        (GOOD + "[quota]\nranked_per_day = '3'", "quota.ranked_per_day must be a whole number"),
        (GOOD + "closes = 2027-03-15T00:00:00", "closes must be a date and time with its zone"),
        (GOOD + "opens = '2027-03-15'", "opens must be a date and time"),
        (GOOD + "opens = 2027-03-15T00:00:00Z\ncloses = 2027-03-01T00:00:00Z", "closes must be later"),
        (GOOD + "device_type = 'cuda:0'", "device_type cannot be used"),
        (GOOD + "join_code = ''", "join_code needs 4 characters"),
        (GOOD + "worker_keys = ['key.pem']", "worker_keys cannot be used"),
        (GOOD + "about = ", "(at end of document)"),
        (GOOD + "about = x\n", "line 4"),
        (GOOD.replace("= 1", "= 2"), "version is 2"),
        (GOOD.replace('"]', '", "rleu"]'), "problems[1] cannot be loaded. There is no problem named 'rleu'"),
        (GOOD.replace('"]', '", "./problems/axpy"]'), "problems[1] has the name 'axpy', as an earlier"),
        (GOOD.replace('"]', '", { path = "relu", name = "a/b" }]'), "does not suit an address"),
        (GOOD.replace('"]', '", 3]'), "problems[1] must be a table"),
        (GOOD.replace('"problems/axpy"', ""), "at least one problem"),
    ],
)
def test_a_mistake_in_the_settings_is_named_with_its_place(folder, grade, text, message):
    (folder / "contest.toml").write_text(text)
    code, out, err = grade("serve", folder)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert str(folder / "contest.toml") in err
    assert message in err


def test_a_running_contest_keeps_its_last_good_settings(folder):
    with Contest(folder) as contest:
        before = contest.config
        contest.reload()
        (folder / "contest.toml").write_text("version =")
        contest.reload()
        assert (contest.config is before, "not valid TOML" in contest.config_error) == (True, True)


def test_the_migrations_make_the_tables_that_the_code_describes_and_newer_ones_are_refused(folder, grade):
    def ours(name, kind, _):
        return name != "grader_migrations"

    with Contest(folder) as contest, contest.reading() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, tables.metadata) == []
    with contextlib.closing(sqlite3.connect(folder / "contest.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "has schema version 99" in grade("contest", "users", folder)[2]
    (folder / "contest.db").write_text("not a database, but long enough to look for a header in")
    assert "file is not a database" in grade("contest", "users", folder)[2]


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, data in members:
            archive.writestr(name, data)
    return packed.getvalue()


MAIN, HELPER = b"import lib.k\n", b"x = 1\n"
FOLDER = Submission.from_files("mine", {"submission.py": MAIN, "lib/k.py": HELPER})


@pytest.mark.parametrize(
    "members",
    [
        [("submission.py", MAIN), ("lib/k.py", HELPER)],
        [("./", b""), ("./submission.py", MAIN), ("./lib/k.py", HELPER), ("lib/__pycache__/k.pyc", b"\0")],
        [("é/", b""), ("é/submission.py", MAIN), ("é/lib/k.py", HELPER), ("__MACOSX/é/._x", b""), ("é/.DS_Store", b"")],
        [("mine\\submission.py", MAIN), ("mine\\lib\\k.py", HELPER)],
    ],
)
def test_a_folder_is_the_same_however_it_was_zipped(members):
    assert read_upload("C:\\fakepath\\Mine.ZIP", zipped(*members), LIMIT).sha256 == FOLDER.sha256


@pytest.mark.parametrize("submission", [FOLDER, Submission.from_files("b", {"build/k/__init__.py": HELPER})])
def test_a_folder_survives_the_trip_from_the_client(submission):
    assert read_upload(*as_upload(submission), LIMIT).files == submission.files


@pytest.mark.parametrize(("name", "main"), [("relu.py", "submission.py"), ("relu.cu", "submission.cu")])
def test_a_folder_with_one_source_file_is_that_submission(name, main, tmp_path):
    alone = read_upload("k.zip", zipped((f"mine/{name}", MAIN), ("mine/Icon\r", b"")), LIMIT)
    assert alone == Submission.from_bytes(MAIN, name)
    beside = read_upload("k.zip", zipped((name, MAIN), ("tile.h", HELPER)), LIMIT)
    assert beside.files == {main: MAIN, "tile.h": HELPER}
    (tmp_path / name).write_bytes(MAIN), (tmp_path / "Icon\r").touch()
    assert Submission.from_path(tmp_path) == alone
    with pytest.raises(UsageError, match="Name the main one"):
        read_upload("k.zip", zipped((name, MAIN), ("other.py", HELPER)), LIMIT)


def link():
    member = zipfile.ZipInfo("key")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (("../k.py", b""), "leaves the folder"),
        (("a\\..\\..\\k.py", b""), "leaves the folder"),
        (("/k.py", b""), "leaves the folder"),
        (("C:/k.py", b""), "leaves the folder"),
        ((link(), b"../key.pem"), "is a link"),
        (("submission.py", b"again"), "twice"),
        (("a\x1bb", b""), "control character"),
        (("big", bytes(LIMIT)), "Unpacked, the zip is over"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_zip_that_leaves_its_folder_or_its_limit_is_refused(member, message):
    with pytest.raises(UsageError, match=message):
        read_upload("k.zip", zipped(("submission.py", MAIN), member), LIMIT)


def test_a_zip_cannot_get_past_the_limit_by_lying_or_by_its_method():
    size = 8 * LIMIT
    liar = zipped(("submission.py", b"#" * size)).replace(struct.pack("<I", size), struct.pack("<I", 10))
    with pytest.raises(UsageError, match="damaged"):
        read_upload("k.zip", liar, LIMIT)
    with pytest.raises(UsageError, match="unusual method"):
        read_upload("k.zip", zipped(("submission.py", MAIN), method=zipfile.ZIP_BZIP2), LIMIT)
    with pytest.raises(TooLarge, match="more than 4096 files"):
        read_upload("k.zip", zipped(*((str(number), b"") for number in range(4097))), LIMIT)


ZIP = as_upload(FOLDER)[1]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.integers(0, len(ZIP)), st.binary(min_size=1, max_size=4))
def test_a_damaged_zip_raises_nothing_but_usage_error(start, patch):
    with contextlib.suppress(UsageError):
        assert read_upload("k.zip", ZIP[:start] + patch + ZIP[start + len(patch) :], LIMIT).folder


@pytest.mark.parametrize("name", ["=1", " =1", "\t=1", "a;=1", 'a;"@x'])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_name_in_a_sheet_is_a_formula_in_any_locale(name, delimiter):
    (row,) = csv.reader(io.StringIO(to_csv([[1, name]])), delimiter=delimiter)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
