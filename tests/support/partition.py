"""One partition's decisions, with its records in a dict."""

from collections import defaultdict

import msgspec
import numpy as np

from ctm_stream.backends.sqlite.blocks import Row
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.filter.state import DUE, UNTOLD
from ctm_stream.ports import Topic
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.mastery import mastery, standing
from ctm_stream.scoring.rescoring import bring_up_to_date, sweep_on
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import Decision, snapshot_number
from ctm_stream.worker.intake import take_in
from tests.support.data import BANK

NOW = 1_800_000_000.0
SCORING = Scoring(Snapshot(BANK, shared=frozenset(item.id for item in BANK.items)))


class Partition:
    def __init__(self, *scorings, number=0, partitions=1):
        self.scorings = {scoring.number: scoring for scoring in scorings or [SCORING]}
        self.number, self.partitions = number, partitions
        self.state = {}
        self.topics = defaultdict(list)
        self.offset = 0
        self.requests = 0
        self.bytes_moved = 0
        self.now = NOW

    def read(self, keys):
        values = [self.state.get(key) for key in keys]
        self.bytes_moved += sum(len(value or b"") for value in values)
        return values

    def take(self, messages, size=None, together=1):
        """Every so many messages were sent `together`. Returns the last batch's decision."""
        first = self.offset
        for start in range(0, len(messages), size or len(messages)):
            bodies = messages[start : start + (size or len(messages))]
            records = [
                Row(
                    offset,
                    int(self.now * 1000) + self.requests + (offset - first) // together,
                    None,
                    _encoded(body),
                )
                for offset, body in enumerate(bodies, self.offset)
            ]
            decision = Decision(Transaction(self.read), self.number, self.scorings.__getitem__)
            take_in({decision: records}, self.partitions, lambda m: m.snapshot in self.scorings)
            self.offset += len(records)
            self.commit(decision.transaction)
            for parcel in decision.parcels.values():
                out = self.topics[parcel.topic]
                for key, value in zip(parcel.keys, parcel.values, strict=True):
                    out.append(Row(len(out), 0, key, value))
        self.requests += -(-len(messages) // together)
        return decision

    def published(self, topic=Topic.SCORES):
        return [msgspec.json.decode(row.value) for row in self.topics[topic] if row.value]

    @property
    def scoring(self):
        return self.scorings[snapshot_number(Transaction(self.read))]

    def up_to_date(self, learner):
        """The store as a read of the learner sees it."""
        bring_up_to_date(transaction := Transaction(self.read), self.scoring, [learner])
        return transaction

    def sweep(self):
        """One step. Returns whether it was the last."""
        is_done = sweep_on(transaction := Transaction(self.read), self.scoring)
        self.commit(transaction)
        return is_done

    def commit(self, transaction):
        for key, value in transaction.writes.items():
            self.bytes_moved += len(value or b"")
            self.state.pop(key, None)
            if value is not None:
                self.state[key] = value

    def posteriors(self, learner):
        """The stored state of each skill, bit for bit, apart from what has yet to be told."""
        found = standing(self.up_to_date(learner), [learner])
        states = found.states.copy()
        states["flags"] &= ~np.uint8(UNTOLD | DUE)
        return {skill: states[at].tobytes() for at, skill in enumerate(found.skills)}

    def mastery(self, learner):
        rows = mastery(self.up_to_date(learner), self.scoring.model, learner)
        return {row.skill: row for row in rows}


def _encoded(body):
    return body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)


def after(messages, size=None, together=1):
    partition = Partition()
    partition.take(messages, size, together)
    return partition
