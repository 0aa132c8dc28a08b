"""The OpenAPI and AsyncAPI descriptions, against what the service really does."""

import os
import re
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import httpx
import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from ctm_stream.messages import limits
from ctm_stream.ports import Topic
from tests.integration.tools import answer, get, learn, produce
from tests.support.stack import KEY, eventually

REFERENCE = Path(__file__).parents[2] / "docs/interfaces.md"


def test_the_docs_page_needs_no_other_host(service):
    with httpx.Client(base_url=service.url) as stranger:
        assets = re.findall(r'(?:src|href)="([^"]+)"', stranger.get("/docs").text)
        assert len(assets) > 1
        for asset in assets:
            assert re.match(r"/\w", asset)
            assert stranger.get(asset).status_code == 200


def test_the_reference_names_every_route_and_limit(service):
    text = REFERENCE.read_text()
    assert [path for path in get(service.http, "/openapi.json")["paths"] if path not in text] == []
    for limit in limits.MAX_TEXT, limits.MAX_SKILLS, limits.MAX_BATCH:
        assert f"| {limit:,}" in text
    assert f"{limits.MAX_BODY_BYTES >> 20} MiB" in text


def test_real_messages_fit_the_asyncapi_description(embedded, bank_file, learner):
    produce(embedded, (b"", b"no JSON"))
    process = embedded.serve("--bank", bank_file, "--frozen")
    learn(embedded, learner)
    embedded.http.post("/v1/roster", json=[{"learner": learner, "cohort": "c"}])
    embedded.http.post("/v1/corrections", json={"learner": learner, "id": "x", "void": True})
    embedded.http.delete("/v1/learner", params={"learner": "nobody"})
    described = get(embedded.http, "/asyncapi.json")
    process.stop()
    sent = {Topic.RESPONSES: [answer(learner), {"ctm": "erase", "learner": learner}]}
    sent |= {t: embedded.topic(t) for t in (Topic.SCORES, Topic.EVENTS, Topic.DEAD_LETTERS)}
    assert len({entry["kind"] for entry in sent[Topic.SCORES]}) == 4
    for topic, values in sent.items():
        kinds = [each["payload"] for each in described["channels"][topic]["messages"].values()]
        fits = jsonschema_rs.validator_for({"oneOf": kinds, "components": described["components"]})
        assert values
        assert [value for value in values if not fits.is_valid(value)] == []
        assert not fits.is_valid({"learner": learner})


@pytest.mark.filterwarnings("ignore::hypothesis.errors.HypothesisWarning")
def test_schemathesis_finds_no_server_error(stack, bank_file):
    """Made-up webhook addresses are sent only to a cluster that has no notifier to call them."""
    if alone := "kafka_brokers" in stack.settings:
        stack.start("scorer", "--bank", bank_file)
    process = stack.serve("--bank", bank_file, command="gateway" if alone else "serve")
    eventually(lambda: stack.post(answer("first")).status_code == 200)
    learn(stack, "0", cohort="0")
    schema = schemathesis.openapi.from_dict(get(stack.http, "/openapi.json"))
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) > 30
    for operation in operations:
        if alone or operation.label != "POST /v1/webhooks":
            calls = [_fuzz(operation, mode, stack.url) for mode in schemathesis.GenerationMode]
            assert any(calls), operation.label
    assert "Traceback" not in process.output


def _fuzz(operation, mode, url):
    """The statuses that came back. An operation that takes any text has no negative cases."""
    described, statuses = operation.definition.raw, []
    if mode.is_negative and not ("requestBody" in described or described.get("parameters")):
        return statuses

    @settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 5)),
        phases=[Phase.generate],
        suppress_health_check=[*HealthCheck],
    )
    @given(operation.as_strategy(generation_mode=mode))
    def run(case):
        if operation.path == "/v1/events":
            case.query = {**(case.query or {}), "follow": False}
        case.headers["Authorization"] = f"Bearer {KEY}"
        reply = case.call(base_url=url, timeout=60)
        statuses.append(reply.status_code)
        assert reply.status_code < 500, (case, reply.text)
        if reply.status_code < 300:
            case.validate_response(reply, checks=[not_a_server_error, response_schema_conformance])

    with suppress(Unsatisfiable, SkipTest):
        run()
    return statuses
