"""Items for their authors: what is flagged, each curve, its change, and how learners did."""

import asyncio
import math
import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.model.bank import FEW_ANSWERS, REVERSED, UNCALIBRATED, Bank, Item
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.levels import expected_scores
from ctm_stream.queries import items
from ctm_stream.queries.dashboard import item_figures
from ctm_stream.queries.dashboard.item_answers import ItemAnswers, item_answers
from ctm_stream.queries.dashboard.item_figures import Group, Level, Option
from ctm_stream.queries.dashboard.option_names import WordedOptions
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
    title: str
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


def _commonest(options: Sequence[Option]) -> list[Option]:
    """With the keys, however rare those are."""
    ranked = sorted(options, key=lambda each: (each.is_key or each.is_likely_key, each.answers))
    return ranked[-_MOST_OPTIONS:]


def _title(row: items.ItemRow) -> str:
    return row.name or (f"Item {row.item}" if row.item.isdecimal() else row.item)


class Query(NamedTuple):
    search: str = ""
    order: Order = "flagged"
    against: int | None = None
    """The bank to compare with. By default it is the one that was live before."""
    page: int = 0
    import_number: int | None = None
    """Keeps to the items of one import."""


class _Sheet:
    """Every item with what it is sorted and searched by. Only a page of them become cards."""

    def __init__(
        self, rows: list[items.ItemRow], answers: ItemAnswers, now: _Curves, before: _Curves
    ) -> None:
        self._answers, self._now, self._before = answers, now, before
        self._shifts, self._options = now.shifts(before), item_figures.options(answers)
        self.flags = {row.item: _flags(row, self._options.get(row.item, ())) for row in rows}
        counts = np.bincount(answers.item, minlength=len(answers.items)).tolist()
        totals = np.bincount(answers.item, answers.score, len(answers.items)).tolist()
        self._means = {n: totals[at] / counts[at] for n, at in answers.items.items() if counts[at]}

    def is_flagged(self, row: items.ItemRow) -> bool:
        return not row.retired and not _WAITING.issuperset(self.flags[row.item])

    def place(self, order: Order, row: items.ItemRow) -> tuple[float, list[str]]:
        first = 0.0
        if order == "changed":
            first = -self._shifts.get(row.item, -1)
        elif order == "hardest":
            first = self._means.get(row.item, math.inf)
        elif order == "flagged":
            first = _rank(self.flags[row.item][0]) if self.is_flagged(row) else math.inf
        return first, _in_counting_order(row.name or row.item)

    def text(self, row: items.ItemRow, curriculum: Curriculum) -> str:
        """What a search looks in."""
        skills = *row.skills, *map(curriculum.name, row.skills)
        states = ["flagged"] * self.is_flagged(row) + ["retired"] * row.retired
        flags = map(words_for, self.flags[row.item])
        return _plain("\n".join([row.item, _title(row), *skills, *flags, *states]))

    def card(self, row: items.ItemRow, curriculum: Curriculum, is_shared: bool) -> Card:
        name, answers = row.item, self._answers
        rows, every = answers.rows_of(name), self._options.get(name, [])
        item, shown = self._now.item(name) or Item(id=name, alpha=1, beta=0), _commonest(every)
        return Card(
            item=row,
            title=_title(row),
            is_shared=is_shared,
            skills=[*map(curriculum.name, row.skills)],
            flags=[
                Flag(flag, words_for(flag), reason_for(flag, item), flag not in _WAITING)
                for flag in self.flags[name]
            ],
            now=self._now.version(name),
            before=self._before.version(name),
            shift=self._shifts.get(name),
            answers=len(rows),
            mean_score=self._means.get(name),
            groups=item_figures.groups(answers, rows),
            top_level=len(item.steps),
            levels=item_figures.levels(answers.score[rows], len(item.steps)),
            options=shown,
            other_choices=sum(x.answers for x in every) - sum(x.answers for x in shown),
        )


class ItemsView:
    """One tenant's. It keeps banks' curves and options' texts, and reads answers afresh."""

    def __init__(self, reading: Reading, control: Control) -> None:
        self._reading, self._control = reading, control
        self._worded = WordedOptions(control.whole.log)
        self._curves: dict[int | None, _Curves] = {}

    async def cards(self, cohorts: Sequence[str] | None, query: Query) -> Cards:
        """The figures are from these cohorts' learners, or with None from all."""
        control, tenant = self._control, self._control.tenant
        listed = await items.items(self._reading, control, limit=sys.maxsize)
        answers = await item_answers(self._reading, cohorts, query.import_number)
        scoring = await control.scoring(control.latest.number)
        version, curriculum = scoring.snapshot.bank.version, scoring.snapshot.curriculum
        earlier = self._snapshots_of_banks(besides=version)
        against = query.against if query.against in earlier else next(iter(earlier), None)
        curves = await self._curves_of(scoring.number, earlier.get(against or -1))

        def arrange() -> Cards:
            rows, wanted = listed.items, _plain(query.search).strip()
            if query.import_number is not None:
                rows = [row for row in rows if row.item in answers.in_import]
            sheet = _Sheet(rows, answers, *curves)
            chosen = [row for row in rows if not wanted or wanted in sheet.text(row, curriculum)]
            chosen.sort(key=partial(sheet.place, query.order))
            pages = max(1, math.ceil(len(chosen) / PAGE))
            page = min(query.page, pages - 1)
            return Cards(
                bank_version=version,
                versions=[*earlier][:100],
                against=against,
                items=len(rows),
                flagged=sum(map(sheet.is_flagged, rows)),
                waiting=sum(not _WAITING.isdisjoint(own) for own in sheet.flags.values()),
                retired=sum(row.retired for row in rows),
                matching=len(chosen),
                page=page,
                pages=pages,
                cards=[
                    sheet.card(row, curriculum, is_shared(row.item))
                    for row in chosen[page * PAGE :][:PAGE]
                ],
                learners=answers.learners,
                sampled=answers.sampled,
            )

        def is_shared(item: str) -> bool:
            return bool(tenant) and scoring.sharing.item(item, tenant) == item

        found = await asyncio.to_thread(arrange)
        await self._name_options(found.cards, answers)
        return found

    def _snapshots_of_banks(self, besides: int) -> dict[int, int]:
        """By version, the latest first: the last snapshot that had each bank."""
        numbers: dict[int, int] = {}
        for each in reversed(self._control.activations.values()):
            if each.items and each.bank_version != besides:
                numbers.setdefault(each.bank_version, each.number)
        return numbers

    async def _curves_of(self, *snapshots: int | None) -> list[_Curves]:
        """None stands for an empty bank."""
        curves = {number: self._curves[number] for number in snapshots if number in self._curves}
        for number in snapshots:
            if number not in curves:
                bank = (await self._control.scoring(number)).snapshot.bank if number else Bank()
                curves[number] = await asyncio.to_thread(_Curves, bank)
        self._curves = curves
        return [curves[number] for number in snapshots]

    async def _name_options(self, cards: list[Card], answers: ItemAnswers) -> None:
        unnamed = {
            (card.item.item, option.choice): option
            for card in cards
            for option in card.options
            if option.name is None
        }
        texts = await self._worded.find({each: answers.place_of(*each) for each in unnamed})
        for each, option in unnamed.items():
            option.name = texts.get(each)
        for card in cards:
            card.options.sort(key=lambda x: (x.name is None, _in_counting_order(x.name or "")))
