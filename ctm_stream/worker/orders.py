"""Carries out instructions: regrades, voids, enrolments, erasures and undone imports."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from ctm_stream.messages import ledger
from ctm_stream.messages.incoming import (
    ClearTenant,
    Enrol,
    Erase,
    Instruction,
    Regrade,
    RegradeAt,
    Remark,
    Undo,
    Void,
    encode,
)
from ctm_stream.messages.ledger import LEDGER_FORMAT, entry_key
from ctm_stream.messages.outgoing import Result
from ctm_stream.messages.tenants import suffix
from ctm_stream.model.responses import text_key
from ctm_stream.ports import Topic
from ctm_stream.scoring import corrections, membership, undo
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys
from ctm_stream.worker.decision import Decision


class Order(NamedTuple):
    """An instruction, and where it stood in the log."""

    instruction: Instruction
    offset: int
    received: float


def obey(decision: Decision, orders: Sequence[Order]) -> None:
    """Carries out instructions that follow each other in the log."""
    for tenant, own in groupby(orders, lambda order: order.instruction.tenant):
        _InTenant(decision, tenant or "").obey([*own])


class _InTenant:
    """Works on one tenant's records, by their plain ids."""

    def __init__(self, decision: Decision, tenant: str) -> None:
        self._decision, self._tenant = decision, tenant
        self._transaction = decision.transaction.of(tenant)

    @cached_property
    def _scoring(self) -> Scoring:
        whole = self._decision.scoring
        return whole.of(self._tenant) if self._tenant else whole

    def obey(self, orders: Sequence[Order]) -> None:
        def companions(order: Order) -> tuple[bool, int | None, float]:
            sent = order.instruction
            undone = sent.ctm_import if isinstance(sent, Undo) else None
            return isinstance(sent, Regrade | Void), undone, order.received

        for (are_corrections, undone, _), alike in groupby(orders, companions):
            together = [*alike]
            if are_corrections:
                results = self._correct(together)
            elif undone is not None:
                results = self._undo(together, undone)
            else:
                results = [*map(self._obey, together)]
            for order, result in zip(together, results, strict=True):
                if order.instruction.ctm_reply:
                    self._decision.reply(order.instruction.ctm_reply, result)

    def _obey(self, order: Order) -> Result:
        instruction, offset, received = order
        match instruction:
            case Enrol(learner=learner, cohort=cohort, member=member, name=name):
                if membership.enrol(self._decision.transaction, instruction, offset, received):
                    entry = ledger.Enrolment(*self._stamp(order), learner, cohort, member, name)
                    self._enter(entry, learner.encode())
            case Erase(learner=learner):
                self._erase(order, learner.encode())
            case ClearTenant() if self._tenant:
                # No ledger entry is needed: a rebuild lists only what unerased learners bring.
                membership.clear_tenant(self._decision.transaction, self._tenant)
            case RegradeAt():
                self._regrade_at(order, instruction)
            case Remark():
                self._remark(order, instruction)
        return Result(None, "applied")

    def _undo(self, orders: list[Order], number: int) -> list[Result]:
        firsts: dict[bytes, Order] = {}
        for order in orders:
            firsts.setdefault((order.instruction.learner or "").encode(), order)
        offsets = {learner: order.offset for learner, order in firsts.items()}
        done = undo.undo(self._transaction, self._scoring, number, offsets, orders[0].received)
        for learner, events in done.items():
            entry = ledger.Undone(*self._stamp(firsts[learner]), learner.decode(), number)
            self._enter(entry, learner)
            self._decision.publish(events)
        return [Result(None, "applied") for _ in orders]

    def _regrade_at(self, order: Order, sent: RegradeAt) -> None:
        if (id_key := corrections.regraded_answer(self._transaction, sent)) is None:
            return
        learner = sent.learner.encode()
        changes = [
            corrections.Change(learner, text_key(sent.id), None, order.offset),
            corrections.Change(learner, id_key, sent.score, order.offset),
        ]
        done = corrections.correct(self._transaction, self._scoring, changes, order.received)
        entry = ledger.RegradedAt(
            *self._stamp(order), sent.learner, sent.id, sent.score, sent.item, sent.time, id_key
        )
        self._enter(entry, learner)
        self._decision.publish(done[-1].events)

    def _remark(self, order: Order, sent: Remark) -> None:
        learner, id_key = sent.learner.encode(), int(sent.id_key, 16)
        change = corrections.Change(learner, id_key, sent.score, order.offset)
        (done,) = corrections.correct(self._transaction, self._scoring, [change], order.received)
        if done.outcome != "erased":
            stamp = self._stamp(order)
            self._enter(
                ledger.Remarked(*stamp, sent.learner, sent.item, id_key, sent.score), learner
            )
            self._decision.publish(done.events)

    def _erase(self, order: Order, learner: bytes) -> None:
        mark, offsets = membership.erase(self._transaction, learner, order.received)
        digest = ledger.learner_digest(name := learner + suffix(self._tenant))
        self._enter(ledger.Erasure(*self._stamp(order), digest, mark.until, mark.ahead), b"")
        for earlier in offsets:
            self._decision.parcel(Topic.SCORES).add(entry_key(earlier, name), None)
        # Whoever sees this entry removes what lies outside the partition, such as dead letters.
        self._decision.parcel(Topic.CONTROL, 0).add(
            b"erasing:" + digest.encode(), encode(order.offset)
        )

    def _correct(self, orders: list[Order]) -> list[Result]:
        """Applies regrades and voids that were sent together, and enters them in the ledger.

        A void with no learner names an xAPI statement, which may not have arrived.
        """
        sent = [each for each, *_ in orders if isinstance(each, Regrade | Void)]
        scores = [each.score if isinstance(each, Regrade) else None for each in sent]
        learners = [self._whose(each) for each in sent]
        changes = [
            corrections.Change(learner, text_key(each.id), score, order.offset)
            for order, each, score, learner in zip(orders, sent, scores, learners, strict=True)
            if learner
        ]
        corrected = iter(
            corrections.correct(self._transaction, self._scoring, changes, orders[0].received)
            if changes
            else ()
        )
        results, replay = [], orders[0].offset if len(orders) > 1 else None
        for order, each, score, learner in zip(orders, sent, scores, learners, strict=True):
            outcome, events = next(corrected) if learner else corrections.Corrected("pending", [])
            if learner is None:
                self._transaction.put(keys.voided_statement(text_key(each.id)), b"1")
            if outcome != "erased":
                named = learner.decode() if learner else None
                entry = ledger.Correction(*self._stamp(order), each.id, score, named, replay)
                self._enter(entry, learner or b"")
            self._decision.publish(events)
            results.append(Result(each.id, outcome, events=events))
        return results

    def _whose(self, correction: Regrade | Void) -> bytes | None:
        if correction.learner:
            return correction.learner.encode()
        return self._transaction.get(keys.statement(text_key(correction.id)))

    def _stamp(self, order: Order) -> tuple[int, int, float, int]:
        """The fields that every ledger entry begins with."""
        return LEDGER_FORMAT, order.offset, order.received, self._decision.snapshot

    def _enter(self, entry: ledger.Entry, learner: bytes) -> None:
        entry.tenant, name = self._tenant or None, learner and learner + suffix(self._tenant)
        self._decision.parcel(Topic.SCORES).add(entry_key(entry.offset, name), encode(entry))
