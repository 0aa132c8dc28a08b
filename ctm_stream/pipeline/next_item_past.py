"""What choosing an item needs to know of a learner, read from their partition.

A test in progress is nothing but the learner's stored answers, so it outlives any process.
"""

import numpy as np

from ctm_stream.adaptive.advice import Past
from ctm_stream.model.arrays import Ints, Records
from ctm_stream.model.responses import Label, sitting_key
from ctm_stream.model.state import LEARNER
from ctm_stream.model.tables import Model
from ctm_stream.pipeline.mastery import standing
from ctm_stream.pipeline.state import history, labels, pages, profiles
from ctm_stream.pipeline.state.draft import Draft
from ctm_stream.pipeline.state.heads import Heads, take

SITTING_GAP = 500
"""A sitting is found as long as no more than this many other answers come in a row."""
_RECENT = 256


def read_past(
    draft: Draft, model: Model, head: Heads, sitting: str | None, at: float | None
) -> Past:
    overall = head.rows["model"].copy().view(LEARNER)
    count = int(head.rows["count"][0])
    found = standing(draft, [head.names[0].decode()] if count else [])
    if at is not None:
        found = found.projected(model, overall, at)
    seen: Ints = np.empty(0, np.uint64)
    if count:
        seen = pages.contents(draft, pages.ITEMS, head, np.zeros(1, np.int64))[1]

    def recent() -> list[str]:
        latest = history.read(draft, head, max(count - _RECENT, 0))
        return [label.item for label in _labels(draft, head, latest)]

    sat = None if sitting is None else _labels(draft, head, _sitting(draft, head, sitting))
    return Past(overall, found.skills, found.states, seen, sat, recent)


def _sitting(draft: Draft, head: Heads, sitting: str) -> Records:
    """Reads back from the latest answer only until a long enough run lies outside the sitting."""
    count, reach = int(head.rows["count"][0]), SITTING_GAP + 100
    while True:
        answers = history.read(draft, head, max(count - reach, 0))
        within = answers["sitting"] == sitting_key(sitting)
        if reach >= count or not within[: SITTING_GAP + 1].any():
            return take(answers, np.flatnonzero(within))
        reach *= 2


def _labels(draft: Draft, head: Heads, answers: Records) -> list[Label]:
    """Of the answers that have not been voided, in order of time."""
    if not len(answers):
        return []
    corrections = profiles.corrections(draft, head.names)[0] if head.rows["corrected"][0] else {}
    found = labels.as_responses(draft, "", history.as_they_apply(answers, corrections)[0])
    return [found.labels[label] for label in found.label.tolist()]
