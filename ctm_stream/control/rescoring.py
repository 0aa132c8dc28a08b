"""The record that a partition's history was scored again, which every later rebuild must obey."""

from typing import NamedTuple

from ctm_stream.control.topic import Control
from ctm_stream.state.transaction import Transaction

RESCORING = "rescoring"
"""The kind of its control entry, which is named after the partition."""
_KEY = b"rescored"


class Rescoring(NamedTuple):
    """Entries below `offset` count as scored with `snapshot`. A later one compares as greater."""

    snapshot: int = 0
    offset: int = 0


def wanted(control: Control, partition: int) -> Rescoring:
    return control.entry(RESCORING, str(partition), Rescoring) or Rescoring()


def stored(transaction: Transaction) -> Rescoring:
    return transaction.load([_KEY], Rescoring, Rescoring)[0]


def note(transaction: Transaction, rescoring: Rescoring) -> None:
    transaction.save([_KEY], [rescoring])
