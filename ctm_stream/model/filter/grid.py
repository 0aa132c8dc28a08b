"""The steps of the filter on one grid: move on to the next answer, then condition on it."""

import math

from ctm_stream.numerics.jit import inlined
from ctm_stream.numerics.simd import Grid, Record, at_least, exp, load, log, shifted, total

FLOOR = 1e-22
"""No cell falls below this, so a product with a likelihood is never denormal, or lost for good."""
DAY = 86_400.0


@inlined
def normalised(grid: Grid) -> Grid:
    return at_least(grid * (1.0 / total(grid)), FLOOR)


@inlined
def mean(grid: Grid, shared: Record) -> float:
    return float(total(grid * load(shared.theta)))


@inlined
def deviation(grid: Grid, centre: float, shared: Record) -> float:
    offset = load(shared.theta) - centre
    return math.sqrt(total(grid * offset * offset))


@inlined
def likelihood(item: Record, score: float) -> Grid:
    """P^s (1 − P)^(1 − s)."""
    if score >= 1:
        return load(item.right)
    wrong = load(item.wrong)
    if score <= 0:
        return wrong
    return wrong * exp(log(load(item.right) / wrong) * score)


@inlined
def from_below(grid: Grid, decay: float) -> Grid:
    """Cell k gets the sum over j < k of grid[j] · decay^(k − j − 1)."""
    grid = shifted(grid, 1)
    grid = grid + shifted(grid, 1) * decay
    grid = grid + shifted(grid, 2) * decay**2
    grid = grid + shifted(grid, 4) * decay**4
    grid = grid + shifted(grid, 8) * decay**8
    grid = grid + shifted(grid, 16) * decay**16
    return grid + shifted(grid, 32) * decay**32


@inlined
def from_above(grid: Grid, decay: float) -> Grid:
    """Cell k gets the sum over j > k of grid[j] · decay^(j − k − 1)."""
    grid = shifted(grid, -1)
    grid = grid + shifted(grid, -1) * decay
    grid = grid + shifted(grid, -2) * decay**2
    grid = grid + shifted(grid, -4) * decay**4
    grid = grid + shifted(grid, -8) * decay**8
    grid = grid + shifted(grid, -16) * decay**16
    return grid + shifted(grid, -32) * decay**32


@inlined
def jumped(grid: Grid, shared: Record) -> Grid:
    """After a jump up of exponential size, drawn from those that stay on the scale."""
    leaving = grid * load(shared.jump_scale)
    return leaving + from_below(leaving, shared.jump_decay) * shared.jump_decay


@inlined
def fallen(grid: Grid, shared: Record) -> Grid:
    """After a fall to a fresh draw from the prior, where that is lower. Nobody gains by it."""
    return grid * load(shared.prior_tail) + from_above(grid, 1.0) * load(shared.prior)


@inlined
def drifted(grid: Grid, chance: float, shared: Record) -> Grid:
    """After a step to either neighbour. A step off the scale stays where it is."""
    sides = shifted(grid, 1) + shifted(grid, -1) + grid * load(shared.ends)
    return grid * (1 - chance) + sides * (chance / 2)


@inlined
def mixed(grid: Grid, other: Grid, share: float) -> Grid:
    return grid * (1 - share) + other * share


@inlined
def in_one_sitting(last: Record, sitting: int) -> bool:
    return bool(sitting != 0 and sitting == last.sitting)


@inlined
def log_gap(since: float, now: float) -> float:
    """log(1 + days), and 0 where either time is unknown."""
    return math.log1p((now - since) / DAY) if now > since else 0.0


@inlined
def fall_chance(rates: Record, gap: float) -> float:
    return float(1 - (1 - rates.lapse) * math.exp(-rates.forget * gap))


@inlined
def moved(grid: Grid, rates: Record, gap: float, shared: Record) -> Grid:
    """From just after one answer to just before the next: learn, then forget, then drift."""
    grid = mixed(grid, jumped(grid, shared), rates.learn)
    grid = mixed(grid, fallen(grid, shared), fall_chance(rates, gap))
    return drifted(grid, rates.drift, shared)


@inlined
def started(learner: Record, rules: Record, shared: Record) -> Grid:
    """The prior on a new skill, given the learner's overall grid."""
    if learner.answers == 0 or shared.static:
        return normalised(load(shared.prior) * load(rules.tilt))
    grid = load(shared.prior) * 0.0
    for k in range(len(learner.overall)):
        grid = grid + load(shared.transfer[k].cells) * learner.overall[k]
    return normalised(grid * load(rules.tilt))


@inlined
def quantile(cells: Record, share: float) -> float:
    """Of a posterior that is flat within each cell."""
    below = 0.0
    for k in range(len(cells)):
        if below + cells[k] >= share:
            return float((k + (share - below) / cells[k]) / len(cells))
        below += cells[k]
    return 1.0
