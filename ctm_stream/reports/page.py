"""Fills in the reports' templates. Everything that is not a plot is escaped."""

import math
from typing import Any

import jinja2

from ctm_stream.model.bank import CTM_NAMES, LOGISTIC_NAMES, Bank
from ctm_stream.psychometrics.information import from_mastery
from ctm_stream.reports.plots import Plotter

SYMBOLS = dict(zip((*CTM_NAMES, *LOGISTIC_NAMES), "αβγδabcd", strict=True))


def _figure(value: float | None, pattern: str = ".2f") -> str:
    missing = value is None or not math.isfinite(value)
    return "–" if missing else format(value, pattern).replace("-", "−")


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ctm_stream.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["figure"] = _figure


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def plotter_for(bank: Bank) -> Plotter:
    low, high = from_mastery(bank, [0, 1]).tolist()
    return Plotter("Ability" if bank.is_logistic else "Mastery", (low, high))
