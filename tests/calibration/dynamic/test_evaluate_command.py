"""ctm-stream evaluate, as a user runs it."""

import re

import polars as pl
import pytest
from typer.testing import CliRunner

from ctm_services.cli import app
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import save_bank
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

BANK = simulate_bank(20)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_bank(BANK, tmp_path / "bank.json")
    for name, learners in (("log", 200), ("other", 50), ("alone", 1)):
        log = simulate_responses(BANK, learners, seed=learners).responses
        items = [log.labels[label].item for label in log.label]
        pl.DataFrame({"learner": log.learner, "item": items, "score": log.score}).write_csv(
            f"{name}.csv"
        )


def evaluate(line):
    return CliRunner().invoke(app, ["evaluate", *line.split()], catch_exceptions=False).output


@pytest.mark.parametrize(
    ("options", "learners"), [("", 40), ("--test other.csv", 50), ("--bank bank.json", 200)]
)
def test_it_reports_on_the_right_learners_and_plots(tmp_path, options, learners):
    output = evaluate(f"log.csv {options}")
    assert f"{learners * 20:,} answers of {learners} learners" in output
    assert 0.72 < float(re.search(r"AUC +([\d.]+)", output)[1]) < 0.9
    assert (tmp_path / "evaluation.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("alone.csv", "two learners"),
        ("log.csv --plot plot.txt", "plot.txt"),
        ("log.csv --bank bank.json --test other.csv", "no --test"),
    ],
)
def test_it_names_what_is_wrong(line, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(line)
