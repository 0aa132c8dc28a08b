"""The names of each learner's skills, in the order in which they met them.

The latest are in the head, and move to the learner's list together when they outgrow their room.
So a first answer on a skill seldom costs another record.
"""

from collections.abc import Sequence

from ctm_stream.numerics.arrays import Ints
from ctm_stream.state import keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.layout import HEAD
from ctm_stream.state.transaction import Transaction

_END = b"\xff"
"""It follows each name in the head. No UTF-8 text has this byte."""
_ROOM = HEAD["recent_skills"].itemsize


def skill_names(transaction: Transaction, heads: Heads) -> list[list[str]]:
    return _whole(transaction, heads.names, heads.rows["recent_skills"].tolist())


def add_skills(
    transaction: Transaction, heads: Heads, slots: Ints, skills: Sequence[str], which: Ints
) -> None:
    """Adds `skills[which]` for each of the slots. The heads are changed in place and not saved."""
    column, ended = heads.rows["recent_skills"], [skill.encode() + _END for skill in skills]
    latest = dict(zip(slots.tolist(), column[slots].tolist(), strict=True))
    for slot, skill in zip(slots.tolist(), which.tolist(), strict=True):
        latest[slot] += ended[skill]
    if full := {slot: own for slot, own in latest.items() if len(own) > _ROOM}:
        names = [heads.names[slot] for slot in full]
        transaction.save(map(keys.skill_names, names), _whole(transaction, names, [*full.values()]))
        latest |= dict.fromkeys(full, b"")
    column[[*latest]] = [*latest.values()]


def _whole(transaction: Transaction, learners: list[bytes], latest: list[bytes]) -> list[list[str]]:
    """A read may find a name in both places, if it moved after the head was read."""
    earlier = transaction.load([*map(keys.skill_names, learners)], list[str], list)
    return [
        [*dict.fromkeys([*listed, *map(bytes.decode, own.split(_END)[:-1])])]
        for listed, own in zip(earlier, latest, strict=True)
    ]
