"""What is kept of an erased learner, under their digest, so that their answers stay out."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ctm_stream.messages.ledger import learner_digest
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction


class Mark(NamedTuple):
    until: float
    """Answers timed up to here stay out. It is −∞ for a learner who has not been erased."""
    ahead: tuple[int, ...] = ()
    """The id keys of erased answers that a fast clock had timed later than that."""


NEVER = Mark(-np.inf)
_Stored: Any = float | Mark
"""A mark with nothing ahead is stored as its time alone."""


def load(transaction: Transaction, learners: Iterable[bytes]) -> list[Mark]:
    wanted = [keys.erased(learner_digest(learner)) for learner in learners]
    stored = transaction.load(wanted, _Stored, lambda: NEVER)
    return [each if type(each) is Mark else Mark(each) for each in stored]


def save(transaction: Transaction, digest: str, mark: Mark) -> None:
    transaction.save([keys.erased(digest)], [mark if mark.ahead else mark.until])
