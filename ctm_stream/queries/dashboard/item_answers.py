"""How learners did on each item: their first answers, read from a bounded sample of histories."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ctm_stream.model.effort import unaided
from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.model.responses import text_key
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.nearby import nearby
from ctm_stream.queries.dashboard.option_names import Place
from ctm_stream.queries.reading import Reading
from ctm_stream.queries.together import Together
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads

MOST_LEARNERS, MOST_ANSWERS = 1500, 200_000
_MOST_PAGES = 48
"""Of the lists of learners that the sample is drawn from."""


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


def _read(
    names: list[bytes], import_number: int | None, store: Together, scoring: Scoring
) -> ItemAnswers:
    """Learners are taken in the order of their hashes. Histories do not go stale."""
    listed, sampled = store.listed(names, _MOST_PAGES)
    chosen = {name.encode(): listed[name] for name in sorted(listed, key=text_key)[:MOST_LEARNERS]}
    transaction = store.of_learners(chosen)
    heads = Heads.load(transaction, [*chosen])
    counts = heads.rows["count"].astype(np.int64)
    taken = int((counts.cumsum() - counts).searchsorted(MOST_ANSWERS))
    stored = timeline.applied(transaction, heads, np.arange(taken))
    responses, model = timeline.named(transaction, scoring, heads, stored), scoring.model

    variants, items, skills = dict[str, int](), dict[str, int](), dict[tuple[str, ...], int]()
    numbers = [
        (
            variants.setdefault(each.item, len(variants)),
            items.setdefault(each.in_bank, len(items)),
            skills.setdefault(each.skills, len(skills)),
            model.item_row(each.item, each.skills, each.family),
            model.skill_row(each.skills[0]),
            each.item == each.in_bank,
        )
        for each in responses.labels
    ]
    variant, item, skill, item_row, skill_row, is_alone = np.array(numbers, int).reshape(-1, 6).T
    _, first = number_pairs(responses.learner, variant[responses.label])
    learner, label, score = responses.learner[first], responses.label[first], responses.score[first]
    alone = unaided(score, responses.hints[first])
    shown = nearby(model, learner, skill[label], item_row[label], skill_row[label], alone)
    imported = responses.label[responses.ctm_import == (import_number or -1)]
    return ItemAnswers(
        items=items,
        item=item[label],
        score=score,
        choice=responses.choice[first] * is_alone[label],
        partition=np.array([*chosen.values()], int)[learner],
        offset=stored.answers["offset"][first],
        mastery=shown.mastery,
        unaided=alone,
        expected=shown.chance,
        learners=int(np.count_nonzero(np.bincount(learner))),
        sampled=sampled or taken < len(listed),
        in_import={responses.labels[each].in_bank for each in np.unique(imported).tolist()},
    )


async def item_answers(
    reading: Reading, cohorts: Sequence[str] | None, import_number: int | None = None
) -> ItemAnswers:
    """From these cohorts' learners. With None it is from the import's, or else from all."""
    if cohorts is not None:
        names = [*map(keys.members, cohorts)]
    else:
        names = [keys.LEARNERS if import_number is None else keys.imported(import_number)]
    return await reading.together(partial(_read, names, import_number))
