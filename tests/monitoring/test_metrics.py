import json
import logging
import math
import re
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_services import metrics
from ctm_services.monitoring.batches import Latency, Quality
from ctm_services.monitoring.logs import JsonLines
from ctm_stream.ports import Commit, Parcel, Topic
from ctm_stream.queries.lag import progress
from ctm_stream.state.transaction import pack
from tests.monitoring.tools import ROOT, output, tool

SHARES = st.floats(0, 1)


def samples(collector):
    return [sample for family in collector.collect() for sample in family.samples]


@given(st.lists(st.lists(st.floats(-1, 1000) | st.sampled_from([0.1, 1.0, 5.0]))))
def test_latency_is_what_one_at_a_time_would_give(batches):
    latency, seconds = Latency(), [max(each, 0) for batch in batches for each in batch]
    for batch in batches:
        latency.observe(np.array(batch))
    *buckets, count, total = samples(latency)
    for bucket in buckets:
        assert bucket.value == sum(each <= float(bucket.labels["le"]) for each in seconds)
    assert (count.value, total.value) == (len(seconds), pytest.approx(sum(seconds)))


@given(st.lists(st.tuples(SHARES, SHARES)))
def test_quality_counts_every_prediction_and_stays_finite(pairs):
    quality = Quality()
    quality.observe(*np.array(pairs).reshape(-1, 2).T)
    assert sum(s.value for s in samples(quality) if s.name == "ctm_predictions_total") == len(pairs)
    assert all(0 <= sample.value < math.inf for sample in samples(quality))


def test_quality_by_hand():
    quality = Quality()
    quality.observe(np.array([0.85, 0.8, 0.1]), np.array([1.0, 0.0, 0.0]))
    found = [sample.value for sample in samples(quality) if sample.labels["band"] == "0.8-0.9"]
    assert found == pytest.approx([2, 1.65, 1, -math.log(0.85 * 0.2), 0.15**2 + 0.8**2])


async def test_progress_counts_lag_and_the_outbox(backend):
    await backend.log.append([Parcel(Topic.RESPONSES, p, [b"k"] * 5, [b"{}"] * 5) for p in (0, 2)])
    backend.store.claim(0, "owner", "installation", create=True)
    outbox = pack([Parcel(Topic.SCORES, 0, [b"a", b"b"], [b"1", None])])
    backend.store.commit(0, "owner", 0, Commit(3, {}, outbox, {}))
    found = await progress(backend, 1.0)
    assert (found.handled, found.lag, found.outbox) == (3, 7, 2)


def test_a_log_line_stays_one_line():
    try:
        raise ValueError("the\ncause")
    except ValueError:
        record = logging.LogRecord("a", logging.ERROR, "", 1, "x\n%s", ("y",), sys.exc_info())
    record.bank_version = 3
    (line,) = JsonLines().format(record).splitlines()
    fields = json.loads(line)
    assert (fields["level"], fields["message"], fields["bank_version"]) == ("error", "x\ny", 3)
    assert fields["exception"].endswith("the\ncause")


def test_the_alert_rules_pass_their_tests_and_each_has_one():
    folder = ROOT / "deploy/prometheus"
    output(tool("promtool"), "check", "config", folder / "prometheus.yml")
    output(tool("promtool"), "test", "rules", folder / "alerts_test.yml")
    alerts = set(re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)', (folder / "alerts_test.yml").read_text()))


def test_the_docs_list_every_metric_and_alert():
    page = (ROOT / "docs/monitoring.md").read_text()
    names = [family.name for family in metrics.REGISTRY.collect() if family.name.startswith("ctm_")]
    names += re.findall(r"alert: (\w+)", (ROOT / "deploy/prometheus/alerts.yml").read_text())
    assert [name for name in names if f"`{name}" not in page] == []
