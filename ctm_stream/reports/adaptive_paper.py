"""The second paper's Figure 1, and its claims beside simulated tests."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ctm_stream.adaptive.steps import Selection, gain_to_loss, relative_step_size
from ctm_stream.adaptive.studies import MODELS, Steps, asymmetry, real_steps, rich_bank
from ctm_stream.numerics.arrays import Floats
from ctm_stream.reports.adaptive import panels
from ctm_stream.reports.plots import BLUE, GREY, ORANGE

SELECTIONS: dict[Selection, str] = {
    "information": "Maximum information",
    "difficulty": "b-matching",
}
_SETTLED = 10
"""Answers after which steps are compared."""
_LENGTH = 30


def figure_one(path: Path) -> pl.DataFrame:
    """Draws it, and returns the two points that the paper names on each curve."""
    share, rows = np.linspace(0, 1 - 1e-9, 200), []
    sides: tuple[tuple[str, str, Floats, tuple[ArrayLike, ArrayLike], tuple[float, float]], ...] = (
        ("Lower asymptote c", "guess", share, (share, 1.0), (0.25, 1.0)),
        ("Upper asymptote d", "slip", 1 - share, (0.0, 1 - share), (0.0, 0.75)),
    )
    with panels(path, 1, 2, (8.5, 3.3)) as both:
        for axes, (name, event, along, curve, point) in zip(both, sides, strict=True):
            at, guess = point[event == "slip"], event == "guess"
            styles = ("-", BLUE, "top"), (":", ORANGE, "bottom")
            for selection, (line, colour, side) in zip(SELECTIONS, styles, strict=True):
                label, size = SELECTIONS[selection], float(relative_step_size(*point, selection))
                axes.plot(along, relative_step_size(*curve, selection), line, c=colour, label=label)
                axes.plot(at, size, "o", color=colour)
                edge = "right" if guess == (side == "top") else "left"
                axes.text(at, size, f"  {size:.3f}  ", color=colour, va=side, ha=edge)
                rows.append((*point, label, size, float(gain_to_loss(*point, selection))))
            axes.set(xlabel=name, ylabel=f"Relative step after a {event}", xlim=(0, 1), ylim=(0, 1))
        both[0].legend()
    return pl.DataFrame(
        rows, ["c", "d", "selection", "relative step", "gain to loss"], orient="row"
    )


def compare_steps(path: Path, tests: int, seed: int, done: Callable[[float], None]) -> pl.DataFrame:
    """Plots predicted steps against real ones, and returns the median relative errors."""
    rows: list[tuple[str, str, int, float, float]] = []
    with panels(path, 2, len(MODELS), (9.5, 5.2)) as grid:
        for row, selection in zip(grid, SELECTIONS, strict=True):
            for axes, (model, (c, d)) in zip(row, MODELS.items(), strict=True):
                steps = real_steps(rich_bank(c, d, seed), selection, tests, _LENGTH, seed)
                late = Steps._make(column[steps.answers >= _SETTLED] for column in steps)
                errors = (float(np.median(abs(x / late.real - 1))) for x in late[2:])
                rows.append(
                    (model, SELECTIONS[selection], len(late.real), next(errors), next(errors))
                )
                axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
                for some, colour, name in (steps, ORANGE, "Up to"), (late, BLUE, "After"):
                    label = f"{name} {_SETTLED} items"
                    axes.scatter(some.real, some.paper, 5, colour, linewidths=0, label=label)
                axes.set(title=model, xlim=(-1, 1), ylim=(-1, 1), xlabel="Real step", aspect=1)
                done(len(rows) / grid.size)
            row[0].set_ylabel(f"Formula, {SELECTIONS[selection]}")
        grid[0, 0].legend(markerscale=2.5, handletextpad=0, loc="upper left", borderaxespad=0)
    names = ["model", "selection", "steps", "error as printed", "error when exact"]
    return pl.DataFrame(rows, names, orient="row")


def compare_biases(
    path: Path, learners: int, seed: int, done: Callable[[float], None]
) -> pl.DataFrame:
    """Plots and returns what two early guesses gain and two early slips lose."""
    rows = []
    with panels(path, 1, 2, (8.5, 3.2)) as both:
        for axes, (selection, title) in zip(both, SELECTIONS.items(), strict=True):
            found = [asymmetry(c, d, selection, learners, seed=seed) for c, d in MODELS.values()]
            rows += [(model, title, *each) for model, each in zip(MODELS, found, strict=True)]
            kinds = ("Two early guesses", BLUE), ("Two early slips", ORANGE)
            for biases, (label, colour) in zip(np.transpose(found), kinds, strict=True):
                bars = axes.bar([*MODELS], biases, 0.6, color=colour, label=label)
                axes.bar_label(bars, fmt="%+.2f", padding=2)
            axes.set(title=title, ylabel="Bias in ability after 15 items", ylim=(-1.25, 1.25))
            done(len(rows) / (2 * len(MODELS)))
        both[1].legend(ncols=2, loc="upper center")
    return pl.DataFrame(rows, ["model", "selection", "guesses", "slips"], orient="row")
