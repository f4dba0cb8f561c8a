import codecs
import hashlib
import os
import re
import subprocess

import pytest

from grader.core import submission as limits
from grader.core.submission import Submission
from grader.errors import UsageError

TEXT = "# café\ndef relu(x, out):\n    pass\n"


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "my kernel"
    (root / "build" / "cuda").mkdir(parents=True)
    (root / "submission.py").write_text(TEXT)
    (root / "build" / "cuda" / "ops.so").write_bytes(b"\x7fELF\0\0")
    return root


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        ("# -*- coding: latin-1 -*-\n" + TEXT).encode("latin-1"),
    ],
)
def test_a_file_keeps_its_exact_bytes_however_it_was_saved(tmp_path, data):
    (tmp_path / "mon noyau é.py").write_bytes(data)
    submission = Submission.from_path(tmp_path / "mon noyau é.py")
    assert (submission.name, submission.folder, submission.files) == ("mon noyau é.py", False, {"submission.py": data})
    assert submission.sha256 == hashlib.sha256(data).hexdigest()
    assert submission.source.endswith(TEXT)
    assert not submission.source.startswith("\ufeff")


@pytest.mark.parametrize("head", ["", "\ufeff", "# coding: latin-1\n"])
def test_source_text_means_the_same_once_it_is_bytes(head):
    scope = {}
    exec(Submission.from_source(f"{head}word = 'café'").files["submission.py"], scope)
    assert scope["word"] == "café"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (codecs.BOM_UTF8 + b" \r\n", "is empty"),
        (b"\x7fELF\0\0", "binary"),
        (TEXT.encode("utf-16"), "UTF-16.*Save it as UTF-8"),
        (b"x = 1\n" + TEXT.encode("cp1252"), "line 2 is not utf-8"),
        (b"# coding: klingon\nx = 1", "coding line"),
        (b"# coding: hex\nx = 1", "coding line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_source_has_a_flaw_that_names_the_cause(tmp_path, data, message):
    (tmp_path / "bad.py").write_bytes(data)
    assert re.search(rf"bad\.py.*{message}|{message}.*bad\.py", Submission.from_path(tmp_path / "bad.py").flaw)


def test_a_file_over_the_limit_is_refused():
    with pytest.raises(UsageError, match="over the limit of 8 MiB"):
        Submission.from_bytes(b"#" * (limits.MAX_FILE_BYTES + 1))


@pytest.mark.parametrize(
    ("name", "main", "language"),
    [("k.CU", "submission.cu", "cuda"), ("a.cc", "submission.cpp", "cpp"), ("k.txt", "submission.py", "python")],
)
def test_the_suffix_gives_the_language_and_it_survives_a_queue(name, main, language):
    submission = Submission.from_source("x", name)
    assert (submission.files, submission.language.name, submission.folder) == ({main: b"x"}, language, False)
    assert Submission.from_files(name, submission.files, folder=False) == submission


def test_a_folders_main_file_gives_its_language():
    assert Submission.from_files("k", {"submission.cu": b"x", "plot.py": b"x"}).language.name == "cuda"
    assert Submission.from_files("k", {"submission.cu": b"x", "submission.py": b"x"}).language.name == "python"


def test_what_is_not_a_file_is_refused_without_blocking(tmp_path, folder):
    os.mkfifo(folder / "pipe")
    for path in (folder / "pipe", folder):
        with pytest.raises(UsageError, match="pipe, socket or device"):
            Submission.from_path(path)
    with pytest.raises(UsageError, match=r"absent\.py: no such file"):
        Submission.from_path(tmp_path / "absent.py")
    assert "not valid text" in Submission.from_source("x = '\ud800'").flaw


def test_a_name_that_is_not_utf8_is_spelt_out(tmp_path, folder):
    name = os.fsdecode(b"caf\xe9.py")
    (folder / name).write_text(TEXT)
    assert Submission.from_path(folder / name).name == "caf\\udce9.py"
    with pytest.raises(UsageError, match="not UTF-8"):
        Submission.from_path(folder)


def test_a_folders_digest_is_that_of_its_sha256sum_listing(folder):
    listing = subprocess.check_output(["sha256sum", "build/cuda/ops.so", "submission.py"], cwd=folder)
    for litter in (".git", "build/__pycache__"):
        (folder / litter).mkdir()
        (folder / litter / "litter").write_text("x")
    submission = Submission.from_path(f"{folder}/")
    assert (submission.name, submission.folder) == ("my kernel", True)
    assert submission.sha256 == hashlib.sha256(listing).hexdigest()
    assert Submission.from_files(submission.name, submission.files) == submission


def test_links_are_followed_only_inside_the_folder(tmp_path, folder):
    (folder / "alias.py").symlink_to("submission.py")
    (folder / "current").symlink_to("build/cuda")
    files = Submission.from_path(folder).files
    assert (files["alias.py"], files["current/ops.so"]) == (TEXT.encode(), b"\x7fELF\0\0")
    (tmp_path / "secret").write_text("x")
    for target, message in [("../secret", "leaves"), (tmp_path, "leaves"), (".", "16 levels"), ("link", "symbolic")]:
        (folder / "link").symlink_to(target)
        with pytest.raises(UsageError, match=message):
            Submission.from_path(folder)
        (folder / "link").unlink()


def test_a_folders_limits(tmp_path, folder, monkeypatch):
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(limits.MAX_FOLDER_BYTES)
    with pytest.raises(UsageError, match="limit of 256 MiB"):
        Submission.from_path(folder)
    monkeypatch.setattr(limits, "MAX_ENTRIES", 4)
    with pytest.raises(UsageError, match="limit of 4 files"):
        Submission.from_path(folder)
    with pytest.raises(UsageError, match="no Python file"):
        Submission.from_path(folder / "build")


@pytest.mark.parametrize(
    "path",
    [
        "/etc/x",
        "../x",
        "a/../../x",
        "a//b",
        "./a",
        "",
        "a/",
        "a\nb",
        "a\\b",
        "a\0",
        "x" * 256,
        "a/" * 16 + "b",
        "submission.py/x",
    ],
)
def test_files_from_elsewhere_must_have_plain_relative_paths(path):
    with pytest.raises(UsageError, match="submission job"):
        Submission.from_files("job", {"submission.py": b"x = 1", path: b"x"})


@pytest.mark.parametrize("codec", ["punycode", "idna"])
def test_a_coding_line_for_host_names_is_a_flaw_and_is_never_decoded(codec):
    submission = Submission.from_files("k.py", {"submission.py": f"# coding: {codec}\nx-a".encode()})
    assert ("coding line" in submission.flaw, submission.source) == (True, "")
