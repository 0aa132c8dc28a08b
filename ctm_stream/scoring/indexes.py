"""A partition's own records of the responses that count: its learners, items, cohorts and
statements. Reads use them in place of scanning the store."""

import math

import numpy as np

from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.batch import Batch, text_keys
from ctm_stream.state import keys, labels, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.transaction import Transaction


def voided_statements(transaction: Transaction, batch: Batch, rows: range) -> list[int]:
    """Those of the rows that are statements whose void came before them."""
    statements = [row for row in batch.statements if row in rows]
    voids = transaction.get_many([*map(keys.voided_statement, batch.ids[statements].tolist())])
    return [row for row, void in zip(statements, voids, strict=True) if void]


def index(transaction: Transaction, heads: Heads, batch: Batch, rows: Ints) -> None:
    """Enters rows that have counted. The heads are changed in place and not saved."""
    responses = batch.responses
    slots = responses.learner[rows]
    newcomers = dict.fromkeys(slots[~heads.rows["listed"][slots]].tolist())
    profiles.list_learners(transaction, heads, [*newcomers])
    labels.register(transaction, responses.labels, batch.label_keys, responses.label[rows])
    if batch.cohorts:
        _enrol(transaction, heads, batch, [row for row in rows.tolist() if row in batch.cohorts])
    if batch.statements:
        statements = np.intersect1d(rows, batch.statements)
        owners = heads.names_at(responses.learner[statements])
        transaction.put_many(map(keys.statement, batch.ids[statements].tolist()), owners)


def _enrol(transaction: Transaction, heads: Heads, batch: Batch, rows: list[int]) -> None:
    """Puts learners in the cohorts that their rows name, unless they were taken out since."""
    slots, cohort_keys = batch.responses.learner[rows], text_keys([batch.cohorts[r] for r in rows])
    unsure = np.flatnonzero(heads.rows["cohort"][slots] != cohort_keys)
    if not len(unsure):
        return
    names = heads.names_at(slots[unsure])
    distinct = [*dict.fromkeys(names)]
    loaded = dict(zip(distinct, profiles.load(transaction, distinct), strict=True))
    pairs, enrolled = [], []
    for at, name in zip(unsure.tolist(), names, strict=True):
        cohort = batch.cohorts[rows[at]]
        left = loaded[name].left.get(cohort)
        if left is None or _answered_at(batch, rows[at]) >= left:
            pairs.append((name, cohort))
            enrolled.append(at)
    profiles.enrol(transaction, loaded, pairs)
    heads.rows["cohort"][slots[enrolled]] = cohort_keys[enrolled]


def _answered_at(batch: Batch, row: int) -> float:
    """An untimed answer was given when it arrived, unless it is a backfill."""
    time = float(batch.responses.time[row])
    if not math.isnan(time):
        return time
    return -math.inf if batch.backfill[row] else float(batch.received[row])
