"""One self-contained page on a bank and its responses."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.errors import InputError
from ctm_stream.model.bank import ALL_RIGHT, ALL_WRONG, WEAK, Bank, parameter_names
from ctm_stream.model.curve import curves
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.ability import abilities, empirical_reliability
from ctm_stream.psychometrics.dif import Dif, dif
from ctm_stream.psychometrics.forecasts import from_the_past, from_the_rest
from ctm_stream.psychometrics.item_fit import ItemFit, item_fit
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.findings import findings
from ctm_stream.reports.page import SYMBOLS, plotter_for, render
from ctm_stream.reports.plots import Plotter

PLOTTED_SKILLS = 8
_UNINFORMATIVE = {ALL_RIGHT, ALL_WRONG, WEAK}
_THETA = np.linspace(0, 1, 101)


class Report(NamedTuple):
    html: str
    flags: list[str]
    """One for each flag on each item."""


def bank_report(
    bank: Bank,
    responses: Responses,
    *,
    title: str = "Bank report",
    cohorts: Sequence[str | None] = (),
    one_sitting: bool = False,
    most_curves: int = 200,
    progress: Callable[[float], None] = lambda share: None,
) -> Report:
    """Every item gets a row, the flagged ones first. The first `most_curves` get a plot."""
    one_sitting = one_sitting or bank.static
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
    found = findings(bank, fit, difs, one_sitting)
    order = sorted(range(len(found)), key=lambda i: found[i][0].rank if found[i] else np.inf)

    plotter, values = plotter_for(bank), sitting.values
    columns = np.flatnonzero(free_columns(bank.model) | (np.ptp(values, axis=0) > 0) | [1, 0, 0, 0])
    rows = []
    for place, i in enumerate(order):
        item, plotted = bank.items[i], place < most_curves
        row = {name: getattr(fit, name)[i] for name in _FIGURES}
        row |= {"item": item, "findings": found[i], "correlation": fit.trend.correlation[i]}
        row["parameters"] = [(values[i, c], item.errors and item.errors[c]) for c in columns]
        rows.append(row | {"plot": _item_plot(plotter, bank, fit, i) if plotted else None})
        if plotted:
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
    )
    return Report(html, [finding.flag for each in found for finding in each])


_FIGURES = ("answers", "rate", "infit", "outfit", "rmsd", "p_value")


def _item_plot(plotter: Plotter, bank: Bank, fit: ItemFit, i: int) -> str:
    """A group's dot stands where the curve gives the rate that was forecast for the group.

    Mastery is uncertain, so dots at each group's mean would lie flatter than even a true curve.
    """
    curve, used = curves(bank.items[i].parameters, _THETA)[0], fit.group_size[i] > 0
    at: Floats = fit.group_mastery[i, used]
    if used.any() and np.ptp(fit.group_expected[i, used]) > 0.02:
        at = np.interp(fit.group_expected[i, used], curve, _THETA)
    points, dots = (information.from_mastery(bank, each) for each in (_THETA, at))
    return plotter.item(points, curve, dots, fit.group_observed[i, used], fit.group_size[i, used])


def _skills(sitting: Sitting, plotter: Plotter, one_sitting: bool) -> list[dict[str, Any]]:
    """The skills with the most items first."""
    # The best curve for an item that tells nobody apart is a step at an end, rich in information.
    items = [item for item in sitting.bank.items if _UNINFORMATIVE.isdisjoint(item.flags)]
    sound = msgspec.structs.replace(sitting.bank, items=tuple(items))
    parts = sorted(information.by_skill(sound).items(), key=lambda part: -len(part[1].items))
    points = information.from_mastery(sitting.bank, np.linspace(0.005, 0.995, 100))
    found = abilities(sitting) if one_sitting else None
    answered = np.diff(sitting.counted.start) > 0
    index = {name: n for n, name in enumerate(sitting.design.skills)}
    rows: list[dict[str, Any]] = []
    for name, part in parts:
        error = information.conditional_error(part, points)
        row = {"name": name, "size": len(part.items), "error": error[49], "observed": None}
        row["reliability"], row["plots"] = information.marginal_reliability(part), ()
        if found and (runs := answered & (sitting.design.skill == index.get(name))).any():
            row["observed"] = empirical_reliability(found.estimate[runs], found.error[runs])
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
