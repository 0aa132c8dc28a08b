"""Cut scores and tables of raw scores."""

import re
from itertools import product

import numpy as np
import polars as pl
import pytest

from ctm_stream import InputError
from ctm_stream.psychometrics import information
from ctm_stream.psychometrics.decisions import chance_to_pass, classification, raw_scores
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.psychometrics.sitting import Sitting


@pytest.mark.parametrize("model", ["4p", "2pl"])
def test_chances_to_pass_come_true(model):
    bank = simulate_bank(15, model)
    made = simulate_responses(bank, 8000)
    chance, truly = chance_to_pass(Sitting.of(bank, made.responses), 0.6), made.start[:, 0] >= 0.6
    for low, high in (0, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1):
        band = (low <= chance) & (chance <= high)
        assert truly[band].mean() == pytest.approx(chance[band].mean(), abs=0.04)
    right = np.mean((chance >= 0.5) == truly)
    assert classification(chance).accuracy == pytest.approx(right, abs=0.01)
    with pytest.raises(InputError, match="between 0 and 1"):
        chance_to_pass(Sitting.of(bank, made.responses), 60)


def test_the_table_of_raw_scores_matches_every_pattern_written_out():
    bank = simulate_bank(4, "2p", levels=3)
    points, weights = information.prior_grid(bank, 256)
    chance, joint = information.level_probability(bank, points), np.zeros((9, 256))
    for marks in product(range(3), repeat=4):
        joint[sum(marks)] += weights * chance[range(4), marks].prod(0)
    found = raw_scores(bank, 0.5)
    assert found.share == pytest.approx(joint.sum(1))
    assert found.estimate == pytest.approx(joint @ points / joint.sum(1))
    assert found.chance_to_pass == pytest.approx(joint[:, 128:].sum(1) / joint.sum(1))


def test_the_commands_take_a_cut(run):
    run("simulate --out sim --learners 100 --items 12")
    printed = run("abilities sim/responses.csv --bank sim/bank.json --cut 0.6 --out rows.csv")
    assert re.search(r"Classification accuracy +0\.[89]", printed)
    assert pl.read_csv("rows.csv").select(pl.corr("mastery", "chance_to_pass")).item() > 0.8
    printed = run("score-table sim/bank.json --cut 0.6 --out table.csv")
    table = pl.read_csv("table.csv")
    assert table["raw"].to_list() == [*range(13)]
    assert table["mastery"].is_sorted()
    assert f"{table.filter(pl.col('chance_to_pass') >= 0.5)['raw'][0]} of 12" in printed
