"""Banks as tables, in our layout and in other libraries'."""

import msgspec
import numpy as np
import pytest

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_table import bank_table, import_bank
from ctm_stream.formats.csv_out import write_csv
from ctm_stream.psychometrics.information import values_of
from ctm_stream.psychometrics.simulate import simulate_bank

ITEMS = [[2, -1, 0.25, 1], [0.5, 1, 0.125, 0.875]]


@pytest.fixture
def imported(tmp_path):
    def read(text, **options):
        (tmp_path / "bank.csv").write_text(text, encoding="utf-8")
        return import_bank(tmp_path / "bank.csv", **options)

    return read


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ('"","a1","d","g","u"\n"p",2,2,0.25,1\n"q",0.5,-0.5,0.125,0.875\n', "pq"),
        ('"","a","b","g","u"\n"p",2,-1,0.25,1\n"q",0.5,1,0.125,0.875\n', "pq"),
        ('"","a","b","c","d"\n"7",2,-1,0.25,1\n"8",0.5,1,0.125,0.875\n', "78"),
        ("u,g,d,a1,\n1,0.25,2,2,p\n0.875,0.125,-0.5,0.5,q\n", "pq"),
        ("a,b,c,d\n2,-1,0.25,\n0.5,1,0.125,0.875\n", "12"),
        ("My bank\n\nD;C;B;A;Item ID\n1;0,25;-1;2;p\n0,875;0,125;1;0,5;q\n", "pq"),
        ("item,discrimination,difficulty,guessing,upper\np,2,-1,.25,1\nq,.5,1,.125,.875\n", "pq"),
        ("item;a;b;c;d\np;2;−1;0,25;1\nq;0,5;1;0,125;0,875\n", "pq"),
        ("2,-1,0.25,1,0\n0.5,1,0.125,0.875,0\n", "12"),
        ("2.0e+00 -1.0e+00 2.5e-01 1.0e+00\n5.0e-01 1.0e+00 1.25e-01 8.75e-01\n", "12"),
        ("# a b c d\n2 -1 0.25 1\n0.5 1 0.125 0.875\n", "12"),
        (",0,1,2,3\n0,2,-1,0.25,1\n1,0.5,1,0.125,0.875\n", "01"),
    ],
)
def test_each_layout_gives_the_same_items(imported, text, ids):
    bank = imported(text)
    assert values_of(bank).tolist() == ITEMS
    assert ("".join(item.id for item in bank.items), bank.model) == (ids, "4pl")


def test_short_layouts_and_the_scaling_factor(imported):
    assert values_of(imported("-1\n0.5\n")).tolist() == [[1, -1, 0, 1], [1, 0.5, 0, 1]]
    assert values_of(imported("1,1\n2,0\n", scaling=1.702))[:, :2].tolist() == [
        [1.702, 1],
        [3.404, 0],
    ]


def test_a_negative_slope_is_flagged_and_flat(imported):
    (item,) = imported("item,a1,d\nq,-2,1\n").items
    assert item.flags == ("reversed",)
    assert item.gamma == item.delta == pytest.approx(1 / (1 + np.exp(-1)))


@pytest.mark.parametrize("model", ["2p", "4p", "3pl", "3plu"])
def test_an_export_imports_exactly_and_runs_no_formula(tmp_path, model):
    bank = simulate_bank(4, model, skills=["-x y", "b"])
    odd = msgspec.structs.replace(bank.items[0], id="=1+1", flags=("weak", "drifted"), answers=9)
    bank = msgspec.structs.replace(bank, items=(odd, *bank.items[1:]))
    write_csv(bank_table(bank), tmp_path / "bank.csv")
    assert "\n'=1+1," in (tmp_path / "bank.csv").read_text()
    assert import_bank(tmp_path / "bank.csv") == bank


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,a1,a2,d\nq,1,1,0\n", "'a2' has no place"),
        ("item,a,b1,b2\nq,1,1,0\n", "steps must rise"),
        ("item,a,b1,b2\nq,1,,0\n", "with no gaps"),
        ("item,a1,ak0,ak1,d0,d1\nq,1,0,1,0,1\n", "'ak0' has no place"),
        ("item,a,b\nq,1,hard\n", "line 2: 'hard' in column 'b'"),
        ("item,a,b\nq,,1\n", "line 2: the empty cell in column 'a'"),
        ("item,a,b\nq,1,1\nq,1,2\n", "2 times"),
        ("item,a,b\n", "no items"),
        ("item,score\nq,1\n", "needs the columns"),
        ("item,a,b,gamma\nq,1,1,0.2\n", "'gamma'"),
        ("item,alpha,beta,c\nq,1,1,0.2\n", "'c'"),
        ("item,a,b,d,u\nq,1,1,0.9,0.8\n", "both"),
    ],
)
def test_a_table_that_is_no_bank_says_why(imported, text, cause):
    with pytest.raises(InputError, match=cause):
        imported(text)
