"""Skips a test on a host that lacks a compiler."""

import pytest

from grader.build.toolchain import TOOLS


def needs(tool):
    return pytest.mark.skipif(not TOOLS[tool].version(), reason=f"no {tool}")
