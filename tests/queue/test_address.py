import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.errors import UsageError
from grader.queue.address import parse_address


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_postgres_urls(scheme):
    address = parse_address(f"{scheme}://ada:p%40ss@db.invalid:6543/jobs?sslmode=require&connect_timeout=3")
    assert (address.name, address.file, address.url.password) == ("db.invalid:6543/jobs", None, "p@ss")
    assert (address.url.query["sslmode"], address.url.query["connect_timeout"]) == ("require", "3")
    assert "p@ss" not in repr(address)


def test_a_relative_file_is_fixed_when_the_url_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse_address("sqlite:///my queue.db").file == tmp_path / "my queue.db"


@pytest.mark.parametrize(
    "url",
    [
        "",
        "queue.db",
        "sqlite://",
        "sqlite://queue.db",
        "sqlite:///:memory:",
        "sqlite:///a\0b",
        "sqlite:///a%00b",
        "sqlite:///\udcff",
        "mysql://ada:SECRET@db.invalid/jobs",
        "postgresql://ada:SECRET@db.invalid",
        "postgresql://ada:SECRET/jobs",
        "postgresql://ada:a@SECRET@db.invalid/jobs",
        "postgresql://db.invalid:5432/jobs?password=a@SECRET/b",
        "host=db.invalid password=SECRET",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError) as caught:
        parse_address(url)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text(":/@?#%[]&= a1", max_size=4), st.text(":/@?#%[]&= a1", max_size=4))
def test_no_punctuation_in_a_password_makes_it_show(before, after):
    try:
        shown = repr(parse_address(f"postgresql://ada:{before}SECRET{after}@db.invalid/jobs"))
    except UsageError as error:
        shown = str(error)
    assert "SECRET" not in shown
