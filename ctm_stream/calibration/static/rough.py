"""The rough fits before the last one. They settle the scale, the groups, the reversed items,
the dispersions and the grid.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.scale import priors_of_histories
from ctm_stream.calibration.static.design import Design, Runs
from ctm_stream.calibration.static.em import maximise
from ctm_stream.calibration.static.estep import left_out
from ctm_stream.calibration.static.groups import IMAGINED_LEARNERS, Grouping
from ctm_stream.calibration.static.population import beta_with, pooled
from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.calibration.static.screen import Trend, dispersions, trend
from ctm_stream.calibration.static.setup import Settings, anchored_skills, begin, frame_of, regrid
from ctm_stream.model.bank import REVERSED, Bank, Prior
from ctm_stream.model.levels import score_moments
from ctm_stream.numerics.arrays import Bools, Floats

_ROUGH = 0.3
_SCREENINGS = 8
_AMPLE_ANSWERS = 20_000
"""So many give an item's correlation to within 0.007, and its dispersion to within 1%."""
_DISPERSION_SETTLED = 0.05
_HOLDS_THE_SCALE = 0.25
"""The share of a skill's learners who are in its reference groups."""
_NEARLY_ALL = 0.9
_LEAST_VARIANCE = 0.02**2


class Screened(NamedTuple):
    whole: Problem
    """With all the items in it, the reversed ones too."""
    point: Floats
    reverse: Bools
    trends: Trend


class Climb:
    """Runs EM within the settings' budget of rounds, and reports progress."""

    def __init__(self, settings: Settings, progress: Callable[[float], None]) -> None:
        self._settings, self._progress, self._steps = settings, progress, itertools.count(1)
        self.rounds = 0

    def roughly(self, problem: Problem, point: Floats) -> State:
        return self._run(problem, point, _ROUGH, (self._settings.rounds - self.rounds) // 4)[0]

    def fully(self, problem: Problem, point: Floats) -> tuple[State, bool]:
        left = self._settings.rounds - self.rounds
        return self._run(problem, point, self._settings.tolerance, left)

    def _run(
        self, problem: Problem, point: Floats, tolerance: float, rounds: int
    ) -> tuple[State, bool]:
        state, used, converged = maximise(problem, point, tolerance, rounds, self._tick)
        self.rounds += used
        return state, converged

    def _tick(self) -> None:
        self._progress(0.9 - 13.5 / (15 + next(self._steps)))


def screen(
    design: Design, frame: Bank, settings: Settings, groups: Grouping, climb: Climb
) -> Screened:
    """Fit roughly, and again for as long as that changes which items count and how much."""
    new = np.arange(len(design.items)) >= len(frame.items)
    reverse = np.zeros_like(new)
    reverse[~new] = [REVERSED in item.flags for item in frame.items]

    def start() -> tuple[Problem, Floats]:
        shares = _true_shares(design, frame, settings, groups, reverse, climb)
        return _grouped(design, frame, settings, groups, reverse, shares, climb)

    whole, point = start()
    for screening in range(1, _SCREENINGS + 1):
        problem = whole.without(reverse)
        state = climb.roughly(problem, point)
        point = state.point
        grid = problem.table(point), problem.weights(point), problem.population.nodes
        runs = _ample(whole.runs, len(new))
        counted = runs.keeping(~reverse[runs.item])
        rest = left_out(runs, counted, *grid, ~reverse)
        trends = trend(runs, rest.mastery, whole.copies)
        whole = replace(whole, population=regrid(problem, state, frame, settings))
        if screening == _SCREENINGS:
            break
        found = np.where(new, trends.reversed, reverse)
        if (found != reverse).any():
            reverse = found
            whole, point = start()
            continue
        partial = new & ~reverse & (whole.top == 1)
        weight = 1 / dispersions(runs, rest, partial)
        change = np.log(np.where(partial, weight / whole.weight, 1.0))
        if abs(change).max() <= _DISPERSION_SETTLED:
            break
        # A noisier item makes the others look steadier, so a whole step would overshoot.
        moved = np.where(weight == 1, 1.0, whole.weight * np.exp(0.8 * change))
        whole = replace(whole, weight=np.where(partial, moved, whole.weight))
    return Screened(whole, point, reverse, trends)


def _ample(runs: Runs, items: int) -> Runs:
    """All the runs, or a sample of them that leaves every item plenty of answers."""
    counts = runs.counts(items)
    share = _AMPLE_ANSWERS / counts[counts > 0].min()
    if share > 0.5:
        return runs
    return runs.chosen(np.flatnonzero(np.random.default_rng(0).random(len(runs.weight)) < share))


def _true_shares(
    design: Design, frame: Bank, settings: Settings, groups: Grouping, reverse: Bools, climb: Climb
) -> list[Prior]:
    """Per skill, the distribution of the learners' true shares right. Empty if it is not needed.

    Where everyone took the same items it follows from the answers' moments. Otherwise those would
    mislead (an adaptive test leaves everyone half right), and a Rasch fit gives it.
    """
    wanted = settings.priors_for(frame.model).from_answers and frame.model != "rasch"
    if not wanted or anchored_skills(design, frame).all():
        return []
    runs, skills, items = design.with_items(~reverse).runs, len(design.skills), len(design.items)
    takers = np.bincount(design.skill, np.diff(runs.start) > 0, skills)
    expected = runs.by_item(takers[design.skill], items) / np.maximum(runs.counts(items), 1)
    if len(runs.item) >= _NEARLY_ALL * (expected @ design.copies):
        return priors_of_histories(runs.start, runs.item, runs.score, design.skill, skills)
    plain = Settings()
    rasch = screen(replace(design, runs=runs), frame_of("rasch", plain, None), plain, groups, climb)
    shares = _shares_right(rasch.whole.without(rasch.reverse), rasch.point, groups)
    members = [np.flatnonzero(groups.skill == n) for n in range(skills)]
    return [
        pooled([shares[n] for n in rows], groups.size[rows] * 1.0) if len(rows) else Prior()
        for rows in members
    ]


def _shares_right(problem: Problem, point: Floats, groups: Grouping) -> list[Prior]:
    """Per group, the Beta distribution of its expected share right on its skill's items."""
    from scipy.sparse import csr_array  # Slow to import, and seldom needed.

    runs, table, weights = problem.runs, problem.table(point), problem.weights(point)
    ends = groups.skill[runs.group][runs.run], runs.item
    answers = csr_array((runs.weight[runs.run], ends), (groups.skill.max() + 1, len(table.top)))
    totals = answers.sum(1)[groups.skill]
    curves = (answers @ score_moments(table.chance, table.top)[0])[groups.skill]
    curves /= np.maximum(totals, 1)[:, None]
    means = (weights * curves).sum(1)
    variances = np.maximum((weights * (curves - means[:, None]) ** 2).sum(1), _LEAST_VARIANCE)
    return [
        beta_with(mean, variance) if total else Prior()
        for mean, variance, total in zip(means.tolist(), variances.tolist(), totals, strict=True)
    ]


def _grouped(
    design: Design,
    frame: Bank,
    settings: Settings,
    groups: Grouping,
    reverse: Bools,
    shares: list[Prior],
    climb: Climb,
) -> tuple[Problem, Floats]:
    """The problem with a distribution for each group, and a point to start from.

    Anchors hold their skill's scale, and all its groups are free. On any other skill the
    reference groups hold it: they stay where a fit with one distribution for all has put them.
    """
    pool, point = begin(design, frame, settings, reverse, shares)
    anchored, rasch = anchored_skills(design, frame)[groups.skill], frame.model == "rasch"
    alone = np.bincount(groups.skill)[groups.skill] == 1
    several = not (alone | anchored).all() or (rasch and len(alone) > 1)
    if several:
        point = climb.roughly(pool.without(reverse), point).point
    starts = point[pool.groups][groups.skill * (not rasch or bool(frame.items))]
    point = np.concatenate([point[pool.items], starts])

    # First place the groups, with the items held.
    free, loose = np.zeros(point.shape, np.bool_), (anchored | ~alone) & (groups.size > 0)
    free[pool.groups, 0], free[pool.groups, 1] = loose, loose | rasch
    one_group = len(alone) == len(design.skills) == 1
    whole = replace(
        pool,
        runs=pool.runs if one_group else design.runs._replace(group=groups.of_run).merged()[0],
        imagined=starts[:, :2].copy(),
        imagined_learners=IMAGINED_LEARNERS * (len(alone) > 1 or bool(frame.items)),
        free=free,
    )
    if several:
        point = climb.roughly(whole.without(reverse), point).point

    free = np.concatenate([pool.free[pool.items], free[pool.groups]])
    held = groups.references(0.0 if rasch else _HOLDS_THE_SCALE) & ~anchored
    free[pool.groups][held] = False
    if rasch:  # Its slopes give the unit, so one group's mean of 0 is all that is held.
        free[pool.groups][held, 1], point[pool.groups][held, 0] = True, 0.0
    whole = replace(whole, free=free)
    if several and shares and not frame.is_logistic:
        # One distribution for all misplaces groups that took different forms. Now that each has
        # its own, the references can move to their true shares right.
        problem, moved = whole.without(reverse), held & ~alone
        point = climb.roughly(problem, point).point.copy()
        absolute = whole.population.shapes(_shares_right(problem, point, groups))
        point[whole.groups][moved, :2] = absolute[moved]
    return whole, point
