import errno
import os

import pytest

from grader.core.files import check_writable, read_file, write_atomically
from grader.errors import DiskError, UsageError
from grader.records.keys import generate_key


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "record.json"
    write_atomically(path, b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DiskError, match=r"record\.json: no space left"):
        write_atomically(path, b"new")
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


def test_checking_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "record.json")
    assert not list(tmp_path.iterdir())


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "latest").symlink_to("record.json")
    write_atomically(tmp_path / "latest", b"new")
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "record.json").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("absent/record.json", "its folder does not exist"),
        (".", "it is a folder"),
        ("new/", "not the name of a file"),
        ("pipe", "not a regular file"),
        ("key", "holds a private key"),
        ("key.pub/record.json", "not a directory"),
        ("x" * 300, "too long"),
        ("a\0b", "null"),
    ],
)
def test_an_unwritable_path_is_refused_with_its_cause(tmp_path, name, why):
    os.mkfifo(tmp_path / "pipe")
    generate_key(tmp_path / "key")
    for attempt in (check_writable, lambda path: write_atomically(path, b"data")):
        with pytest.raises(UsageError, match=f"Cannot write the record to .*{why}"):
            attempt(f"{tmp_path}/{name}")


def test_reading_stops_at_the_limit(tmp_path):
    (tmp_path / "file").write_bytes(b"12345")
    assert read_file(tmp_path / "file", "record", 5) == b"12345"
    with pytest.raises(UsageError, match="over the limit"):
        read_file(tmp_path / "file", "record", 4)
