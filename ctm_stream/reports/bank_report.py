"""One self-contained page on a bank and its responses."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.calibration.static.graded import LOCATION
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import to_responses
from ctm_stream.model.bank import ALL_RIGHT, ALL_WRONG, WEAK, Bank, Item, parameter_names
from ctm_stream.model.levels import CHANCE
from ctm_stream.model.matrix import Frame, ResponsesLike
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.dif import Dif, dif
from ctm_stream.psychometrics.forecasts import from_the_past, from_the_rest
from ctm_stream.psychometrics.item_fit import ItemFit, item_fit
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.reliability import reliability
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.findings import findings
from ctm_stream.reports.options import Options
from ctm_stream.reports.page import SYMBOLS, plotter_for, render
from ctm_stream.reports.plots import CHAINS, Plotter

PLOTTED_SKILLS = 8
MOST_MISTAKES = 2000
"""Rows, over all classes. A class has its commonest first."""
_UNINFORMATIVE = {ALL_RIGHT, ALL_WRONG, WEAK}
_THETA = np.linspace(0, 1, 101)


class Report(NamedTuple):
    html: str
    flags: list[str]
    """One for each flag on each item."""

    def __repr__(self) -> str:
        return f"Report({len(self.html):,} characters of HTML, {len(self.flags):,} flags)"


def bank_report(
    bank: Bank,
    responses: Frame | ResponsesLike,
    *,
    title: str = "Bank report",
    cohorts: Sequence[str | None] = (),
    one_sitting: bool = False,
    options: Options | None = None,
    most_curves: int = 200,
    progress: Callable[[float], None] = lambda share: None,
) -> Report:
    """Every item gets a row, the flagged ones first. The first `most_curves` get a plot."""
    responses = to_responses(responses)
    one_sitting = one_sitting or bank.static or responses.form.matrix
    sitting = Sitting.of(bank, responses)
    forecasts = from_the_rest(sitting) if one_sitting else from_the_past(bank, responses)
    fit = item_fit(forecasts, bank)
    difs: list[Dif] = []
    no_dif = ""
    if one_sitting and any(cohorts):
        try:
            difs = dif(sitting, cohorts)
        except InputError as error:
            no_dif = str(error)
    found = findings(bank, fit, difs, one_sitting, options.likely_keys if options else {})
    order = sorted(range(len(found)), key=lambda i: found[i][0].rank if found[i] else np.inf)

    plotter, values = plotter_for(bank), sitting.values
    columns = np.flatnonzero(free_columns(bank.model) | (np.ptp(values, axis=0) > 0) | [1, 0, 0, 0])
    rows = []
    for place, i in enumerate(order):
        item, plotted = bank.items[i], place < most_curves
        row = {name: getattr(fit, name)[i] for name in _FIGURES}
        row |= {"item": item, "findings": found[i], "correlation": fit.trend.correlation[i]}
        row |= {"parameters": _parameters(item, values[i], columns), "plot": None, "parts": None}
        rows.append(row)
        if plotted:
            row["plot"] = _item_plot(plotter, sitting, fit, i)
            if item.steps:
                row["parts"] = _levels(plotter, sitting, i)
            elif options:
                row["parts"] = _options(plotter, bank, options, item.id)
            progress(0.2 + 0.7 * place / min(most_curves, len(order)))
    html = render(
        "bank.html",
        title=title,
        bank=bank,
        one_sitting=one_sitting,
        learners=len(responses.learners),
        responses=len(responses),
        unknown=len(sitting.unknown_items),
        symbols=[SYMBOLS[parameter_names(bank.model)[c]] for c in columns],
        rows=rows,
        skills=_skills(sitting, plotter, one_sitting),
        unusual=_unusual(sitting) if one_sitting else None,
        difs=difs,
        no_dif=no_dif,
        mistakes=_mistakes(options) if options else {},
    )
    return Report(html, [finding.flag for each in found for finding in each])


_FIGURES = ("answers", "rate", "infit", "outfit", "rmsd", "p_value")


def _parameters(item: Item, values: Floats, columns: Ints) -> list[list[tuple[float, Any]]]:
    """For each column, its values and their errors. A graded item's location has one a step."""
    errors = item.errors or (None,) * len(values)
    found = [[(value, error)] for value, error in zip(values, errors, strict=True)]
    if item.steps:
        found[LOCATION] = list(zip_longest(item.steps, item.step_errors))
    return [found[c] for c in columns]


def _levels(plotter: Plotter, sitting: Sitting, i: int) -> dict[str, Any]:
    points = information.from_mastery(sitting.bank, _THETA)
    chance = sitting.curves.take(slice(i, i + 1)).table(points)[CHANCE, 0]
    lines = [(points, each, False) for each in chance[: sitting.curves.top[i] + 1]]
    legend = [{"name": f"mark {level}", "colour": CHAINS[level]} for level in range(len(lines))]
    return {"plot": plotter.shares(lines, "The chance of each mark"), "legend": legend}


def _options(plotter: Plotter, bank: Bank, options: Options, item: str) -> dict[str, Any] | None:
    """The curves of the key and the commonest options, as many as there are colours."""
    own = options.table.filter(item=item).top_k(len(CHAINS), by=["key", "likely_key", "chosen"])
    curves, lines, legend = options.curves.filter(item=item), [], []
    for row, colour in zip(own.sort("option").to_dicts(), CHAINS, strict=False):
        mastery, share = curves.filter(option=row["option"]).select("mastery", "share").to_numpy().T
        lines.append((information.from_mastery(bank, mastery), share, row["key"]))
        note = " (key)" if row["key"] else " (likely key)" if row["likely_key"] else ""
        legend.append({"name": f"{row['option']}{note}: {row['share']:.0%}", "colour": colour})
    if not lines:
        return None
    return {"plot": plotter.shares(lines, "Who chose each option"), "legend": legend}


def _mistakes(options: Options) -> dict[str | None, list[dict[str, Any]]]:
    rows = options.mistakes.group_by("cohort", "item", maintain_order=True).agg(
        pl.col("option").head(3), pl.col("chosen", "share").first()
    )
    classes = rows.sort("share", descending=True, maintain_order=True).partition_by("cohort")
    each = max(MOST_MISTAKES // max(len(classes), 1), 1)
    found = {part["cohort"][0]: part.head(each).to_dicts() for part in classes[:MOST_MISTAKES]}
    return dict(sorted(found.items(), key=lambda pair: pair[0] or ""))


def _item_plot(plotter: Plotter, sitting: Sitting, fit: ItemFit, i: int) -> str:
    """A group's dot stands where the curve gives the rate that was forecast for the group.

    Mastery is uncertain, so dots at each group's mean would lie flatter than even a true curve.
    """
    bank, used = sitting.bank, fit.group_size[i] > 0
    points = information.from_mastery(bank, _THETA)
    curve = sitting.curves.take(slice(i, i + 1)).expected(points)[0]
    at: Floats = fit.group_mastery[i, used]
    if used.any() and np.ptp(fit.group_expected[i, used]) > 0.02:
        at = np.interp(fit.group_expected[i, used], curve, _THETA)
    dots = information.from_mastery(bank, at)
    return plotter.item(points, curve, dots, fit.group_observed[i, used], fit.group_size[i, used])


def _skills(sitting: Sitting, plotter: Plotter, one_sitting: bool) -> list[dict[str, Any]]:
    """The skills with the most items first."""
    # The best curve for an item that tells nobody apart is a step at an end, rich in information.
    items = [item for item in sitting.bank.items if _UNINFORMATIVE.isdisjoint(item.flags)]
    sound = msgspec.structs.replace(sitting.bank, items=tuple(items))
    parts = sorted(information.by_skill(sound).items(), key=lambda part: -len(part[1].items))
    points = information.from_mastery(sitting.bank, np.linspace(0.005, 0.995, 100))
    observed = defaultdict(list)
    for each in reliability(sitting) if one_sitting else ():
        observed[each.skill].append(each)
    rows: list[dict[str, Any]] = []
    for name, part in parts:
        error = information.conditional_error(part, points)
        row = {
            "name": name,
            "size": len(part.items),
            "error": error[49],
            "observed": observed[name],
        }
        row["reliability"], row["plots"] = information.marginal_reliability(part), ()
        if len(rows) < PLOTTED_SKILLS:
            row["plots"] = (
                plotter.line(points, information.total_information(part, points), "Information"),
                plotter.line(points, error, "Standard error"),
                plotter.domain_score(points, information.domain_score(part, points)),
            )
        rows.append(row)
    return rows


def _unusual(sitting: Sitting) -> dict[str, int]:
    """Counts only: a page that is passed around names no learner."""
    fit = person_fit(sitting)
    return {"count": int(fit.unusual.sum()), "tested": int(np.isfinite(fit.lz).sum())}
