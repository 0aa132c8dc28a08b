"""A bank beside responses to it, taken as one sitting."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ctm_stream.calibration.static.design import Design, Runs, lay_design
from ctm_stream.calibration.static.estep import chances_of, expect
from ctm_stream.errors import InputError
from ctm_stream.model.bank import REVERSED, Bank
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Floats
from ctm_stream.psychometrics.information import prior_grid, values_of


@dataclass(frozen=True)
class Sitting:
    bank: Bank
    design: Design
    """Its runs hold only answers to the bank's items, numbered as in the bank."""

    @classmethod
    def of(
        cls,
        bank: Bank,
        responses: Responses,
        catalogue: Mapping[str, tuple[str, ...]] | None = None,
    ) -> Self:
        design, known = lay_design(responses, bank, catalogue), len(bank.items)
        if not known:
            raise InputError("The bank has no items.")
        if design.answers.any() and not design.answers[:known].any():
            raise InputError(
                f"No response is to an item of the bank: the responses have {design.items[known]!r}"
                f", and the bank has {bank.items[0].id!r}."
            )
        return cls(bank, design.with_items(np.arange(len(design.items)) < known))

    @property
    def unknown_items(self) -> list[str]:
        """Items that the bank lacks. Their answers are left out."""
        return self.design.items[len(self.bank.items) :]

    @cached_property
    def values(self) -> Floats:
        return values_of(self.bank)

    @cached_property
    def counts(self) -> Bools:
        """Per item: whether its answers move mastery."""
        return np.array([REVERSED not in item.flags for item in self.bank.items])

    @cached_property
    def counted(self) -> Runs:
        return self.design.runs.keeping(self.counts[self.design.runs.item])

    def grid(self, count: int) -> tuple[Floats, Floats, Floats]:
        """The items' table, the prior's weights, and the points that both are at."""
        points, weights = prior_grid(self.bank, count)
        return chances_of(self.values, points, self.bank.is_logistic), weights, points

    def log_likelihood(self, nodes: int = 1024) -> float:
        """The marginal log-likelihood of the answers that count."""
        table, weights, _ = self.grid(nodes)
        return float(expect(self.counted.merged()[0], table, weights)[0])
