import os

import pytest

from grader.core import memfd


def test_a_fixed_file_can_be_written_but_not_resized():
    with open(memfd.create_fixed("test", 10), "r+b", buffering=0) as file:
        file.write(b"abc")
        for size in (0, 11):
            with pytest.raises(PermissionError):
                file.truncate(size)
        assert os.pread(file.fileno(), 20, 0) == b"abc" + bytes(7)
        assert not os.get_inheritable(file.fileno())
