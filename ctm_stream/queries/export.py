"""All that is held about one learner."""

import asyncio

from msgspec import Raw, Struct

from ctm_stream.ingest import dead_letters
from ctm_stream.messages.ledger import split_key
from ctm_stream.messages.outgoing import Event, Mastery, shown_time
from ctm_stream.messages.tenants import full_name
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Backend, Topic, scan
from ctm_stream.queries.learners import all_events
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import mastery
from ctm_stream.scoring.rollup import GroupMastery
from ctm_stream.state import history, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.outbox import unpublished

EXPORT_FORMAT = 1


class Answer(Struct, gc=False):
    item: str
    skills: tuple[str, ...]
    score: float | None
    """After any regrade. None if it was voided."""
    first_score: float
    time: float | None


class Export(Struct):
    format: int
    learner: str
    name: str | None
    cohorts: list[str]
    skills: list[Mastery]
    answers: list[Answer]
    """In order of arrival."""
    events: list[Event]
    dead_letters: list[dead_letters.Letter]
    ledger: list[Raw] | None = None
    """The learner's entries in `ctm.scores`, if they were asked for."""
    groups: list[GroupMastery] = []


def _answers(transaction: Transaction, scoring: Scoring, learner: str) -> list[Answer]:
    head = Heads.load(transaction, [learner.encode()])
    stored, (corrections,) = (
        history.read(transaction, head),
        profiles.corrections(transaction, head.names),
    )
    responses = timeline.named(transaction, scoring, head, stored)
    columns = stored.answers["id"], responses.label, responses.score.round(6), responses.time
    return [
        Answer(
            responses.labels[label].item,
            responses.labels[label].skills,
            corrections.get(key, score),
            score,
            shown_time(time),
        )
        for key, label, score, time in zip(*(column.tolist() for column in columns), strict=True)
    ]


async def _entries(backend: Backend, partition: int, learner: str, tenant: str) -> list[Raw]:
    """The outbox is read first, so an entry that is being published is in one or the other."""
    found: dict[int, bytes | None] = {}

    def take(key: bytes, value: bytes | None, name: bytes) -> None:
        offset, whose = split_key(key)
        # A tombstone stands, even if a stale scorer has published the entry again.
        if whose == name and found.get(offset, b"") is not None:
            found[offset] = value

    for key, value in unpublished(await asyncio.to_thread(backend.store.position, partition)):
        take(key, value, full_name(learner, tenant))
    plain = learner.encode()
    async for _, records in scan(backend.log, Topic.SCORES, {partition: 0}):
        for record in records:
            if record.key and record.key.endswith(plain):
                take(record.key, record.value, plain)
    return [Raw(value) for _, value in sorted(found.items()) if value]


async def export(
    backend: Backend, reading: Reading, learner: str, tenant: str, *, ledger: bool = False
) -> Export:
    """`backend` and `reading` are the tenant's. `ledger` reads the learner's whole partition."""
    log = backend.log
    letters = await dead_letters.matching(log, lambda one: learner in dead_letters.learners_in(one))

    def query(transaction: Transaction, scoring: Scoring) -> Export:
        (profile,) = profiles.load(transaction, [learner.encode()])
        skills = mastery(transaction, scoring.model, learner)
        return Export(
            EXPORT_FORMAT,
            learner,
            profile.name,
            [*profile.cohorts],
            skills,
            _answers(transaction, scoring, learner),
            all_events(transaction, learner),
            [*letters.values()],
            groups=scoring.roll_up(skills),
        )

    found = await reading.learner(learner, query)
    if ledger:
        partition = partition_of(learner, len(reading.partitions))
        found.ledger = await _entries(backend, partition, learner, tenant)
    return found
