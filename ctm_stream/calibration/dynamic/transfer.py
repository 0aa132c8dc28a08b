"""The weights that tie a learner's skills together. The E-step has no gradient for them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, losses
from ctm_stream.model.bank import Prior
from ctm_stream.model.dynamics import Dynamics
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.predict.features import FEATURES

_TRANSFER = 0.05, 0.98, 0.6
_OVERALL_RATE = 1e-4, 0.2, 0.4
"""The lowest and highest value, and the distance between the logits that are tried."""
_LONGEST_MOVE = 2
"""In those distances."""


def step_transfer(
    model: Model, dynamics: Dynamics, populations: Mapping[str, Prior], chunks: Sequence[Chunk]
) -> tuple[Dynamics, bool]:
    """One step on `transfer` and on the overall grid's rates, and whether `transfer` has settled.

    The overall grid's rates are judged by its own predictions, and `transfer` by the skills'.
    """

    def skill_loss(transfer: float) -> float:
        model.set_dynamics(replace(dynamics, transfer=transfer), populations)
        return sum(losses(c.answers.score, go_forward(model, c).predicted).sum() for c in chunks)

    def overall_loss(name: str) -> Callable[[float], float]:
        def loss(rate: float) -> float:
            model.shared[name], lost = rate, 0.0
            for chunk in chunks:
                go_forward(model, chunk, x := np.empty(len(chunk.rows), FEATURES))
                chance = 1 / (1 + np.exp(-x["ease"] - x["overall_odds"], dtype=float))
                lost += losses(chunk.answers.score, chance).sum()
            return lost

        return loss

    transfer = _tried(skill_loss, dynamics.transfer, Dynamics().transfer, *_TRANSFER)
    overall = dynamics.overall
    for name in ("learn", "lapse"):
        now, usual = getattr(overall, name), getattr(Dynamics().overall, name)
        model.shared[name] = rate = _tried(overall_loss(name), now, usual, *_OVERALL_RATE)
        overall = replace(overall, **{name: rate})
    settled = abs(transfer - dynamics.transfer) < 0.05
    return replace(dynamics, transfer=transfer, overall=overall), settled


def _tried(
    loss: Callable[[float], float], now: float, usual: float, low: float, high: float, step: float
) -> float:
    """The bottom of a parabola through the losses at three values of a weight's logit.

    A weak pull toward the usual value decides where the responses say nothing.
    """
    centre = min(max(logit(now), logit(low) + step), logit(high) - step)
    below, here, above = (
        loss(expit(at)) + ((at - logit(usual)) / (3 * step)) ** 2 / 2
        for at in (centre - step, centre, centre + step)
    )
    move = (below - above) / (2 * max(below - 2 * here + above, 1e-9))
    value = float(expit(centre + step * min(max(move, -_LONGEST_MOVE), _LONGEST_MOVE)))
    return round(min(max(value, low), high), 6)
