"""Plots of the library's results, as matplotlib figures that a notebook shows."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctm_stream.errors import InputError
from ctm_stream.model.bank import Bank
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.ability import Abilities
from ctm_stream.reports.plots import BLUE, GREY, STYLE
from ctm_stream.scoring.offline import Scores

MOST_CURVES = 200
MOST_NAMED = 12
MOST_LEARNERS = 300


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


@matplotlib.rc_context(STYLE | {"text.parse_math": False})  # type: ignore[arg-type]
def plot(result: Bank | Scores | Abilities, items: Sequence[str] | None = None) -> Figure:
    """A bank's curves and information, each skill's spread of mastery, or learners' intervals.

    `items` chooses among a bank's items. By default the first 200 are drawn.
    """
    figure = _Figure(figsize=(9, 3.6), layout="constrained")
    if isinstance(result, Bank):
        _bank(figure, result, items)
    elif isinstance(result, Scores):
        _scores(figure.subplots(), result)
    elif isinstance(result, Abilities):
        _abilities(figure.subplots(), result)
    else:
        raise InputError(
            f"A bank, scores or abilities can be plotted, not {type(result).__name__}."
        )
    return figure


def _bank(figure: Figure, bank: Bank, items: Sequence[str] | None) -> None:
    rows = {item.id: row for row, item in enumerate(bank.items)}
    chosen = [*rows][:MOST_CURVES] if items is None else items
    if missing := [name for name in chosen if name not in rows]:
        raise InputError(f"Item {missing[0]!r} is not in the bank.")
    points = information.from_mastery(bank, np.linspace(0.02, 0.98, 97))
    scale, curves = (
        "Ability" if bank.is_logistic else "Mastery",
        information.probability(bank, points),
    )
    left, right = figure.subplots(1, 2)
    for name in chosen:
        left.plot(points, curves[rows[name]], label=name)
    for skill, part in [*information.by_skill(bank).items()][:MOST_NAMED]:
        right.plot(points, information.total_information(part, points), label=skill)
    left.set(xlabel=scale, ylabel="Expected score", ylim=(0, 1))
    right.set(xlabel=scale, ylabel="Information", ylim=(0, None))
    for axes in left, right:
        if 0 < len(axes.lines) <= MOST_NAMED:
            axes.legend(frameon=False)


def _scores(axes: Axes, scores: Scores) -> None:
    skills = scores.mastery.partition_by("skill")
    skills = sorted(skills, key=len, reverse=True)[: 2 * MOST_NAMED]
    if skills:
        axes.boxplot([each["mastery"].to_numpy() for each in skills])
        axes.set_xticks(range(1, len(skills) + 1), [each["skill"][0] for each in skills])
    axes.tick_params("x", labelrotation=90 * (len(skills) > MOST_NAMED // 2))
    axes.set(ylabel="Mastery", ylim=(0, 1))


def _abilities(axes: Axes, found: Abilities) -> None:
    order = np.argsort(found.estimate)
    ranks = np.arange(0, len(order), max(-(-len(order) // MOST_LEARNERS), 1))
    shown = order[ranks]
    axes.vlines(ranks + 1, found.lower[shown], found.upper[shown], color=GREY, linewidth=1)
    axes.plot(ranks + 1, found.estimate[shown], ".", color=BLUE)
    axes.set(xlabel="Learners, in order", ylabel="Estimate and 90% interval")
