"""Runs the snippets in docs/guides as they stand."""

import json
import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.integration.tools import get

GUIDES = Path(__file__).parents[2] / "docs/guides"


def snippets(guide, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (GUIDES / guide).read_text(), re.S | re.M)
    assert blocks
    return "\n".join(blocks)


@pytest.mark.parametrize(
    ("guide", "shown"),
    [
        ("http.md", ['"outcome":"scored"', '"outcome":"applied"', "pupil-17,fractions,0.", "id: "]),
        ("open-edx.md", ['"action":"take"', '"skill":"halving"', "Erased"]),
        (
            "moodle.md",
            ['"action":"take"', "|trial,ratios,0.", "|trial,scaling,0.", "Trial account"],
        ),
    ],
)
def test_the_shell_snippets_work(service, guide, shown, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    output = service.run("-euc", snippets(guide, "sh"), program="bash", url=service.url)
    assert [text for text in shown if text not in output] == [], output


@pytest.mark.parametrize("service", ["cluster"], indirect=True)
def test_the_kafka_snippets_work(service):
    output = service.run("-c", snippets("kafka.md", "python"), program=sys.executable)
    (row,) = get(service.http, "/v1/mastery", learner="pupil-42")["skills"]
    assert re.fullmatch(rf"thirds went from \S+ to {row['mastery']}\n", output)


def test_the_webhook_snippet_checks_signatures():
    exec(snippets("http.md", "python"), names := {})
    secret, body, now = "whsec_c2VjcmV0", json.dumps({"id": "1"}), datetime.now(UTC)
    headers = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    headers["webhook-signature"] = Webhook(secret).sign("1", now, body)
    assert names["read_event"](secret, body.encode(), headers) == {"id": "1"}
    with pytest.raises(WebhookVerificationError):
        names["read_event"](secret, b"{}", headers)
