"""EM for the items and the rates, and then the read-out, on one set of responses."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.coordinates import to_parameters, typical
from ctm_stream.calibration.dynamic.anchoring import anchor_answers
from ctm_stream.calibration.dynamic.family import Family
from ctm_stream.calibration.dynamic.histories import Chunk, go_forward, leading, split
from ctm_stream.calibration.dynamic.items import Items
from ctm_stream.calibration.dynamic.network import Examples
from ctm_stream.calibration.dynamic.order import Order
from ctm_stream.calibration.dynamic.rates import Movement
from ctm_stream.calibration.dynamic.smoothing import CONTEXT, Expectations, expect
from ctm_stream.calibration.dynamic.spacing import (
    are_cards,
    are_few_learners,
    has_reviews,
    step_spacing,
)
from ctm_stream.calibration.dynamic.transfer import step_transfer
from ctm_stream.calibration.scale import true_score_priors
from ctm_stream.model.bank import Bank, Item, Prior
from ctm_stream.model.filter.layout import NO_CATALOGUE, skills_of
from ctm_stream.model.filter.tables import THETA, Model, doubt
from ctm_stream.model.predict.features import FEATURES
from ctm_stream.model.priors import typical_population
from ctm_stream.model.responses import GENERAL, Responses
from ctm_stream.model.tenants import owned
from ctm_stream.numerics.arrays import Bools, Floats, Ints, Records

_ROUGH_ROWS = 1_000_000
"""All but the last rounds look at no more than this."""
_ITEMS_FIRST = 4
"""Rounds in which only the items move. Until they fit, late easy ones look like growth."""
_SEARCH_ROUNDS = (3, 6, 10, 16, 24, 36, 54, 80)
_SEARCH_ROWS = 60_000
_READOUT_ROWS = 1_000_000
_MEASURING_SHARE = 0.2
"""Held items that take this share of a skill's answers fix its scale."""
_MOST_OFF_SCALE = 0.04
_NEARLY_SETTLED = 1.5
_SETTLED_ERRORS, _SETTLED_GAIN = 0.5, 1e-4
"""A fit has converged when no rate of the bank would move by so many standard errors, and a round
changes the log-likelihood by less than this for each response."""


def _sample_items(responses: Responses, start: Bank) -> tuple[Item, ...]:
    """The items that were answered, each with the skills that it was most often sent with."""
    known = {item.id: item for item in start.items}
    usual = to_parameters(typical(start.model)[None], start.model)[0].tolist()
    blank = Item(id="", alpha=usual[0], beta=usual[1], gamma=usual[2], delta=usual[3], answers=0)
    uses = np.bincount(responses.label, minlength=len(responses.labels))
    items: dict[str, Item] = {}
    for index in np.argsort(uses, kind="stable").tolist():
        label = responses.labels[index]
        name, skills = label.in_bank, tuple(dict.fromkeys(label.skills))
        item = items.get(name) or known.get(name) or replace(blank, id=name)
        items[name] = replace(
            item, skills=skills or item.skills, is_family=item.is_family or bool(label.family)
        )
    return tuple(items[name] for name in sorted(items))


class Estimator:
    """Works on a model of its own, whose tables it rewrites after each step."""

    def __init__(self, responses: Responses, start: Bank, *, absolute: bool) -> None:
        """Every listed label must have a row. Items and rates begin as `start` has them.

        Where no held item fixes a skill's scale, it is `absolute` or else set by the bank's prior.
        """
        self.responses, self.absolute = responses, absolute
        bank = replace(start, items=_sample_items(responses, start))
        named = Model(bank)
        label_skills = [skills_of(label, NO_CATALOGUE, named) for label in responses.labels]
        skills = sorted({skill for each in label_skills for skill in each})
        self.dynamics = replace(start.dynamics, skills=dict.fromkeys(skills, start.dynamics.rates))
        self.model = model = Model(replace(bank, dynamics=self.dynamics, populations={}))
        model.shared["exact"] = True
        self.chunks = split(model, responses)
        self.item = np.array([model.item_row(*label[:3]) for label in responses.labels])[
            responses.label
        ]
        self.answers = np.bincount(self.item, minlength=len(bank.items)).astype(float)
        self._skill_rows = np.array([model.skill_row(skill) for skill in skills])

        groups: dict[frozenset[str], int] = {}
        group = np.array(
            [groups.setdefault(frozenset(i.skills or (GENERAL,)), len(groups)) for i in bank.items]
        )
        self._group_skills = list(groups)
        operators = [item for item in start.items if not owned(item.id)[1]]
        own_scale = anchor_answers(start, operators).any() and not start.populations
        family = Family.of(bank.model, absolute=absolute and not own_scale)
        point = np.tile(family.usual, (len(group), 1))
        known = np.flatnonzero([item.answers != 0 for item in bank.items])
        parameters = np.reshape([bank.items[i].parameters for i in known], (-1, 4))
        point[known] = family.from_parameters(parameters)
        self.items = Items.starting(family, point, group, self._order(group))

        found = self._true_scores()
        starts = {skill: found[model.skill_row(skill)] for skill in skills}
        starts |= {s: p for s, p in start.populations.items() if s in starts and p.kind == "beta"}
        self.movement = Movement.starting(
            start.dynamics, starts, np.zeros(len(skills), bool), resume=bool(start.populations)
        )
        self.measured: set[str] = set()
        """The skills whose scale the held items fix."""
        self.rounds, self.converged = 0, False
        self._log_likelihood, self._transfer_settled = -np.inf, bank.static
        self._reviewed = not bank.static and has_reviews([*leading(self.chunks, _SEARCH_ROWS)])
        self._spacing_settled = not self._reviewed
        if self._reviewed and are_cards(self.chunks):
            self.movement = self.movement.for_cards(resume=bool(start.populations))
        if self._reviewed and are_few_learners(self.chunks):
            self.movement = self.movement.all_alike()

    def hold(self, held: Bools) -> None:
        """From now on these items stay as the starting bank has them, and the others move."""
        sizes, kept = (np.bincount(self.items.group, self.answers * rows) for rows in (True, held))
        skills = {skill: np.zeros(2) for skill in self.movement.skills}
        for group, names in enumerate(self._group_skills):
            for skill in names & skills.keys():
                skills[skill] += kept[group], sizes[group]
        self.measured = {s for s, (own, all_) in skills.items() if own > _MEASURING_SHARE * all_}
        free = [self.absolute and each.isdisjoint(self.measured) for each in self._group_skills]
        self.items = dataclasses.replace(self.items, held=held, scaled=self._defining() & free)
        own = self.movement.own_population | [self.absolute or s in self.measured for s in skills]
        self.movement = dataclasses.replace(self.movement, own_population=own)
        self._show(self.items)

    def set_dispersions(self, dispersions: Floats) -> None:
        """Of the items that are not held."""
        free = np.flatnonzero(~self.items.held)
        self.model.items["power"][free] = 1 / dispersions[free]
        self.model.items["plain"][free] = dispersions[free] == 1

    def off_scale(self, total: Floats) -> set[str]:
        """The skills whose items are no longer passed, on the whole, with about chance θ."""
        off = np.abs(self.items.off_diagonal(total)) > _MOST_OFF_SCALE
        groups = np.unique(self.items.group[off & self._defining()[self.items.group]])
        return {skill for group in groups.tolist() for skill in self._group_skills[group]}

    def _defining(self) -> Bools:
        """The groups on which a scale rests: those with one skill, and each skill's largest."""
        by_size = np.argsort(np.bincount(self.items.group, self.answers), kind="stable").tolist()
        largest = {skill: group for group in by_size for skill in self._group_skills[group]}
        defining = np.array([len(each) == 1 for each in self._group_skills])
        defining[list(largest.values())] = True
        return defining

    def keep_only(self, rows: Bools) -> None:
        kept = np.flatnonzero(rows)
        chunks = split(self.model, self.responses.take(kept))
        self.chunks = [chunk._replace(rows=kept[chunk.rows]) for chunk in chunks]

    def step(self, *, rough: bool = False) -> None:
        """One round of EM. A `rough` one may look at only a part of a long log."""
        chunks = list(leading(self.chunks, _ROUGH_ROWS)) if rough else self.chunks
        found = self._expect(chunks)
        self.items = self.items.improved(found.right, found.total)
        self.rounds += 1
        if self.rounds > _ITEMS_FIRST:
            self.movement = self.movement.improved(*self._by_skill(found))
        self._show(self.items)
        if self.rounds in _SEARCH_ROUNDS and not self.model.bank.static:
            sample = list(leading(self.chunks, _SEARCH_ROWS))
            self.dynamics, self._transfer_settled = step_transfer(
                self.model, self.dynamics, self.movement.populations(), sample
            )
            self._show(self.items)
        if self._reviewed and self.rounds > _ITEMS_FIRST:
            self._step_spacing()
        each = found.log_likelihood / sum(len(chunk.rows) for chunk in chunks)
        flat, self._log_likelihood = abs(each - self._log_likelihood) < _SETTLED_GAIN, each
        if flat and self.movement.leaps is None and self.movement.unsettled < _NEARLY_SETTLED:
            self.movement = self.movement.with_leaps_decided()
            self._show(self.items)
        settled = self.movement.unsettled < _SETTLED_ERRORS and self._transfer_settled
        self.converged = flat and settled and self._spacing_settled

    def _step_spacing(self) -> None:
        """In every round until it settles, and from then on in the rounds of search."""
        if not self._spacing_settled or self.rounds in _SEARCH_ROUNDS:
            sample = list(leading(self.chunks, _SEARCH_ROWS))
            step = step_spacing(self.model, self.dynamics.spacing, sample)
            self.dynamics = replace(self.dynamics, spacing=step.spacing)
            self.movement = self.movement.forgetting_faster(step.log_factor)
            self._spacing_settled = step.settled
            self._show(self.items)

    def look(self) -> tuple[Expectations, Records]:
        """An E-step over everything, with each response's `CONTEXT`."""
        contexts = np.zeros(len(self.responses), CONTEXT)
        return self._expect(self.chunks, contexts), contexts

    def crossed(self, whole: Expectations, publish: Callable[[Movement], Bank]) -> Examples:
        """Features as the stream will see them, under the dynamics that `publish` keeps.

        Each fold is described by items and rates that were fitted without it. Otherwise the
        read-out would learn to trust them as far as they echo the very answer it is to predict.
        """
        model = self.model
        stream = Model(model.bank)
        stream.items[:] = model.items
        free = np.flatnonzero(~self.items.held)
        chosen = list(leading(self.chunks, _READOUT_ROWS))
        features = np.empty(sum(len(chunk.rows) for chunk in chosen), FEATURES)
        published = publish(self.movement)
        populations = published.populations
        sampled = populations.keys() & self.movement.skills
        typical = typical_population(populations.values()) or model.bank.prior
        rows, done = [], 0
        for fold in sorted({chunk.fold for chunk in chosen}):
            chunks = [chunk for chunk in chosen if chunk.fold == fold]
            own = self._expect(chunks)
            total = np.maximum(whole.total - own.total, 0)
            right = np.clip(whole.right - own.right, 0, total)
            order = self._order(self.items.group, without=fold)
            items = dataclasses.replace(self.items, order=order)
            self._set_curves(stream, items.improved(right, total, last=True))
            stream.items["doubt"][free] = doubt(total[free].sum(1))
            rest = map(np.subtract, self._by_skill(whole), self._by_skill(own))
            bank = publish(self.movement.fitted_to(*rest))
            # A skill that only this fold answered starts as the stream starts an unknown one.
            starts = {s: bank.populations.get(s, typical) for s in sampled}
            unknown = dict.fromkeys(sampled - bank.populations.keys(), published.dynamics.rates)
            rates = bank.dynamics.skills | unknown
            stream.set_dynamics(replace(bank.dynamics, skills=rates), starts)
            for chunk in chunks:
                go_forward(stream, chunk, features[done : done + len(chunk.rows)])
                rows.append(chunk.rows)
                done += len(chunk.rows)
        taken, names = np.concatenate(rows), [item.id for item in model.bank.items]
        return Examples(features, self.responses.score[taken], self.item[taken], names)

    def _order(self, group: Ints, without: int | None = None) -> Order:
        chunks = leading(self.chunks, 2 * _READOUT_ROWS)
        rows = np.concatenate([np.empty(0, int), *(c.rows for c in chunks if c.fold != without)])
        return Order.of(self.item[rows], self.responses.learner[rows], group)

    def _true_scores(self) -> list[Prior]:
        """A first guess at each skill row's population."""
        links = []
        for chunk in leading(self.chunks, _ROUGH_ROWS):
            rows = chunk.rows.repeat(np.diff(chunk.answers.link_start))
            links.append((rows, chunk.answers.link_row))
        rows, skill = np.concatenate(links, axis=1)
        learner, score = self.responses.learner[rows], self.responses.score[rows]
        return true_score_priors(learner, skill, self.item[rows], score, len(self.model.skills))

    def _expect(self, chunks: Iterable[Chunk], contexts: Records | None = None) -> Expectations:
        own = self.movement.slopes()
        slopes = np.zeros((len(self.model.skills), *own.shape[1:]), own.dtype)
        slopes[self._skill_rows] = own
        return expect(self.model, chunks, slopes, contexts)

    def _by_skill(self, found: Expectations) -> tuple[Floats, Floats]:
        return found.gradient[self._skill_rows], found.information[self._skill_rows]

    def _show(self, items: Items) -> None:
        """Write the estimates into the model's tables."""
        self._set_curves(self.model, items)
        self.dynamics = self.movement.dynamics(self.dynamics)
        self.model.set_dynamics(self.dynamics, self.movement.populations())

    @staticmethod
    def _set_curves(model: Model, items: Items) -> None:
        free = np.flatnonzero(~items.held)
        model.set_curves(free, items.family.curves(items.point[free], THETA))
