"""What is kept between answers, as fixed records. All zeros means never seen."""

import numpy as np

from ctm_stream.numerics.jit import inlined

FILTER_STATE_VERSION = 5
"""Raise it when the filter or the detectors keep other fields, or would fill them otherwise.

Learners whose state has another version are scored again from their histories.
"""
READOUT_STATE_VERSION = 1
"""The same for the read-out's running averages and its memory of items."""

CELLS = 64
"""Equal cells on [0, 1] that hold a posterior."""
COARSE = CELLS // 2
"""Cells of the change detectors."""
LESSON_STEPS = 20
"""A lesson's length, in answers on one skill. Events are quick within it, and wary after it."""

LEARNER = np.dtype(
    [
        ("overall", "<f4", (CELLS,)),  # The posterior over all of the learner's answers.
        ("time", "<f8"),
        ("item_key", "<u8"),  # Of the last try, retries included.
        ("answers", "<u4"),
        ("sitting", "<u4"),
        ("tries", "<u4"),  # Answers and retries.
        ("score", "<f4"),  # Of the last try.
        ("guesses", "<u4"),  # Rapid guesses in a row.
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
        # The grids of `detect.changes`, packed by `simd.store`.
        *((name, "<u2", (COARSE,)) for name in ("steady", "shifted", "risen", "fallen")),
        *((name, "<u2", (COARSE,)) for name in ("origin", "origin_sd")),
        ("time", "<f8"),  # Of the last timed answer; NaN if there was none.
        ("answers", "<u4"),
        ("sitting", "<u4"),
        ("strength", "<f4"),  # log(stability / its first value); see `dynamics.Spacing`.
        ("shift_prior", "<f4"),  # The prior chance of having left `steady` for `shifted`.
        ("change_answer", "<f4", (2,)),  # Where an unexpected rise, and a fall, would have begun...
        ("change_from", "<u2", (2,)),  # ...and the mastery until then, in 65535ths.
        ("watched", "<u2"),  # Answers since the detectors started...
        ("allowed_for", "<u2"),  # ...and how many there were when they last allowed for a change.
        ("steps", "<u2"),  # Answers before which mastery could move. A sitting is one step.
        ("events", "<u2", (5,)),  # How many of each kind there have been.
        ("turn", "<u2"),  # The learner's answers at the last one here, modulo 65536.
        ("flags", "u1"),
        ("streak", "i1"),  # Right answers in a row; wrong ones count down from zero.
        ("recent", "<i2", (5,)),  # Running averages for the read-out, in 32767ths.
        ("difficulty", "<u2"),  # In 65535ths; see `dynamics.Spacing`.
        ("known_before", "<i2"),  # The first answers' log-likelihood ratio for that, in 1024ths...
        ("learned_since", "<u2"),  # ...and if it was not, the chance that it is now, in 65535ths.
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

MASTERED, STRUGGLING, GROWN = 1, 2, 4
"""The bits of SKILL's flags. GROWN says that the last change announced was growth."""
UNTOLD, DUE = 8, 16
"""A re-scoring reached the verdict, and sent no event. It is UNTOLD until the next answer, and then
DUE: an answer that earns it again brings the event. No other field depends on these two bits."""


@inlined
def is_right(score: float) -> bool:
    """What "right" means wherever a partial score must count as right or wrong."""
    return score > 0.5
