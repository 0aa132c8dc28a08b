"""What is kept between answers, as fixed records. All zeros means never seen."""

import numpy as np

STATE_FORMAT = 1

CELLS = 64
"""Equal cells on [0, 1] that hold a posterior."""
COARSE = CELLS // 2
"""Cells of the change detectors."""

LEARNER = np.dtype(
    [
        ("overall", "<f4", (CELLS,)),  # The posterior over all of the learner's answers.
        ("time", "<f8"),
        ("item_key", "<u8"),  # Of the last try, retries included.
        ("answers", "<u4"),
        ("sitting", "<u4"),
        ("score", "<f4"),  # Of the last try.
        ("recent", "<f4", (15,)),  # Running averages, for the read-out.
    ]
)

SKILL = np.dtype(
    [
        ("posterior", "<f4", (CELLS,)),
        ("steady", "<u2", (COARSE,)),  # The detectors' grids, packed by `lanes.store`.
        ("risen", "<u2", (COARSE,)),
        ("fallen", "<u2", (COARSE,)),
        ("time", "<f8"),  # Of the last timed answer; NaN if there was none.
        ("answers", "<u4"),
        ("sitting", "<u4"),
        ("watched", "<u4"),  # Answers that the detectors have seen since they last started.
        ("change_answer", "<u4", (2,)),  # Where a rise, and a fall, most likely began...
        ("change_from", "u1", (2,)),  # ...and the mastery until then, in 255ths.
        ("flags", "u1"),
        ("streak", "i1"),  # Right answers in a row; wrong ones count down from zero.
        ("events", "<u2", (4,)),  # How many of each kind there have been.
        ("recent", "<f4", (6,)),  # Running averages, for the read-out.
    ]
)

MEMORY = np.dtype(
    [
        ("time", "<f8"),  # Of the last try at this item.
        ("tries", "<u2"),
        ("last", "u1"),  # The last score that was no retry, in 255ths.
        ("average", "u1"),  # A running average of such scores, in 255ths.
    ]
)

MASTERED = 1
"""A bit of SKILL's flags: mastered now."""
STRUGGLING = 2
ANNOUNCED = 4
"""Mastery has been announced, and no decline since."""
CONFIDENT = 8
"""The last answer left the posterior past the bar for mastery, as that bar stood then."""
