"""How well a bank predicts each next answer of learners that it was not fitted to."""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.dynamic.histories import learner_keys, losses
from ctm_stream.errors import InputError
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats, Ints

BINS = 10


class Evaluation(NamedTuple):
    answers: int
    auc: float
    """Over the scores of exactly 0 or 1; NaN unless there are both."""
    log_loss: float
    calibration_error: float
    """The mean gap between predicted and observed, over equal bins weighted by their answers."""
    bin_predicted: Floats
    """This and the next two are for the bins that hold an answer."""
    bin_observed: Floats
    bin_answers: Ints


def split_learners(responses: Responses, share: float) -> tuple[Responses, Responses]:
    """Those to fit to, and about `share` of the learners held out, chosen by a hash of their id."""
    responses = responses.trimmed()
    count = len(responses.learners)
    if count < 2:
        raise InputError("Holding learners out takes at least two learners with answers.")
    rank = np.argsort(np.argsort(learner_keys(responses)))
    held = (rank < min(max(round(share * count), 1), count - 1))[responses.learner]
    return responses.take(~held).trimmed(), responses.take(held).trimmed()


def auc(score: Floats, predicted: Floats) -> float:
    """The chance that a right answer was predicted above a wrong one; a tie counts half."""
    right, wrong = predicted[score == 1], np.sort(predicted[score == 0])
    if not len(right) or not len(wrong):
        return math.nan
    beaten = np.searchsorted(wrong, right, "left") + np.searchsorted(wrong, right, "right")
    return float(beaten.mean() / 2 / len(wrong))


def evaluate(score: Floats, predicted: Floats) -> Evaluation:
    if not len(score):
        raise InputError("There are no answers to evaluate on.")
    place = np.minimum((predicted * BINS).astype(int), BINS - 1)
    answers, chance, observed = (np.bincount(place, w, BINS) for w in (None, predicted, score))
    used = answers > 0
    return Evaluation(
        answers=len(score),
        auc=auc(score, predicted),
        log_loss=float(losses(score, predicted).mean()),
        calibration_error=float(np.abs(chance - observed).sum() / len(score)),
        bin_predicted=chance[used] / answers[used],
        bin_observed=observed[used] / answers[used],
        bin_answers=answers[used],
    )


def item_averages(fitted_to: Responses, judged: Responses) -> Floats:
    """The baseline: each item's mean score, with five answers' worth of the mean of all."""
    index: dict[str, int] = {}
    known, asked = (
        np.array([index.setdefault(label.item, len(index)) for label in each.labels])[each.label]
        for each in (fitted_to, judged)
    )
    right, answers = (np.bincount(known, w, len(index)) for w in (fitted_to.score, None))
    return np.asarray((right[asked] + 5 * fitted_to.score.mean()) / (answers[asked] + 5))
