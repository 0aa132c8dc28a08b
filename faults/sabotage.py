"""Wraps the real objects inside a service's process. The product has no hook for any of this."""

import signal
from dataclasses import dataclass

from ctm_stream.backends.kafka import log
from ctm_stream.backends.redis import fencing
from ctm_stream.backends.redis.store import RedisStore
from ctm_stream.control.topic import Control
from ctm_stream.ports import REBUILDING, Parcel, Topic
from ctm_stream.recalibrate import calibrator
from ctm_stream.worker.commit import Owner
from ctm_stream.worker.outbox import uncompressed

COMMIT_STEPS = (
    "decided",
    "half committed",
    "committed",
    "claimed",
    "half published",
    "published",
    "cleared",
)
BANK_STEPS = ("fitting", "snapshot stored", "activated", "half marked")
SPRUNG = "The trap is sprung"


@dataclass
class Trap:
    """The process signals itself on reaching a step, once it has passed it `after` times."""

    step: str
    after: int = 0
    number: int = signal.SIGKILL
    naming: bytes = b""
    """Only commits whose outbox holds this count."""

    def is_due(self, step, outbox=None):
        if step != self.step or self.naming not in (outbox or b""):
            return False
        self.after -= 1
        return self.after == -1

    def spring(self):
        print(f"{SPRUNG}: {self.step}", flush=True)
        signal.raise_signal(self.number)  # Sent to the process, it would let this thread run on.

    def reach(self, step, outbox=None):
        if self.is_due(step, outbox):
            self.spring()

    def lay(self):
        claim, commit, clear = RedisStore.claim, RedisStore.commit_many, RedisStore.clear_outboxes
        append, refit, mark = log.KafkaLog.append, calibrator.refit, Control.mark

        def claiming(*arguments, **options):
            position = claim(*arguments, **options)
            self.reach("claimed")
            return position

        def committing(store, commits):
            outboxes = b"".join(uncompressed(each.outbox or b"") for each in commits.values())
            self.reach("decided", outboxes)
            if len(commits) > 1 and self.is_due("half committed"):
                commit(store, dict([*commits.items()][::2]))
                self.spring()
            commit(store, commits)
            rebuilding = any(each.offset == REBUILDING for each in commits.values())
            self.reach("rebuilding" if rebuilding else "committed", outboxes)

        def clearing(*arguments):
            self.reach("published")
            clear(*arguments)
            self.reach("cleared")

        async def appending(kafka, parcels):
            scores = next((each for each in parcels if each.topic == Topic.SCORES), None)
            if scores and len(parcels) > 1 and self.is_due("half published"):
                half = len(scores.keys) // 2 + 1
                some = Parcel(Topic.SCORES, scores.partition, scores.keys[:half])
                some.values = scores.values[:half]
                await append(kafka, [some])
                self.spring()
            await append(kafka, parcels)
            if parcels and parcels[0].topic == Topic.SNAPSHOTS:
                self.reach("snapshot stored")

        def fitting(*arguments, **options):
            self.reach("fitting")
            return refit(*arguments, **options)

        async def marking(control, partitions):
            self.reach("activated")
            if self.is_due("half marked"):
                await mark(control, partitions[::2])
                self.spring()
            await mark(control, partitions)

        RedisStore.claim, RedisStore.commit_many = claiming, committing
        RedisStore.clear_outboxes, log.KafkaLog.append = clearing, appending
        calibrator.refit, Control.mark = fitting, marking


def remove_fence():
    """Any scorer's commit is taken, whoever owns the partition and wherever it stands."""
    commit, clear = RedisStore.commit_many, RedisStore.clear_outboxes

    def as_it_is(store, fence):
        now = store.position(fence.partition)
        return fence._replace(owner=now.owner, offset=now.offset)

    def committing(store, commits):
        commit(store, {as_it_is(store, fence): each for fence, each in commits.items()})

    def clearing(store, fences):
        clear(store, [as_it_is(store, fence) for fence in fences])

    async def checking(*_):
        pass

    RedisStore.commit_many, RedisStore.clear_outboxes, Owner.check = committing, clearing, checking


def mix_commits():
    """This traffic's small commits become a mix of scripts and transactions."""
    fencing._SCRIPT_WORDS = 40


def shorten_sessions():
    """A dead scorer is noticed in 2.5 seconds, so that the short run stays short."""
    log._SESSION_MS = 2500
