"""Items for their authors: what is flagged, each curve, its change, and how learners did."""

import asyncio
import math
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.model.bank import FEW_ANSWERS, REVERSED, UNCALIBRATED, Bank, Item
from ctm_stream.model.levels import expected_scores
from ctm_stream.queries import banks, items
from ctm_stream.queries.dashboard import item_figures
from ctm_stream.queries.dashboard.item_answers import item_answers
from ctm_stream.queries.dashboard.item_figures import Group, Level, Option
from ctm_stream.queries.reading import Reading
from ctm_stream.reports.findings import MISKEYED, Finding, reason_for, words_for

Order: TypeAlias = Literal["flagged", "changed", "hardest", "name"]
PAGE = 12
_MOST_OPTIONS = 8
_THETA = np.linspace(0, 1, 41)
_WAITING = {FEW_ANSWERS, UNCALIBRATED}
"""Flags that more answers will mend."""


class Version(Struct):
    parameters: dict[str, float]
    curve: list[float]
    """At equal steps of mastery from 0 to 1."""


class Flag(Struct):
    flag: str
    words: str
    reason: str
    serious: bool


class Card(Struct):
    item: items.ItemRow
    is_shared: bool
    """Whether it is the operator's and the reader a tenant, who then may not retire it."""
    skills: list[str]
    """By their names in the curriculum."""
    flags: list[Flag]
    now: Version | None
    before: Version | None
    shift: float | None
    """The largest gap between the two curves."""
    answers: int
    """This and the rest are of first answers."""
    mean_score: float | None
    groups: list[Group]
    top_level: int
    """Of a graded item, and otherwise 0."""
    levels: list[Level]
    options: list[Option]
    other_choices: int
    """Answers whose option is too rare to be listed."""


class Cards(Struct):
    bank_version: int
    versions: list[int]
    """The other banks that have been live, newest first."""
    against: int | None
    items: int
    flagged: int
    waiting: int
    retired: int
    matching: int
    page: int
    pages: int
    cards: list[Card]
    learners: int
    sampled: bool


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


def _in_counting_order(text: str) -> list[str]:
    """A key that sorts q2 before q10."""
    parts = re.split(r"(\d+)", text.casefold())
    parts[1::2] = [f"{len(digits):04}{digits}" for digits in parts[1::2]]
    return parts


def _plain(text: str) -> str:
    """For searching: without capitals, accents or underscores."""
    letters = text if text.isascii() else unicodedata.normalize("NFKD", text)
    return re.sub("[\u0300-\u036f]", "", letters).casefold().replace("_", " ")


def _rank(flag: str) -> int:
    return Finding(flag, "").rank


def _flags(row: items.ItemRow, options: Sequence[Option]) -> list[str]:
    """The worst first. Three wrong answers out of three are no reason to doubt an item."""
    few = FEW_ANSWERS in row.flags and REVERSED not in row.flags
    flags = [FEW_ANSWERS] if few else [*row.flags]
    return sorted(flags + [MISKEYED] * any(each.is_likely_key for each in options), key=_rank)


def _listed(options: Sequence[Option]) -> list[Option]:
    """The keys and the commonest of the others, by name."""
    ranked = sorted(options, key=lambda each: (each.is_key or each.is_likely_key, each.answers))
    kept = ranked[::-1][:_MOST_OPTIONS]
    return sorted(kept, key=lambda each: (each.name is None, _in_counting_order(each.name or "")))


async def cards(
    reading: Reading,
    control: Control,
    cohorts: Sequence[str] | None,
    *,
    search: str = "",
    order: Order = "flagged",
    against: int | None = None,
    page: int = 0,
) -> Cards:
    """The figures are from these cohorts' learners, or with None from all.

    `against` is the bank to compare with. By default it is the one that was live before.
    """
    listed = await items.items(reading, control, limit=sys.maxsize)
    answers = await item_answers(reading, cohorts)
    history = (each for each in reversed(control.activations.values()) if each.items)
    versions = [*{a.bank_version: None for a in history if a.bank_version != listed.bank_version}]
    against = against if against in versions else next(iter(versions), None)
    scoring, tenant = await control.scoring(control.latest.number), control.tenant
    curriculum = scoring.snapshot.curriculum
    live = await banks.bank(control, listed.bank_version)
    earlier = Bank() if against is None else await banks.bank(control, against)

    def arrange() -> Cards:
        now, before, wanted = _Curves(live), _Curves(earlier), _plain(search).strip()
        shifts, options = now.shifts(before), item_figures.options(answers)
        flags = {row.item: _flags(row, options.get(row.item, ())) for row in listed.items}
        counts = np.bincount(answers.item, minlength=len(answers.items))
        totals = np.bincount(answers.item, answers.score, len(answers.items))
        means = {name: float(totals[at] / counts[at]) for name, at in answers.items.items()}

        def is_flagged(row: items.ItemRow) -> bool:
            return not row.retired and not _WAITING.issuperset(flags[row.item])

        def place(row: items.ItemRow) -> tuple[float, list[str]]:
            first = 0.0
            if order == "changed":
                first = -shifts.get(row.item, -1)
            elif order == "hardest":
                first = means.get(row.item, math.inf)
            elif order == "flagged":
                first = _rank(flags[row.item][0]) if is_flagged(row) else math.inf
            return first, _in_counting_order(row.name or row.item)

        def matches(row: items.ItemRow) -> bool:
            own = flags[row.item]
            skills = *row.skills, *map(curriculum.name, row.skills)
            states = ["flagged"] * is_flagged(row) + ["retired"] * row.retired
            texts = row.item, row.name or "", *skills, *own, *map(words_for, own), *states
            return wanted in _plain("\n".join(texts))

        def card(row: items.ItemRow) -> Card:
            name, rows = row.item, answers.rows_of(row.item)
            item = now.item(name) or Item(id=name, alpha=1, beta=0)
            every = options.get(name, [])
            shown = _listed(every)
            return Card(
                item=row,
                is_shared=bool(tenant) and scoring.sharing.item(name, tenant) == name,
                skills=[*map(curriculum.name, row.skills)],
                flags=[
                    Flag(flag, words_for(flag), reason_for(flag, item), flag not in _WAITING)
                    for flag in flags[name]
                ],
                now=now.version(name),
                before=before.version(name),
                shift=shifts.get(name),
                answers=len(rows),
                mean_score=means.get(name),
                groups=item_figures.groups(answers, rows),
                top_level=len(item.steps),
                levels=item_figures.levels(answers.score[rows], len(item.steps)),
                options=shown,
                other_choices=sum(x.answers for x in every) - sum(x.answers for x in shown),
            )

        chosen = sorted(filter(matches, listed.items) if wanted else listed.items, key=place)
        pages = max(1, math.ceil(len(chosen) / PAGE))
        at = min(page, pages - 1)
        return Cards(
            bank_version=listed.bank_version,
            versions=versions[:100],
            against=against,
            items=listed.total,
            flagged=sum(map(is_flagged, listed.items)),
            waiting=sum(not _WAITING.isdisjoint(own) for own in flags.values()),
            retired=sum(row.retired for row in listed.items),
            matching=len(chosen),
            page=at,
            pages=pages,
            cards=[*map(card, chosen[at * PAGE :][:PAGE])],
            learners=answers.learners,
            sampled=answers.sampled,
        )

    return await asyncio.to_thread(arrange)
