"""The tables of gains, by learner and by class, for files and for the service alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ctm_stream.model.filter.layout import Layout, lay_out
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.gains.likelihood import Evidence, evidence
from ctm_stream.model.gains.pooling import estimates, pooled
from ctm_stream.model.gains.window import Moment, window
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Floats, Ints

DECIMALS = 4
_ORDER_ERROR = 1.1
"""The SD of the false gain that items of unknown difficulty give, if all meet them in one order."""
_LEVEL_ERROR = 0.3
"""The same for items that are known, over a learner's number of answers. With few answers the
learners' levels are uncertain, and so is how much harder one item is for them than another."""
_GRID_ERROR = 0.01
"""However large a class is, its gain is only worked out on a grid."""


class Pairs(NamedTuple):
    """Learner-skill pairs that had room for a gain, and what their answers say."""

    learners: list[str]
    skills: list[str]
    evidence: Evidence
    sizes: Ints
    """Each pair's number of answers. The rest is per answer, one pair after another."""
    item: Ints
    doubt: Floats
    lateness: Floats
    """The answer's position less the mean position of its pair."""


class Gains(NamedTuple):
    """In both tables, a null `skill` stands for all skills together."""

    learners: pl.DataFrame
    classes: pl.DataFrame


def gather(
    model: Model,
    layout: Layout,
    learners: Sequence[str],
    skipped: Bools,
    since: Moment = None,
    until: Moment = None,
) -> Pairs:
    """`skipped` marks the rows that are no evidence: retries and repeats."""
    item = layout.answers.item
    counts = model.items["counts"][item] & ~skipped & ~layout.answers.rapid
    used = window(layout, counts, since, until, model.bank.static)
    slots, pair, sizes = np.unique(used.slot, return_inverse=True, return_counts=True)
    return Pairs(
        [learners[at] for at in layout.slot_learner[slots].tolist()],
        [layout.skills[at] for at in layout.slot_skill[slots].tolist()],
        evidence(model, layout, used),
        sizes,
        layout.answers.item_key[used.row],
        model.items["doubt"][item[used.row]],
        used.position - (np.bincount(pair, used.position) / sizes)[pair],
    )


def joined(parts: Sequence[Pairs]) -> Pairs:
    """The pairs of several lots of learners as one lot. There must be at least one."""
    learners, skills, found, *columns = zip(*parts, strict=True)
    return Pairs(
        [name for part in learners for name in part],
        [name for part in skills for name in part],
        Evidence(*map(np.concatenate, zip(*found, strict=True))),
        *map(np.concatenate, columns),
    )


def tables(pairs: Pairs, cohorts: pl.DataFrame) -> Gains:
    """`cohorts` has a row of `learner` and `cohort` for each membership.

    Learners who are in no cohort make up a class whose `cohort` is null.
    """
    names = {"learner": pairs.learners, "skill": pairs.skills}
    by_skill = pl.DataFrame(names, dict.fromkeys(names, pl.String)).with_row_index("place")
    answers = pl.DataFrame(
        {
            "place": by_skill["place"].to_numpy().repeat(pairs.sizes),
            **{name: getattr(pairs, name) for name in ("item", "doubt", "lateness")},
        }
    )

    # A learner's skills pool into their overall gain, which then stands as one more skill.
    overall, whose = _groups(by_skill, ["learner"])
    own = Evidence(
        *map(np.concatenate, zip(pairs.evidence, pooled(pairs.evidence, whose), strict=True))
    )
    rows = pl.concat([by_skill.drop("place"), overall], how="diagonal").with_row_index("place")
    overall_place = pl.Series("place", len(whose) + whose.repeat(pairs.sizes), pl.UInt32)
    answers = pl.concat([answers, answers.with_columns(overall_place)])

    skill = _groups(rows, ["skill"])[1]
    error = _order_error(answers, rows["place"], skill)[skill]
    learners = rows.drop("place").with_columns(**estimates(own, error)._asdict())

    members = rows.join(cohorts, on="learner", how="left", maintain_order="left")
    classes, group = _groups(members, ["cohort", "skill"])
    places = members["place"].to_numpy()
    together = pooled(Evidence(own.likelihood[places], own.level[places]), group)
    error = np.hypot(_order_error(answers, members["place"], group), _GRID_ERROR)
    classes = classes.with_columns(
        learners=np.bincount(group), **estimates(together, error)._asdict()
    )
    return Gains(learners.sort("learner", "skill"), classes.sort("cohort", "skill"))


def whole_gains(model: Model, responses: Responses, skipped: Bools, cohort: pl.Series) -> Gains:
    """From each pair's first answer to its last. `cohort` is per row, and may be null."""
    pairs = gather(model, lay_out(model, responses), responses.learners, skipped)
    named = pl.DataFrame({"learner": responses.learner, "cohort": cohort}).drop_nulls().unique()
    learners = pl.Series(responses.learners, dtype=pl.String).gather(named["learner"])
    return tables(pairs, named.with_columns(learner=learners))


def _groups(rows: pl.DataFrame, by: list[str]) -> tuple[pl.DataFrame, Ints]:
    """The distinct values of some columns, and each row's place among them."""
    distinct = rows.select(by).unique(maintain_order=True)
    numbered = distinct.with_row_index("group")
    found = rows.join(numbered, on=by, how="left", nulls_equal=True, maintain_order="left")
    return distinct, found["group"].to_numpy().astype(np.int64)


def _order_error(answers: pl.DataFrame, place: pl.Series, group: Ints) -> Floats:
    """For each group, the SD of the gain that easier items coming later could account for.

    It grows with the share of the answers' lateness that their item explains, which is 1 in a
    fixed order and 0 in a random one, and with the doubt about those items.
    """
    late, count = pl.col("lateness"), pl.len()
    explained = (late.sum() ** 2 - (late**2).sum()) / (count - 1).clip(1)
    by_group = (
        answers.join(pl.DataFrame({"place": place, "group": group}), on="place")
        .group_by("group", "item")
        .agg(explained=explained, whole=(late**2).sum(), doubt=pl.col("doubt").first())
        .group_by("group")
        .agg(
            pl.col("explained", "whole").sum(), doubt=(pl.col("doubt") ** 2 * pl.col("whole")).sum()
        )
        .sort("group")
    )
    order, doubt = (
        (by_group[name] / by_group["whole"]).to_numpy() for name in ("explained", "doubt")
    )
    each = np.bincount(answers["place"].to_numpy())[place.to_numpy()]
    mean_answers = np.bincount(group, each) / np.bincount(group)
    return np.asarray(order.clip(0, 1) ** 2 * (_ORDER_ERROR * doubt + _LEVEL_ERROR / mean_answers))
