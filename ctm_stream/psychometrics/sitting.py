"""A bank beside responses to it. Nobody learns within a sitting, and each sitting stands alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ctm_stream.calibration.static.design import Design, Runs, lay_design
from ctm_stream.calibration.static.estep import Table, expect
from ctm_stream.calibration.static.groups import IMAGINED_LEARNERS, check_linked, grouping
from ctm_stream.calibration.static.population import Population
from ctm_stream.calibration.static.setup import check_levels
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, Bank, Prior
from ctm_stream.model.levels import ItemCurves
from ctm_stream.model.matrix import ResponsesLike, as_responses
from ctm_stream.model.responses import Form
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.psychometrics.information import values_of


@dataclass(frozen=True, repr=False)
class Sitting:
    bank: Bank
    design: Design
    """Its runs hold only answers to the bank's items, numbered as in the bank."""

    @classmethod
    def of(
        cls,
        bank: Bank,
        responses: ResponsesLike,
        catalogue: Mapping[str, tuple[str, ...]] | None = None,
    ) -> Self:
        design, known = lay_design(as_responses(responses), bank, catalogue), len(bank.items)
        if not known:
            raise InputError("The bank has no items.")
        if design.answers.any() and not design.answers[:known].any():
            raise InputError(
                f"No response is to an item of the bank: the responses have {design.items[known]!r}"
                f", and the bank has {bank.items[0].id!r}."
            )
        check_levels(design, bank)
        if design.sitting.any():  # Cohorts share a prior, so that the same answers score the same.
            by_sitting = grouping(replace(design, form=Form())).of_run
            design = replace(design, runs=design.runs._replace(group=by_sitting))
        return cls(bank, design.with_items(np.arange(len(design.items)) < known))

    def __repr__(self) -> str:
        return f"Sitting({self.bank!r}, {len(self.design.learners):,} learners)"

    @property
    def unknown_items(self) -> list[str]:
        """Items that the bank lacks. Their answers are left out."""
        return self.design.items[len(self.bank.items) :]

    @cached_property
    def values(self) -> Floats:
        return values_of(self.bank)

    @cached_property
    def curves(self) -> ItemCurves:
        return ItemCurves.of(self.bank)

    @cached_property
    def priors(self) -> list[Prior]:
        """Per group of runs: the bank's prior for its skill.

        Where a skill has several sittings, each has its own fitted distribution instead. One prior
        for all would pull them together, and so understate every gain.
        """
        design = self.design
        if not design.sitting.any():
            return [self.bank.prior_of(skill) for skill in design.skills]
        skill = np.zeros(design.runs.group.max() + 1, np.int64)
        skill[design.runs.group] = design.skill
        given = [self.bank.prior_of(design.skills[n]) for n in skill.tolist()]
        return self.refitted(self.counted.merged()[0], given, np.bincount(skill)[skill] > 1)

    def refitted(
        self, runs: Runs, priors: list[Prior], wanted: Bools, imagined: float = IMAGINED_LEARNERS
    ) -> list[Prior]:
        """The same priors, with the wanted ones fitted to their groups of these runs."""
        if not wanted.any():
            return priors
        grid = Population.of(self.bank, 128, priors, reach=7.0)
        table = Table.of(self.curves, grid.points)
        fitted = grid.priors(own_shapes(runs, table, grid, grid.shapes(priors), imagined))
        return [fitted[n] if wanted[n] else given for n, given in enumerate(priors)]

    @cached_property
    def counts(self) -> Bools:
        """Per item: whether its answers move mastery."""
        return np.array([REVERSED not in item.flags for item in self.bank.items])

    @cached_property
    def counted(self) -> Runs:
        return self.design.runs.keeping(self.counts[self.design.runs.item])

    @cached_property
    def fitted_here(self) -> Bools:
        """Per item: whether it was fitted to as many answers as it has here, and so to these."""
        given = np.array([item.answers or -1 for item in self.bank.items])
        return np.asarray(given == self.design.answers[: len(given)])

    def check_linked(self) -> None:
        """Refuse sittings that share no item, unless the bank was fitted to other answers."""
        if self.fitted_here.any():
            check_linked(self.design, ~self.fitted_here)

    def grid(self, count: int) -> tuple[Table, Floats, Floats]:
        """The items' table, each group's prior weights, and the points that both are at."""
        grid = Population.of(self.bank, count, self.priors, reach=8.0)
        weights = grid.weights(grid.shapes(self.priors))
        return Table.of(self.curves, grid.points), weights, grid.points

    def log_likelihood(self, nodes: int = 1024) -> float:
        """The marginal log-likelihood of the answers that count."""
        table, weights, _ = self.grid(nodes)
        return float(expect(self.counted.merged()[0], table, weights)[0])


def own_shapes(
    runs: Runs, table: Table, grid: Population, shapes: Floats, imagined: float = 0.0
) -> Floats:
    """The distribution that fits each group of these runs best, by EM from `shapes`.

    So many `imagined` learners from those first shapes join each group.
    """
    free, joined = np.ones(shapes.shape, np.bool_), imagined * grid.weights(shapes)
    for _ in range(100 if len(runs.item) else 0):
        before = grid.weights(shapes)
        shapes = grid.improved(shapes, expect(runs, table, before)[2] + joined, free)
        if abs(grid.weights(shapes) - before).sum(1).max() < 1e-4:
            break
    return shapes
