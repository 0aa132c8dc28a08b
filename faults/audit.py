"""Compares an installation with runs of the same input that had no server and no fault."""

import time
from collections import defaultdict
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from ctm_stream.formats.incoming import encode
from ctm_stream.formats.snapshot import decode_snapshot
from ctm_stream.homes.embedded.log import Row
from ctm_stream.model.responses import text_key
from ctm_stream.pipeline import rescoring
from ctm_stream.pipeline.announce import told
from ctm_stream.pipeline.decision import Decision
from ctm_stream.pipeline.intake import take_in
from ctm_stream.pipeline.mastery import standing
from ctm_stream.pipeline.partitioning import partition_of
from ctm_stream.pipeline.ports import Topic, scan
from ctm_stream.pipeline.scoring import Scoring
from ctm_stream.pipeline.state import history, profiles
from ctm_stream.pipeline.state.draft import Draft
from faults.launcher import require
from faults.traffic import account

_BATCH = 4999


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
        self.drafts = defaultdict(Draft)
        self.published = defaultdict(list)
        self._scorings, self._partitions, self._installation = scorings, partitions, installation

    def take(self, partition, records, *, again_with=None):
        scorings = self._scorings
        if again_with:
            self.drafts[partition] = Draft()
        for at in range(0, len(records), _BATCH):
            decision = Decision(self.drafts[partition], partition, scorings.__getitem__)
            decision.use_snapshot(again_with or 0)
            batch = records[at : at + _BATCH]
            take_in({decision: batch}, self._partitions, self._is_genuine, self._installation)
            for parcel in () if again_with else decision.parcels.values():
                for key, value in zip(parcel.keys, parcel.values, strict=True):
                    self.published[parcel.topic].append(Row(0, 0, key, value))

    def _is_genuine(self, marker):
        return marker.snapshot in self._scorings

    def draft_of(self, learner):
        return self.drafts[partition_of(learner, self._partitions)]


async def _scorings(control):
    await control.refresh()
    return {n: Scoring(decode_snapshot(await control.encoded(n)), n) for n in control.activations}


async def as_sent(control, sent):
    """One partition that gets each message once, in the sender's order."""
    reference, now = Reference(await _scorings(control), 1), int(time.time() * 1000)
    reference.take(0, [Row(at, now, b"", encode(message)) for at, message in enumerate(sent)])
    return reference


async def as_logged(control, recorded):
    """The records of the responses topic, so with the same banks at the same places."""
    installation = control.installation
    reference = Reference(await _scorings(control), installation.partitions, installation.id)
    for partition, records in recorded.items():
        snapshot, offset = rescoring.wanted(control, partition)
        before = [record for record in records if record.offset < offset]
        reference.take(partition, before)
        reference.take(partition, before, again_with=snapshot)
        reference.take(partition, records[len(before) :])
    return reference


def stored(home, control):
    """From a learner to their partition in the store."""
    partitions = control.installation.partitions
    return lambda learner: Draft(partial(home.store.read, partition_of(learner, partitions)))


def portrait(draft, learner):
    """All that is kept of a learner, bit for bit, but for offsets and times of arrival."""
    names = [learner.encode()]
    head, found = profiles.open_heads(draft, names), standing(draft, [learner])
    answers, (profile,) = history.read(draft, head), profiles.load(draft, names)
    return {
        "posteriors": (found.skills, found.states.tobytes(), head.rows["model"].tobytes()),
        "history": [answers[name].tobytes() for name in answers.dtype.names if name != "offset"],
        "corrections": profiles.corrections(draft, names),
        "events": [encode(each.event(learner)) for each in told(draft, names)[0]],
        "profile": (sorted(profile.cohorts), profile.name),
        "erasure": bool(np.isfinite(head.rows["erased"][0])),
    }


def check_learners(draft_of, reference, learners):
    wrong = {}
    for learner in learners:
        found, due = (portrait(of(learner), learner) for of in (draft_of, reference.draft_of))
        if found != due:
            wrong[learner] = [name for name in due if found[name] != due[name]]
    require(not wrong, f"{len(wrong)} of {len(learners)} learners differ: {_some(wrong.items())}")


def check_account(draft_of, sent):
    """Each acknowledged response counts once, with its last grade. Returns the learners."""
    due, wrong = account(sent), []
    for learner, scores in due.items():
        draft, names = draft_of(learner), [learner.encode()]
        kept = history.read(draft, profiles.open_heads(draft, names))
        answers, _ = history.as_they_apply(kept, profiles.corrections(draft, names)[0])
        found = sorted(zip(answers["id"].tolist(), answers["score"].tolist(), strict=True))
        if found != sorted((text_key(id), float(np.float32(s))) for id, s in scores.items()):
            wrong.append((learner, f"{len(found)} answers for {len(scores)}"))
    require(not wrong, f"{len(wrong)} of {len(due)} learners are miscounted: {_some(wrong)}")
    return [*due]


def check_events(records, reference):
    """None is lost or made up, and a repeat has the same id and content."""
    found, due = ({r.value for r in each} for each in (records, reference.published[Topic.EVENTS]))
    require(not due - found, f"{len(due - found)} events are lost: {_some(due - found)}")
    require(not found - due, f"{len(found - due)} events are wrong: {_some(found - due)}")
    ids = {msgspec.json.decode(value)["id"] for value in found}
    require(len(ids) == len(found), "Two different events have one id")
    return len(found)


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
