"""What a plan needs to know of a learner, read from their partition."""

import numpy as np

from ctm_stream.adaptive.plan import LATEST, Progress
from ctm_stream.messages.limits import EARLIEST_DATE
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.past import came_after
from ctm_stream.scoring.update import load_skills
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction


def read_progress(
    transaction: Transaction,
    scoring: Scoring,
    head: Heads,
    at: float | None = None,
    *,
    rewound: bool = False,
) -> Progress:
    """Reviews are due as of `at` or, with none, as of the learner's last timed answer.

    `rewound` says that the transaction shows the learner as they stood at `at`.
    """
    count = int(head.rows["count"][0])
    skills = skill_names(transaction, head)[0] if count else []
    states = load_skills(transaction, [(head.names[0], skill) for skill in skills])
    if at is None:
        at = float(np.fmax.reduce(states["time"], initial=np.nan))
    if at >= EARLIEST_DATE:  # How long it is from a file's relative time to a date is not known.
        states["time"][states["time"] < EARLIEST_DATE] = np.nan
    latest = timeline.applied(transaction, head, starts=max(count - LATEST, 0))
    if rewound and came_after(latest, at).any():
        whole = timeline.applied(transaction, head)
        latest = whole.take(np.flatnonzero(~came_after(whole, at))[-LATEST:])
    return Progress(skills, states, timeline.named(transaction, scoring, head, latest), at)
