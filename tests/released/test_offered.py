"""The exit codes and JSON keys that the docs promise to scripts."""

from grader import Verdict
from tests.released import offer


def test_exit_codes_and_json_keys_stay(released):
    assert {name: Verdict(name).exit_code for name in released["exit_codes"]} == released["exit_codes"]
    for line, old in released["answers"].items():
        new = offer.answer(line)
        assert (new["exit"], set(old["keys"]) - set(new["keys"])) == (old["exit"], set()), line
