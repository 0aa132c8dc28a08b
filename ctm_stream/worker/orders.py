"""Carries out instructions: regrades, voids, enrolments, erasures and undone imports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, zip_longest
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
from ctm_stream.messages.tenants import full_name, suffix
from ctm_stream.model.responses import text_key
from ctm_stream.ports import Topic
from ctm_stream.scoring import corrections, membership, undo
from ctm_stream.state import keys
from ctm_stream.worker.decision import Decision

_Correcting = Regrade | Void | RegradeAt | Remark
_LEARNERS_AT_ONCE = 256
"""Bounds the memory of a step of corrections, which holds its learners' whole histories."""


class Order(NamedTuple):
    """An instruction, and where it stood in the log."""

    instruction: Instruction
    offset: int
    received: float


def read_ahead(decision: Decision, messages: Iterable[object]) -> None:
    """Corrections with answers between them are applied one by one, but share these reads."""
    sent = [each for each in messages if isinstance(each, _Correcting)]
    if names := {full_name(each.learner, each.tenant or "") for each in sent if each.learner}:
        corrections.read_ahead(decision.transaction, sorted(names))


def obey(decision: Decision, orders: Sequence[Order]) -> None:
    """Carries out instructions that follow each other in the log."""

    def companions(order: Order) -> str | None:
        sent = order.instruction
        return None if isinstance(sent, _Correcting) else sent.tenant or ""

    for tenant, alike in groupby(orders, companions):
        together = [*alike]
        if tenant is None:
            results = _correct(decision, together)
        else:
            results = _InTenant(decision, tenant).obey(together)
        for order, result in zip(together, results, strict=True):
            if order.instruction.ctm_reply:
                decision.reply(order.instruction.ctm_reply, result)


def _stamp(decision: Decision, order: Order) -> tuple[int, int, float, int]:
    """The fields that every ledger entry begins with."""
    return LEDGER_FORMAT, order.offset, order.received, decision.snapshot


def _enter(decision: Decision, entry: ledger.Entry, learner: str | None, tenant: str) -> None:
    entry.tenant, name = tenant or None, full_name(learner, tenant) if learner else b""
    decision.parcel(Topic.SCORES).add(entry_key(entry.offset, name), encode(entry))


@dataclass(slots=True)
class _Correction:
    order: Order
    learner: str | None
    """None for a void of an xAPI statement that has not arrived."""
    replay: int | None
    """The offset of the first of those that it was sent with, if there are any."""
    id_key: int | None = None
    """Of the answer that it changes. None if a `regrade_at` found none."""
    done: corrections.Corrected | None = None

    @property
    def tenant(self) -> str:
        return self.order.instruction.tenant or ""

    @property
    def name(self) -> bytes:
        return full_name(self.learner or "", self.tenant)


def _correct(decision: Decision, orders: list[Order]) -> list[Result]:
    """Applies corrections of any kinds and tenants. All that they publish keeps their order."""

    def sent_with(order: Order) -> object:
        sent = order.instruction
        is_shared = isinstance(sent, Regrade | Void)
        return (sent.tenant, order.received) if is_shared else order.offset

    found = []
    for _, alike in groupby(orders, sent_with):
        together = [*alike]
        replay = together[0].offset if len(together) > 1 else None
        found += [_Correction(each, _whose(decision, each), replay) for each in together]
    for step in _steps(found):
        _apply(decision, step)
    return [_report(decision, each) for each in found]


def _whose(decision: Decision, order: Order) -> str | None:
    sent = order.instruction
    if sent.learner or not isinstance(sent, Void):
        return sent.learner
    stored = decision.transaction.of(sent.tenant or "").get(keys.statement(text_key(sent.id)))
    return stored.decode() if stored else None


def _steps(found: list[_Correction]) -> Iterator[list[_Correction]]:
    """Learners are independent, so a step has the next replay of each of many."""
    replays: defaultdict[bytes, list[list[_Correction]]] = defaultdict(list)
    for each in found:
        if each.learner:
            own = replays[each.name]
            if not own or each.replay is None or each.replay != own[-1][0].replay:
                own.append([])
            own[-1].append(each)
    learners = [*replays.values()]
    for first in range(0, len(learners), _LEARNERS_AT_ONCE):
        for step in zip_longest(*learners[first : first + _LEARNERS_AT_ONCE], fillvalue=()):
            yield [*chain.from_iterable(step)]


def _apply(decision: Decision, step: list[_Correction]) -> None:
    by_time = {e.name: sent for e in step if isinstance(sent := e.order.instruction, RegradeAt)}
    regraded = corrections.regraded_answers(decision.transaction, by_time)
    changes, owners = [], []
    for each in step:
        (sent, offset, received), name = each.order, each.name
        scores: list[tuple[int, float | None]] = []
        match sent:
            case Regrade():
                scores = [(text_key(sent.id), sent.score)]
            case Void():
                scores = [(text_key(sent.id), None)]
            case Remark():
                scores = [(int(sent.id_key, 16), sent.score)]
            case RegradeAt() if name in regraded:
                scores = [(text_key(sent.id), None), (regraded[name], sent.score)]
        for id_key, score in scores:
            changes.append(corrections.Change(name, id_key, score, offset, received))
            owners.append(each)
            each.id_key = id_key
    results = corrections.correct(decision.transaction, decision.scoring, changes)
    for each, done in zip(owners, results, strict=True):
        each.done = done


def _report(decision: Decision, each: _Correction) -> Result:
    """Enters an applied correction in the ledger, and publishes its events."""
    sent, stamp, id_key = each.order.instruction, _stamp(decision, each.order), each.id_key
    outcome, events = each.done or corrections.Corrected("pending", [])
    result = Result(None, "applied")
    entry: ledger.Entry | None = None
    match sent:
        case Regrade() | Void():
            if each.learner is None:
                decision.transaction.of(each.tenant).put(
                    keys.voided_statement(text_key(sent.id)), b"1"
                )
            score = sent.score if isinstance(sent, Regrade) else None
            entry = ledger.Correction(*stamp, sent.id, score, each.learner, each.replay)
            result = Result(sent.id, outcome, events=events)
        case Remark() if id_key is not None:
            entry = ledger.Remarked(*stamp, sent.learner, sent.item, id_key, sent.score)
        case RegradeAt() if id_key is not None:
            entry = ledger.RegradedAt(
                *stamp, sent.learner, sent.id, sent.score, sent.item, sent.time, id_key
            )
    if entry and outcome != "erased":
        _enter(decision, entry, each.learner, each.tenant)
    decision.publish(events)
    return result


class _InTenant:
    """Carries out the other instructions on one tenant's records, by their plain ids."""

    def __init__(self, decision: Decision, tenant: str) -> None:
        self._decision, self._tenant = decision, tenant
        self._transaction = decision.transaction.of(tenant)

    def obey(self, orders: Sequence[Order]) -> list[Result]:
        def companions(order: Order) -> tuple[int | None, float]:
            sent = order.instruction
            return sent.ctm_import if isinstance(sent, Undo) else None, order.received

        for (undone, _), alike in groupby(orders, companions):
            if undone is not None:
                self._undo([*alike], undone)
            else:
                for order in alike:
                    self._obey(order)
        return [Result(None, "applied") for _ in orders]

    def _obey(self, order: Order) -> None:
        decision, (instruction, offset, received) = self._decision, order
        match instruction:
            case Enrol(learner=learner, cohort=cohort, member=member, name=name):
                if membership.enrol(decision.transaction, instruction, offset, received):
                    entry = ledger.Enrolment(
                        *_stamp(decision, order), learner, cohort, member, name
                    )
                    _enter(decision, entry, learner, self._tenant)
            case Erase(learner=learner):
                self._erase(order, learner.encode())
            case ClearTenant() if self._tenant:
                # No ledger entry is needed: a rebuild lists only what unerased learners bring.
                membership.clear_tenant(decision.transaction, self._tenant)

    def _undo(self, orders: list[Order], number: int) -> None:
        decision, firsts = self._decision, dict[bytes, Order]()
        for order in orders:
            firsts.setdefault((order.instruction.learner or "").encode(), order)
        offsets = {learner: order.offset for learner, order in firsts.items()}
        scoring = decision.scoring.of(self._tenant) if self._tenant else decision.scoring
        done = undo.undo(self._transaction, scoring, number, offsets, orders[0].received)
        for learner, events in done.items():
            entry = ledger.Undone(*_stamp(decision, firsts[learner]), learner.decode(), number)
            _enter(decision, entry, entry.learner, self._tenant)
            decision.publish(events)

    def _erase(self, order: Order, learner: bytes) -> None:
        decision = self._decision
        mark, offsets = membership.erase(self._transaction, learner, order.received)
        digest = ledger.learner_digest(name := learner + suffix(self._tenant))
        entry = ledger.Erasure(*_stamp(decision, order), digest, mark.until, mark.ahead)
        _enter(decision, entry, None, self._tenant)
        for earlier in offsets:
            decision.parcel(Topic.SCORES).add(entry_key(earlier, name), None)
        # Whoever sees this entry removes what lies outside the partition, such as dead letters.
        decision.parcel(Topic.CONTROL, 0).add(b"erasing:" + digest.encode(), encode(order.offset))
