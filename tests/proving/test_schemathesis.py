"""Requests made up from the OpenAPI document, valid and not. For a long run, set EXAMPLES=100."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tallyboard.core.kernel.identity import Role
from tests.support.examples import EXAMPLES, Scene

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.mark.slow
@pytest.mark.parametrize("role", list(Role), ids=str)
def test_no_request_gets_a_500_or_an_answer_that_the_document_does_not_describe(open_board, role):
    board = open_board(
        "board.db", guest_writes_per_minute=10**6, guest_registrations_per_hour=10**6
    )
    schema, failures = schemathesis.openapi.from_wsgi("/openapi.json", board.app), {}
    for operation in (result.ok() for result in schema.get_all_operations()):
        definition = operation.definition.raw
        lowest = Role[definition["description"].rpartition(" ")[2].strip(".").upper()]
        scene = Scene(board, max(role, lowest))
        example = EXAMPLES[definition["operationId"].removesuffix("_stream")](scene)
        key = (scene if role >= lowest else Scene(board, role)).caller.key
        try:
            exercise(
                operation, example, key, int(os.environ.get("EXAMPLES", 6)) if role >= lowest else 1
            )
        except BaseExceptionGroup as failure:
            failures[operation.label] = failure.exceptions
    assert not failures, failures


def exercise(operation, example, key, examples):
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @settings(
        max_examples=examples,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def send(case, names_nothing):
        # A made-up id finds nothing, and so would test little.
        if not names_nothing:
            case.path_parameters = {name: example[name] for name in case.path_parameters or ()}
        if "wait" in (case.query or {}) or operation.path.endswith("/stream"):
            case.query = {**(case.query or {}), "wait": 0}
        case.headers = {"Authorization": f"Bearer {key}"} if key else {}
        case.call_and_validate(checks=CHECKS)

    send()
