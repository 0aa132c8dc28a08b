"""The text of a chosen option, of which a history keeps only a hash."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import combinations
from string import ascii_uppercase
from typing import NamedTuple

from ctm_stream.errors import UnavailableError
from ctm_stream.messages.ledger import Score, decode_entry, split_key
from ctm_stream.model.responses import choice_key
from ctm_stream.ports import Log, Span, Topic

_WINDOW = 1000
"""Ledger entries in one read."""
_PATIENCE_SECONDS = 2.0
_REMEMBERED = 10_000


@cache
def _usual_options() -> dict[int, str]:
    several = [
        gap.join(letters)
        for size in range(2, 7)
        for letters in combinations("ABCDEF", size)
        for gap in ("", ",", ", ", ";", "|")
    ]
    options = [*ascii_uppercase, *map(str, range(-100, 1001)), *several, "Yes", "No"]
    return {choice_key(option): option for option in options}


def option_name(key: int) -> str | None:
    """The option with this `choice_key`, if it is letters, a whole number, yes or no."""
    return _usual_options().get(key)


class Place(NamedTuple):
    """Where a response stood in `ctm.responses`."""

    partition: int
    offset: int


async def _window(log: Log, partition: int, start: int) -> tuple[dict[int, bytes], int]:
    """The entries from `start`, by the offsets of their responses, and where they end."""
    entries = {}
    async with log.read(Topic.SCORES, {partition: start}) as reader:
        for record in (await reader.poll(_PATIENCE_SECONDS, _WINDOW)).get(partition, ()):
            with suppress(ValueError):  # No scorer wrote it.
                if record.value:
                    entries[split_key(record.key or b"")[0]] = record.value
        return entries, await reader.position(partition)


async def _bisect(log: Log, partition: int, span: Span, offset: int) -> dict[int, bytes]:
    """A window with this response's entry, if it has one. The ledger is in the order of offsets."""
    low, high = span
    while low < high:
        start = low if high - low <= _WINDOW else (low + high) // 2
        entries, end = await _window(log, partition, start)
        if offset in entries:
            return entries
        low, high = (low, start) if offset < min(entries, default=0) else (end, high)
    return {}


class WordedOptions:
    """Finds any other option's text in the ledger, from one answer that chose it.

    `log` is the whole installation's, but only the entries that are asked for are decoded.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self._known: dict[tuple[str, int], str] = {}

    async def find(self, wanted: Mapping[tuple[str, int], Place]) -> Mapping[tuple[str, int], str]:
        """By item and `choice_key`. Those that are not found in time are left for the next call."""
        if len(self._known) > _REMEMBERED:
            self._known = {}
        missing = {place: option for option, place in wanted.items() if option not in self._known}
        if missing:
            with suppress(TimeoutError, UnavailableError):
                await asyncio.wait_for(self._look_up(missing), _PATIENCE_SECONDS)
        return self._known

    async def _look_up(self, missing: dict[Place, tuple[str, int]]) -> None:
        spans = await self._log.spans(Topic.SCORES)
        while missing:
            partition, offset = first = min(missing)
            entries = await _bisect(self._log, partition, spans[partition], offset)
            for place in missing.keys() & {Place(partition, each) for each in entries}:
                option, entry = missing.pop(place), decode_entry(entries[place.offset])
                text = entry.choice if isinstance(entry, Score) else None
                if text and choice_key(text) == option[1]:
                    self._known[option] = text
            missing.pop(first, None)
