import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.sandbox.cgroup import Cgroup
from grader.sandbox.log import BoundedLog
from grader.sandbox.usage import folder_is_full


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abc", max_size=30)))
def test_the_log_keeps_its_head_and_tail_and_counts_the_rest(pieces):
    log, whole = BoundedLog(20), "".join(pieces)
    for piece in pieces:
        log.add(piece.encode())
    cut = f"{whole[:10]}\n[... {len(whole) - 20} bytes left out ...]\n{whole[-10:]}"
    assert log.text() == (whole if len(whole) <= 20 else cut)


def test_a_folder_is_measured_at_any_depth_without_following_links(tmp_path):
    (tmp_path / "scratch/a/b").mkdir(parents=True)
    (tmp_path / "large").write_bytes(b"x" * 300_000)
    (tmp_path / "scratch/link").symlink_to(tmp_path)
    assert not folder_is_full(tmp_path / "scratch", 200_000)
    (tmp_path / "large").rename(tmp_path / "scratch/a/b/large")
    assert folder_is_full(tmp_path / "scratch", 200_000)


def test_a_cgroup_is_made_only_where_memory_is_delegated(tmp_path, monkeypatch):
    monkeypatch.setenv("SANDBOX_CGROUP", str(tmp_path))
    (tmp_path / "cgroup.subtree_control").write_text("cpu pids\n")
    with pytest.raises(OSError, match="delegated where SANDBOX_CGROUP points"):
        Cgroup(1 << 20)
    (tmp_path / "cgroup.subtree_control").write_text("cpu memory\n")
    cgroup = Cgroup(1 << 20)
    (folder,) = tmp_path.glob("sandbox-*")
    assert (folder / "memory.max").read_text() == "1048576"
    for kills in (0, 2):
        (folder / "memory.events").write_text(f"oom 3\noom_kill {kills}\n")
        assert cgroup.ran_out() is bool(kills)
