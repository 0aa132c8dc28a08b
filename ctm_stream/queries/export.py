"""All that is held about one learner."""

from msgspec import Raw, Struct

from ctm_stream.ingest import dead_letters
from ctm_stream.messages.ledger import split_key
from ctm_stream.messages.outgoing import Event, Mastery, shown_time
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Log, Topic, scan
from ctm_stream.queries.learners import all_events
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import mastery
from ctm_stream.scoring.rollup import GroupMastery
from ctm_stream.state import history, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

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


async def _entries(log: Log, partition: int, learner: bytes) -> list[Raw]:
    found: dict[int, bytes | None] = {}
    async for _, records in scan(log, Topic.SCORES, {partition: 0}):
        for record in records:
            if record.key and record.key.endswith(learner):
                offset, whose = split_key(record.key)
                # A tombstone stands, even if a stale scorer has published the entry again.
                if whose == learner and found.get(offset, b"") is not None:
                    found[offset] = record.value
    return [Raw(value) for _, value in sorted(found.items()) if value]


async def export(log: Log, reading: Reading, learner: str, *, ledger: bool = False) -> Export:
    """`ledger` reads the learner's whole partition of `ctm.scores`."""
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
        found.ledger = await _entries(log, partition, learner.encode())
    return found
