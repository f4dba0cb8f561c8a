"""schemathesis, from the server's own description of its routes."""

import itertools

import schemathesis
from hypothesis import given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from grader.core.uploads import zipped
from tests.api.conftest import DOUBLE
from tests.contest.test_fuzz import QUICK

KNOWN_PATHS = {"id": "fuzzed", "task_id": "fuzzed"}
KNOWN_BODY = {"problem": "relu", "source": "# accepted", "reference_code": DOUBLE, "kernel_code": "# accepted"}


def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(api):
    api.post("fuzzed"), api.wait("fuzzed")
    api.http.post("/evaluate", json=KNOWN_BODY | KNOWN_PATHS)
    schema = schemathesis.openapi.from_url(f"{api.address}/openapi.json")
    operations, succeeded = [each.ok() for each in schema.get_all_operations()], set()
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]

    def fuzz(operation, mode, known):
        @settings(max_examples=6, **QUICK)
        @given(operation.as_strategy(mode))
        def run(case):
            for values, good in ((case.path_parameters, KNOWN_PATHS), (case.body, KNOWN_BODY)):
                if known and isinstance(values, dict):
                    values.update({key: good[key] for key in values.keys() & good.keys()})
            if known and operation.path == "/v1/problems":
                case.body, case.media_type = zipped({"double.py": DOUBLE}), "application/octet-stream"
            if case.call_and_validate(checks=checks).status_code < 300:
                succeeded.add(operation.label)

        run()

    for operation, mode, known in itertools.product(operations, schemathesis.GenerationMode, (True, False)):
        if mode.is_positive or operation.path not in ("/health", "/metrics"):  # Those take nothing that could be wrong.
            fuzz(operation, mode, known)
    assert {each.label for each in operations} - succeeded == {"DELETE /v1/gradings/{id}"}  # That job has finished.
    assert "Traceback" not in api.log
