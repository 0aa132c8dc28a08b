"""One partition's decisions, with its records in a dict."""

from collections import defaultdict

import msgspec

from ctm_stream.backends.sqlite.log import Row
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.ports import Topic
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import mastery, standing
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.intake import take_in
from tests.support.data import BANK

NOW = 1_800_000_000.0
SCORING = Scoring(Snapshot(BANK))


class Partition:
    def __init__(self, *scorings, number=0, partitions=1):
        self.scorings = {scoring.number: scoring for scoring in scorings or [SCORING]}
        self.number, self.partitions = number, partitions
        self.state = {}
        self.topics = defaultdict(list)
        self.offset = 0
        self.bytes_moved = 0
        self.now = NOW

    def read(self, keys):
        values = [self.state.get(key) for key in keys]
        self.bytes_moved += sum(len(value or b"") for value in values)
        return values

    def take(self, messages, size=None):
        """Returns the last batch's decision."""
        for start in range(0, len(messages), size or len(messages)):
            bodies = messages[start : start + (size or len(messages))]
            records = [
                Row(offset, int(self.now * 1000), None, _encoded(body))
                for offset, body in enumerate(bodies, self.offset)
            ]
            decision = Decision(Transaction(self.read), self.number, self.scorings.__getitem__)
            take_in({decision: records}, self.partitions, lambda m: m.snapshot in self.scorings)
            self.offset += len(records)
            for key, value in decision.transaction.writes.items():
                self.bytes_moved += len(value or b"")
                self.state.pop(key, None)
                if value is not None:
                    self.state[key] = value
            for parcel in decision.parcels.values():
                out = self.topics[parcel.topic]
                for key, value in zip(parcel.keys, parcel.values, strict=True):
                    out.append(Row(len(out), 0, key, value))
        return decision

    def published(self, topic=Topic.SCORES):
        return [msgspec.json.decode(row.value) for row in self.topics[topic] if row.value]

    def posteriors(self, learner):
        """The stored state of each skill, bit for bit."""
        found = standing(Transaction(self.read), [learner])
        return {skill: found.states[at].tobytes() for at, skill in enumerate(found.skills)}

    def mastery(self, learner):
        rows = mastery(Transaction(self.read), self.scorings[1].model, learner)
        return {row.skill: row for row in rows}


def _encoded(body):
    return body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)


def after(messages, size=None):
    partition = Partition()
    partition.take(messages, size)
    return partition
