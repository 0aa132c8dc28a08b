"""Generated variants share their family's calibration."""

import numpy as np
import polars as pl
import pytest
import xxhash

from ctm_stream import Tracker, score_responses
from ctm_stream.adaptive.pool import Pools
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.formats.bank_table import bank_table, import_bank
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label
from ctm_stream.state.labels import decode_label, label_key
from tests.model.test_filter import BANK


def test_a_new_variant_is_scored_as_its_family_and_is_no_retry_of_the_last():
    family, tracker = BANK.items[3].id, Tracker(BANK)
    for n, score in enumerate([0, 0, 1]):
        variant = tracker.answer("a", f"variant {n}", score, family=family)
        itself = tracker.answer("b", family, score, attempt=1)
        assert (variant.retry, variant.skills) == (False, itself.skills)


@pytest.mark.parametrize("static", [False, True])
def test_calibration_pools_variants_that_were_each_answered_once(tmp_path, static):
    random = np.random.default_rng(0)
    rows = [
        f"{learner},{learner}-{turn},{family},{int(random.random() < chance + ability)}"
        for learner, ability in enumerate(random.uniform(-0.25, 0.25, 60))
        for turn, (family, chance) in enumerate([("easy", 0.75), ("hard", 0.3)] * 4)
    ]
    (path := tmp_path / "log.csv").write_text("\n".join(["learner,item,family,score", *rows]))
    bank = calibrate(read_responses(path).responses, static=static)
    assert {item.id: item.answers for item in bank.items} == {"easy": 240, "hard": 240}
    easy, hard = (Tracker(bank).answer("new", "v", 1, family=f).predicted for f in ("easy", "hard"))
    assert easy > hard + 0.3

    # A service that is given this bank must offer them as families before any answer names them.
    bank_table(bank).write_csv(path := tmp_path / "bank.csv")
    for kept in decode_bank(encode_bank(bank)), import_bank(path):
        assert Pools(Model(kept)).families == {"easy", "hard"}
    assert not Pools(Model(decode_bank(encode_bank(BANK)))).families


def test_a_stored_label_with_no_family_keeps_its_key():
    stored = b'["q1",["add"]]'
    assert decode_label(stored) == Label("q1", ("add",))
    assert label_key(decode_label(stored)) == xxhash.xxh3_64_intdigest(stored)


def test_variants_in_turn_give_the_numbers_of_a_file():
    chance, tracker = np.random.default_rng(0), Tracker(BANK)
    rows = [
        {"learner": "a", "item": f"v{n}", "family": BANK.items[n % 2].id, "score": turn % 3 // 2}
        | {"hints": turn % 4 // 3, "seconds": 0.5 + turn % 7 * 9}
        for turn, n in enumerate(chance.integers(5, size=80).tolist())
    ]
    feedback = [tracker.answer(**row) for row in rows]
    whole = score_responses(pl.DataFrame(rows), BANK)
    assert 0 < whole.retry.sum() < len(rows)
    assert [each.retry for each in feedback] == whole.retry.tolist()
    assert [each.predicted for each in feedback] == pytest.approx(whole.predicted.tolist())
