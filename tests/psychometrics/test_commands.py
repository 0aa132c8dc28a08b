"""The psychometric commands, as a user runs them."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from ctm_services.cli import app
from ctm_stream.errors import InputError
from ctm_stream.formats.bank_file import load_bank


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.ids, self.headings, self.text = [], [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        for name, value in attributes:
            assert name not in ("src", "href", "xlink:href") or value.startswith("#")
            self.ids += [value] * (name == "id")

    def handle_data(self, data):
        self.text += data
        self.headings += [data] * (self.tags[-1:] == ["h3"] and bool(data.strip()))


def test_every_published_result_is_reproduced():
    reference = str(Path(__file__).parent / "reference")
    result = CliRunner().invoke(app, ["reproduce", "--reference", reference])
    assert [line for line in result.output.splitlines() if "FAILED" in line] == []
    assert "89 checks passed, and 0 failed." in result.output
    assert result.exit_code == 0


def test_a_simulation_is_calibrated_exported_and_imported(run):
    run("simulate --out sim --learners 1500 --items 12 --model 2PL --seed 3")
    assert re.search(
        r"Converged +yes", run("calibrate sim/responses.csv --static --model 2pl --out b.json")
    )
    truth = {
        item["id"]: item["b"] for item in json.loads(Path("sim/bank.json").read_text())["items"]
    }
    fitted = {item["id"]: item["b"] for item in json.loads(Path("b.json").read_text())["items"]}
    assert fitted == pytest.approx(truth, abs=0.35)
    run("export-bank b.json --out b.csv")
    run("import-bank b.csv --out again.json")
    assert [i.logistic for i in load_bank("again.json").items] == [
        i.logistic for i in load_bank("b.json").items
    ]
    assert re.search(r"Shared items +12", run("link b.json sim/bank.json --out linked.json"))
    run("abilities sim/responses.csv --bank b.json --method wle --out learners.csv")
    both = pl.read_csv("learners.csv").join(pl.read_csv("sim/truth.csv"), on=["learner", "skill"])
    assert np.corrcoef(both["mastery"], both["start"])[0, 1] > 0.8


def test_a_wide_file_is_one_sitting_and_keeps_a_learner_with_no_answers(run):
    Path("wide.csv").write_text("learner,q1,q2,q3\nann,1,0,1\nbo,,,\ncy,1,1,0\n")
    run("calibrate wide.csv --model 1p --slope 9.3827 --prior beta=beta(2,2) --out bank.json")
    bank = load_bank("bank.json")
    assert bank.static
    assert {item.alpha for item in bank.items} == {9.3827}
    run("abilities wide.csv --bank bank.json --out learners.csv")
    row = pl.read_csv("learners.csv").row(1, named=True)
    assert (row["learner"], row["mastery"], row["flag"]) == ("bo", 0.625, "no_answers")
    assert bank.prior.first / (bank.prior.first + bank.prior.second) == pytest.approx(0.625)
    with pytest.raises(InputError, match="would overwrite"):
        run("calibrate wide.csv --out wide.csv")


@pytest.mark.parametrize("static", ["--static", ""])
def test_the_report_puts_flagged_items_first_and_shows_ids_as_typed(run, static):
    run("simulate --out sim --learners 900 --items 14 --model 2p")
    item, score, late = pl.col("item"), pl.col("score"), pl.col("learner") > "learner-500"
    biased = (item == "item-02") & late & (pl.int_range(pl.len()) % 4 > 0)
    pl.read_csv("sim/responses.csv").with_columns(
        score=pl.when(item == "item-09").then(1 - score).when(biased).then(0).otherwise(score),
        item=item.replace({"item-09": "<b>x</b>", "item-02": "$x$"}),
        cohort=pl.when(late).then(pl.lit("<i>late</i>")).otherwise(pl.lit("early")),
    ).write_csv("odd.csv")
    assert "'<b>x</b>'" in run(f"calibrate odd.csv {static} --out bank.json")
    run("report odd.csv --bank bank.json --curves 10")
    page = Page("report.html")
    assert page.headings[0] == "<b>x</b>"
    assert "its key is probably wrong" in page.text
    assert not {"b", "i", "script", "link"} & {*page.tags}
    assert page.tags.count("svg") == 10 + 3
    assert page.tags.count("tr") == 14 + 1
    assert len(page.ids) == len({*page.ids})
    if static:
        assert page.headings[1] == "$x$"
        assert "“<i>late</i>” finds it harder" in page.text
        run("dif odd.csv --bank bank.json --out dif.csv")
        assert pl.read_csv("dif.csv").filter("flagged")["item"].to_list() == ["$x$"]


def test_a_report_with_no_flag_says_so_in_a_sentence_of_its_own(run):
    run("simulate --out sim --learners 300 --items 8 --model 1p --seed 3")
    run("report sim/responses.csv --bank sim/bank.json --curves 0")
    assert re.search(r"no item is flagged\.\s+In each", Page("report.html").text)


def test_sampling_writes_a_bank_traces_and_a_file_for_arviz(run):
    run("simulate --out sim --learners 60 --items 3")
    output = run("sample sim/responses.csv --model 2p --chains 2 --draws 40 --tune 60 --out fit")
    assert re.search(r"Converged +NO", output)
    assert pl.read_csv("fit/items.csv").height == Page("fit/traces.html").tags.count("svg") == 6
    assert pl.read_csv("fit/learners.csv").height == 60
    assert len(load_bank("fit/bank.json").items) == 3

    import arviz

    assert arviz.from_netcdf("fit/posterior.nc")["posterior"]["alpha"].shape == (2, 40, 3)
