"""Turns the rows that a layout found into sorted, numbered responses."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ctm_stream.formats.skill_lists import split_skills
from ctm_stream.formats.tables.table import encode
from ctm_stream.formats.untidy import look_alike_notes
from ctm_stream.model.responses import Label, Responses, sitting_key
from ctm_stream.numerics.arrays import Floats, Ints

_OPTIONAL = {
    "skills": pl.String,
    "time": pl.Float64,
    "id": pl.String,
    "cohort": pl.String,
    "sitting": pl.String,
    "attempt": pl.Int64,
}


@dataclass(frozen=True)
class ResponseFile:
    """A file's responses in the order in which they apply. Every column is in that order."""

    responses: Responses
    position: Ints
    """int64: each row's place among the responses in the file's own order."""
    id: pl.Series
    cohort: pl.Series
    sitting: pl.Series
    attempt: pl.Series
    wide: bool
    """Whether the file is a matrix of learners by items, from one sitting."""
    notes: list[str]
    """What was recognised and what was skipped, for the command's summary."""


def assemble(
    rows: pl.DataFrame, notes: list[str], *, wide: bool = False, everyone: pl.Series | None = None
) -> ResponseFile:
    """`rows` holds learner, item, score and any optional field, in the file's order.

    Its column `order`, if any, sorts rows that time does not. `everyone` lists the learners,
    where some may have no row.
    """
    if everyone is None:
        learners, codes = encode(rows["learner"])
    else:
        learners = everyone.unique(maintain_order=True)
        codes = rows["learner"].cast(pl.Enum(learners)).to_physical()
    learner = codes.cast(pl.Int64).to_numpy()

    def optional(name: str) -> pl.Series:
        if name in rows.columns:
            return rows[name]
        return pl.repeat(None, rows.height, dtype=_OPTIONAL[name], eager=True).alias(name)

    labels, label = _labels(rows["item"], optional("skills"))
    time = optional("time").to_numpy()
    position = _positions(learner, time, rows.get_column("order", default=None))

    def ordered(name: str) -> pl.Series:
        return rows[name].gather(position) if name in rows.columns else optional(name)

    sitting, attempt = ordered("sitting"), ordered("attempt")
    responses = Responses(
        learners=learners.to_list(),
        labels=labels,
        learner=learner[position],
        label=label[position],
        score=rows["score"].to_numpy()[position],
        time=time[position],
        sitting=_sitting_keys(sitting),
        attempt=attempt.clip(upper_bound=2).cast(pl.UInt8).fill_null(0).to_numpy(writable=True),
    )
    notes = notes + look_alike_notes(
        learners=learners,
        items=[each.item for each in labels],
        skills=[skill for each in labels for skill in each.skills],
    )
    return ResponseFile(
        responses, position, ordered("id"), ordered("cohort"), sitting, attempt, wide, notes
    )


def _labels(item: pl.Series, skills: pl.Series) -> tuple[list[Label], Ints]:
    items, item_code = encode(item)
    cells, cell_code = encode(skills)
    names, lists = items.to_list(), [(), *map(split_skills, cells)]
    pair = item_code.cast(pl.Int64) * len(lists) + (cell_code + 1).fill_null(0)
    pairs = pair.unique(maintain_order=True)
    index: dict[Label, int] = {}
    codes = [
        index.setdefault(Label(names[code // len(lists)], lists[code % len(lists)]), len(index))
        for code in pairs
    ]
    return list(index), pair.replace_strict(pairs, codes, return_dtype=pl.Int64).to_numpy()


def _positions(learner: Ints, time: Floats, order: pl.Series | None) -> Ints:
    """A stable sort by time. An untimed row follows its learner's preceding row, or leads."""
    if order is not None and len(order):
        first = _stable_order(order.to_numpy())
        return first[_positions(learner[first], time[first], None)]
    untimed = np.isnan(time)
    if untimed.all():
        return np.arange(len(time))
    if untimed.any():
        key = pl.col("time").fill_nan(None).forward_fill().over("learner").fill_null(-np.inf)
        time = pl.DataFrame({"learner": learner, "time": time}).select(key).to_series().to_numpy()
    return _stable_order(time)


def _stable_order(keys: Floats) -> Ints:
    """A stable argsort. Whole keys are packed with their row, as a plain sort is far faster."""
    count = len(keys)
    if np.abs(keys).max() < 2**62 / count and (keys == np.floor(keys)).all():
        packed = keys.astype(np.int64) * count + np.arange(count)
        packed.sort()
        return packed % count
    return np.argsort(keys, kind="stable")


def _sitting_keys(sitting: pl.Series) -> Ints:
    names, codes = encode(sitting)
    keys = np.array([0, *map(sitting_key, names)], dtype=np.uint32)
    return np.take(keys, (codes + 1).fill_null(0).to_numpy())
