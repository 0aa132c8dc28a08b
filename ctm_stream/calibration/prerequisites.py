"""How far a curriculum's prerequisites are evidence: of where a learner starts, and in plans."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ctm_stream.calibration.dynamic.histories import losses
from ctm_stream.model.bank import MOST_NEEDS, Bank, Prerequisites
from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.filter.advance import advance, blank_state
from ctm_stream.model.filter.known_before import evidence_of
from ctm_stream.model.filter.layout import lay_out, run
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.knowledge.frontier import infer
from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.model.responses import Responses
from ctm_stream.numerics.arrays import Floats, Ints

_LEAKS = 1.0, 0.7, 0.4, 0.2, 0.1, 0.03
_MOST_LEARNERS = 400
_MOST_PAIRS = 200_000
"""Of a learner and a skill or prerequisite, which bounds the work on a large curriculum."""
_CLEAR = 3.0
"""The gain in log-likelihood that it takes to move the leak from where it was."""

_MOST_ANSWERS = 150_000
_STEPS = 5
_NUDGE = 0.1
"""By which each weight is moved, to find the slopes of the predictions."""
_WEIGHT_SD = 5.0
"""Of the weights' normal prior, which is centred on 0."""
_CLEAR_WEIGHTS = 6.0
"""The gain in log-likelihood that three weights need. Chance gives it once in about 140 fits."""
_SHARES = 1.0, 0.7, 0.4, 0.2
_HARMLESS = 0.0003
"""The rise in the mean log loss of `predicted` that is allowed, on the answers it was fitted to."""


def with_prerequisites(bank: Bank, responses: Responses, curriculum: Curriculum) -> Bank:
    """The bank, with the `prerequisites` and the `prerequisite_leak` that the answers bear out."""
    if not any(curriculum.needs.values()) or not len(responses):
        return bank
    order = np.argsort(responses.learner, kind="stable")
    histories = np.split(order, np.flatnonzero(np.diff(responses.learner[order])) + 1)
    sample = np.concatenate(histories[:: -(-len(responses) // _MOST_ANSWERS)])
    return replace(
        bank,
        prerequisites=_weights(bank, responses.take(sample).trimmed(), curriculum),
        prerequisite_leak=_leak(bank, responses, histories, curriculum),
    )


def _leak(
    bank: Bank, responses: Responses, histories: Sequence[Ints], curriculum: Curriculum
) -> float:
    """The one that best explains first answers on skills. If they cannot tell, it stays."""
    model = Model(bank)
    graphs = [
        SkillGraph(curriculum, model, leak=leak) for leak in (bank.prerequisite_leak, *_LEAKS)
    ]
    size = len(graphs[0]) + len(graphs[0].link_to)
    most = min(_MOST_LEARNERS, max(_MOST_PAIRS // size, 20))
    sample = responses.take(np.concatenate(histories[:: -(-len(histories) // most)])).trimmed()
    layout, _, _, states = run(model, sample)
    places = graphs[0].places_of(layout.skills)[layout.slot_skill]
    listed = places >= 0
    ratios = np.ones((len(sample.learners), len(graphs[0])))
    ratios[layout.slot_learner[listed], places[listed]] = evidence_of(states)[listed]
    fits = np.zeros(len(graphs))
    for evidence in ratios:
        fits += [infer(graph, evidence).log_likelihood for graph in graphs]
    fits[0] += _CLEAR
    return graphs[int(fits.argmax())].leak


def _nearest_needs(curriculum: Curriculum) -> dict[str, tuple[str, ...]]:
    """Of a skill with too many prerequisites, those that are taught last are kept."""
    turn = {skill: n for n, skill in enumerate(curriculum.order)}
    return {
        skill: tuple(sorted(needs, key=turn.__getitem__)[-MOST_NEEDS:])
        for skill, needs in curriculum.needs.items()
        if needs
    }


def _weights(bank: Bank, responses: Responses, curriculum: Curriculum) -> Prerequisites:
    """Fitted to the filter's own chances of success, by Fisher scoring.

    They are kept only if they clearly better those chances. The read-out may have learned the same
    from the order of the skills, so they are scaled down until `predicted` does not count it twice.
    One sitting gets none: there the order of the skills is an accident of the test's layout.
    """
    if bank.static:
        return Prerequisites()
    needs = _nearest_needs(curriculum)
    model = Model(replace(bank, prerequisites=Prerequisites(needs=needs)), curriculum=curriculum)
    answers = lay_out(model, responses).answers

    def chances(weights: Floats, *, exact: bool = True) -> Floats:
        model.shared["prerequisites"], model.shared["exact"] = tuple(weights), exact
        return advance(model, *blank_state(answers), answers).predicted.clip(1e-6, 1 - 1e-6)

    def loss(weights: Floats, *, exact: bool = True) -> float:
        return float(losses(answers.score, chances(weights, exact=exact)).sum())

    weights = none = np.zeros(3)
    for _ in range(_STEPS):
        chance = chances(weights)
        slopes = (
            np.array([chances(weights + each) - chance for each in _NUDGE * np.eye(3)]) / _NUDGE
        )
        scaled = slopes / (chance * (1 - chance))
        information = scaled @ slopes.T + np.eye(3) / _WEIGHT_SD**2
        gradient = scaled @ (answers.score - chance) - weights / _WEIGHT_SD**2
        step = np.linalg.solve(information, gradient).clip(-_WEIGHT_SD, _WEIGHT_SD)
        weights = (weights + step).round(3)
        if step @ gradient < 1:
            break
    without, allowed = loss(none), loss(none, exact=False) + _HARMLESS * len(responses)
    for share in _SHARES:
        kept = (share * weights).round(3)
        if without - loss(kept) >= _CLEAR_WEIGHTS and loss(kept, exact=False) <= allowed:
            base, mastery, lead = kept.tolist()
            return Prerequisites(needs=needs, base=base, mastery=mastery, lead=lead)
    return Prerequisites()
