"""How a learner's answers on a skill's prerequisites move where they start on it.

`bank.Prerequisites` has the equation, and `calibration/prerequisites.py` fits its weights.
"""

import math

from ctm_stream.model.filter.grid import mean, normalised, started
from ctm_stream.model.predict.features import mean_lead
from ctm_stream.numerics.arrays import Ints, Records
from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, exp, load

_MOST_TILT = 20.0


@inlined
def first_grid(
    learner: Record, rules: Record, skills: Records, needs: Ints, shared: Record
) -> Grid:
    """The prior on a skill that is new to the learner.

    `needs` are the slots of its prerequisites. One that lies outside `skills` has no answers.
    """
    grid, mastery, lead = started(learner, rules, shared), math.inf, math.inf
    for k in range(len(needs)):
        if 0 <= needs[k] < len(skills) and skills[needs[k]].answers > 0:
            mastery = min(mastery, mean(load(skills[needs[k]].posterior), shared))
            lead = min(lead, mean_lead(skills[needs[k]]))
    if mastery == math.inf:
        return grid
    weights = shared.prerequisites
    tilt = weights.base + weights.mastery * (mastery - 0.5) + weights.lead * lead
    tilt = min(max(tilt, -_MOST_TILT), _MOST_TILT)
    return normalised(grid * exp((load(shared.theta) - 0.5) * tilt))
