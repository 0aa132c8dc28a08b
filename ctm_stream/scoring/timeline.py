"""Learners' stored answers, read back as the responses that the filter should see."""

from collections.abc import Mapping

import numpy as np

from ctm_stream.messages.tenants import learner_in
from ctm_stream.model.responses import Label, Responses
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.ordering import as_they_apply
from ctm_stream.state import history, labels, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.transaction import Transaction

NO_LABELS: Mapping[int, Label] = {}


def applied(
    transaction: Transaction, heads: Heads, slots: Ints | None = None, starts: Ints | int = 0
) -> History:
    """What `history.read` gives, in the order in which it applies and with its corrections."""
    slots = np.arange(len(heads.names)) if slots is None else slots
    corrected = slots[heads.rows["corrected"][slots]]
    loaded = profiles.corrections(transaction, heads.names_at(corrected))
    corrections = dict(zip(corrected.tolist(), loaded, strict=True))
    return as_they_apply(history.read(transaction, heads, slots, starts), corrections)


def labels_of(
    transaction: Transaction, label_keys: list[int], known: Mapping[int, Label] = NO_LABELS
) -> list[Label]:
    """From the store, except those that are `known` and so may not be stored yet."""
    missing = [key for key in label_keys if key not in known]
    stored = dict(zip(missing, labels.load(transaction, missing), strict=True))
    return [known.get(key) or stored[key] for key in label_keys]


def named(
    transaction: Transaction,
    scoring: Scoring,
    heads: Heads,
    answers: History,
    known: Mapping[int, Label] = NO_LABELS,
) -> Responses:
    """The answers as responses. Each keeps its skills, unless the catalogue now lists its item."""
    label_keys, label = np.unique(answers.answers["label"], return_inverse=True)
    resolved = scoring.relabel(label_keys.tolist(), lambda new: labels_of(transaction, new, known))
    return history.as_responses(answers, [*map(learner_in, heads.names)], resolved, label)


def applied_responses(transaction: Transaction, scoring: Scoring, learners: list[str]) -> Responses:
    """These learners' whole histories, one learner after another."""
    heads = Heads.load(transaction, [*map(str.encode, learners)])
    return named(transaction, scoring, heads, applied(transaction, heads))
