import csv

import polars as pl
import pytest

from ctm_stream.formats.csv_out import write_csv


def written(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, "enum"])
def test_formulas_are_neutralised_and_ordinary_ids_are_not(tmp_path, kind):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "\r=A1", "-A1"]
    ids = ["-5", "+44", "-0.5", "-", "007", "a=b", "o'neil", 'say "a, b"', "two\nlines"]
    text = pl.Series(formulas + ids, dtype=pl.Enum(formulas + ids) if kind == "enum" else kind)
    write_csv(pl.DataFrame({"=id": text, "score": -0.5}), tmp_path / "out.csv", decimals=2)
    cells = ["'" + formula for formula in formulas] + ids
    assert written(tmp_path / "out.csv") == [["'=id", "score"], *([c, "-0.50"] for c in cells)]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(pl.DataFrame({"a": [1]}), path)
    with pytest.raises(pl.exceptions.PolarsError):
        write_csv(pl.DataFrame({"a": [[1, 2]]}), path)
    assert written(path) == [["a"], ["1"]]
    assert list(tmp_path.iterdir()) == [path]
