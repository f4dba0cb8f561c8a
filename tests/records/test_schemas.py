import pytest
from jsonschema import Draft202012Validator

from grader.records.schemas import record_schema, result_schema
from tests.records.results import make_result


@pytest.mark.parametrize("schema", [record_schema(), result_schema()])
def test_each_is_a_schema_that_explains_its_fields(schema):
    Draft202012Validator.check_schema(schema)
    assert schema["$defs"]["Result"]["properties"]["score_us"]["description"] == "None unless accepted and timed."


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
    validator = Draft202012Validator(result_schema())
    assert validator.is_valid(make_result().to_json())
    assert not validator.is_valid(make_result().to_json() | change)
