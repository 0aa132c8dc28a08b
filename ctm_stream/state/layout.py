"""The bytes of a stored answer, and of a learner's head."""

import numpy as np

from ctm_stream.model.filter.state import LEARNER
from ctm_stream.model.responses import DETAILS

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

HEAD = np.dtype(
    [
        ("latest", "<f8"),  # The latest time among the answers, or −∞.
        ("erased", "<f8"),  # Answers timed up to here were erased, or −∞.
        ("cohort", "<u8"),  # The key of a cohort that they are known to be in, which saves a read.
        ("count", "<u4"),  # Answers in the history.
        ("items", "<u4"),  # Slots in the table of items.
        ("id_level", "u1"),  # The table of ids has 2 to this power pages...
        ("item_level", "u1"),  # ...and so has the table of items.
        ("corrected", "?"),  # Whether they have a record of corrections.
        ("shape", "<u4"),  # `SHAPE` when it was written, and 0 for a learner with no head.
        ("listed", "?"),  # Whether they are in the list of learners.
        ("stamp", "<u8"),  # The `Scoring.stamp` that their model's state was computed under.
        ("model", f"V{LEARNER.itemsize}"),
        ("tail", f"V{ANSWER.itemsize}", (CHUNK,)),
    ]
)
SHAPE = int.from_bytes(
    bytes([HISTORY_VERSION, ANSWER.itemsize]) + LEARNER.itemsize.to_bytes(2, "little"), "little"
)
"""The history's version, the size of an answer and the size of the model's state, as one number."""


def offset_of(field: str) -> int:
    """Where a field of the head begins, in bytes."""
    assert HEAD.fields is not None
    return int(HEAD.fields[field][1])
