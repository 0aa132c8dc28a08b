"""A class's mean mastery of each skill, over time."""

import numpy as np
from msgspec import Struct

from ctm_stream.numerics.arrays import Floats
from ctm_stream.queries.dashboard.traces import Replay, replay_some
from ctm_stream.queries.reading import Reading

_STEPS = 60
_REPLAYED_ANSWERS = 60_000


class Line(Struct):
    skill: str
    mastery: list[float]
    """The mean over the learners who had begun the skill, or NaN if none had."""
    learners: list[int]


class ClassProgress(Struct):
    timed: bool
    steps: list[float]
    """Unix seconds if `timed`, otherwise each learner's answers so far."""
    lines: list[Line]
    learners: int
    sampled: bool


def _progress(replays: list[Replay], sampled: bool) -> ClassProgress:
    timed = all(np.isfinite(each.time).any() for each in replays)

    def places(replay: Replay) -> Floats:
        """An untimed answer stands at the time before it, or at the learner's first."""
        if not timed:
            return np.arange(1.0, len(replay.time) + 1)
        return np.asarray(np.fmax(np.fmax.accumulate(replay.time), np.nanmin(replay.time)))

    clocks = [*map(places, replays)]
    first, last = min((c[0] for c in clocks), default=0), max((c[-1] for c in clocks), default=0)
    steps = np.linspace(first, last, _STEPS)
    steps = np.unique(steps if timed else steps.round())
    sums: dict[str, Floats] = {}
    for replay, clock in zip(replays, clocks, strict=True):
        for number, skill in enumerate(replay.skills):
            links = np.flatnonzero((replay.link_skill == number) & replay.link_known)
            if len(links):
                seen = clock[replay.link_row[links]].searchsorted(steps, "right")
                total = sums.setdefault(skill, np.zeros((2, len(steps))))
                total[0] += np.where(seen, replay.mastery[links][seen - 1], 0)
                total[1] += seen > 0
    lines = [
        Line(skill, (total / np.where(n, n, np.nan)).round(4).tolist(), n.astype(int).tolist())
        for skill, (total, n) in sorted(sums.items())
    ]
    return ClassProgress(timed, steps.tolist(), lines, len(replays), sampled)


async def class_progress(reading: Reading, cohort: str | None) -> ClassProgress:
    """Mean mastery of each skill as the answers came, by the live bank."""
    return await replay_some(reading, [cohort], _REPLAYED_ANSWERS, _progress)
