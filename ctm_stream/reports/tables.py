"""The psychometric results as data frames, ready to write as CSV."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ctm_stream.calibration.static.design import Design
from ctm_stream.calibration.static.groups import sitting_name
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.formats.skill_lists import SEPARATOR
from ctm_stream.model.bank import Bank
from ctm_stream.model.curve import midpoints
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Ints
from ctm_stream.psychometrics.ability import Method, abilities
from ctm_stream.psychometrics.decisions import chance_to_pass, raw_scores
from ctm_stream.psychometrics.dif import Dif
from ctm_stream.psychometrics.information import by_skill, domain_score, from_mastery, to_mastery
from ctm_stream.psychometrics.person_fit import person_fit
from ctm_stream.psychometrics.simulate import Simulation
from ctm_stream.psychometrics.sitting import Sitting


def named(names: Sequence[str | None], places: Ints) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(places)


def responses_table(responses: Responses) -> pl.DataFrame:
    """Timed responses with whole marks, such as the simulator makes."""
    levels = responses.form.levels
    full = np.array([levels.get(label.item, 2) - 1 for label in responses.labels])[responses.label]
    skills = [SEPARATOR.join(label.skills) or None for label in responses.labels]
    columns = {
        "learner": named(responses.learners, responses.learner),
        "item": named([label.item for label in responses.labels], responses.label),
        "score": (responses.score * full).round().astype(np.int8),
        **({"max_score": full} if levels else {}),
        "time": responses.time.astype(np.int64),
        "attempt": responses.attempt,
    }
    return pl.DataFrame(
        columns | ({"skills": named(skills, responses.label)} if any(skills) else {})
    )


def truth_table(made: Simulation) -> pl.DataFrame:
    learner, skill = np.indices(made.start.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "learner": named(made.responses.learners, learner),
            "skill": named(made.skills, skill),
            "start": made.start.ravel(),
            "end": made.end.ravel(),
        }
    )


def run_names(design: Design, learners: Sequence[str]) -> dict[str, pl.Series]:
    """The columns that say whose each run is. `sitting` is there only if the responses name any."""
    names = {
        "learner": named(learners, design.learner),
        "skill": named(design.skills, design.skill),
    }
    if design.sitting.any():
        keys, place = np.unique(design.sitting, return_inverse=True)
        names["sitting"] = named([sitting_name(design, key) for key in keys.tolist()], place)
    return names


def abilities_table(
    sitting: Sitting, method: Method = "eap", cut: float | None = None
) -> pl.DataFrame:
    """A row for each learner, skill and sitting.

    `estimate` is on the bank's own scale, and `mastery` and `cut` run from 0 to 1.
    """
    bank, design = sitting.bank, sitting.design
    found, fit = abilities(sitting, method), person_fit(sitting)
    mastery, expected = to_mastery(bank, found.estimate), np.full(len(design.skill), np.nan)
    parts, points = by_skill(bank), np.concatenate([[0], midpoints(256), [1]])
    order = np.argsort(design.skill, kind="stable")
    sizes = np.bincount(design.skill, minlength=len(design.skills))
    for skill, rows in zip(design.skills, np.split(order, sizes.cumsum()[:-1]), strict=True):
        curve = domain_score(parts.get(skill, bank), from_mastery(bank, points))
        expected[rows] = np.interp(mastery[rows], points, curve)
    return pl.DataFrame(
        {
            **run_names(design, design.learners),
            **found._asdict(),
            "mastery": mastery,
            "expected_score": expected,
            "answers": np.diff(sitting.counted.start),
            **fit._asdict(),
            "unusual": fit.unusual,
            **({} if cut is None else {"chance_to_pass": chance_to_pass(sitting, cut)}),
        },
        nan_to_null=True,
    ).with_columns(pl.col("flag").replace("", None))


def raw_score_table(bank: Bank, cut: float | None = None) -> pl.DataFrame:
    """A row for each skill and total mark on its items, without the reversed ones."""
    parts = []
    for skill, part in by_skill(bank).items():
        found = raw_scores(part, cut)
        mastery = to_mastery(bank, found.estimate)
        columns = {"skill": skill, "out_of": found.raw[-1], **found._asdict(), "mastery": mastery}
        first = "skill", "raw", "out_of", "mastery"
        parts.append(pl.DataFrame(columns).select(*first, pl.exclude(first)))
    if not parts:
        raise InputError("The bank has no items that count.")
    return pl.concat(parts).drop(["chance_to_pass"] if cut is None else [])


def cohorts_of(file: ResponseFile) -> list[str | None]:
    """Each learner's cohort: the last that their responses name."""
    last: list[str | None] = [None] * len(file.responses.learners)
    rows = pl.DataFrame({"learner": file.responses.learner, "cohort": file.cohort}).drop_nulls()
    for learner, cohort in rows.unique("learner", keep="last").iter_rows():
        last[learner] = cohort
    return last


def dif_table(bank: Bank, found: Sequence[Dif]) -> pl.DataFrame:
    """A row for each item and cohort that could be tested, the flagged ones first."""
    ids = [item.id for item in bank.items]
    parts = [
        pl.DataFrame(
            {
                "item": ids,
                **each._asdict(),
                "grade": each.grade,
                "nonuniform": each.nonuniform,
                "flagged": each.flagged,
            },
        ).filter(pl.col("grade") != "")
        for each in found
    ]
    table = pl.concat(parts).with_columns(pl.col("answers", "reference_answers").round().cast(int))
    return table.sort("flagged", descending=True, maintain_order=True)
