"""Items for their authors: what is flagged, each curve, its change, and how learners did."""

import asyncio
import math
import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.model.bank import FEW_ANSWERS, REVERSED, UNCALIBRATED, Bank, Item
from ctm_stream.model.levels import expected_scores
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.queries import banks, items
from ctm_stream.queries.dashboard.traces import Replay, replay_some
from ctm_stream.queries.reading import Reading
from ctm_stream.reports.findings import Finding, reason_for

Order: TypeAlias = Literal["flagged", "changed", "name"]
PAGE = 12
_THETA = np.linspace(0, 1, 41)
_WAITING = {FEW_ANSWERS, UNCALIBRATED}
_REPLAYED_ANSWERS = 200_000
_GROUPS, _SMALLEST_GROUP = 6, 15
_Z = 1.645


class Group(Struct):
    """First tries at an item by learners of about the same mastery."""

    mastery: float
    answers: int
    score: float
    lower: float
    upper: float
    """Wilson's 90% interval for `score`."""
    predicted: float


class Observed(NamedTuple):
    places: dict[str, int]
    starts: Ints
    """An item's answers are the rows from `starts[place]` up to the next start."""
    rows: Floats
    """Mastery before, score and prediction; by item, then by mastery."""
    learners: int
    sampled: bool

    def groups(self, item: str) -> list[Group]:
        if (place := self.places.get(item)) is None:
            return []
        rows = self.rows[self.starts[place] : self.starts[place + 1]]
        count = min(_GROUPS, max(1, len(rows) // _SMALLEST_GROUP))
        return [_group(part) for part in np.array_split(rows, count) if len(part)]


class Version(Struct):
    parameters: dict[str, float]
    curve: list[float]
    """At equal steps of mastery from 0 to 1."""


class Card(Struct):
    item: items.ItemRow
    findings: list[Finding]
    now: Version | None
    before: Version | None
    shift: float | None
    """The largest gap between the two curves."""
    groups: list[Group]


class Cards(Struct):
    bank_version: int
    versions: list[int]
    """The other banks that have been live, newest first."""
    against: int | None
    items: int
    flagged: int
    waiting: int
    matching: int
    page: int
    pages: int
    cards: list[Card]
    learners: int
    sampled: bool


def _group(rows: Floats) -> Group:
    n, (mastery, score, predicted) = len(rows), rows.mean(0).tolist()
    centre = (score + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    reach = _Z * math.sqrt(score * (1 - score) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Group(mastery, n, score, centre - reach, centre + reach, predicted)


def _observed(replays: list[Replay], sampled: bool) -> Observed:
    places: dict[str, int] = {}
    parts = [np.empty((0, 4))]
    for each in replays:
        place = np.array([places.setdefault(item, len(places)) for item in each.items])[each.item]
        parts.append(np.column_stack([place, each.before, each.score, each.predicted])[~each.retry])
    rows = np.concatenate(parts)
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    starts = rows[:, 0].searchsorted(np.arange(len(places) + 1))
    return Observed(places, starts, rows[:, 1:], len(replays), sampled)


async def observe(reading: Reading, cohorts: Sequence[str] | None) -> Observed:
    """From these cohorts' learners, or with None from all."""
    chosen: Sequence[str | None] = [None] if cohorts is None else cohorts
    return await replay_some(reading, chosen, _REPLAYED_ANSWERS, _observed)


class _Curves:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self.rows = {item.id: row for row, item in enumerate(bank.items)}
        self.chance = expected_scores(bank, _THETA)

    def item(self, name: str) -> Item | None:
        return self._bank.items[self.rows[name]] if name in self.rows else None

    def version(self, name: str) -> Version | None:
        if (item := self.item(name)) is None:
            return None
        curve = self.chance[self.rows[name]].round(4).tolist()
        return Version(items.parameters(self._bank, item), curve)

    def shifts(self, other: "_Curves") -> dict[str, float]:
        both = [name for name in self.rows if name in other.rows]
        ours, theirs = (each.chance[[each.rows[name] for name in both]] for each in (self, other))
        return dict(zip(both, np.abs(ours - theirs).max(axis=1).tolist(), strict=True))


def _flags(row: items.ItemRow) -> tuple[str, ...]:
    """Three wrong answers out of three are no reason to doubt an item."""
    return (FEW_ANSWERS,) if FEW_ANSWERS in row.flags and REVERSED not in row.flags else row.flags


def _findings(row: items.ItemRow, item: Item | None) -> list[Finding]:
    flags = _flags(row)
    item = item or Item(id=row.item, alpha=1, beta=0)
    return sorted((Finding(flag, reason_for(flag, item)) for flag in flags), key=lambda f: f.rank)


async def cards(
    reading: Reading,
    control: Control,
    observed: Observed,
    *,
    search: str = "",
    order: Order = "flagged",
    against: int | None = None,
    page: int = 0,
) -> Cards:
    """`against` is the bank to compare with. By default it is the one that was live before."""
    listed = await items.items(reading, control, limit=sys.maxsize)
    history = (each for each in reversed(control.activations.values()) if each.items)
    versions = [*{a.bank_version: None for a in history if a.bank_version != listed.bank_version}]
    against = against if against in versions else next(iter(versions), None)
    live = await banks.bank(control, listed.bank_version)
    earlier = Bank() if against is None else await banks.bank(control, against)

    def arrange() -> Cards:
        now, before, wanted = _Curves(live), _Curves(earlier), search.casefold()
        shifts = now.shifts(before)

        def place(row: items.ItemRow) -> float:
            if order == "changed":
                return -shifts.get(row.item, -1)
            ranks = [Finding(flag, "").rank for flag in _flags(row) if flag not in _WAITING]
            return min(ranks, default=math.inf) if order == "flagged" else 0

        def matches(row: items.ItemRow) -> bool:
            texts = row.item, row.name or "", *row.skills, *_flags(row)
            return any(wanted in text.casefold() for text in texts)

        chosen = sorted(filter(matches, listed.items), key=place)
        pages = max(1, math.ceil(len(chosen) / PAGE))
        at = min(page, pages - 1)
        return Cards(
            bank_version=listed.bank_version,
            versions=versions[:100],
            against=against,
            items=listed.total,
            flagged=sum(not _WAITING.issuperset(_flags(row)) for row in listed.items),
            waiting=sum(UNCALIBRATED in row.flags for row in listed.items),
            matching=len(chosen),
            page=at,
            pages=pages,
            cards=[
                Card(
                    row,
                    _findings(row, now.item(row.item)),
                    now.version(row.item),
                    before.version(row.item),
                    shifts.get(row.item),
                    observed.groups(row.item),
                )
                for row in chosen[at * PAGE :][:PAGE]
            ],
            learners=observed.learners,
            sampled=observed.sampled,
        )

    return await asyncio.to_thread(arrange)
