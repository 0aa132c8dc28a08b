"""Responses grouped for a static fit: one run of answers for each learner, sitting and skill."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ctm_stream.model.bank import EMPTY_BANK, Bank
from ctm_stream.model.effort import as_evidence
from ctm_stream.model.responses import GENERAL, Form, Responses
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.numerics.jit import compiled

_MOST_SKILLS = 32


class Runs(NamedTuple):
    """Run r is the answers start[r]:start[r + 1], and stands for weight[r] learners."""

    start: Ints
    item: Ints
    score: Floats
    weight: Floats
    group: Ints
    """Per run: which distribution of learners it is drawn from. At first, its skill's."""

    @classmethod
    def one(cls, item: Ints, score: Floats) -> "Runs":
        """These answers as a single run."""
        start, group = np.array([0, len(item)]), np.zeros(1, np.int64)
        return cls(start, item.astype(np.int32, copy=False), score, np.ones(1), group)

    @property
    def run(self) -> Ints:
        """Each answer's run."""
        return np.repeat(np.arange(len(self.weight)), np.diff(self.start))

    def by_item(self, values: Floats | Ints, items: int) -> Floats:
        """Per item: the sum, over its answers, of a value that each run has."""
        _add_by_item(self, np.asarray(values, np.float64), sums := np.zeros(items))
        return sums

    def counts(self, items: int) -> Floats:
        """Per item: its answers in these runs, whatever their weights."""
        return self.by_item(np.ones(len(self.weight)), items)

    def keeping(self, answers: Bools) -> "Runs":
        """The same runs with only some of their answers."""
        if answers.all():
            return self
        start = np.concatenate([[0], answers.cumsum()])[self.start]
        return self._replace(start=start, item=self.item[answers], score=self.score[answers])

    def merged(self) -> tuple["Runs", Ints]:
        """Runs with the same group and answers as one, and each run's place among those."""
        _, first, place = np.unique(_digests(self), return_index=True, return_inverse=True)
        if len(first) > 0.9 * len(place):
            return self, np.arange(len(place))
        return self.chosen(first)._replace(weight=np.bincount(place, self.weight) * 1.0), place

    def chosen(self, runs: Ints) -> "Runs":
        lengths = np.diff(self.start)[runs]
        start = np.concatenate([[0], lengths.cumsum()])
        rows = np.repeat(self.start[runs] - start[:-1], lengths) + np.arange(start[-1])
        return Runs(start, self.item[rows], self.score[rows], self.weight[runs], self.group[runs])


@dataclass(frozen=True)
class Design:
    """An answer on several skills is in the run of each, as it updates each in the stream."""

    items: list[str]
    item_skills: list[tuple[str, ...]]
    answers: Ints
    """Per item: the responses that count."""
    right: Floats
    """Per item: the sum of their scores."""
    skills: list[str]
    learner: Ints
    """Per run: an index into the responses' learners. One with no answers has an empty run."""
    sitting: Ints
    """Per run: its `sitting_key`."""
    skill: Ints
    runs: Runs
    form: Form
    learners: list[str]

    @property
    def copies(self) -> Floats:
        """Per item: how many runs one of its answers is in, on average."""
        held = self.runs.counts(len(self.items))
        return np.maximum(held / np.maximum(self.answers, 1), 1.0)

    def with_items(self, keep: Bools) -> Self:
        """The same runs without the answers to the other items."""
        return self if keep.all() else replace(self, runs=self.runs.keeping(keep[self.runs.item]))


def lay_design(
    responses: Responses,
    bank: Bank = EMPTY_BANK,
    catalogue: Mapping[str, tuple[str, ...]] | None = None,
) -> Design:
    """The bank's items come first, in its order, then the other items.

    Retries and rapid guesses are left out.
    """
    responses, _ = as_evidence(responses, bank)
    catalogue, learners = catalogue or {}, responses.learners
    known = {item.id: item.skills for item in bank.items}
    seen: dict[str, dict[str, None]] = {item: {} for item in known}
    for label in responses.labels:
        seen.setdefault(label.in_bank, {}).update(dict.fromkeys(label.skills))
    item_skills = {
        item: tuple(catalogue.get(item) or known.get(item) or sent)[:_MOST_SKILLS]
        for item, sent in seen.items()
    }
    label_skills = [
        dict.fromkeys(catalogue.get(item) or sent or item_skills[item] or (GENERAL,))
        for item, sent in ((label.in_bank, label.skills) for label in responses.labels)
    ]
    skills = list(dict.fromkeys(name for named in label_skills for name in named)) or [GENERAL]
    item_index, skill_index = ({name: n for n, name in enumerate(each)} for each in (seen, skills))
    label_item = np.array([item_index[label.in_bank] for label in responses.labels], np.int32)
    label_skill = np.array(
        [skill_index[name] for named in label_skills for name in named], np.int64
    )
    label_start = np.cumsum([0, *map(len, label_skills)])

    responses, taker_learner, taker_sitting = _by_sitting(responses)

    def grouped(rows: Responses) -> tuple[Ints, Ints, Runs, Ints, Floats, bool]:
        columns = rows.learner, rows.label, rows.score
        sizes = len(rows.learners), len(seen), len(skills)
        # numpy asks for large pages, which makes these far quicker to fill than numba's own.
        links = int(np.bincount(rows.label, minlength=len(label_item)) @ np.diff(label_start))
        # Where no answer changes its place, the runs can share the responses' scores.
        stay = len(skills) == 1 and (rows.learner[:-1] <= rows.learner[1:]).all()
        scores = np.require(rows.score, np.float64, ["C", "W"]) if stay else np.empty(links)
        answers = np.empty(links, np.int32), scores
        return _group(*columns, label_item, label_start, label_skill, *sizes, *answers)

    taker, skill, runs, answers, right, repeats = grouped(responses)
    if repeats or responses.attempt.max(initial=0) > 1:
        from ctm_stream.model.filter.layout import run
        from ctm_stream.model.filter.tables import Model

        retry = run(Model(EMPTY_BANK), responses).outcome.retry
        taker, skill, runs, answers, right, _ = grouped(responses.take(~retry))
    return Design(
        items=list(seen),
        item_skills=[*item_skills.values()],
        answers=answers,
        right=right,
        skills=skills,
        learner=taker_learner[taker],
        sitting=taker_sitting[taker],
        skill=skill,
        runs=runs,
        form=responses.form,
        learners=learners,
    )


def _by_sitting(responses: Responses) -> tuple[Responses, Ints, Ints]:
    """The responses as if each sitting were by other learners, and who and when each of those is.

    A learner's sittings stay in the order in which they were taken.
    """
    count = len(responses.learners)
    if not responses.sitting.any():
        return responses, np.arange(count), np.zeros(count, np.uint32)
    absent = np.flatnonzero(np.bincount(responses.learner, minlength=count) == 0)
    keys = np.concatenate([responses.learner << 32 | responses.sitting, absent << 32])
    pairs, first, place = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort((first, pairs >> 32))
    learner, sitting = pairs[order] >> 32, (pairs[order] & 0xFFFFFFFF).astype(np.uint32)
    names = [responses.learners[n] for n in learner.tolist()]
    taker = np.argsort(order)[place[: len(responses)]]
    return replace(responses, learners=names, learner=taker), learner, sitting


@compiled(reorders=True)
def _group(
    learner: Ints,
    label: Ints,
    score: Floats,
    label_item: Ints,
    label_start: Ints,
    label_skill: Ints,
    learners: int,
    items: int,
    skills: int,
    item: Ints,
    scores: Floats,
) -> tuple[Ints, Ints, Runs, Ints, Floats, bool]:
    """Two counting sorts: by learner, then by skill within each. Also finds any repeated item.

    It fills `item` and `scores`, which become the runs' own.
    """
    ends, in_order = np.zeros(learners + 1, np.int64), True
    for row in range(len(learner)):
        ends[learner[row] + 1] += 1
        in_order &= row == 0 or learner[row - 1] <= learner[row]
    for who in range(learners):  # With np.cumsum, loading this would import scipy.linalg.
        ends[who + 1] += ends[who]
    rows, cursor = np.empty(0 if in_order else len(learner), np.int64), ends.copy()
    for row in range(len(rows)):
        rows[cursor[learner[row]]] = row
        cursor[learner[row]] += 1

    most = min(len(item) + learners, learners * skills)
    run_learner, run_skill = np.empty(most, np.int64), np.zeros(most, np.int64)
    start = np.zeros(most + 1, np.int64)
    answers, right, last_seen_by = np.zeros(items, np.int64), np.zeros(items), np.full(items, -1)
    size, place = np.zeros(skills, np.int64), np.zeros(skills, np.int64)
    runs, repeats = 0, False
    for who in range(learners):
        first = runs
        for turn in range(ends[who], ends[who + 1]):
            row = turn if in_order else rows[turn]
            which = label_item[label[row]]
            repeats |= last_seen_by[which] == who
            last_seen_by[which] = who
            answers[which] += 1
            right[which] += score[row]
            for link in range(label_start[label[row]], label_start[label[row] + 1]):
                if size[label_skill[link]] == 0:
                    run_skill[runs] = label_skill[link]
                    runs += 1
                size[label_skill[link]] += 1
        runs = max(runs, first + 1)
        for run in range(first, runs):
            run_learner[run], place[run_skill[run]] = who, start[run]
            start[run + 1] = start[run] + size[run_skill[run]]
            size[run_skill[run]] = 0
        for turn in range(ends[who], ends[who + 1]):
            row = turn if in_order else rows[turn]
            for link in range(label_start[label[row]], label_start[label[row] + 1]):
                at = place[label_skill[link]]
                item[at], scores[at] = label_item[label[row]], score[row]
                place[label_skill[link]] += 1
    found = Runs(start[: runs + 1].copy(), item, scores, np.ones(runs), run_skill[:runs].copy())
    return run_learner[:runs].copy(), run_skill[:runs].copy(), found, answers, right, repeats


@compiled(allocates=False)
def _add_by_item(runs: Runs, values: Floats, sums: Floats) -> None:
    for run in range(len(values)):
        for at in range(runs.start[run], runs.start[run + 1]):
            sums[runs.item[at]] += values[run]


@compiled(reorders=True)
def _digests(runs: Runs) -> Ints:
    """A 64-bit hash of each run's group and answers, whatever their order."""
    bits, out = runs.score.view(np.int64), runs.group * 0x3C6EF372FE94F82B
    for run in range(len(out)):
        for at in range(runs.start[run], runs.start[run + 1]):
            mixed = (runs.item[at] + 1) * 0x2545F4914F6CDD1D + bits[at]
            for _ in range(3):
                mixed = (mixed ^ ((mixed >> 32) & 0xFFFFFFFF)) * 0x5851F42D4C957F2D
            out[run] += mixed
    return out
