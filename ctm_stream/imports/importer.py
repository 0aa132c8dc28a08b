"""The service's side of an import: planning it, taking its rows, and undoing it."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctm_stream.control.backpressure import check_room
from ctm_stream.errors import InputError
from ctm_stream.formats.tables.table import counted
from ctm_stream.imports import records
from ctm_stream.imports.doubts import check_marks, check_quiz
from ctm_stream.imports.earlier import (
    BEFORE_IMPORTS,
    Overlap,
    Past,
    keys_of,
    learners_of,
    read_overlap,
    read_past,
)
from ctm_stream.imports.outline import ERASED, NEW, REPEAT, Outline, Plan
from ctm_stream.imports.records import Counts, Import, Resemblance, Sent, id_of
from ctm_stream.imports.repeats import Comparison, compare
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import Response, Undo
from ctm_stream.queries.reading import Reading

_UNDONE_AT_ONCE = 500
"""Learners. Live answers get their turn between one lot and the next."""
_NUMBERED_TO_COMPARE = 20
"""A file with no learner column is compared with so many of the latest such files."""


@dataclass(frozen=True)
class Importer:
    sender: Sender
    reading: Reading

    async def begin(self, sent: Outline, *, dry_run: bool = False) -> Plan:
        """Records a new import, unless this is a dry run, and says which rows to send."""
        control = self.sender.control
        check_room(control)
        await control.refresh()
        earlier = records.listed(control)
        taken, number = {0, *(each.number for each in earlier)}, 0
        while number in taken:
            number = secrets.randbits(32)
        record = Import(
            id=id_of(number),
            name=sent.name,
            time=control.clock(),
            state="planned" if dry_run else "sending",
            rows=sent.rows,
            learners=sent.learner_count,
            items=sent.item_count,
            cohort=sent.cohort,
            quiz=sent.quiz,
            first_position=sent.first_position,
            span=sent.span,
            pattern=sent.pattern,
            digest=sent.digest,
        )
        live = [each for each in earlier if each.state != "undone"]
        verdicts = b""
        if sent.again:
            verdicts = bytes([NEW]) * len(sent.compared_rows())
            record.digest = sent.digest and record.id
            record.learner_prefix = f"{record.id}/" if sent.numbered else None
        elif sent.compared:
            verdicts = await self._compare(sent, record, [each for each in live if each.digest])
        overlap = await self._overlap(sent, live)
        if not sent.again:
            check_marks(record, live, overlap)
        if not (sent.same_items or sent.has_item_ids):
            check_quiz(record, live, overlap)
        if not dry_run:
            await records.save(control, record)
        return Plan(record, verdicts, _notes(sent, record, live))

    async def _overlap(self, sent: Outline, live: list[Import]) -> Overlap:
        """Histories are read only if some import has answers from the same period."""
        first, last = sent.span or (np.inf, -np.inf)
        near = [i for i in live if i.span and i.span[0] <= last and first <= i.span[1]]
        if not (near and sent.moments):
            return Overlap(set(), Counter())
        if any(each.state != "scored" for each in near):
            await self.sender.let_scorers_catch_up()
        return await read_overlap(self.reading, sent, near)

    async def _compare(self, sent: Outline, record: Import, live: list[Import]) -> bytes:
        """Each compared row's verdict. Writes what it finds into the record."""
        if any(each.state != "scored" for each in live):
            await self.sender.let_scorers_catch_up()
        same = [each for each in live if each.digest == sent.digest]
        if sent.numbered:
            record.learner_prefix, past, found = await self._whose_numbers(sent, live, same)
        else:
            past, found = await self._against(sent, "", live)

        by_number = {each.number: each for each in live}
        record.holds = [None if each == BEFORE_IMPORTS else id_of(each) for each in found.holds]
        if found.resembles:
            like, equal_rows = by_number.get(found.resembles[0]), found.resembles[1]
            record.resembles = (
                Resemblance(like.id, like.name, equal_rows)
                if like
                else Resemblance(None, None, equal_rows)
            )
        # Sending a file again must not bring back those who were erased since.
        times = [by_number[each].time if each in by_number else 0.0 for each in found.holds]
        since = min(times + [each.time for each in same], default=np.inf)
        erased = past.erased[sent.compared_rows()["learner"]] >= since
        return np.select([found.repeats, erased], [REPEAT, ERASED], NEW).astype(np.uint8).tobytes()

    async def _against(
        self, sent: Outline, prefix: str, live: Sequence[Import]
    ) -> tuple[Past, Comparison]:
        past = await read_past(self.reading, sent, prefix, live)
        found = await asyncio.to_thread(
            lambda: compare(keys_of(sent.compared_rows()), past.imports)
        )
        return past, found

    async def _whose_numbers(
        self, sent: Outline, live: Sequence[Import], same: Sequence[Import]
    ) -> tuple[str, Past, Comparison]:
        """Numbered learners are strangers to all others, unless the file holds an earlier one.

        The first such file keeps the plain numbers, if nobody has them.
        """
        used = [i.learner_prefix for i in reversed(live) if i.learner_prefix is not None]
        own = [i.learner_prefix for i in same if i.learner_prefix is not None]
        plain_is_free = "" not in used
        for prefix in own[:1] or dict.fromkeys([*used[:_NUMBERED_TO_COMPARE], ""]):
            past, found = await self._against(sent, prefix, live)
            if own or found.holds or (not prefix and plain_is_free and not past.any_known):
                return prefix, past, found
        prefix = f"{sent.digest}/"
        return prefix, *await self._against(sent, prefix, live)

    async def send(self, import_id: str, rows: Sequence[Response], *, wait: bool) -> Sent:
        number = (await self._under_way(import_id)).number
        for row in rows:
            if row.id is None:
                raise InputError("Every row of an import needs an `id`")
            row.ctm_import, row.ctm_reply, row.ctm_statement = number, None, False
        receipts = await self.sender.send(rows, wait=wait)
        events = Counter([e.type for each in receipts if each.events for e in each.events])
        return Sent(Counts.of(receipts), events)

    async def finish(self, import_id: str, counts: Counts) -> Import:
        """Records what came of all the rows."""
        record = await self._under_way(import_id, "accepted", "scored")
        record.counts, record.state = counts, "accepted" if counts.accepted else "scored"
        await records.save(self.sender.control, record)
        return record

    async def _under_way(self, import_id: str, *other_states: str) -> Import:
        record = await records.find(self.sender.control, import_id)
        if record.state not in ("sending", *other_states):
            raise InputError(f"The import is {record.state}, so it takes no more rows")
        return record

    async def undo(self, import_id: str) -> Import:
        """Takes out the answers that an import brought. It is safe to do again.

        The import stays `undoing` if the scorers have not done it in time. They still will.
        """
        control = self.sender.control
        record = await records.find(control, import_id)
        check_room(control)
        await self.sender.let_scorers_catch_up()
        record.state = "undoing"
        await records.save(control, record)
        done = True
        # A batch that was on its way may land after the first round.
        while done and (learners := await learners_of(self.reading, record.number)):
            for first in range(0, len(learners), _UNDONE_AT_ONCE):
                some = learners[first : first + _UNDONE_AT_ONCE]
                orders = [Undo(learner, record.number) for learner in some]
                done = (await self.sender.send(orders, wait=done))[0].outcome != "accepted"
        if done:
            record.state = "undone"
            await records.save(control, record)
        return record


def _notes(sent: Outline, record: Import, live: Sequence[Import]) -> list[str]:
    """What a person should know of how the file stands to the earlier ones."""
    notes, names = [], {each.id: f"import {each.id} ({each.name})" for each in live}

    def called(import_id: str | None) -> str:
        return names.get(import_id or "", "what was sent before imports were kept")

    if record.holds:
        held = " and ".join(map(called, record.holds))
        notes.append(f"It holds all of {held}. Those rows are repeats.")
        if record.cohort and any(i.id in record.holds and i.cohort != record.cohort for i in live):
            notes.append(
                f"Repeats put nobody in {record.cohort!r}. To change an import's cohort, undo it "
                "and send it again."
            )
    if like := record.resembles:
        advice = " If it was meant to replace that import, undo that one." if like.id else ""
        notes.append(
            f"It resembles {called(like.id)}, with {counted(like.equal_rows, 'equal row')}, and "
            f"counts as new answers.{advice}"
        )
    if prefix := record.learner_prefix:
        notes.append(f"It names no learners, so they are {prefix}1, {prefix}2 and so on.")
    others = [i for i in live if i.first_position == record.first_position and i.counts.counted]
    if (
        record.first_position
        and others
        and sent.has_item_ids
        and not (record.holds or sent.same_items)
    ):
        notes.append(
            f"Its items are named by position, as those of {called(others[-1].id)} are, so they "
            "are the same items. If it is another quiz, undo it and send it with its quiz's name."
        )
    return notes
