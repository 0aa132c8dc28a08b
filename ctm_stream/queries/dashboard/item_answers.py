"""How learners did on each item: their first answers, read from a bounded sample of histories."""

import asyncio
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ctm_stream.model.effort import unaided
from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses, text_key
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.nearby import nearby
from ctm_stream.queries.dashboard.option_names import Place
from ctm_stream.queries.reading import Reading
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys, lists
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

MOST_LEARNERS, MOST_ANSWERS = 1500, 200_000
_MOST_PAGES = 32
"""Of one list of learners in one partition. They are spread over it, from oldest to newest."""


class ItemAnswers(NamedTuple):
    """Each learner's first answer to each item. The arrays have one value for each answer."""

    items: dict[str, int]
    """Each item's number, by its id in the bank."""
    item: Ints
    score: Floats
    choice: Ints
    """A `choice_key`, or 0. It is 0 in a family too, whose members have different options."""
    partition: Ints
    offset: Ints
    mastery: Floats
    """What the learner's answers around this one show."""
    unaided: Floats
    """The part of the score that curves describe."""
    expected: Floats
    learners: int
    sampled: bool
    in_import: set[str]
    """The items that the import which was asked for has answers to."""

    def rows_of(self, item: str) -> Ints:
        return np.flatnonzero(self.item == self.items.get(item, -1))

    def place_of(self, item: str, choice: int) -> Place:
        """Of one answer that made this choice."""
        rows = self.rows_of(item)
        row = rows[self.choice[rows] == choice][0]
        return Place(int(self.partition[row]), int(self.offset[row]))


class _Part(NamedTuple):
    responses: Responses
    offsets: Ints
    model: Model
    sampled: bool


def _listed(transaction: Transaction, names: list[bytes]) -> tuple[list[str], bool]:
    """Learners of these lists in the order of their hashes, and whether some were passed over."""
    wanted, skipped = [], False
    for name, length in zip(names, lists.lengths(transaction, names), strict=True):
        pages = math.ceil(length / lists.PAGE)
        skipped |= pages > _MOST_PAGES
        numbers = np.linspace(0, pages - 1, min(pages, _MOST_PAGES)).round().astype(int)
        wanted += [keys.list_page(number, name) for number in numbers.tolist()]
    found = {each for page in transaction.load(wanted, list[str | None], list) for each in page}
    return sorted(filter(None, found), key=text_key), skipped


def _read(names: list[bytes], partitions: int, transaction: Transaction, scoring: Scoring) -> _Part:
    """One partition's share of the sample. Histories do not go stale, so nobody is rescored."""
    listed, skipped = _listed(transaction, names)
    chosen = listed[: math.ceil(MOST_LEARNERS / partitions)]
    heads = Heads.load(transaction, [*map(str.encode, chosen)])
    counts = heads.rows["count"].astype(np.int64)
    taken = int((counts.cumsum() - counts).searchsorted(MOST_ANSWERS / partitions))
    answers = timeline.applied(transaction, heads, np.arange(taken))
    responses = timeline.named(transaction, scoring, heads, answers)
    return _Part(
        responses, answers.answers["offset"], scoring.model, skipped or taken < len(listed)
    )


def _first_answers(parts: list[_Part], import_number: int | None) -> ItemAnswers:
    model, own = parts[0].model, [part.responses for part in parts]
    labels = [label for responses in own for label in responses.labels]

    def joined(name: str) -> Ints:
        return np.concatenate([getattr(responses, name) for responses in own])

    def renumbered(name: str, sizes: list[int]) -> Ints:
        starts = np.cumsum(sizes) - sizes
        return np.asarray(joined(name) + starts.repeat([*map(len, own)]), np.int64)

    learner = renumbered("learner", [len(responses.learners) for responses in own])
    label = renumbered("label", [len(responses.labels) for responses in own])
    variants, items, skills = dict[str, int](), dict[str, int](), dict[tuple[str, ...], int]()
    numbers = {
        each: (
            variants.setdefault(each.item, len(variants)),
            items.setdefault(each.in_bank, len(items)),
            skills.setdefault(each.skills, len(skills)),
            model.item_row(each.item, each.skills, each.family),
            model.skill_row(each.skills[0]),
        )
        for each in dict.fromkeys(labels)
    }
    table = np.array([*map(numbers.get, labels)], np.int64).reshape(-1, 5)
    variant, item, skill, item_row, skill_row = table.T
    is_alone = np.array([each.item == each.in_bank for each in labels], bool)
    imported = np.unique(label[joined("ctm_import") == import_number]).tolist()
    _, first = number_pairs(learner, variant[label])
    learner, label, score = learner[first], label[first], joined("score")[first]
    alone = unaided(score, joined("hints")[first])
    shown = nearby(model, learner, skill[label], item_row[label], skill_row[label], alone)
    return ItemAnswers(
        items=items,
        item=item[label],
        score=score,
        choice=joined("choice")[first] * is_alone[label],
        partition=np.arange(len(own)).repeat([*map(len, own)])[first],
        offset=np.concatenate([part.offsets for part in parts])[first],
        mastery=shown.mastery,
        unaided=alone,
        expected=shown.chance,
        learners=int(np.count_nonzero(np.bincount(learner))),
        sampled=any(part.sampled for part in parts),
        in_import={labels[each].in_bank for each in imported},
    )


async def item_answers(
    reading: Reading, cohorts: Sequence[str] | None, import_number: int | None = None
) -> ItemAnswers:
    """From these cohorts' learners. With None it is from the import's, or else from all."""
    if cohorts is not None:
        names = [*map(keys.members, cohorts)]
    else:
        names = [keys.LEARNERS if import_number is None else keys.imported(import_number)]
    parts = await reading.everywhere(partial(_read, names, len(reading.partitions)))
    return await asyncio.to_thread(_first_answers, parts, import_number)
