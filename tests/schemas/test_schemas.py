import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

from grader.schemas.generate import schemas
from tests.records.results import make_result


@pytest.mark.parametrize(("name", "text"), schemas().items(), ids=schemas())
def test_the_shipped_file_is_a_schema_of_todays_dataclasses(name, text):
    Draft202012Validator.check_schema(json.loads(text))
    shipped = (files("grader.schemas") / name).read_text(encoding="utf-8")
    assert shipped == text, "run: python -m grader.schemas.generate"


@pytest.mark.parametrize(
    "change",
    [
        {"verdict": "fine"},
        {"verdict": None},
        {"score_us": "10"},
        {"cases": [{"name": "a", "verdict": "accepted"}]},
        {"submission": {"name": "a", "sha256": "abc"}},
    ],
)
def test_the_result_schema_refuses_what_the_grader_never_prints(change):
    validator = Draft202012Validator(json.loads(schemas()["result.schema.json"]))
    assert validator.is_valid(make_result().to_json())
    assert not validator.is_valid(make_result().to_json() | change)
