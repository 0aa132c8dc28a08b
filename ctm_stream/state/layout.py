"""The bytes of a stored answer, and of a learner's head."""

from functools import cache
from typing import Any

import numpy as np

from ctm_stream.model.filter.state import LEARNER, MEMORY
from ctm_stream.model.responses import DETAILS
from ctm_stream.state.packing import Packing

HISTORY_VERSION = 2
"""Of the head's own fields and the answers. A new detail at a row's end needs no new version."""

_FIRST_FIELDS = [
    ("id", "<u8"),  # The `text_key` of the response's id.
    ("label", "<u8"),  # The key of its item with the skills that it was scored on.
    ("clock", "<f8"),  # Its time or, if it had none, the learner's latest time when it arrived.
    ("offset", "<i8"),  # In ctm.responses, and so its key in the ledger.
    ("sitting", DETAILS["sitting"].dtype),
    ("score", "<f4"),
    ("attempt", DETAILS["attempt"].dtype),
    ("timed", "?"),
    ("arrived", "<f8"),  # When an untimed answer was received; 0 if it is timed, or not known.
]
ANSWER = np.dtype(
    _FIRST_FIELDS + [(n, d.dtype) for n, d in DETAILS.items() if n not in dict(_FIRST_FIELDS)]
)

CHUNK = 16
"""Answers in a sealed chunk of history. The newest, fewer than this, are in the head's tail."""

RECENT = 16
"""Slots of each of a learner's hash tables that the head has room for."""

_HEADER = [
    ("latest", "<f8"),  # The latest time among the answers, or −∞.
    ("erased", "<f8"),  # Answers timed up to here were erased, or −∞.
    ("cohort", "<u8"),  # The key of a cohort that they are known to be in, which saves a read.
    ("count", "<u4"),  # Answers in the history.
    ("items", "<u4"),  # Slots in the table of items.
    ("id_level", "u1"),  # See `hash_pages`, for these and the recent slots.
    ("item_level", "u1"),
    ("corrected", "?"),  # Whether they have a record of corrections.
    ("shape", "<u4"),  # `SHAPE` when it was written, and 0 for a learner with no head.
    ("listed", "?"),  # Whether they are in the list of learners.
    ("stamp", "<u8"),  # What their model's state was computed under: see scoring/stamps.py.
]


def _head(answer_bytes: int, model: np.dtype[Any]) -> np.dtype[Any]:
    """The model's state comes last, so that the history can be read whatever that looks like."""
    return np.dtype(
        [
            *_HEADER,
            ("recent_ids", f"V{RECENT * 4}"),
            ("recent_skills", "S64"),  # See `skill_names`.
            ("tail", f"V{answer_bytes}", (CHUNK,)),
            ("recent_items", f"V{RECENT * (8 + MEMORY.itemsize)}"),
            ("model", model),
        ]
    )


@cache
def head_packing(answer_bytes: int = ANSWER.itemsize) -> Packing:
    return Packing(_head(answer_bytes, LEARNER), np.dtype(_HEADER).itemsize)


HEAD = _head(ANSWER.itemsize, np.dtype(f"V{LEARNER.itemsize}"))
SHAPE = int.from_bytes(
    bytes([HISTORY_VERSION, ANSWER.itemsize]) + LEARNER.itemsize.to_bytes(2, "little"), "little"
)
"""The history's version, the size of an answer and the size of the model's state, as one number."""


def offset_of(field: str) -> int:
    """Where a field of the head begins, in bytes."""
    assert HEAD.fields is not None
    return int(HEAD.fields[field][1])
