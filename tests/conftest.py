"""Fixtures for every test: a private GRADER_HOME, one warm grader, and the `gpu` marker."""

import subprocess
import sys

import pytest

from tests.children import child_env


def pytest_collection_modifyitems(items):
    """A context in pytest's own process is "another program" to every later grading."""
    items.sort(key=lambda item: item.get_closest_marker("holds_gpu") is not None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from grader.host.devices import why_no_gpu

        if reason := why_no_gpu():
            pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def grader_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("grader-home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADER_HOME", str(home))
        yield home


@pytest.fixture(scope="session")
def warm(grader_home):
    """A `Grader` whose launcher has imported torch already. Far quicker than `cli` for a grading."""
    from grader import Grader

    with Grader() as grader:
        yield grader


@pytest.fixture(scope="session")
def engine(warm):
    """The engine under `warm`, which gives results and no records."""
    return warm.pool.engine


@pytest.fixture
def cli(tmp_path):
    """Run the `grade` command in `tmp_path`."""

    def run(*args, env=None, **kwargs):
        env = child_env(COLUMNS="160") | (env or {})
        command = [sys.executable, "-P", "-m", "grader", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env, timeout=280, **kwargs)

    return run
