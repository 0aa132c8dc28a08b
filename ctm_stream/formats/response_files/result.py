"""What reading a file gives: its responses in the order in which they apply."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ctm_stream.formats.response_files.fields import is_id, is_positional
from ctm_stream.formats.response_files.keys import Key, right_options
from ctm_stream.formats.response_files.reading import Reading
from ctm_stream.formats.skill_lists import split_skills
from ctm_stream.formats.tables.table import each_distinct, encode, quoted
from ctm_stream.formats.untidy import look_alike_notes
from ctm_stream.messages.headings import heading_key
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.model.responses import DETAILS, MOST_HINTS, Form, Label, Responses, sitting_key
from ctm_stream.numerics.arrays import Floats, Ints

_DIGIT = re.compile(r"\d")
_NUMBERS = {"time": pl.Float64, "attempt": pl.Int64, "hints": pl.Int64, "seconds": pl.Float64}


@dataclass(frozen=True, repr=False)
class ResponseFile:
    """A file's responses in the order in which they apply. Every column is in that order."""

    responses: Responses
    moved_from: Ints | None
    """Each row's `position`, or None where nothing in the file could give it another order."""
    id: pl.Series
    cohort: pl.Series
    sitting: pl.Series
    attempt: pl.Series
    choice: pl.Series
    """The option that was chosen, as text."""
    hints: pl.Series
    seconds: pl.Series
    key: Key
    """Each item's right options, where the file or the user gave them."""
    numbered: bool
    """Whether learners were only numbered by row, so that another file's 1 is a stranger."""
    quiz: str | None
    """The quiz that the items' ids begin with, if the file is of one named quiz."""
    first_position: str | None
    """The first of its numbered items, if they are only places in an unnamed quiz, such as `q1`."""
    has_item_ids: bool
    """Whether its items come from a column such as `item` or `question_id`, which promises ids."""
    columns: dict[str, str]
    """What each of the file's columns was used as, or "left out"."""
    notes: list[str]
    """What was recognised, used and skipped, for the command's summary."""

    def __repr__(self) -> str:
        return f"ResponseFile({self.responses!r}, {'wide' if self.wide else 'long'})"

    @property
    def position(self) -> Ints:
        """int64: each row's place among the responses in the file's own order."""
        return np.arange(len(self.responses)) if self.moved_from is None else self.moved_from

    @property
    def wide(self) -> bool:
        """Whether the file is a matrix of learners by items, from one sitting."""
        return self.responses.form.matrix

    @property
    def levels(self) -> dict[str, int]:
        """How many ordered levels each item with whole marks has."""
        return dict(self.responses.form.levels)

    def counted_once(self) -> Responses:
        """Its responses, without the rows that repeat an id of the same learner."""
        if self.id.null_count() == len(self.id):
            return self.responses
        pairs = pl.DataFrame({"learner": self.responses.learner, "id": self.id}).to_struct()
        return self.responses.take((pairs.is_first_distinct() | self.id.is_null()).to_numpy())


def assemble(
    reading: Reading, rows: pl.DataFrame, *, wide: bool = False, everyone: pl.Series | None = None
) -> ResponseFile:
    """`rows` holds learner, item, score, levels and any optional field, in the file's order.

    `everyone` lists the learners, where some may have no row; `learner` is then an enum of them.
    The scores are taken out of `rows`, so that a large file's are held only once.
    """
    if not rows.height:
        raise reading.table.error("there are no responses: every score is blank.")
    rows, quiz = _in_quiz(reading, rows)
    levels = _levels(rows, reading.known)
    score = rows.drop_in_place("score").to_numpy(writable=True)
    if everyone is None:
        learners, codes = encode(rows["learner"])
    else:
        learners, codes = everyone, rows["learner"].to_physical()
    learner = codes.to_numpy().astype(np.int64)

    def optional(name: str) -> pl.Series:
        if name in rows.columns:
            return rows[name]
        return pl.repeat(None, rows.height, dtype=_NUMBERS.get(name, pl.String), eager=True)

    labels, label = _labels(rows["item"], optional("skills"))
    if "family" in rows.columns:
        labels, label = _with_families(labels, label, rows["family"])
    items = list(dict.fromkeys(each.item for each in labels))
    if len(longest := max(items, key=len)) > MAX_TEXT:
        cause = f"the item {quoted(longest)} is longer than {MAX_TEXT:,} characters."
        raise reading.table.error(cause)
    time = rows["time"].to_numpy() if "time" in rows.columns else np.full(rows.height, np.nan)
    position = None
    if "time" in rows.columns or "order" in rows.columns:
        position = _positions(learner, time, rows.get_column("order", default=None))

    def in_order(values: Any) -> Any:
        return np.require(values, requirements="W") if position is None else values[position]

    def ordered(name: str) -> pl.Series:
        if name not in rows.columns:
            return optional(name).alias(name)
        return rows[name] if position is None else rows[name].gather(position)

    def detail(values: pl.Series, most: int | None = None) -> Any:
        """As `Responses` holds it, with 0 where it is not given."""
        kind = DETAILS[values.name].dtype
        if not values.count():
            return np.zeros(rows.height, kind)
        return values.fill_null(0).to_numpy().clip(0, most).astype(kind)

    sitting, attempt, cohort = ordered("sitting"), ordered("attempt"), ordered("cohort")
    hints, seconds = ordered("hints"), ordered("seconds")
    sittings = {
        sitting_key(name): name for name in sitting.drop_nulls().unique(maintain_order=True)
    }
    keyed = sitting
    if sittings:
        keyed = each_distinct(sitting, lambda names: pl.Series([*map(sitting_key, names)]))
    cohorts = {}
    if cohort.count():
        members = pl.DataFrame([ordered("learner"), cohort]).drop_nulls()
        cohorts = dict(members.unique("learner", keep="last", maintain_order=True).iter_rows())
    responses = Responses(
        learners=learners.to_list(),
        labels=labels,
        learner=in_order(learner),
        label=in_order(label),
        score=in_order(score),
        time=in_order(time),
        sitting=detail(keyed),
        attempt=detail(attempt, 2),
        hints=detail(hints, MOST_HINTS),
        seconds=detail(seconds),
        form=Form(wide, levels, cohorts, sittings),
    )
    skills = [skill for each in labels for skill in each.skills]
    with_numbers = [item for item in items if _DIGIT.search(item)]
    item_heading = reading.fields.get("item", "")
    return ResponseFile(
        responses=responses,
        moved_from=position,
        id=ordered("id"),
        cohort=cohort,
        sitting=sitting,
        attempt=attempt,
        choice=ordered("choice"),
        hints=hints,
        seconds=seconds,
        key=_key(rows),
        numbered="learner" not in reading.fields and not reading.options.learner,
        quiz=quiz,
        first_position=min(with_numbers) if is_positional(with_numbers) else None,
        has_item_ids=is_id(item_heading) or heading_key(item_heading) == "item",
        columns={},
        notes=reading.notes + look_alike_notes(learners=learners, items=items, skills=skills),
    )


def _in_quiz(reading: Reading, rows: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
    """Put the quiz, and its version, in front of each item."""
    if name := reading.options.quiz:
        rows = rows.with_columns(quiz=pl.lit(name))
    if parts := [part for part in ("quiz", "version") if part in rows.columns]:
        rows = rows.with_columns(
            item=pl.concat_str(*parts, "item", separator=" / ", ignore_nulls=True)
        )
    one = "quiz" in rows.columns and rows["quiz"].n_unique() == 1
    return rows, rows["quiz"][0] if one else None


def _levels(rows: pl.DataFrame, known: bool) -> dict[str, int]:
    """An item has levels only if all of its marks are whole, and out of the same number."""
    if not rows["levels"].max():
        return {}
    levels = pl.col("levels")
    # In a platform's export, 5 points for all or nothing are a weight, not a rubric.
    partial = pl.col("score").is_between(0, 1, closed="none").any() | (not known)
    found = rows.group_by("item", maintain_order=True).agg(
        pl.when((levels.min() == levels.max()) & partial).then(levels.max()).otherwise(0)
    )
    return {item: count for item, count in found.iter_rows() if count}


def _key(rows: pl.DataFrame) -> Key:
    if "key" not in rows.columns:
        return {}
    found = rows.select("item", "key").drop_nulls().unique(maintain_order=True)
    steady = found.filter(pl.col("item").is_unique())
    return {item: right_options(cell) for item, cell in steady.iter_rows()}


def _labels(item: pl.Series, skills: pl.Series) -> tuple[list[Label], Ints]:
    if isinstance(item.dtype, pl.Enum):
        items, item_code = item.dtype.categories, item.to_physical()
    else:
        items, item_code = encode(item)
    lists: list[tuple[str, ...]] = [()]
    names, pair = items.to_list(), item_code
    if skills.count():
        cells, cell_code = encode(skills)
        lists += map(split_skills, cells)
        pair = item_code.cast(pl.Int64) * len(lists) + (cell_code + 1).fill_null(0)
    pairs = pair.unique(maintain_order=True)
    index: dict[Label, int] = {}
    codes = [
        index.setdefault(Label(names[code // len(lists)], lists[code % len(lists)]), len(index))
        for code in pairs
    ]
    if not pairs.equals(pl.Series(codes)):
        pair = pair.replace_strict(pairs, codes, return_dtype=pl.Int64)
    return list(index), pair.to_numpy().astype(np.int64)


def _with_families(labels: list[Label], label: Ints, family: pl.Series) -> tuple[list[Label], Ints]:
    names, code = encode(family)
    families = [None, *names]
    pair = label * len(families) + (code + 1).fill_null(0).to_numpy()
    pairs, label = np.unique(pair, return_inverse=True)
    places = (divmod(each, len(families)) for each in pairs.tolist())
    return [labels[own]._replace(family=families[shared]) for own, shared in places], label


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
