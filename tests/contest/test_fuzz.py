"""schemathesis, from the site's own description of its API, and the same for the forms, which it does not describe."""

import itertools
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from grader.contest.web import accounts, organising, pages, site
from tests.contest.hall import bearer

QUICK = {
    "derandomize": True,
    "phases": [Phase.generate],
    "deadline": None,
    "database": None,
    "suppress_health_check": list(HealthCheck),
}
KNOWN = {"problem": "axpy", "name": "axpy", "id": "1", "gpu": "cpu", "mode": "test", "file": b"# 1\n"}


@pytest.fixture
def ada(hall, monkeypatch):
    """With an entry in each state, and no rate limit to hide the routes behind."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(site, "FAILURES", site.limits.RateLimitItemPerMinute(10**6))
    ada = hall.user("ada")
    ada.enter(3), ada.enter("wrong_answer")
    hall.grade()
    ada.enter(4)
    return ada


def test_schemathesis_finds_no_server_error_and_no_undescribed_answer(hall, ada):
    schema = schemathesis.openapi.from_url(f"{hall.address}/openapi.json")
    headers = bearer(ada.token) | {"X-Popcorn-Cli-Id": ada.token}
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    # A profile's answer lasts until it has been graded.
    operations = [each.ok() for each in schema.get_all_operations() if not each.ok().path.endswith("/profile")]
    succeeded = set()

    def fuzz(operation, mode, known):
        @settings(max_examples=6, **QUICK)
        @given(operation.as_strategy(mode))
        def run(case):
            for values in (case.path_parameters, case.body):
                if known and isinstance(values, dict):
                    values.update({key: KNOWN[key] for key in values.keys() & KNOWN.keys()})
            if case.call_and_validate(headers=headers, checks=checks).status_code < 300:
                succeeded.add(operation.label)

        run()

    # Every combination has a turn, so that reaching each route's success is not left to chance.
    for arguments in itertools.product(operations, schemathesis.GenerationMode, (True, False)):
        fuzz(*arguments)
    assert {each.label for each in operations if each.method.upper() == "GET"} <= succeeded
    assert "POST /api/v1/entries" in succeeded


def test_no_page_or_form_gives_a_server_error(hall, ada, monkeypatch):
    monkeypatch.setattr(organising.versions, "regrade", lambda *arguments, **more: None)
    boss = hall.user("boss", organiser=True).sign_in()
    routes = [route for module in (accounts, organising, pages) for route in module.router.routes]
    words = (
        st.sampled_from(["1", "3", "0", "-1", "9" * 30, "٣", "axpy", "ada", "python", "true", "\0", " "]) | st.text()
    )
    names = "token name code user entry reason problem top rounds card early undo mode file page before grading save"
    names += " back nonce replace source suffix template after with_entries undo_final provisional"

    @settings(max_examples=12, **QUICK)
    @given(words, st.fixed_dictionaries({}, optional=dict.fromkeys(names.split(), words)))
    def fuzz(word, fields):
        for route in routes:
            path = route.path.format_map(dict.fromkeys(route.param_convertors, quote(word, safe="")))
            if route.methods == {"GET"}:
                assert boss.http.get(path, params=fields).status_code < 500
            elif path not in ("/logout", "/login", "/join"):
                assert boss.form(path, **fields).status_code < 500
            else:
                assert ada.form(path, **fields).status_code < 500

    fuzz()
