"""The population of true shares right, by moments."""

import numpy as np
import pytest
from scipy import stats

from ctm_stream import calibrate, score_responses
from ctm_stream.calibration.scale import true_score_priors
from ctm_stream.model.bank import Prior


@pytest.mark.parametrize("shapes", [(2, 2), (2, 8), (12, 3), (300, 300)])
def test_the_mean_and_spread_of_true_shares_are_recovered(shapes):
    random = np.random.default_rng(0)
    learner, item = np.indices((2000, 12)).reshape(2, -1)
    score = random.random(len(item)) < random.beta(*shapes, 2000)[learner]
    found, unused = true_score_priors(learner, 0 * item, item, score.astype(float), 2)
    fitted, true = stats.beta(found.first, found.second), stats.beta(*shapes)
    assert fitted.mean() == pytest.approx(true.mean(), abs=0.015)
    assert fitted.var() == pytest.approx(true.var(), abs=0.003)
    assert unused == Prior()


def test_one_answer_from_each_learner_gives_the_mean_and_the_usual_spread():
    learner = np.arange(1000)
    (found,) = true_score_priors(learner, 0 * learner, learner % 7, 1.0 * (learner % 4 == 0), 1)
    assert (found.first, found.second) == pytest.approx((1, 3), abs=0.01)


def test_a_small_class_is_never_taken_to_be_all_alike():
    random, covered = np.random.default_rng(2), []
    for _ in range(30):
        true = random.beta(5, 5, 25)
        marks = 1.0 * (random.random((25, 5)) < true[:, None])
        found = score_responses(marks, calibrate(marks)).mastery
        assert found["sd"].min() > 0.05
        own = true[found["learner"].cast(int).to_numpy() - 1]
        covered += [*(found["lower"].to_numpy() <= own) & (own <= found["upper"].to_numpy())]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)
