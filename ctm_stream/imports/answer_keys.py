"""Corrects an answer key: regrades every stored answer by the option that was chosen."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from ctm_stream.errors import InputError
from ctm_stream.imports.importer import Importer
from ctm_stream.messages.incoming import Remark
from ctm_stream.messages.limits import MAX_BATCH
from ctm_stream.model.responses import choice_key
from ctm_stream.queries.cohorts import members
from ctm_stream.scoring import timeline
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction

_LEARNERS_AT_ONCE = 500


class Tally(Struct):
    """What a key does to one item's answers."""

    raised: int = 0
    """Were wrong, and are now right."""
    lowered: int = 0
    unchanged: int = 0
    left: int = 0
    """Have no `choice`, or part of the marks, which a key cannot have given."""


class Rekeyed(Struct):
    items: dict[str, Tally]
    done: bool
    """False for a dry run, and where the regrades are durable but not yet scored."""


class _Answer(NamedTuple):
    learner: str
    item: str
    id_key: int
    choice: int
    score: float


def _answers(
    items: Mapping[str, object], transaction: Transaction, scoring: Scoring, names: list[str]
) -> list[list[_Answer]]:
    """Each learner's answers to these items, with their scores as they stand."""
    heads = Heads.load(transaction, [*map(str.encode, names)])
    stored = timeline.applied(transaction, heads)
    named = timeline.named(transaction, scoring, heads, stored)
    found: list[list[_Answer]] = [[] for _ in names]
    columns = named.learner, named.label, stored.answers["id"], named.choice, named.score
    for slot, label, *rest in zip(*(column.tolist() for column in columns), strict=True):
        if (item := named.labels[label].item) in items:
            found[slot].append(_Answer(names[slot], item, *rest))
    return found


async def correct_key(
    importer: Importer, key: Mapping[str, Sequence[str]], *, dry_run: bool, force: bool
) -> tuple[Rekeyed, list[str]]:
    """What it did, and whose scores it changed. It is safe to do again.

    A key that looks mistyped is refused whole, unless `force`.
    """
    await importer.sender.let_scorers_catch_up()
    right = {item: set(map(choice_key, options)) for item, options in key.items()}
    tallies, chosen, orders = {item: Tally() for item in key}, set(), []
    cursor = None
    while True:
        learners, cursor = await members(importer.reading, None, cursor, _LEARNERS_AT_ONCE)
        for own in await importer.reading.learners(learners, partial(_answers, key)):
            for learner, item, id_key, choice, score in own:
                tally, is_right = tallies[item], choice in right[item]
                if is_right:
                    chosen.add(item)
                if not choice or 0 < score < 1:
                    tally.left += 1
                elif is_right == score:
                    tally.unchanged += 1
                else:
                    tally.raised += is_right
                    tally.lowered += not is_right
                    orders.append(Remark(learner, item, f"{id_key:016x}", float(is_right)))
        if cursor is None:
            break
    if not force and (suspect := min(key.keys() - chosen, default=None)):
        raise InputError(_why_suspect(suspect, key[suspect], tallies[suspect]))
    done = not dry_run
    for first in () if dry_run else range(0, len(orders), MAX_BATCH):
        receipts = await importer.sender.send(orders[first : first + MAX_BATCH], wait=done)
        done = receipts[0].outcome != "accepted"
    return Rekeyed(tallies, done), [order.learner for order in orders]


def _why_suspect(item: str, options: Sequence[str], tally: Tally) -> str:
    if tally.lowered or tally.unchanged:
        cause = f"nobody chose {' or '.join(map(repr, options))}, so every answer would be wrong"
    else:
        cause = "no answer has a `choice`" if tally.left else "there are no answers"
    return f"For item {item!r} {cause}. Nothing was changed. If the key is right, add `force`."
