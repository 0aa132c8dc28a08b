"""Banks as tables: our own CSV, and the layouts of mirt, catR and catsim."""

import re
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import MIN_SLOPE, bank_from_fields, written_parameters
from ctm_stream.formats.skill_lists import SEPARATOR, split_skills
from ctm_stream.formats.tables.files import read_table
from ctm_stream.formats.tables.table import Table, listed, quoted, to_numbers
from ctm_stream.formats.untidy import without_total
from ctm_stream.messages.headings import heading_key
from ctm_stream.model.bank import (
    CTM_NAMES,
    LOGISTIC_NAMES,
    REVERSED,
    Bank,
    mean_location,
    parameter_names,
)
from ctm_stream.model.logistic import from_logistic

_IDS = ("item", "item_id", "id", "name", "question")
_SPELLINGS = {
    "a": ("a", "a1", "discrimination", "slope", "dscrmn"),
    "b": ("b", "difficulty", "location", "dffclt"),
    "c": ("c", "g", "guessing", "guess", "gussng", "lower", "pseudo-guessing", "lower asymptote"),
    "d": ("u", "d", "upper", "upper asymptote", "inattention"),
}
_GREEK = dict(zip(CTM_NAMES, "αβγδ", strict=True))
_HEADINGS = (*_IDS, *CTM_NAMES, *(name for names in _SPELLINGS.values() for name in names))
_OTHERS = ("intercept", "skill", "skills", "flags", "answers", "dispersion", "is_family", "group")
_UNSUPPORTED = re.compile(r"a[2-9]|[bd]0|ak\d|(alpha|beta|delta)j\d*|logit[gu]|slip(ping)?")


def bank_table(bank: Bank) -> pl.DataFrame:
    """A row for each item, which `import_bank` reads back to the same curves."""
    names = parameter_names(bank.model)
    written = [written_parameters(item, bank) for item in bank.items]
    if any(names[0] not in values for values in written):
        names = CTM_NAMES
        written = [dict(zip(names, item.parameters, strict=True)) for item in bank.items]
    rows = [
        (
            item.id,
            *values.values(),
            *(item.errors or (None,) * 4),
            SEPARATOR.join(item.skills) or None,
            SEPARATOR.join(item.flags) or None,
            item.answers,
        )
        for item, values in zip(bank.items, written, strict=True)
    ]
    numbers = dict.fromkeys([*names, *(f"se_{name}" for name in names)], pl.Float64)
    rest = {"skills": pl.String, "flags": pl.String, "answers": pl.Int64}
    table = pl.DataFrame(rows, {"item": pl.String, **numbers, **rest}, orient="row")
    if any(item.dispersion != 1 for item in bank.items):
        table = table.with_columns(dispersion=pl.Series([item.dispersion for item in bank.items]))
    if any(item.is_family for item in bank.items):
        table = table.with_columns(
            is_family=pl.Series([int(item.is_family) for item in bank.items])
        )
    if not (most := max((len(item.steps) for item in bank.items), default=0)):
        return table
    if names != parameter_names(bank.model):
        raise InputError("A table cannot hold both graded logistic items and CTM items.")
    # As in mirt's tables, a graded item has b1, b2 and so on, and its b is empty.
    location, plain = names[1], pl.Series([not item.steps for item in bank.items])
    steps = {
        f"{prefix}{location}{n + 1}": pl.Series(
            [each[n] if n < len(each) else None for each in values], dtype=pl.Float64
        )
        for prefix, values in (
            ("", [item.steps for item in bank.items]),
            ("se_", [item.step_errors for item in bank.items]),
        )
        for n in range(most)
    }
    table = table.with_columns(pl.when(plain).then(pl.col(location, f"se_{location}")), **steps)
    return table.select(
        "item", *names[:2], *[*steps][:most], pl.exclude("item", *names[:2], *[*steps][:most])
    )


def import_bank(
    path: Path | str,
    *,
    scaling: float = 1.0,
    half_range: float = 4.0,
    static: bool = False,
    graded: bool = False,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Bank:
    """Read item parameters without refitting them. `scaling` is the D that multiplies a slope.

    `graded` says that the columns b1, b2 and so on are the graded model's steps.
    """
    if not 0 < scaling <= 100:
        raise InputError(f"The scaling factor is a number such as 1 or 1.702, not {scaling}.")
    table = _with_headings(read_table(path, _HEADINGS, sheet=sheet, encoding=encoding))
    table = without_total(table, table.find(*_IDS))
    if not len(table):
        raise table.error("there are no items in it.")
    for column in table.cells.columns:
        if _UNSUPPORTED.fullmatch(heading_key(column)):
            raise table.error(
                f"column {quoted(column)} has no place in a one-dimensional 4PL or graded item, "
                "with a slope a, a difficulty b or steps b1, b2 and so on, and asymptotes c and d."
            )
    logistic = not table.find("beta", _GREEK["beta"], "beta1")
    foreign = table.find(*(("alpha", "gamma", "delta") if logistic else ("a", "b", "c", "d")))
    if foreign:
        raise table.error(
            f"column {quoted(foreign)} does not go with the others: name the parameters "
            "alpha, beta, gamma, delta, or a, b, c, d."
        )
    columns = _logistic(table, scaling) if logistic else _ctm(table)
    if logistic and table.find("b2"):
        _refuse_partial_credit(table, columns, graded)
    for name, heading in (
        ("skills", table.find("skills", "skill")),
        ("flags", table.find("flags")),
    ):
        cells = _texts(table, heading) if heading else [None] * len(table)
        columns[name] = [list(split_skills(cell)) for cell in cells]
    if heading := table.find("answers"):
        columns["answers"] = table.numbers(heading).cast(pl.Int64, strict=False).to_list()
    columns["dispersion"] = _column(table, table.find("dispersion"))
    columns["is_family"] = [*map(bool, _column(table, table.find("is_family")))]
    columns["id"] = _ids(table)
    rows = [
        {name: value for name, value in zip(columns, row, strict=True) if value is not None}
        for row in zip(*columns.values(), strict=True)
    ]
    lower, upper = ("c", "d") if logistic else ("gamma", "delta")
    guesses = any(row.get(lower, 0) != 0 for row in rows)
    slips = any(row.get(upper, 1) != 1 for row in rows)
    models = (("2pl", "3plu"), ("3pl", "4pl")) if logistic else (("2p", "4p"), ("3p", "4p"))
    items = [_rising(row) for row in rows]
    try:
        head = {"model": models[guesses][slips], "half_range": half_range, "static": static}
        return bank_from_fields(head | {"items": items})
    except InputError as error:
        raise table.error(str(error)) from None


def _with_headings(table: Table) -> Table:
    """catsim's banks are bare matrices: b; a, b; a, b, c; or a, b, c, d and an exposure rate."""
    cells = table.cells
    if cells.width == 1 and len(words := cells.columns[0].lstrip("# ").split()) > 1:
        # numpy.savetxt separates by spaces.
        parts = cells.to_series().str.extract_all(r"\S+")
        table.refuse(
            parts.list.len() != len(words), cells.columns[0], "has too few or many values."
        )
        cells = pl.DataFrame({str(n): parts.list.get(n) for n in range(len(words))})
    else:
        words = [table.typed.get(heading, heading) for heading in cells.columns]
    index = int(words[0] == "")  # The row names of R or pandas.
    width, lines = len(words) - index, table.lines
    names = ["item"] * index + (["b"] if width == 1 else [*LOGISTIC_NAMES, "r"][:width])
    numbered = [str(n) for n in range(width)], [f"V{n + 1}" for n in range(width)]
    bare = not to_numbers(pl.Series(words)).has_nulls()
    if words[index:] not in numbered and not bare:
        if cells is table.cells or len(set(words)) < len(words):
            return table
        names = words
    elif width > 5:
        raise table.error("it has no header, and too many columns to be a, b, c, d.")
    elif words[index:] not in numbered or words == ["0"]:
        cells = pl.concat([pl.DataFrame([words], cells.schema, orient="row"), cells])
        lines = pl.Series([lines[0] - 1 if len(lines) else 1, *lines], dtype=lines.dtype)
    cells = cells.rename(dict(zip(cells.columns, names, strict=True)))
    return replace(table, cells=cells, lines=lines, places=lines, typed={})


def _column(table: Table, heading: str | None, *, required: bool = False) -> list[Any]:
    if heading is None:
        return [None] * len(table)
    numbers = table.numbers(heading)
    if required:
        table.refuse(numbers.is_null(), heading, "must be a number.")
    return numbers.to_list()


def _ctm(table: Table) -> dict[str, list[Any]]:
    found = {name: table.find(name, letter) for name, letter in _GREEK.items()}
    columns = {name: _column(table, found[name], required=name == "alpha") for name in found}
    return columns | {"beta": _locations(table, found["beta"], "beta")}


def _locations(table: Table, heading: str | None, stem: str) -> list[Any]:
    """Each item's one location or, from columns such as b1 and b2, a graded item's list of them."""
    numbered = [*takewhile(bool, (table.find(f"{stem}{n}") for n in count(1)))]
    if not numbered:
        return _column(table, heading, required=True)
    singles, steps = (
        _column(table, heading),
        zip(*(_column(table, h) for h in numbered), strict=True),
    )
    found, faulty = [], []
    for single, row in zip(singles, steps, strict=True):
        given = [step for step in row if step is not None]
        found.append(given or single)
        faulty.append(bool(given) == (single is not None) or None in row[: len(given)])
    problem = f"must start the item's steps, with no gaps, unless it has one {stem} instead."
    table.refuse(pl.Series(faulty), str(numbered[0]), problem)
    return found


def _logistic(table: Table, scaling: float) -> dict[str, list[Any]]:
    found = {name: table.find(*spellings) for name, spellings in _SPELLINGS.items()}
    intercept, in_intercepts = None, not (found["b"] or table.find("b1"))
    if in_intercepts:  # mirt's own layout, in which d is an intercept and u the upper asymptote.
        intercept = table.find("d", "intercept")
        found["d"] = table.find("u", "upper")
        if not ((intercept or table.find("d1")) and found["a"]):
            raise table.error(
                "a bank needs the columns a and b (with c and d if it has them), mirt's a1 and d, "
                f"or alpha and beta. This has {listed(table.cells.columns)}."
            )
    elif table.find("d") and table.find("u"):
        raise table.error("it has both d and u beside b, and only one can be the upper asymptote.")
    columns = {name: _column(table, found[name], required=name == "a") for name in found}
    slopes = [1.0 if a is None else a for a in columns["a"]]
    if found["a"]:
        table.refuse(pl.Series(slopes).abs() < MIN_SLOPE, found["a"], "is too flat to place it.")
    columns["b"] = (
        _locations(table, found["b"], "b")
        if not in_intercepts
        else [
            [-each / a for each in d] if isinstance(d, list) else -d / a
            for a, d in zip(slopes, _locations(table, intercept, "d"), strict=True)
        ]
    )
    columns["a"] = [a * scaling for a in slopes]
    return columns


def _refuse_partial_credit(table: Table, columns: dict[str, list[Any]], graded: bool) -> None:
    """The graded and partial-credit models both head their steps b1, b2, but differ in meaning.

    Steps out of order rule out the graded model. Steps in order may be either's, so the user must
    say, unless the table has the columns that only our own export has.
    """
    several = [isinstance(steps, list) and len(steps) > 1 for steps in columns["b"]]
    disordered = [
        has_steps and steps != sorted(steps, reverse=slope < 0)
        for has_steps, slope, steps in zip(several, columns["a"], columns["b"], strict=True)
    ]
    refit = "Fit the graded model instead, in mirt or with `ctm-stream calibrate`."
    table.refuse(
        pl.Series(disordered),
        str(table.find("b1")),
        "starts steps that are out of order, as in a partial-credit model. A bank holds graded "
        f"items, whose steps must rise. {refit}",
    )
    ours = table.find("se_b1") and table.find("flags")
    if any(several) and not (graded or ours):
        raise table.error(
            "the columns b1, b2, … do not say whether the items are graded or partial-credit "
            "(mirt's gpcm or Rasch), and the same numbers give other curves in each. If they are "
            "graded, pass --graded (in Python, graded=True). A bank cannot hold partial-credit "
            f"items. {refit}"
        )


def _rising(row: dict[str, Any]) -> dict[str, Any]:
    """An item with a negative slope is flagged, and flat at its chance for an average learner."""
    if row.get("a", 1) > 0:
        return row
    if isinstance(row["b"], list):  # A reversed item does not count, so it needs no levels.
        row = row | {"b": mean_location(row["b"])}
    centred = row["a"], row["b"], row.get("c", 0.0), row.get("d", 1.0)
    chance = from_logistic(centred, 1e-12)[2]
    flags = list(dict.fromkeys([*row["flags"], REVERSED]))
    return row | {"a": -row["a"], "c": chance, "d": chance, "flags": flags}


def _ids(table: Table) -> list[str | None]:
    """An id column, else an unnamed or unknown first one (R's row names), else 1, 2, 3."""
    heading, first = table.find(*_IDS), table.cells.columns[0]
    taken = {heading_key(name) for name in (*_HEADINGS, *_GREEK.values(), *_OTHERS)}
    heading = heading or next((name for name, typed in table.typed.items() if not typed), None)
    if heading is None and heading_key(first) not in taken:
        heading = first
    if heading is None:
        return [str(n + 1) for n in range(len(table))]
    table.ids(heading)
    return _texts(table, heading)


def _texts(table: Table, heading: str) -> list[str | None]:
    """Without the apostrophe that our export puts before what a spreadsheet would run."""
    return table.cells[heading].str.replace(r"^'(\s*[=+\-@＝＋－＠]|[\t\r])", "$1").to_list()
