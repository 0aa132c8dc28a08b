"""EM for the items and the rates, and then the read-out, on one set of responses."""

import dataclasses

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from ctm_stream.calibration.coordinates import free_columns, to_coordinates, to_parameters, typical
from ctm_stream.calibration.dynamic.histories import go_forward, leading, split
from ctm_stream.calibration.dynamic.items import Items, neighbour_weights
from ctm_stream.calibration.dynamic.network import Examples
from ctm_stream.calibration.dynamic.rates import rates_without, step_rates, step_shared, step_tilt
from ctm_stream.calibration.dynamic.smoothing import CONTEXT, Expectations, expect
from ctm_stream.calibration.static.estep import chances
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.filter.layout import NO_CATALOGUE, skills_of
from ctm_stream.model.filter.tables import THETA, Model, doubt
from ctm_stream.model.predict.features import FEATURES
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Bools, Ints, Records

_ROUGH_ROWS = 1_000_000
"""All but the last rounds look at no more than this."""
_SEARCH_ROUNDS = (3, 6, 10, 16, 24, 36)
_SEARCH_ROWS = 60_000
_READOUT_ROWS = 1_000_000


def _sample_items(responses: Responses, start: Bank) -> tuple[Item, ...]:
    """The items that were answered, each with the skills that it was most often sent with."""
    known = {item.id: item for item in start.items}
    usual = to_parameters(typical(start.model)[None], start.model)[0].tolist()
    blank = Item(id="", alpha=usual[0], beta=usual[1], gamma=usual[2], delta=usual[3], answers=0)
    uses = np.bincount(responses.label, minlength=len(responses.labels))
    items: dict[str, Item] = {}
    for index in np.argsort(uses, kind="stable").tolist():
        name, skills = responses.labels[index]
        item = items.get(name) or known.get(name) or replace(blank, id=name)
        items[name] = replace(item, skills=tuple(dict.fromkeys(skills)) or item.skills)
    return tuple(items[name] for name in sorted(items))


class Estimator:
    """Works on a model of its own, whose tables it rewrites after each step."""

    def __init__(self, responses: Responses, start: Bank) -> None:
        """Every listed label must have a row. Items and rates begin as `start` has them."""
        self.responses = responses
        bank = replace(start, items=_sample_items(responses, start))
        named = Model(bank)
        skills = {s for label in responses.labels for s in skills_of(label, NO_CATALOGUE, named)}
        old = start.dynamics
        self.dynamics = replace(
            old, skills={s: old.skills.get(s, old.rates) for s in sorted(skills)}
        )
        self.model = model = Model(replace(bank, dynamics=self.dynamics))
        model.shared["exact"] = True
        self.chunks = split(model, responses)
        self.item = np.array([model.item_row(*label) for label in responses.labels])[
            responses.label
        ]

        groups: dict[frozenset[str], int] = {}
        group = np.array([groups.setdefault(frozenset(i.skills), len(groups)) for i in bank.items])
        point = to_coordinates([item.parameters for item in bank.items], bank.model)
        point[:, ~free_columns(bank.model)] = typical(bank.model)[~free_columns(bank.model)]
        self.items = Items.starting(
            bank.model,
            point,
            np.zeros(len(group), bool),
            group,
            self._neighbours(group),
        )
        self.rounds = 0

    def hold(self, held: Bools) -> None:
        """From now on these items stay as the starting bank has them, and the others move."""
        self.items = dataclasses.replace(self.items, held=held)

    def keep_only(self, rows: Bools) -> None:
        kept = np.flatnonzero(rows)
        chunks = split(self.model, self.responses.take(kept))
        self.chunks = [chunk._replace(rows=kept[chunk.rows]) for chunk in chunks]

    def step(self, *, rough: bool = False, measured: Bools | None = None) -> float:
        """One round of EM. Returns the log-likelihood before it.

        The learners of the `measured` skill rows may start wherever the held items say they do.
        """
        model = self.model
        found = expect(model, leading(self.chunks, _ROUGH_ROWS) if rough else self.chunks)
        self.items = self.items.improved(found.right, found.total)
        self._show(self.items)
        self.rounds += 1
        if measured is not None:
            tilt = model.skills["tilt"]
            tilt[measured] = step_tilt(tilt[measured], found.starts[measured])
        if not model.bank.static:
            if self.rounds > 1:
                self.dynamics = step_rates(model, self.dynamics, found)
            if self.rounds in _SEARCH_ROUNDS:
                sample = list(leading(self.chunks, _SEARCH_ROWS))
                self.dynamics = step_shared(model, self.dynamics, sample)
            model.set_dynamics(self.dynamics)
        return found.log_likelihood

    def look(self) -> tuple[Expectations, Records]:
        """An E-step over everything, with each response's `CONTEXT`."""
        contexts = np.zeros(len(self.responses), CONTEXT)
        return expect(self.model, self.chunks, contexts), contexts

    def crossed(self, whole: Expectations, published: Dynamics) -> Examples:
        """Features as the stream will see them, and their scores.

        Each fold is described by items and rates that were fitted without it. Otherwise the
        read-out would learn to trust them as far as they echo the very answer it is to predict.
        """
        model = self.model
        stream = Model(model.bank)
        stream.set_dynamics(published)
        stream.items[:] = model.items
        free = np.flatnonzero(~self.items.held)
        skills = self.dynamics.skills
        skill_rows = np.array([model.skill_row(skill) for skill in skills])
        fitted = np.array([published.skills[skill] == rates for skill, rates in skills.items()])
        chosen = list(leading(self.chunks, _READOUT_ROWS))
        features = np.empty(sum(len(chunk.rows) for chunk in chosen), FEATURES)
        rows, done = [], 0
        for fold in sorted({chunk.fold for chunk in chosen}):
            chunks = [chunk for chunk in chosen if chunk.fold == fold]
            own = expect(model, chunks)
            total = np.maximum(whole.total - own.total, 0)
            right = np.clip(whole.right - own.right, 0, total)
            neighbours = self._neighbours(self.items.group, without=fold)
            items = dataclasses.replace(self.items, neighbours=neighbours)
            self._show(items.improved(right, total, last=True), stream)
            stream.items["doubt"][free] = doubt(total[free].sum(1))
            rates = rates_without(self.dynamics, skill_rows, whole, own)[fitted]
            for field, values in zip(Rates.__struct_fields__, rates.T, strict=True):
                stream.skills[field][skill_rows[fitted]] = values
            for chunk in chunks:
                go_forward(stream, chunk, features[done : done + len(chunk.rows)])
                rows.append(chunk.rows)
                done += len(chunk.rows)
        order, names = np.concatenate(rows), [item.id for item in model.bank.items]
        return Examples(features, self.responses.score[order], self.item[order], names)

    def _neighbours(self, group: Ints, without: int | None = None) -> sparse.csr_array:
        chunks = leading(self.chunks, 2 * _READOUT_ROWS)
        rows = np.concatenate([np.empty(0, int), *(c.rows for c in chunks if c.fold != without)])
        return neighbour_weights(self.item[rows], self.responses.learner[rows], group)

    def _show(self, items: Items, model: Model | None = None) -> None:
        free = np.flatnonzero(~items.held)
        logistic = self.model.bank.is_logistic
        (model or self.model).set_curves(free, chances(items.point[free], THETA, logistic)[1::2])
