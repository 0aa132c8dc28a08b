"""Which answers a gain rests on, and where each stands between its start and its end."""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.layout import Layout
from ctm_stream.model.responses import sitting_key
from ctm_stream.numerics.arrays import Bools, Floats, Ints

AT_EACH_END = 12
"""A gain rests on this many answers at each end, or on a quarter of them if that is more. The
middle of a long history says little about its ends, unless one knows the shape of the path."""
STEPS_IN_A_GAP = 30
"""A gap of d days is as much room to learn as STEPS_IN_A_GAP · log(1 + d) answers."""

Moment = float | str | None
"""Unix seconds, the name of a sitting, or None for the learner's first or last answer."""


class Window(NamedTuple):
    """Answers on one skill each, sorted by learner-skill pair and then in the order given."""

    slot: Ints
    """The pair, as a skill slot of the layout."""
    row: Ints
    position: Floats
    """0 at the start of the gain, and 1 at its end."""


def window(layout: Layout, counts: Bools, since: Moment, until: Moment, static: bool) -> Window:
    """`counts` says which rows are evidence. Pairs with no room for a change are left out."""
    answers = layout.answers
    row = np.arange(len(answers.learner)).repeat(np.diff(answers.link_start))
    by_then = _up_to(layout, since, default=False)
    wanted = counts & _up_to(layout, until, default=True)
    for moment in (since, until):
        if isinstance(moment, str):
            wanted &= np.isin(answers.learner, answers.learner[_in_sitting(layout, moment)])
    if isinstance(since, str) and isinstance(until, str):
        wanted &= _in_sitting(layout, since) | _in_sitting(layout, until)
    links = np.flatnonzero(wanted[row])
    links = links[np.argsort(answers.link_slot[links], kind="stable")]
    slot, row = answers.link_slot[links], row[links]
    if not len(slot):
        return Window(slot, row, np.zeros(0))

    first, last = np.searchsorted(slot, slot, "left"), np.searchsorted(slot, slot, "right") - 1
    baseline = by_then[row]
    steps = _steps(answers.time[row], answers.sitting[row], static) * ~baseline
    travelled = steps.cumsum()
    travelled -= travelled[first]
    position = travelled / np.maximum(travelled[last], 1e-9)

    # The start is the last answer by `since`, or else the first one after it.
    place = np.arange(len(slot))
    start = first + np.maximum(np.bincount(slot, baseline).astype(int)[slot] - 1, 0)
    reach = np.maximum(AT_EACH_END, (last - start + 1) // 4)
    near = np.where(baseline, start - place < AT_EACH_END, place - start < reach)
    near |= ~baseline & (last - place < reach)
    sitting = answers.sitting[row]
    sat = (sitting != 0) & ((sitting == sitting[start]) | (sitting == sitting[last]))
    kept = (near | sat) & (travelled[last] > 0.5)
    return Window(slot[kept], row[kept], position[kept])


def _in_sitting(layout: Layout, sitting: str) -> Bools:
    return np.asarray(layout.answers.sitting == sitting_key(sitting))


def _up_to(layout: Layout, moment: Moment, default: bool) -> Bools:
    """Per row: whether it came by then. An untimed answer goes with the timed one before it."""
    answers = layout.answers
    if moment is None:
        return np.full(len(answers.learner), default)
    row, learners = np.arange(len(answers.learner)), answers.learner.max(initial=0) + 1
    if isinstance(moment, str):
        last, sat = np.full(learners, -1), _in_sitting(layout, moment)
        np.maximum.at(last, answers.learner[sat], row[sat])
        return np.asarray(row <= last[answers.learner])
    first_after, after = np.full(learners, len(row)), answers.time > moment
    np.minimum.at(first_after, answers.learner[after], row[after])
    return np.asarray(row < first_after[answers.learner])


def _steps(time: Floats, sitting: Ints, static: bool) -> Floats:
    """The room to learn before each answer: one step, more after a gap, and none in a sitting."""
    gap = np.nan_to_num(np.diff(time, prepend=time[0])).clip(0)
    same = np.diff(sitting, prepend=sitting[0]) == 0
    steps = 1 + STEPS_IN_A_GAP * np.log1p(gap / DAY)
    return np.where(same & ((sitting != 0) | static), 0.0, steps)
