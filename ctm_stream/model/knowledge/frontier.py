"""Which skills a learner knew before practising them, inferred over the whole graph.

The first answers on a skill say whether it was known already. That says in turn that its
prerequisites were, or that what builds on it was not, and it says something of the learner's
level. At each level the chances come from belief propagation, which is exact on a graph with no
loops. The levels are then weighed by how well each explains the answers.
"""

from typing import NamedTuple

import numpy as np

from ctm_stream.model.knowledge.graph import SkillGraph
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

_SWEEPS = 4
_SUREST = 1e9
_TYPICAL_RIGHT = 0.2, 0.9
"""The chances of success, without a skill and with it, by which placement compares skills."""


class Frontier(NamedTuple):
    weights: Floats
    """(levels,): the chance of each level."""
    by_level: Floats
    """(levels, skills): the chance that the skill was known, at that level."""
    evidence: Floats
    """(skills,): the likelihood ratio of the skill's own answers."""
    log_likelihood: float
    """Of the answers, against a learner who knew nothing."""

    @property
    def known(self) -> Floats:
        return np.asarray(self.weights @ self.by_level)

    @property
    def known_from_others(self) -> Floats:
        """The same, were the skill's own answers left out."""
        known = self.known
        return np.asarray(known / (known + (1 - known) * self.evidence))


@compiled(reorders=True)
def _propagate(
    given_ready: Floats,
    leak: float,
    start: Ints,
    to: Ints,
    evidence: Floats,
    known: Floats,
    fit: Floats,
) -> None:
    """Fills `known` (levels, skills), and `fit` with the answers' log-likelihood at each level.

    Along each link, `down` is the chance of the prerequisite from all but that link, and `up` the
    likelihood ratio for it from the link alone. `fit` is Bethe's approximation.
    """
    count = len(evidence)
    prior, down = np.empty(count), np.empty(len(to))
    for level in range(len(given_ready)):
        up, ratio = np.ones(len(to)), evidence.copy()
        for sweep in range(_SWEEPS + 1):
            for n in range(count):
                ready = 1.0
                for link in range(start[n], start[n + 1]):
                    other = to[link]
                    odds = prior[other] * min(ratio[other] / up[link], _SUREST)
                    down[link] = max(odds / (odds + 1 - prior[other]), 1 / _SUREST)
                    ready *= down[link]
                prior[n] = given_ready[level, n] * (leak + (1 - leak) * ready)
            for n in range(count - 1 if sweep < _SWEEPS else -1, -1, -1):
                unready, gain = given_ready[level, n] * leak, min(ratio[n], _SUREST) - 1
                for link in range(start[n], start[n + 1]):
                    with_it = unready + max(prior[n] - unready, 0.0) / down[link]
                    message = (1 + gain * with_it) / (1 + gain * unready)
                    changed = ratio[to[link]] * message / up[link]
                    ratio[to[link]], up[link] = min(max(changed, 1e-200), 1e200), message
        fit[level] = 0.0
        for n in range(count):
            total = prior[n] * ratio[n] + 1 - prior[n]
            known[level, n] = prior[n] * ratio[n] / total
            fit[level] += np.log(total)
        for link in range(len(to)):
            fit[level] -= np.log(down[link] * up[link] + 1 - down[link])


def infer(graph: SkillGraph, evidence: Floats) -> Frontier:
    known, fit = np.empty_like(graph.given_ready), np.empty(len(graph.given_ready))
    _propagate(graph.given_ready, graph.leak, *graph.essential, evidence, known, fit)
    weights = np.exp(fit - fit.max())
    return Frontier(
        weights / weights.sum(), known, evidence, float(fit.max() + np.log(weights.mean()))
    )


def worth_asking(graph: SkillGraph, frontier: Frontier) -> Floats:
    """For each skill, how far one answer on it should cut the variance, summed over all skills.

    That is Σ Cov(asked, other)² / Var(answer), up to a factor. Any two skills covary through the
    level. At one level, a skill and its ancestor also do, by P(skill) · (1 − P(ancestor)).
    """
    weights, by_level, known = frontier.weights, frontier.by_level, frontier.known
    spread = (by_level - known) * np.sqrt(weights)[:, None]
    worth = np.einsum("ls,ls->s", (spread @ spread.T) @ spread, spread)
    worth += (known * (1 - known)) ** 2 - (spread**2).sum(0) ** 2
    worth += _through_links(weights, by_level, spread, *graph.related)
    guess, knowing = _TYPICAL_RIGHT
    right = guess + (knowing - guess) * known
    return np.asarray(worth / (right * (1 - right)))


@compiled(reorders=True)
def _through_links(
    weights: Floats, by_level: Floats, spread: Floats, skills: Ints, ancestors: Ints
) -> Floats:
    added = np.zeros(by_level.shape[1])
    for pair in range(len(skills)):
        skill, ancestor, between, within = skills[pair], ancestors[pair], 0.0, 0.0
        for level in range(len(weights)):
            one, other = by_level[level, skill], by_level[level, ancestor]
            between += spread[level, skill] * spread[level, ancestor]
            within += weights[level] * (min(one, other) - one * other)
        added[skill] += within * (within + 2 * between)
        added[ancestor] += within * (within + 2 * between)
    return added
