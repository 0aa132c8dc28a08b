"""Compares an installation with runs of the same input that had no server and no fault."""

import time
from collections import Counter, defaultdict
from datetime import datetime
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from ctm_stream.backends.sqlite.log import Row
from ctm_stream.messages.incoming import encode
from ctm_stream.model.responses import text_key
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Topic, scan
from ctm_stream.scoring.events import told
from ctm_stream.scoring.mastery import standing
from ctm_stream.scoring.rescoring import bring_up_to_date
from ctm_stream.scoring.timeline import applied
from ctm_stream.state import history, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.intake import take_in
from faults.launcher import require
from faults.traffic import account

_BATCH = 4999
_BEGAN = time.time()
_OF_THE_LOG = "offset", "arrived"


async def records_of(log, topic, starts=None):
    found = defaultdict(list)
    async for partition, records in scan(log, topic, starts):
        found[partition] += [Row(r.offset, r.timestamp, r.key, r.value) for r in records]
    return found


async def flat(log, topic):
    return [record for own in (await records_of(log, topic)).values() for record in own]


class Reference:
    """Partitions in memory. What they forward is dropped: the recorded log already holds it."""

    def __init__(self, scorings, partitions, installation=""):
        self.transactions = defaultdict(Transaction)
        self.published = defaultdict(list)
        self._scorings, self._partitions, self._installation = scorings, partitions, installation

    def take(self, partition, records):
        scorings = self._scorings
        for batch in _batches(records):
            decision = Decision(self.transactions[partition], partition, scorings.__getitem__)
            take_in({decision: batch}, self._partitions, self._is_genuine, self._installation)
            for parcel in decision.parcels.values():
                for key, value in zip(parcel.keys, parcel.values, strict=True):
                    self.published[parcel.topic].append(Row(0, 0, key, value))

    def _is_genuine(self, marker):
        return marker.snapshot in self._scorings

    def transaction_of(self, who):
        own = self.transactions[partition_of(who.learner, self._partitions)]
        return _up_to_date(Transaction(own.get_many), self._scorings[max(self._scorings)], who)


def _batches(records):
    """Of a size that no scorer uses. Like a scorer's, they keep together what was sent together."""
    batch = []
    for record in records:
        if len(batch) >= _BATCH and record.timestamp != batch[-1].timestamp:
            yield batch
            batch = []
        batch.append(record)
    yield batch


def _up_to_date(whole, scoring, who):
    bring_up_to_date(transaction := whole.of(who.tenant), scoring.of(who.tenant), [who.learner])
    return transaction


async def _scorings(control):
    await control.refresh()
    return {n: await control.scoring(n) for n in sorted(control.activations)}


async def as_sent(control, requests):
    """One partition that gets each message once, in the sender's order and requests."""
    reference, now = Reference(await _scorings(control), 1), int(time.time() * 1000)
    timed = [(now + at, message) for at, request in enumerate(requests) for message in request]
    reference.take(0, [Row(at, time, b"", encode(each)) for at, (time, each) in enumerate(timed)])
    return reference


async def as_logged(control, recorded):
    """The records of the responses topic, so with the same banks at the same places."""
    installation = control.installation
    reference = Reference(await _scorings(control), installation.partitions, installation.id)
    for partition, records in recorded.items():
        reference.take(partition, records)
    return reference


async def stored(backend, control):
    """From a `Who` to their tenant's part of their partition, as a read of them sees it."""
    await control.refresh()
    partitions, live = control.installation.partitions, await control.scoring(control.latest.number)

    def transaction_of(who):
        read = partial(backend.store.read, partition_of(who.learner, partitions))
        return _up_to_date(Transaction(read), live, who)

    return transaction_of


def _events(transaction, learner):
    return [encode(each.event(learner)) for each in told(transaction, [learner.encode()])[0]]


def _without_arrival(value):
    """An event that a correction brings has the correction's time of arrival, and an id from it.

    The traffic's own times are all long past, which tells the two kinds apart.
    """
    event = msgspec.json.decode(value)
    if event.get("time") and datetime.fromisoformat(event["time"]).timestamp() > _BEGAN:
        return encode(event | {"id": None, "time": None})
    return value


def portrait(transaction, learner):
    """All that is kept of a learner, bit for bit, but for offsets and times of arrival."""
    names = [learner.encode()]
    head, found = Heads.open(transaction, names), standing(transaction, [learner])
    answers, (profile,) = history.read(transaction, head).answers, profiles.load(transaction, names)
    return {
        "posteriors": (found.skills, found.states.tobytes(), head.rows["model"].tobytes()),
        "history": [answers[n].tobytes() for n in answers.dtype.names if n not in _OF_THE_LOG],
        "corrections": profiles.corrections(transaction, names),
        "events": [*map(_without_arrival, _events(transaction, learner))],
        "profile": (sorted(profile.cohorts), profile.name),
        "erasure": bool(np.isfinite(head.rows["erased"][0])),
    }


def check_arrivals(transaction_of, logged, learners):
    """Only the recorded log knows when each untimed answer and each correction arrived."""

    def arrivals(of, who):
        head = Heads.open(transaction := of(who), [who.learner.encode()])
        arrived = history.read(transaction, head).answers["arrived"].tolist()
        return arrived, _events(transaction, who.learner)

    wrong = [
        n for n in learners if arrivals(transaction_of, n) != arrivals(logged.transaction_of, n)
    ]
    require(not wrong, f"{len(wrong)} learners have other times of arrival: {_some(wrong)}")


def check_learners(transaction_of, reference, learners):
    wrong = {}
    for who in learners:
        found, due = (
            portrait(of(who), who.learner) for of in (transaction_of, reference.transaction_of)
        )
        if found != due:
            wrong[who] = [name for name in due if found[name] != due[name]]
    require(not wrong, f"{len(wrong)} of {len(learners)} learners differ: {_some(wrong.items())}")


def check_account(transaction_of, sent):
    """Each acknowledged response counts once, with its last grade. Returns the learners."""
    due, wrong = account(sent), []
    for who, scores in due.items():
        transaction, names = transaction_of(who), [who.learner.encode()]
        answers = applied(transaction, Heads.open(transaction, names)).answers
        found = sorted(zip(answers["id"].tolist(), answers["score"].tolist(), strict=True))
        if found != sorted((text_key(id), float(np.float32(s))) for id, s in scores.items()):
            wrong.append((who, f"{len(found)} answers for {len(scores)}"))
    require(not wrong, f"{len(wrong)} of {len(due)} learners are miscounted: {_some(wrong)}")
    return [*due]


def check_events(records, reference, *, knows_arrivals):
    """None is lost or made up, and a repeat has the same id and content."""
    found, due = ({r.value for r in each} for each in (records, reference.published[Topic.EVENTS]))
    ids = {msgspec.json.decode(value)["id"] for value in found}
    require(len(ids) == len(found), "Two different events have one id")
    if not knows_arrivals:
        found, due = (Counter(map(_without_arrival, each)) for each in (found, due))
    require(not due - found, f"{len(due - found)} events are lost: {_some(due - found)}")
    require(not found - due, f"{len(found - due)} events are wrong: {_some(found - due)}")
    return len(ids)


def check_copies(records, due):
    """Every copy of a keyed record is right, and none is missing."""
    right = {(record.key, record.value) for record in due}
    wrong = [record for record in records if (record.key, record.value) not in right]
    require(not wrong, f"{len(wrong)} records are wrong: {_some(wrong)}")
    missing = live(due) - live(records)
    require(not missing, f"{len(missing)} records are missing: {_some(missing)}")


def live(records):
    """What compaction would leave. A key with no learner is unique only within its partition."""
    last = {r.key + (r.value if r.key.endswith(b":") else b""): r.value for r in records}
    return {(key, value) for key, value in last.items() if value is not None}


def _some(things):
    return [*islice(things, 3)]
