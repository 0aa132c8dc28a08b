"""The record of each learner and skill."""

from collections.abc import Sequence

from ctm_stream.model.filter.state import SKILL
from ctm_stream.numerics.arrays import Records
from ctm_stream.state.packing import Packing
from ctm_stream.state.transaction import Transaction

_PACKING = Packing(SKILL)


def load(transaction: Transaction, skill_keys: Sequence[bytes]) -> Records:
    """Zeros for a skill that its learner has not met."""
    return unpack(transaction.get_many(skill_keys))


def unpack(values: Sequence[bytes | None]) -> Records:
    return _PACKING.unpack(values).view(SKILL).ravel()


def save(transaction: Transaction, skill_keys: Sequence[bytes], states: Records) -> None:
    transaction.put_many(skill_keys, _PACKING.pack(states))
