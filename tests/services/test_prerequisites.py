"""A curriculum through the commands, and through the service on either backend."""

import json

import msgspec
import polars as pl
import pytest

from ctm_stream import Tracker
from ctm_stream.formats.bank_file import load_bank
from tests.curriculum.support import paired_skills
from tests.support.stack import Stack, eventually

CURRICULUM = (
    "skill,parent,prerequisites\nall,,\na,all,\nb,all,a\nc,all,\nd,all,c\ne,all,\nf,all,e\n"
)
NEEDS = {"b": ("a",), "d": ("c",), "f": ("e",)}


def rows_of(responses):
    labels = [responses.labels[label] for label in responses.label]
    return [
        {"learner": f"pupil-{n}", "item": label.item, "score": int(score), "skill": label.skills[0]}
        for n, label, score in zip(responses.learner, labels, responses.score, strict=True)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A curriculum, the bank that `calibrate` fits with it, and what `score` gives with both."""
    folder = tmp_path_factory.mktemp("prerequisites")
    (folder / "skills.csv").write_text(CURRICULUM)
    pl.DataFrame(rows_of(paired_skills())).write_csv(folder / "earlier.csv")
    pl.DataFrame(rows_of(paired_skills(3, seed=1))).write_csv(folder / "rows.csv")
    with Stack(folder) as stack:
        given = "--curriculum", "skills.csv"
        said = stack.run("calibrate", "earlier.csv", *given, "--out", "bank.json")
        assert "Prerequisites inform the start on" in said
        stack.run("score", "rows.csv", *given, "--bank", "bank.json", "--out", "with")
        stack.run("score", "rows.csv", "--bank", "bank.json", "--out", "without")
    return folder


def test_the_commands_fit_and_use_the_prerequisites(folder):
    assert load_bank(folder / "bank.json").prerequisites.needs == NEEDS
    tracker = Tracker(folder / "bank.json", curriculum=folder / "skills.csv")
    rows = pl.read_csv(folder / "rows.csv").to_dicts()
    expected = pytest.approx([tracker.answer(**row).predicted for row in rows], abs=1e-6)
    assert pl.read_csv(folder / "with/predictions.csv")["predicted"].to_list() == expected
    assert pl.read_csv(folder / "without/predictions.csv")["predicted"].to_list() != expected
    for row in pl.read_csv(folder / "with/groups.csv").to_dicts():
        assert row["mastery"] == tracker.groups(row["learner"])["all"].mastery
    assert pl.read_csv(folder / "with/groups.csv").height == 3


def test_the_service_gives_what_score_gives_as_the_curriculum_changes(stack, folder):
    def serves(name):
        expected = pl.read_csv(folder / name / "mastery.csv")
        learners = expected["learner"].unique(maintain_order=True)
        served = [row for learner in learners for row in stack.mastery(learner).values()]
        return pl.DataFrame(served).select(expected.columns).rows() == expected.rows()

    def set_curriculum(content):
        stack.http.post("/v1/curriculum/file", content=content).raise_for_status()

    stack.serve("--bank", folder / "bank.json", "--frozen")
    set_curriculum(CURRICULUM)
    rows = pl.read_csv(folder / "rows.csv").to_dicts()
    for first in range(0, len(rows), 4):  # Each prerequisite is in the store, not in the batch.
        stack.post(rows[first : first + 4]).raise_for_status()
    assert serves("with")

    tracker = Tracker(folder / "bank.json", curriculum=folder / "skills.csv")
    for row in rows:
        tracker.answer(**row)
    for learner in "pupil-0", "pupil-1", "pupil-2":
        plan = stack.http.get("/v1/plan", params={"learner": learner}).json()
        assert plan == msgspec.to_builtins(tracker.plan(learner))
        offer = stack.http.post("/v1/next", json={"learner": learner, "method": "practice"}).json()
        assert offer == msgspec.to_builtins(tracker.next(learner))

    set_curriculum("skill,prerequisites\nb,\nd,\nf,\n")
    assert serves("without")
    set_curriculum(CURRICULUM)
    assert serves("with")


def test_the_calibrator_fits_the_live_curriculum(embedded):
    def fitted():
        live = embedded.http.get("/v1/banks").json()["live"]
        return embedded.http.get(f"/v1/banks/{live}").json().get("prerequisites")

    embedded.serve()
    embedded.http.post("/v1/curriculum/file", content=CURRICULUM).raise_for_status()
    embedded.post(rows_of(paired_skills())).raise_for_status()
    assert eventually(fitted)["needs"] == {skill: [*needs] for skill, needs in NEEDS.items()}


def test_a_restart_keeps_rules_set_over_http_unless_the_file_changes(embedded, tmp_path):
    file, found = tmp_path / "rules.json", []
    for threshold in 0.8, 0.8, 0.75:
        file.write_text(json.dumps({"threshold": threshold}))
        serving = embedded.serve("--rules", file, "--frozen")
        found.append(embedded.http.get("/v1/rules").json()["threshold"])
        embedded.http.post("/v1/rules", json={"threshold": 0.6}).raise_for_status()
        assert serving.stop() == 0
    assert found == [0.8, 0.6, 0.75]
