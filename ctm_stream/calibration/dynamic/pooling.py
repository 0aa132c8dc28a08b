"""Shrinkage: members vary normally around their group's centre.

What data says of a member is a Gaussian in information form, exp(shift · u − u · weight · u / 2).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ctm_stream.numerics.arrays import Floats, Ints


class Evidence(NamedTuple):
    shift: Floats
    """(members, d)"""
    weight: Floats
    """(members, d, d)"""

    @classmethod
    def at(cls, point: Floats, gradient: Floats, information: Floats) -> "Evidence":
        return cls(gradient + _times(information, point), information)

    def gradient(self, point: Floats) -> Floats:
        return self.shift - _times(self.weight, point)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...ab,...b->...a", matrices, vectors))


def covariances(evidence: Evidence, precision: Floats) -> Floats:
    return np.asarray(np.linalg.inv(evidence.weight + np.diag(precision)))


def best(evidence: Evidence, centre: Floats, precision: Floats) -> Floats:
    """Each member's posterior mean, given the centre of its group."""
    return _times(covariances(evidence, precision), evidence.shift + precision * centre)


def pooled(
    evidence: Evidence, precision: Floats, group: Ints, groups: int, known: Floats | None = None
) -> Evidence:
    """What the members say of their groups' centres. `known` saves finding their `covariances`."""
    gain = precision[:, None] * (covariances(evidence, precision) if known is None else known)
    shift, weight = _times(gain, evidence.shift), np.diag(precision) - gain * precision
    return Evidence(sums(shift, group, groups), sums(weight, group, groups))


def sums(values: Floats, group: Ints, groups: int) -> Floats:
    places = np.ones(len(group)), group, np.arange(len(group) + 1)
    members = sparse.csc_array(places, shape=(groups, len(group)))
    return np.asarray(members @ values.reshape(len(values), -1)).reshape(groups, *values.shape[1:])


def centre_of(evidence: Evidence, precision: Floats, usual: Floats, sureness: Floats) -> Floats:
    """The centre of all the members, which is itself drawn around a usual value."""
    everyone = pooled(evidence, precision, np.zeros(len(evidence.shift), np.int64), 1)
    return np.asarray(best(everyone, usual, sureness)[0])


def refined(precision: Floats, gaps: Floats, covariance: Floats, usual: Floats) -> Floats:
    """MacKay's update of the members' precision, with five imagined members at the usual one."""
    measured = (1 - precision * np.einsum("iaa->ia", covariance)).sum(0)
    return np.asarray((np.maximum(measured, 0) + 5) / ((gaps**2).sum(0) + 5 / usual))
