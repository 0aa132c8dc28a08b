"""What a service needs to know of a file before its rows are sent, and what it answers."""

import re
import zlib
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct

from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.imports.records import Count, Import
from ctm_stream.messages.incoming import Text
from ctm_stream.messages.limits import MAX_BODY_BYTES, MAX_TEXT
from ctm_stream.messages.user_json import UNREADABLE, why_unreadable
from ctm_stream.model.ids import content_keys, text_keys
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records

MAX_COMPARED_ROWS = 5_000_000
MAX_MOMENTS = 400_000
"""A file with more timed rows is compared by a sample of about so many."""
_MAX_UNPACKED_BYTES = 256 * 2**20
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_ID_IN_A_NAME = 3
"""A shorter word in a file's name, as in "week 1", is not taken for a learner's id."""

ROW = np.dtype(
    [("learner", "<u4"), ("item", "<u4"), ("score", "<f8"), ("time", "<f8"), ("sitting", "<u4")]
)
"""`learner` and `item` index the outline's lists."""
MOMENT = np.dtype([("key", "<u8"), ("score", "<f4")])
"""A timed row. The key is its `moment_keys`."""
_Digest: TypeAlias = Annotated[str, Meta(pattern="^[0-9a-f]{8}$")]
NEW, REPEAT, ERASED = range(3)


class Outline(Struct, kw_only=True):
    name: Text
    cohort: Text | None
    quiz: Text | None
    rows: Count
    learner_count: Count
    item_count: Count
    numbered: bool
    """Whether the learners are only numbered by row."""
    first_position: Text | None
    has_item_ids: bool
    again: bool
    """Whether the rows are to count even if they repeat an earlier import's."""
    same_items: bool
    """Whether the user has said that its `q1` is the `q1` of earlier imports."""
    digest: _Digest | None = None
    pattern: _Digest | None = None
    span: tuple[float, float] | None = None
    learners: list[Text] = []
    items: list[Text] = []
    compared: bytes = b""
    """`ROW` records of the rows that only a comparison can tell from repeats."""
    moments: bytes = b""
    """`MOMENT` records of the rows that have a time and no id."""

    def compared_rows(self) -> Records:
        return np.frombuffer(self.compared, ROW)

    def timed_rows(self) -> Records:
        return np.frombuffer(self.moments, MOMENT)


class Plan(Struct):
    """How to send an outlined file."""

    record: Import
    verdicts: bytes
    """A byte for each compared row: 0 to send it, 1 for a repeat, 2 if its learner was erased."""
    notes: list[str]


def anonymous(file: ResponseFile) -> Bools:
    """Which rows have neither an id nor a time."""
    rows: Bools = np.isnan(file.responses.time) & file.id.is_null().to_numpy()
    return rows


def compared(file: ResponseFile) -> Ints:
    """The untimed rows, if any is anonymous. With numbered learners, all the rows."""
    if file.numbered:
        return np.arange(len(file.responses))
    return np.flatnonzero(np.isnan(file.responses.time) & anonymous(file).any())


def row_keys(learner: Ints, item: Ints, rows: Records) -> Ints:
    """Equal for equal rows. Scores are compared at the precision with which they are stored."""
    score, time = rows["score"].astype(np.float32), np.nan_to_num(rows["time"], nan=np.inf)
    return content_keys(learner, item, score.view(np.uint32), time.view(np.uint64), rows["sitting"])


def _without_learners(name: str, learners: Sequence[str]) -> str:
    """An import's name outlives an erasure, so it must not hold a learner's id.

    File names spell `Ann Lee` as `ann_lee` or `AnnLee`, so only letters and digits are compared.
    """
    letters = "".join(_WORD.findall(name.lower()))
    for learner in learners:
        words = _WORD.findall(learner.lower())
        if words and len(learner) >= _SHORTEST_ID_IN_A_NAME and "".join(words) in letters:
            spelt = r"[\W_]*".join(words)
            name = re.sub(rf"(?i)(?<![a-z0-9]){spelt}(?![a-z0-9])", "(learner)", name)
    return name[:MAX_TEXT]


def moment_keys(learner: Ints, item: Ints, time: Floats) -> Ints:
    """Equal for answers of one learner to one item at one time. The first two are indices."""
    return content_keys(learner + 1, item, (time + 0.0).view(np.uint64))


def _moments(file: ResponseFile, item: Ints) -> Records:
    responses = file.responses
    places = np.flatnonzero(~np.isnan(responses.time) & file.id.is_null().to_numpy())
    rows = np.empty(len(places), MOMENT)
    rows["key"] = moment_keys(responses.learner[places], item[places], responses.time[places])
    rows["score"] = responses.score[places]
    return rows.compress(rows["key"] % np.uint64(len(rows) // MAX_MOMENTS + 1) == 0)


def _digest(learners: Sequence[str], items: Sequence[str], rows: Records) -> str:
    names = text_keys(learners)[rows["learner"]], text_keys(items)[rows["item"]]
    return f"{int(row_keys(*names, rows).sum()) >> 32:08x}"


def _against_the_best(rows: Records, item_count: int) -> Records:
    """The rows with each score as a share of its item's best, which full marks do not change."""
    best = np.zeros(item_count)
    np.maximum.at(best, rows["item"], rows["score"])
    scaled = rows.copy()
    scaled["score"] /= np.where(best > 0, best, 1)[rows["item"]]
    return scaled


def outline(
    file: ResponseFile, name: str, cohort: str | None, *, again: bool, same_items: bool = False
) -> Outline:
    responses, places = file.responses, compared(file)
    items, of_label = np.unique(
        np.array([x.item for x in responses.labels], object), return_inverse=True
    )
    item, times = of_label[responses.label], responses.time[~np.isnan(responses.time)]
    made = Outline(
        name=_without_learners(name, () if file.numbered else responses.learners),
        cohort=cohort,
        quiz=file.quiz,
        rows=len(responses),
        learner_count=len(responses.learners),
        item_count=len(items),
        numbered=file.numbered,
        first_position=file.first_position,
        has_item_ids=file.has_item_ids,
        again=again,
        same_items=same_items,
        span=(float(times.min()), float(times.max())) if len(times) else None,
        moments=b"" if file.numbered else _moments(file, item).tobytes(),
    )
    if len(places) > MAX_COMPARED_ROWS:
        raise InputError(_too_large(name))
    if len(places) or made.moments:
        made.learners, made.items = responses.learners, [*items]
    rows = np.empty(len(responses), ROW)
    rows["item"] = item
    for column in "learner", "score", "time", "sitting":
        rows[column] = getattr(responses, column)
    made.pattern = _digest(responses.learners, [*items], _against_the_best(rows, len(items)))
    if len(places):
        rows = rows[places]
        made.compared, made.digest = rows.tobytes(), _digest(made.learners, made.items, rows)
    return made


def _too_large(name: str) -> str:
    return (
        f"{name} has too many rows with neither id nor time to compare with earlier imports. "
        f"Split it by learner into files of under {MAX_COMPARED_ROWS:,} rows."
    )


def encode_outline(sent: Outline) -> bytes:
    body = zlib.compress(msgspec.msgpack.encode(sent), 1 if sent.rows < MAX_MOMENTS else 6)
    if len(body) > MAX_BODY_BYTES:
        raise InputError(_too_large(sent.name))
    return body


def decode_outline(body: bytes) -> Outline:
    try:
        unpacked = zlib.decompressobj().decompress(body, _MAX_UNPACKED_BYTES)
        sent = msgspec.msgpack.decode(unpacked, type=Outline)
        rows, _ = sent.compared_rows(), sent.timed_rows()
    except (zlib.error, ValueError, *UNREADABLE) as error:
        raise InputError(f"This is not an outline of a file: {why_unreadable(error)}") from None
    if len(rows) > MAX_COMPARED_ROWS:
        raise InputError(_too_large(sent.name))
    if (rows["learner"] >= len(sent.learners)).any() or (rows["item"] >= len(sent.items)).any():
        raise InputError("The outline's rows name a learner or an item that it does not list")
    return sent
