"""Dead letters: listing them, sending them again, and removing them."""

import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.verdict import Verdict, derived_id
from ctm_stream.ingest.requests import read_request
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import Response, encode
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.messages.outgoing import MESSAGE_FORMAT, DeadLetter
from ctm_stream.messages.paging import read_cursor, write_cursor
from ctm_stream.messages.receipts import Receipt
from ctm_stream.ports import Log, Parcel, Topic, scan
from ctm_stream.scoring.batch import fill_ids

_decode = msgspec.json.Decoder(DeadLetter).decode
_LEARNER = re.compile(r'learner["\']?\s*[:=]\s*("(?:[^"\\]|\\.)*"|\'[^\']*\'|[^\s,}]+)', re.I)


class Letter(DeadLetter, kw_only=True):
    id: str


class Letters(Struct):
    dead_letters: list[Letter]
    total: int
    next: str | None


class Resend(Struct, forbid_unknown_fields=True):
    id: str
    response: dict[str, Any] | None = None
    """A corrected response, to send in place of the letter's body."""


async def _records(log: Log, start: int = 0) -> AsyncGenerator[tuple[int, str, bytes | None], None]:
    async with aclosing(scan(log, Topic.DEAD_LETTERS, {0: start})) as batches:
        async for _, records in batches:
            for record in records:
                yield record.offset, (record.key or b"").decode(), record.value


def _letter(letter_id: str, value: bytes) -> Letter:
    return Letter(**msgspec.structs.asdict(_decode(value)), id=letter_id)


async def listed(log: Log, cursor: str | None = None, limit: int = 100) -> Letters:
    """Newest first. Kafka keeps a removed letter for a while, so the whole topic is read."""
    (below,) = read_cursor(cursor, 1)
    places: dict[str, int] = {}
    async for offset, letter_id, value in _records(log):
        if value is None:
            places.pop(letter_id, None)
        else:
            places.setdefault(letter_id, offset)
    left = [offset for offset in reversed(places.values()) if not cursor or offset < below]
    page, letters = set(left[:limit]), []
    if page:
        async with aclosing(_records(log, min(page))) as records:
            async for offset, letter_id, value in records:
                if offset > left[0]:
                    break
                if value and offset in page:
                    letters.append(_letter(letter_id, value))
    following = write_cursor(left[limit - 1]) if len(left) > limit else None
    return Letters(letters[::-1], len(places), following)


async def matching(log: Log, wanted: Callable[[Letter], bool]) -> dict[str, Letter]:
    found: dict[str, Letter] = {}
    async for _, letter_id, value in _records(log):
        if value is None:
            found.pop(letter_id, None)
        elif wanted(letter := _letter(letter_id, value)):
            found[letter_id] = letter
    return found


def learners_in(letter: DeadLetter) -> set[str]:
    """Whom a letter may be about: its key, and any `learner` in a body that need not be JSON."""
    names = {letter.key} if letter.key else set()
    for written in _LEARNER.findall(letter.body):
        names.add(written.strip("\"'"))
        with suppress(msgspec.DecodeError):
            names.add(msgspec.json.decode(written, type=str))
    return names


async def remove(log: Log, ids: Sequence[str]) -> None:
    if ids:
        await log.append(
            [Parcel(Topic.DEAD_LETTERS, 0, [*map(str.encode, ids)], [None] * len(ids))]
        )


async def resend(sender: Sender, orders: Sequence[Resend]) -> list[Receipt]:
    """Sends each letter that is now a good response, and removes it. The others stay."""
    log, ids = sender.backend.log, {order.id for order in orders}
    letters = await matching(log, lambda letter: letter.id in ids)
    bodies = {
        row: letters[order.id].body.encode() if order.response is None else encode(order.response)
        for row, order in enumerate(orders)
        if order.id in letters
    }
    read = dict(zip(bodies, read_request([*bodies.values()], sender.control), strict=True))
    refused: dict[int, Receipt] = {}
    good: list[Response] = []
    for row, order in enumerate(orders):
        found = read.get(row, InputError("There is no such dead letter"))
        if isinstance(found, InputError):
            refused[row] = Receipt("rejected", error=str(found))
        else:
            fill_ids([found.response])
            found.response.id = found.response.id or f"letter@{order.id}"
            good.append(found.response)
    receipts = iter(await sender.send(good, wait=True))
    await remove(log, [order.id for row, order in enumerate(orders) if row not in refused])
    return [refused.get(row) or next(receipts) for row in range(len(orders))]


async def keep_rejected(log: Log, source: str, verdicts: Sequence[Verdict], now: float) -> None:
    """Their sender is told nothing. Only what was understood is kept: the rest may name people."""
    parcel = Parcel(Topic.DEAD_LETTERS, 0)
    for verdict in verdicts:
        learner = verdict.known.get("learner")
        body = encode(verdict.known | ({"id": verdict.id[:MAX_TEXT]} if learner else {})).decode()
        reason = f"{source}: {verdict.reason}"
        letter = DeadLetter(MESSAGE_FORMAT, reason, -1, -1, now, learner, body, truncated=True)
        parcel.add(derived_id(verdict.id, verdict.known).encode(), encode(letter))
    if verdicts:
        await log.append([parcel])
