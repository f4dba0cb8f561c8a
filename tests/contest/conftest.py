import pytest

from tests.contest.hall import Hall
from tests.queue.conftest import grade, postgres_server, postgres_url, sqlite_url  # noqa: F401


@pytest.fixture
def url(request):
    """Of the queue. It is on SQLite, unless the test is marked with `on_both`."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_url")


@pytest.fixture
def hall(url, tmp_path, caplog):
    made = Hall(tmp_path / "spring é", url)
    yield made
    made.close()
    assert not [record.getMessage() for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
def organise(hall, grade):  # noqa: F811
    """Run a `grade contest` command on the hall's folder. Gives its output, which is stderr if it must fail."""

    def run(verb, *args, code=0):
        ended, out, err = grade("contest", verb, hall.folder, *args)
        assert ended == code, out + err
        return err if code == 2 else out

    return run
