"""Bank files."""

import json
from typing import get_args

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.errors import InputError
from ctm_stream.formats import bank_file
from ctm_stream.formats.bank_file import decode_bank, encode_bank, load_bank, save_bank
from ctm_stream.model.bank import STANDARD_NORMAL, Item, ModelName
from ctm_stream.psychometrics.simulate import simulate_bank

GOOD = {"id": "q", "alpha": 5, "beta": 0.5}


def decoded(*items, **head):
    return decode_bank(json.dumps({"items": items, **head}).encode())


@given(
    st.sampled_from(get_args(ModelName)),
    st.sampled_from([("alpha", "beta", "gamma", "delta"), "abcd"]),
    st.tuples(st.floats(1e-3, 1e3), st.floats(-50, 50), st.floats(0, 0.5), st.floats(0.5, 1)),
    st.text(min_size=1),
    st.floats(1, 10),
)
def test_a_loaded_bank_survives_encoding_to_the_bit(model, names, values, name, half_range):
    item = {"id": name, **dict(zip(names, values, strict=True))}
    bank = decoded(item, model=model, half_range=half_range)
    assert decode_bank(encode_bank(bank)) == bank


def test_ids_and_parameters_are_enough():
    bank = decoded(
        {"id": 7, "alpha": 5, "beta": 0.5, "note": "mine"}, {"id": "b", "beta": 0.2, "skill": 3}
    )
    assert bank.items == (
        Item(id="7", alpha=5, beta=0.5),
        Item(id="b", alpha=10, beta=0.2, skills=("3",)),
    )
    assert not bank.static
    logistic = decoded({"id": 1, "a": 1.5, "b": 2})
    assert (logistic.prior, logistic.items[0].parameters[:2]) == (STANDARD_NORMAL, (12, 0.75))
    (written,) = json.loads(encode_bank(logistic))["items"]
    assert written == {"id": "1", "a": 1.5, "b": 2, "c": 0, "d": 1, "skills": [], "flags": []}


def test_item_weights_need_format_2_so_that_an_older_release_refuses_them():
    weighted = decoded(GOOD, dynamics={"readout": {"items": {"q": [0.5] * 16}}})
    assert json.loads(encode_bank(weighted))["format"] == 2
    assert decode_bank(encode_bank(weighted)) == weighted
    assert json.loads(encode_bank(decoded(GOOD)))["format"] == 1


def test_an_edited_logistic_item_is_written_as_edited():
    bank = decoded({"id": 1, "a": 1, "b": 0})
    edited = msgspec.structs.replace(
        bank, items=(msgspec.structs.replace(bank.items[0], delta=0.9),)
    )
    assert decode_bank(encode_bank(edited)).items[0].delta == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("items", "head", "cause"),
    [
        ([GOOD], {"format": 4}, "upgrade"),
        ([GOOD], {"model": "5p"}, "model"),
        ([GOOD], {"half_range": 0}, "half_range"),
        ([GOOD], {"prior": {"kind": "beta", "first": -1}}, "Beta prior"),
        ([GOOD | {"id": 1}, GOOD | {"id": "1"}], {}, "'1' is in the bank 2 times"),
        ([GOOD | {"id": ""}], {}, "Item 1 of the bank needs an id"),
        ([GOOD | {"alpha": 0}], {}, "'q': alpha must be above 0"),
        ([GOOD | {"alpha": float("nan")}], {}, "NaN"),
        ([GOOD | {"alpha": None}], {}, "'q': alpha must be a number"),
        ([GOOD | {"beta": 10**400}], {}, "beta must be a number|not valid JSON"),
        ([GOOD | {"gamma": 0.9, "delta": 0.2}], {}, "gamma ≤ delta"),
        ([GOOD | {"Gamma": 0.2}], {}, "has 'Gamma'"),
        ([GOOD | {"c": 0.2}], {}, "not a mix"),
        ([GOOD | {"flags": "reversed"}], {}, "flags"),
        ([GOOD | {"answers": -1}], {}, "answers"),
        ([{"id": "q", "alpha": 5}], {}, "beta is missing"),
        ([{"id": "q", "a": 1, "b": 0, "d": -1.2}], {}, "intercept"),
        ([[1, 2]], {}, "not an object"),
    ],
)
def test_a_bad_bank_is_refused_by_name(items, head, cause):
    with pytest.raises(InputError, match=cause):
        decoded(*items, **head)


@pytest.mark.parametrize("data", [b"", b"[]", b"a,b\n1,2", b"\xff\xfe", b"[" * 100_000])
def test_other_files_are_not_banks(data):
    with pytest.raises(InputError, match="JSON"):
        decode_bank(data)


@pytest.mark.parametrize("limit", ["MAX_BANK_BYTES", "MAX_BANK_ITEMS"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(bank_file, limit, 2)
    with pytest.raises(InputError, match="at most"):
        decode_bank(encode_bank(simulate_bank(3)))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path, bank = tmp_path / "new" / "bank.json", simulate_bank(3, "3pl")
    save_bank(bank, path)
    broken = msgspec.structs.replace(bank, items=(Item(id="q", alpha=float("nan"), beta=0),))
    with pytest.raises(InputError):
        save_bank(broken, path)
    assert load_bank(path) == bank
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(InputError, match=r"Cannot read the bank .*absent"):
        load_bank(tmp_path / "absent")
