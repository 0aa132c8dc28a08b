"""What is kept between answers, as fixed records. All zeros means never seen."""

import numpy as np

FILTER_STATE_VERSION = 1
"""Raise it when the filter or the detectors keep other fields, or would fill them otherwise.

Learners whose state has another version are scored again from their histories.
"""
READOUT_STATE_VERSION = 1
"""The same for the read-out's running averages and its memory of items."""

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
        ("tries", "<u4"),  # Answers and retries.
        ("score", "<f4"),  # Of the last try.
        ("run", "<f4"),  # Tries in a row at that item.
        ("surprise", "<f4", (5,)),  # This and the rest are running averages for the read-out.
        ("success", "<f4", (3,)),
        ("lead", "<f4", (3,)),
        ("ease", "<f4"),
        ("first_surprise", "<f4"),
        ("repeat_surprise", "<f4"),
        ("switching", "<f4"),
        ("retry_success", "<f4"),
        ("try_success", "<f4", (2,)),
        ("pause", "<f4"),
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
        ("change_answer", "<f4", (2,)),  # Where a rise, and a fall, would have begun...
        ("change_from", "<u2", (2,)),  # ...and the mastery until then, in 65535ths.
        ("watched", "<u2"),  # Answers since the detectors started...
        ("spent", "<u2"),  # ...and how many there were when they last allowed for a change.
        ("events", "<u2", (4,)),  # How many of each kind there have been.
        ("flags", "u1"),
        ("ruler", "u1"),  # The skill row's ruler when the detectors started; 0 before.
        ("turn", "<u2"),  # The learner's answers at the last one here, modulo 65536.
        ("streak", "i1"),  # Right answers in a row; wrong ones count down from zero.
        ("skipped", "u1"),  # Above 0 while the detectors have lately passed over answers.
        ("recent", "<i2", (5,)),  # Running averages for the read-out, in 32767ths.
        # Last, and zero unless the bank lists no items for the skill: the store drops zero tails.
        ("items_met", "<u8"),
        ("met", "<f4", (CELLS,)),  # The mean curve of the calibrated items met.
    ]
)

MEMORY = np.dtype(
    [
        ("time", "<f8"),  # Of the last try at this item.
        ("turn", "<u2"),  # The learner's tries just after it, modulo 65536.
        ("tries", "u1"),  # Up to 255.
        ("scores", "u1"),  # A bit for each of the last eight tries: right or not.
    ]
)

MASTERED = 1
"""A bit of SKILL's flags: mastered now."""
STRUGGLING = 2
ANNOUNCED = 4
"""Mastery has been announced, and has not been lost in a decline since."""
CONFIDENT = 8
"""The last answer left the posterior past the bar for mastery, as that bar stood then."""
DOUBTFUL = 16
"""The same, for the bar for struggling."""
