"""The options of multiple-choice items."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from ctm_stream import InputError, calibrate, read_responses
from ctm_stream.formats.response_files import ReadOptions
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.options import Options

KEY = {f"q{n}": "B" if n == 3 else "A" for n in range(15)}


def answers(learners=300):
    """A is right everywhere. One class is drawn to C, and the other to D."""
    random = np.random.default_rng(0)
    right = random.random((learners, 15)) < expit(1.5 * random.normal(size=(learners, 1)))
    second = np.arange(learners)[:, None] % 2 == 1
    lured = np.where(random.random(right.shape) < 0.7, np.where(second, "D", "C"), "B")
    table = pl.DataFrame(np.where(right, "A", lured), [*KEY])
    cohort = pl.Series(np.where(second[:, 0], "<b>7D</b>", "7C"))
    return table.with_columns(learner=pl.format("s{}", pl.row_index()), cohort=cohort)


def options_of(source, **reading):
    file = read_responses(source, ReadOptions(**reading))
    return Options.of(Sitting.of(calibrate(file.responses), file.responses), file)


def test_the_likely_key_and_each_classs_mistake_are_named():
    found = options_of(answers(), answer_key=KEY)
    assert found.likely_keys == {"q3": "A"}
    mistakes = found.mistakes.filter(pl.col("item") != "q3")
    assert {*mistakes.select("cohort", "option").iter_rows()} == {("7C", "C"), ("<b>7D</b>", "D")}
    rising = found.curves.filter(item="q0", option="A")["share"]
    assert rising[-1] > rising[0] + 0.5
    assert np.allclose(found.curves.group_by("item", "mastery").agg(pl.sum("share"))["share"], 1)


def test_sat12s_item_32_is_keyed_5_and_likely_3(shared):
    folder = shared / "data/tests"
    found = options_of(folder / "sat12-options.csv", answer_key=folder / "sat12-key.csv")
    assert found.likely_keys == {"Item.32": "3"}


def test_the_report_shows_options_and_keeps_text_as_text(run):
    answers().write_csv("answers.csv")
    pl.DataFrame({"item": [*KEY], "key": [*KEY.values()]}).write_csv("key.csv")
    assert "'A' for 'q3'" in run("report answers.csv --answer-key key.csv --curves 3")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "The likely key is “A”" in page
    assert page.count("Who chose each option") == 3
    assert "&lt;b&gt;7D" in page
    assert "<b>7D" not in page
    run("calibrate answers.csv --answer-key key.csv --out bank.json")
    run("options answers.csv --answer-key key.csv --bank bank.json --out options.csv")
    assert pl.read_csv("options.csv").filter("likely_key").select("item", "option").rows() == [
        ("q3", "A")
    ]


def test_marks_alone_have_no_options():
    with pytest.raises(InputError, match="marks, not the options"):
        options_of(pl.DataFrame({"q1": [0, 1, 1], "q2": [0, 0, 1]}))
