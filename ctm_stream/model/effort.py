"""What hints, and the time that an answer took, do to its worth as evidence."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from ctm_stream.model.bank import Bank
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Floats, Ints

_LEFT_BY_A_HINT = 0.5
_RAPID_SHARE, _LONGEST_RAPID = 0.15, 10.0
"""A guess takes less than this share of the median time of a right answer, and so many seconds."""
_FEWEST_TIMED = 10


def unaided(score: Floats, hints: Ints) -> Floats:
    """The part of each score that the learner earned alone."""
    return score * _LEFT_BY_A_HINT ** hints.astype(float) if hints.any() else score


def is_rapid(seconds: Floats, limit: Floats) -> Bools:
    return (seconds > 0) & (seconds < limit)


def as_evidence(responses: Responses, bank: Bank) -> tuple[Responses, Ints | range]:
    """For calibration: the unaided scores of all but rapid guesses, and which rows those are."""
    if not (responses.hints.any() or responses.seconds.any()):
        return responses, range(len(responses))
    own, usual = bank.dynamics.items_rapid_seconds, bank.dynamics.rapid_seconds
    limits = np.array([own.get(label.in_bank, usual) for label in responses.labels], np.float32)
    rows = np.flatnonzero(~is_rapid(responses.seconds, limits[responses.label]))
    plain = dataclasses.replace(
        responses,
        score=unaided(responses.score, responses.hints),
        hints=np.zeros_like(responses.hints),
        seconds=np.zeros_like(responses.seconds),
    )
    return plain.take(rows), rows


def with_rapid_limits(bank: Bank, responses: Responses) -> Bank:
    """The bank, with limits for rapid guesses from how long these right answers took."""
    timed = (responses.seconds > 0) & (responses.score > 0.5)
    if timed.sum() < _FEWEST_TIMED:
        return bank

    def limit(median: float) -> float:
        return round(min(_RAPID_SHARE * float(median), _LONGEST_RAPID), 2)

    names, item = np.unique([label.in_bank for label in responses.labels], return_inverse=True)
    item, seconds = item[responses.label[timed]], responses.seconds[timed]
    counts, ordered = np.bincount(item), seconds[np.lexsort((seconds, item))]
    middle = counts.cumsum() - counts // 2 - 1
    own = {
        str(names[i]): limit(ordered[middle[i]]) for i in np.flatnonzero(counts >= _FEWEST_TIMED)
    }
    dynamics = replace(
        bank.dynamics,
        rapid_seconds=limit(float(np.median(seconds))),
        items_rapid_seconds=bank.dynamics.items_rapid_seconds | own,
    )
    return replace(bank, dynamics=dynamics)
