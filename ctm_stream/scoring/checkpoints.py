"""The model's records of a learner partway through their history, from which a replay can start.

A checkpoint only saves work. A replay makes it, so answers that come in order never pay for one.
"""

import numpy as np
from msgspec import Struct

from ctm_stream.model.responses import text_key
from ctm_stream.numerics.arrays import Ints
from ctm_stream.state import hash_pages, keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.skill_names import skill_names
from ctm_stream.state.transaction import Transaction, to_array


class Checkpoint(Struct, array_like=True):
    """The state after every answer up to (`clock`, `place`). The default is before any answer."""

    clock: float = -np.inf
    place: int = -1
    start: int = 0
    """The first place in the history that holds an answer after it."""
    learner: bytes = b""
    items: int = 0
    item_level: int = 0
    records: dict[bytes, bytes | None] = {}
    recent_items: bytes = b""
    recent_skills: bytes = b""


def model_keys(transaction: Transaction, heads: Heads, slots: Ints) -> list[bytes]:
    """The keys of all that the model derives from these learners' histories, besides the heads."""
    names, found = heads.names_at(slots), []
    lists = skill_names(transaction, heads.some(slots))
    for slot, name, skills in zip(slots, names, lists, strict=True):
        found += [keys.skill(text_key(skill), name) for skill in skills]
        found += [keys.skill_names(name), *hash_pages.ITEMS.page_keys(heads, slot)]
    return found


def load(transaction: Transaction, heads: Heads, slots: Ints) -> list[Checkpoint]:
    return transaction.load([*map(keys.checkpoint, heads.names_at(slots))], Checkpoint, Checkpoint)


def restore(
    transaction: Transaction, heads: Heads, slots: Ints, checkpoints: list[Checkpoint]
) -> None:
    """Puts each learner's state back to a checkpoint. An empty one resets the learner."""
    transaction.delete(model_keys(transaction, heads, slots))
    for name, checkpoint in zip(heads.names_at(slots), checkpoints, strict=True):
        transaction.put_many(checkpoint.records, checkpoint.records.values())
        if checkpoint.place < 0:
            transaction.put(keys.checkpoint(name), None)
    rows = heads.rows
    rows["model"][slots] = to_array([each.learner for each in checkpoints], rows.dtype["model"])
    recent = [each.recent_items for each in checkpoints]
    rows["recent_items"][slots] = to_array(recent, rows.dtype["recent_items"])
    rows["recent_skills"][slots] = [each.recent_skills for each in checkpoints]
    rows["items"][slots] = [each.items for each in checkpoints]
    rows["item_level"][slots] = [each.item_level for each in checkpoints]


def save(
    transaction: Transaction, heads: Heads, slot: int, clock: float, place: int, start: int
) -> None:
    """Keeps the learner's state as it is now."""
    row, own = heads.rows[slot], model_keys(transaction, heads, np.array([slot]))
    checkpoint = Checkpoint(
        clock=clock,
        place=place,
        start=start,
        learner=row["model"].tobytes(),
        items=int(row["items"]),
        item_level=int(row["item_level"]),
        records=dict(zip(own, transaction.get_many(own), strict=True)),
        recent_items=row["recent_items"].tobytes(),
        recent_skills=bytes(row["recent_skills"]),
    )
    transaction.save([keys.checkpoint(heads.names[slot])], [checkpoint])
