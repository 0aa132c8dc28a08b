"""Partitions that share a step, and batches that overlap, give what each gives alone."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.sqlite.blocks import Row
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.errors import UnavailableError
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Enrol, Erase, Marker, Response, encode
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import FencedError, Topic
from ctm_stream.recovery import erasure
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.commit import Owner
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.intake import take_in
from faults import audit, traffic
from tests.support.data import BANK
from tests.support.partition import NOW, SCORING, after

PARTITIONS = range(3)
SCORINGS = {1: SCORING, 2: Scoring(Snapshot(), 2)}


def rows(messages):
    return [
        Row(at, int(NOW * 1000) + at // 150, b"", encode(each)) for at, each in enumerate(messages)
    ]


def decide(stores, shares):
    """Commits to `stores`, and returns all else that came of each partition's records."""

    def read(partition, keys):
        return [*map(stores[partition].get, keys)]

    def read_many(wanted):
        return {partition: read(partition, keys) for partition, keys in wanted.items()}

    decisions = {
        Decision(Transaction(partial(read, p)), p, SCORINGS.get): shares[p] for p in shares
    }
    take_in(decisions, len(PARTITIONS), lambda _: True, read=read_many)
    for decision in decisions:
        stores[decision.partition] |= decision.transaction.writes
    return {d.partition: (d.commit(0), d.outcomes, d.events) for d in decisions}


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([3, 9, 70]), st.sampled_from(["", ":", "S1:é"]))
def test_a_shared_step_writes_and_publishes_what_separate_ones_do(seed, size, oddity):
    logs = {partition: [] for partition in PARTITIONS}
    for at, message in enumerate(islice(traffic.messages(seed, 8), 900)):
        sent = replace(message, ctm_reply=f"{at % 3:032}")
        if sent.learner:
            sent.learner = oddity + sent.learner + oddity
        if isinstance(sent, Response) and at % 11 == 0:
            sent.ctm_statement = True
        for partition in [partition_of(sent.learner, 3)] if sent.learner else PARTITIONS:
            logs[partition].append(sent)
    logs[1].insert(len(logs[1]) // 2, Marker(2, "digest"))
    logs = {partition: rows(messages) for partition, messages in logs.items()}
    together, apart = ({partition: {} for partition in PARTITIONS} for _ in range(2))
    for at in range(0, max(map(len, logs.values())), size):
        shares = {partition: log[at : at + size] for partition, log in logs.items()}
        alone = {p: decide(apart, {p: own})[p] for p, own in shares.items()}
        assert decide(together, shares) == alone
    assert sum(map(len, together.values())) > 100


def test_a_batch_may_alternate_between_answers_and_instructions():
    pairs = [(Response("a", "q", 1.0, str(n)), Enrol("a", "class")) for n in range(1200)]
    partition = after([encode(message) for pair in pairs for message in pair])
    assert partition.mastery("a")["general"].answers == 1200


@pytest.fixture
async def owning(tmp_path):
    async with open_embedded(tmp_path) as backend:
        control = Control(backend.log)
        await control.install()
        await banks.start(control, BANK)
        with ThreadPoolExecutor(3) as threads:
            owner = Owner(backend, control, threads)
            yield backend, owner, await owner.claim(0)


def hold_first_commit(monkeypatch, store, error=None):
    """It waits until the next batch has been scored."""
    commit, committing, decided = store.commit_many, threading.Event(), threading.Semaphore(0)

    def deciding(*arguments):
        take_in(*arguments)
        decided.release()

    def held(commits):
        if not committing.is_set():
            committing.set()
            assert decided.acquire(timeout=30)
            assert decided.acquire(timeout=30)
            if error:
                raise error
        commit(commits)

    monkeypatch.setattr(store, "commit_many", held)
    monkeypatch.setattr("ctm_stream.worker.commit.take_in", deciding)


ANSWERS = [m for m in islice(traffic.messages(0, 5), 400) if isinstance(m, Response)]


async def test_a_batch_is_scored_on_top_of_one_that_is_not_yet_committed(owning, monkeypatch):
    backend, owner, claim = owning
    hold_first_commit(monkeypatch, backend.store)
    records = rows(ANSWERS)
    await asyncio.gather(*(owner.process({claim: records[at : at + 150]}) for at in (0, 150, 300)))
    alone = after([record.value for record in records], 150, together=150)
    assert backend.store.read(0, [*alone.state]) == [*alone.state.values()]
    ledger = await audit.flat(backend.log, Topic.SCORES)
    assert [each.key for each in ledger] == [each.key for each in alone.topics[Topic.SCORES]]
    assert claim.published == len(records)


async def test_a_batch_goes_nowhere_if_the_one_beneath_it_fails(owning, monkeypatch):
    backend, owner, claim = owning
    hold_first_commit(monkeypatch, backend.store, UnavailableError("away"))
    records = rows(ANSWERS)
    batches = (owner.process({claim: records[at : at + 150]}) for at in (0, 150, 300))
    errors = await asyncio.gather(*batches, return_exceptions=True)
    assert [*map(type, errors)] == [UnavailableError, FencedError, FencedError]
    assert (backend.store.position(0).offset, claim.published) == (0, 0)
    assert await audit.flat(backend.log, Topic.SCORES) == []


def quiet(*numbers):
    return [Response(f"learner-{n}", "item-01", 1.0, str(n)) for n in numbers]


async def in_ledger(backend):
    return [each.key for each in await audit.flat(backend.log, Topic.SCORES)]


@pytest.mark.parametrize("ending", ["publish", "sweep", "crash"])
async def test_held_scores_stay_in_the_outbox_until_they_are_published(owning, ending):
    backend, owner, claim = owning
    await submit(backend.log, 1, quiet(0, 1, 2))
    for record in await audit.flat(backend.log, Topic.RESPONSES):
        await owner.process({claim: [record]})
    assert (await in_ledger(backend), claim.offset, claim.published) == ([], 3, 0)
    if ending == "crash":
        claim = await owner.claim(0)
    else:
        await (owner.sweep(claim) if ending == "sweep" else owner.publish_held([claim]))
    await owner.publish_held([claim])
    assert await in_ledger(backend) == [b"%d:learner-%d" % (n, n) for n in range(3)]
    assert (backend.store.position(0).outbox, claim.published) == (None, 3)


@pytest.mark.parametrize("urgent", [Erase("learner-9"), Enrol("learner-9", "7B"), {"no": "use"}])
async def test_anything_but_a_score_goes_out_at_once_behind_what_was_held(owning, urgent):
    backend, owner, claim = owning
    for record in rows([*quiet(0), urgent]):
        await owner.process({claim: [record]})
    assert (await in_ledger(backend))[0] == b"0:learner-0"
    assert (backend.store.position(0).outbox, claim.held, claim.published) == (None, None, 2)


async def test_an_erasure_waits_for_scores_that_are_held_across_a_commit(owning, monkeypatch):
    backend, owner, claim = owning
    first, second = rows(quiet(0, 1))
    await owner.process({claim: [first]})
    steps = [partial(owner.process, {claim: [second]}), partial(owner.publish_held, [claim])]
    monkeypatch.setattr(erasure.asyncio, "sleep", lambda _: steps.pop(0)())
    await erasure._published(backend, 0)
    assert await in_ledger(backend) == [b"0:learner-0", b"1:learner-1"]
