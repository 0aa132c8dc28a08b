"""A bank and its rules, compiled into the tables that the filter reads."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import astuple, replace

from ctm_stream.model.bank import MOST_LEVELS, REVERSED, UNCALIBRATED, Bank, Item, Prior
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum
from ctm_stream.model.curve import log_odds, midpoints
from ctm_stream.model.detect import thresholds
from ctm_stream.model.dynamics import Dynamics, Rates, Spacing
from ctm_stream.model.filter.grid import chances, moved, normalised
from ctm_stream.model.filter.item_table import ItemTable
from ctm_stream.model.filter.mean_curves import POINTS, Sums
from ctm_stream.model.filter.state import CELLS, COARSE
from ctm_stream.model.levels import expected_scores, from_mastery
from ctm_stream.model.predict.readout import ITEM_WEIGHTS, READOUT, set_item_weights, set_readout
from ctm_stream.model.priors import (
    beta_cells,
    normal_scores,
    prior_cells,
    ranks,
    transfer_matrix,
    typical_population,
    with_outliers,
)
from ctm_stream.model.responses import Label
from ctm_stream.model.rules import Rules
from ctm_stream.model.tenants import Sharing, filed_as_own, filed_skills, owned, seen_by
from ctm_stream.numerics.arrays import Floats, Ints, Records
from ctm_stream.numerics.jit import compiled
from ctm_stream.numerics.simd import load, store

LEAST_CHANCE = 1e-9
CEILING_WIDTH = 0.02
ANY_SKILL = ""
"""No skill has this id. It stands for all of an owner's skills that have no row."""
_GOING_ON, _ANSWERS_FOLLOWED = 0.85, 16

THETA = midpoints(CELLS)
_GRID = ("<f4", (CELLS,))
_RATES = ("learn", "lapse", "forget", "drift", "early", "leap", "study")
_MOVES = [
    ("prior", *_GRID),
    ("prior_tail", *_GRID),  # The prior's mass in this cell and above.
    ("normal_score", *_GRID),  # Each cell's rank in the prior, as a normal quantile.
    ("learned", *_GRID),  # Where a leap lands.
    ("learned_head", *_GRID),  # Its mass in this cell and below.
    *((name, "<f8") for name in _RATES),
]
"""How a grid starts and moves. Each skill has these fields, and so has the overall grid."""

ITEM_ROW = np.dtype(
    [
        ("right", *_GRID),  # The chance of success, or a graded item's mean score.
        ("wrong", *_GRID),
        ("by_rank", *_GRID),  # The chance of success at each cell of the overall grid.
        ("weights", *ITEM_WEIGHTS),  # Its own, in the read-out.
        ("chance", "<f4"),  # Of success, for a learner of whom nothing is known.
        ("doubt", "<f4"),  # 1 for an item that was fitted to nothing, and 0 for a given one.
        ("trust", "<f4"),  # The detectors' prior chance of a change here is cut to this share.
        ("log_odds", *_GRID),  # Of reaching a graded item's first step, between its asymptotes.
        ("harder", "<f4", (MOST_LEVELS - 1,)),  # What each of its steps takes from those log-odds.
        ("lower", "<f4"),
        ("upper", "<f4"),
        ("power", "<f4"),  # Of the likelihood: 1 / the item's dispersion.
        ("rapid", "<f4"),  # An answer that took fewer seconds is a rapid guess.
        ("top", "u1"),  # Its highest level.
        ("plain", "?"),  # Whether it is right or wrong, or as noisy as that.
        ("counts", "?"),
        ("calibrated", "?"),
    ],
    align=True,
)
SKILL_ROW = np.dtype(
    [
        ("expected", *_GRID),  # The mean curve of the skill's items.
        *_MOVES,
        ("own_population", "<i8"),  # Whether its prior is other than the bank's.
        *thresholds.SKILL_FIELDS,
    ]
)
SHARED = np.dtype(
    [
        ("theta", *_GRID),
        ("ends", *_GRID),
        *_MOVES,
        ("jump_room", *_GRID),  # 1 well under the ceiling, and next to 0 above it.
        ("jump_scale", *_GRID),  # What makes the chances of the jumps from a cell sum to 1.
        ("transfer", [("cells", *_GRID)], (CELLS,)),
        ("coarse_theta", "<f4", (COARSE,)),
        ("readout", READOUT),
        ("prerequisites", [(name, "<f8") for name in ("base", "mastery", "lead")]),
        ("jump_decay", "<f8"),
        ("correlation", "<f8"),  # The bank's `transfer`.
        ("ceiling", "<f8"),
        ("overlap", "<f8"),
        ("time_step", "<f8"),
        ("days_between_sittings", "<f8"),
        ("spacing", [(name, "<f8") for name in Spacing.__struct_fields__]),
        ("fitted", "<i8"),  # Whether the bank's dynamics were fitted to learners.
        ("static", "?"),
        ("shares_blame", "?"),
        ("exact", "?"),  # The plain hidden Markov model, as calibration's E-step needs it.
    ],
    align=True,
)


class Model:
    """Immutable, and of a fixed size: unknown items and skills share rows of priors.

    Items' rows follow the bank's order. The table ends with an unknown item's row for each skill.
    The last skill row is that of every unknown skill, but a tenant with items has its own such row.

    If the items' rows of an `earlier` model still hold, only the items after them are worked out.
    The numbers are the same either way.
    """

    def __init__(
        self,
        bank: Bank,
        rules: Rules | None = None,
        *,
        curriculum: Curriculum = NO_CURRICULUM,
        earlier: "Model | None" = None,
    ) -> None:
        self.bank, self.sharing = bank, Sharing()
        self.tenant_rules: Mapping[str, Rules] = {}
        self.row_items = bank.items
        """The item of each of the first rows of `items`."""
        self.needs = bank.prerequisites.in_force(curriculum)
        """The prerequisites that bear on where a learner starts on each skill."""
        self.rules = rules = rules or Rules()
        self.label_cache: dict[Any, Any] = {}
        """For `links.lay_out`, which bounds it."""
        self._items = bank.places

        if earlier and earlier._holds_in(bank):
            new, sums = replace(bank, items=bank.items[len(earlier.bank.items) :]), earlier._sums
        else:
            new, sums, earlier = bank, Sums(), None
        chance = expected_scores(new, POINTS)
        self._sums: Sums = (sums := sums.plus(new.items, chance))
        listed = sums.by_skill, bank.dynamics.skills, bank.populations, rules.skills
        others = {filed_as_own(ANY_SKILL, tenant) for tenant in sums.by_tenant if tenant}
        names = sorted(others.union(*listed))
        self._skills = {name: row for row, name in enumerate(names)}
        self._without_items = [row for row, name in enumerate(names) if name not in sums.of_owner]
        expected, unknown = sums.mean_curves([*names, ANY_SKILL])

        self.shared, self.skills = _shared(bank), np.zeros(len(expected), SKILL_ROW)
        self.skills["expected"] = expected[:, 1:-1]
        thresholds.set_rules(self.skills, names, rules)
        self.items = _item_rows(new, len(unknown))
        own_rows = [[self.skill_row(s) for s in filed_skills(i)] for i in new.items]
        own_rows += [[row] for row in range(len(unknown))]
        self._link_start = np.cumsum([0, *map(len, own_rows)])
        self._link_row = np.array([row for rows in own_rows for row in rows])
        self.set_curves(slice(None), np.concatenate([chance, unknown])[:, 1:-1])
        self.set_dynamics(bank.dynamics, bank.populations)
        set_item_weights(self.items, (item.id for item in new.items), bank.dynamics.readout)
        table = ItemTable.of(self.items, len(new.items))
        self._table: ItemTable = earlier._table.followed_by(table) if earlier else table
        self.items = self._table.rows

    def _holds_in(self, bank: Bank) -> bool:
        """Whether its items come first in that bank, and have the same rows there.

        The first usable item of a skill's owner may change its population, and so its items' rows.
        """
        added = bank.items_after(self.bank) if bank.has_settings_of(self.bank) else None
        return added is not None and not self._sums.ends_a_wait(added)

    def filed(self, label: Label) -> Label:
        """A tenant's label in the ids that `item_row` and `skill_row` take."""
        return self.sharing.filed(label)

    def item_row(self, item: str, skills: tuple[str, ...], family: str | None = None) -> int:
        row = self._items.get(family if family and family in self._items else item)
        if row is not None:
            return row
        return self._table.first_unknown + self.skill_row(skills[0] if skills else ANY_SKILL)

    def skill_row(self, skill: str, tenant: str = "") -> int:
        filed = self.sharing.skill(skill, tenant) if tenant else skill
        if (row := self._skills.get(filed)) is not None:
            return row
        return self._skills.get(filed_as_own(ANY_SKILL, owned(filed)[1]), len(self._skills))

    def skills_of_tenant(self, tenant: str) -> list[str]:
        """The plain ids of those with a row that are its own."""
        return self._owned_skills.get(tenant, [])

    @cached_property
    def _owned_skills(self) -> dict[str, list[str]]:
        by_tenant: dict[str, list[str]] = {}
        for name, tenant in map(owned, self._skills):
            if name != ANY_SKILL:
                by_tenant.setdefault(tenant, []).append(name)
        return by_tenant

    def item_skills(self, item: str, tenant: str = "") -> tuple[str, ...]:
        """The skills that the bank gives an item, which may be none."""
        row = self._items.get(self.sharing.item(item, tenant))
        return () if row is None else seen_by(tenant, self.bank.items[row].skills)

    def set_curves(self, rows: Ints | slice, chance: Floats) -> None:
        """Only calibration, on a model with no `earlier`, calls this later, then `set_dynamics`."""
        self.items["right"][rows] = np.maximum(chance, LEAST_CHANCE)
        self.items["wrong"][rows] = np.maximum(1 - chance, LEAST_CHANCE)

    def set_dynamics(self, dynamics: Dynamics, populations: Mapping[str, Prior]) -> None:
        """Fill in how every grid starts and moves, and what follows from that for the items."""
        shared, skills, half_range = self.shared, self.skills, self.bank.half_range
        prior = prior_cells(self.bank.prior, half_range)
        _set_moves(shared, [dynamics.overall], prior[None])
        rates = [*(dynamics.skills.get(s, dynamics.rates) for s in self._skills), dynamics.rates]
        starts = np.tile(prior, (len(rates), 1))
        own = np.zeros(len(rates), bool)
        for name, population in populations.items():
            cells = prior_cells(population, half_range)
            starts[self._skills[name]] = cells if self.bank.static else with_outliers(cells)
            own[self._skills[name]] = True
        if not self.bank.static and (typical := typical_population(populations.values())):
            unseen = [row for row in self._without_items if not own[row]]
            starts[[*unseen, -1]] = with_outliers(prior_cells(typical, half_range))
            own[[*unseen, -1]] = True
        skills["own_population"] = own | [each.known > 0 for each in rates]
        _set_moves(skills, rates, starts)

        decay = math.exp(-1 / (CELLS * dynamics.jump))
        shared["jump_decay"] = decay
        shared["jump_room"] = room = _room_under(dynamics.ceiling)
        shared["jump_scale"] = (
            1 / np.convolve(room[::-1], decay ** np.arange(CELLS))[CELLS - 1 :: -1]
        )
        shared["correlation"] = dynamics.transfer
        shared["transfer"]["cells"] = transfer_matrix(
            shared["prior"][0].astype(float), dynamics.transfer
        )
        for field in ("shares_blame", "ceiling", "overlap", "time_step", "days_between_sittings"):
            shared[field] = getattr(dynamics, field)
        shared["spacing"] = astuple(dynamics.spacing)
        set_readout(shared["readout"], dynamics.readout)

        # The overall grid holds a learner's rank, which is another level of mastery on each skill.
        places = np.tile(np.arange(CELLS, dtype=float), (len(skills), 1))
        answering = np.zeros(len(skills), [("cells", *_GRID)])
        _find_answering(skills, shared, answering)
        rank, edges = ranks(prior), np.arange(CELLS + 1) - 0.5
        for row in np.flatnonzero(skills["own_population"]):
            below = np.concatenate([[0], answering["cells"][row].cumsum(dtype=float)])
            places[row] = np.interp(rank, below, edges).clip(0, CELLS - 1)
        _set_by_rank(self.items, self._link_start, self._link_row, places, prior)


def _room_under(ceiling: float) -> Floats:
    if ceiling == 1:
        return np.ones(CELLS)
    return np.asarray(1 / (1 + np.exp((THETA - ceiling) / CEILING_WIDTH)))


def _set_moves(rows: Records, rates: Sequence[Rates], starts: Floats) -> None:
    """Fill the `_MOVES` of some rows, from the rates and the population of each."""
    for field in _RATES:
        rows[field] = [getattr(each, field) for each in rates]
    mean, shape, known = np.array([(r.learned, r.learned_shape, r.known) for r in rates]).T
    learned = with_outliers(beta_cells(mean * shape, (1 - mean) * shape))
    prior = starts + known[:, None] * (learned - starts)
    rows["prior"], rows["prior_tail"] = prior, prior[:, ::-1].cumsum(1)[:, ::-1]
    rows["normal_score"] = normal_scores(prior)
    rows["learned"], rows["learned_head"] = learned, learned.cumsum(1)


@compiled(allocates=False)
def _find_answering(skill_rows: Records, shared_rows: Records, out: Records) -> None:
    """Each skill's population over its answers, if a share of learners stops after each one."""
    shared = shared_rows[0]
    for row in range(len(skill_rows)):
        rules = skill_rows[row]
        grid = answering = load(rules.prior)
        for answers in range(1, 1 if shared.static else _ANSWERS_FOLLOWED):
            grid = moved(grid, chances(rules, answers, 0.0, 0.0), rules, shared) * _GOING_ON
            answering = answering + grid
        store(out[row].cells, normalised(answering))


@compiled(allocates=False)
def _set_by_rank(
    items: Records, link_start: Ints, link_row: Ints, places: Floats, prior: Floats
) -> None:
    """Read each item's curve at its skills' `places`, which are fractional cells."""
    for i in range(len(items)):
        item, chance = items[i], 0.0
        for k in range(CELLS):
            place = 0.0
            for link in range(link_start[i], link_start[i + 1]):
                place += places[link_row[link], k]
            place /= link_start[i + 1] - link_start[i]
            cell = min(int(place), CELLS - 2)
            past = place - cell
            item.by_rank[k] = item.right[cell] * (1 - past) + item.right[cell + 1] * past
            chance += item.by_rank[k] * prior[k]
        item.chance = chance


def doubt(answers: Floats) -> Floats:
    return np.asarray(1 / np.sqrt(1 + answers / 4))


def _item_rows(bank: Bank, unknown: int) -> Records:
    rows = np.zeros(len(bank.items) + unknown, ITEM_ROW)
    rows["counts"], rows["doubt"] = True, 1
    known = rows[: len(bank.items)]
    known["counts"] = [REVERSED not in item.flags for item in bank.items]
    known["calibrated"] = [UNCALIBRATED not in item.flags for item in bank.items]
    answers = [math.inf if item.answers is None else item.answers for item in bank.items]
    known["doubt"] = doubt(np.array(answers, float))
    known["trust"] = [*map(thresholds.trust, bank.items)]
    rows["rapid"] = usual = bank.dynamics.rapid_seconds
    known["rapid"] = [bank.dynamics.items_rapid_seconds.get(item.id, usual) for item in bank.items]
    rows["plain"], rows["power"], rows["top"] = True, 1, 1
    for row, item in enumerate(bank.items):
        if item.steps or item.dispersion != 1:
            _set_levels(rows[row], bank, item)
    return rows


def _set_levels(row: Any, bank: Bank, item: Item) -> None:
    row["plain"], row["power"] = False, 1 / item.dispersion
    if item.steps:
        slope, _, row["lower"], row["upper"] = bank.values_of(item)
        points = from_mastery(bank, THETA)
        steps = np.array([log_odds(slope, step, points, bank.is_logistic) for step in item.steps])
        row["top"], row["log_odds"] = len(steps), steps[0]
        row["harder"][: len(steps)] = (steps[0] - steps).mean(1)


def _shared(bank: Bank) -> Records:
    shared = np.zeros(1, SHARED)
    shared["theta"] = THETA
    shared["coarse_theta"] = midpoints(COARSE)
    shared["ends"][0, [0, -1]] = 1
    shared["static"], shared["fitted"] = bank.static, bank.fit is not None
    weights = bank.prerequisites
    shared["prerequisites"] = weights.base, weights.mastery, weights.lead
    return shared
