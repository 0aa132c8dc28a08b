"""A scorer counts each response that it commits, even as a partition changes hands."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ctm_services import metrics
from ctm_services.scorer.service import count
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Response
from ctm_stream.ports import FencedError, Topic, scan
from ctm_stream.worker.commit import Owner
from tests.support.data import BANK


def counted():
    samples = [
        sample
        for collector in (metrics.RESPONSES, metrics.LATENCY, metrics.QUALITY)
        for family in collector.collect()
        for sample in family.samples
    ]
    names = "ctm_responses_total", "ctm_score_latency_seconds_count", "ctm_predictions_total"
    return [sum(sample.value for sample in samples if sample.name == name) for name in names]


@pytest.mark.parametrize("lost_before", ["commit_many", "clear_outboxes"])
@pytest.mark.parametrize("lost", [0, 1])
async def test_what_was_committed_is_counted(backend, monkeypatch, lost_before, lost):
    log, store = backend
    control = Control(log)
    await control.install()
    await banks.start(control, BANK)
    sent = [Response(f"learner-{n}", "item-01", 1.0, str(n)) for n in range(200)]
    await submit(log, control.installation.partitions, sent)
    records = {}
    async for partition, batch in scan(log, Topic.RESPONSES):
        records.setdefault(partition, []).extend(batch)
    call = getattr(store, lost_before)

    def taken_over(work):
        store.claim(lost, "another scorer", control.installation.id, create=False)
        call(work)

    monkeypatch.setattr(store, lost_before, taken_over)
    before = counted()
    with ThreadPoolExecutor(2) as threads:
        owner = Owner(backend, control, threads, count)
        shares = {await owner.claim(partition): own for partition, own in records.items()}
        with pytest.raises(FencedError):
            await owner.process(shares)
    written = [p for p in records if store.position(p).offset]
    assert (lost in written) == (lost_before == "clear_outboxes")
    answers = sum(b'"learner"' in record.value for p in written for record in records[p])
    assert [now - then for now, then in zip(counted(), before, strict=True)] == [answers] * 3
