"""A partition's own records of the responses that count: its learners, items, cohorts,
imports and statements. Reads use them in place of scanning the store."""

import math
from collections.abc import Callable

import numpy as np

from ctm_stream.messages.tenants import beside
from ctm_stream.model.ids import text_keys
from ctm_stream.numerics.arrays import Ints
from ctm_stream.scoring.batch import Batch
from ctm_stream.state import keys, labels, lists, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.profiles import Profile
from ctm_stream.state.transaction import Transaction


def voided_statements(transaction: Transaction, batch: Batch, rows: range) -> list[int]:
    """Those of the rows that are statements whose void came before them."""
    statements = [row for row in batch.statements if row in rows]
    voids = transaction.get_many(_of_statements(keys.voided_statement, batch, statements))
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
    if (imported := rows[responses.ctm_import[rows] > 0]).size:
        _list_imports(
            transaction, heads, responses.ctm_import[imported], responses.learner[imported]
        )
    if batch.statements:
        statements = np.intersect1d(rows, batch.statements).tolist()
        owners = [responses.learners[at].encode() for at in responses.learner[statements].tolist()]
        transaction.put_many(_of_statements(keys.statement, batch, statements), owners)


def _of_statements(key: Callable[[int], bytes], batch: Batch, rows: list[int]) -> list[bytes]:
    """A key for each row's id, in its learner's tenant."""
    pairs = zip(batch.responses.learner[rows].tolist(), batch.ids[rows].tolist(), strict=True)
    return [beside(batch.names[slot], key(id_key)) for slot, id_key in pairs]


def _list_imports(transaction: Transaction, heads: Heads, numbers: Ints, slots: Ints) -> None:
    for number in np.unique(numbers).tolist():
        names = heads.names_at(np.array([*dict.fromkeys(slots[numbers == number].tolist())]))
        loaded = zip(names, profiles.load(transaction, names), strict=True)
        if new := {name: profile for name, profile in loaded if number not in profile.imports}:
            places = lists.add_learners(transaction, [(who, keys.imported(number)) for who in new])
            for place, profile in zip(places, new.values(), strict=True):
                profile.imports[number] = place
            profiles.save(transaction, new)


def _enrol(transaction: Transaction, heads: Heads, batch: Batch, rows: list[int]) -> None:
    """Puts learners in the cohorts that their rows name, unless they were taken out since."""
    slots, cohort_keys = batch.responses.learner[rows], text_keys([batch.cohorts[r] for r in rows])
    unsure = np.flatnonzero(heads.rows["cohort"][slots] != cohort_keys)
    if not len(unsure):
        return
    names = heads.names_at(slots[unsure])
    distinct = [*dict.fromkeys(names)]
    loaded = dict(zip(distinct, profiles.load(transaction, distinct), strict=True))
    numbers = batch.responses.ctm_import[rows].tolist()
    pairs: dict[tuple[bytes, str], None] = {}
    changed, for_good = {}, []
    for at, name in zip(unsure.tolist(), names, strict=True):
        cohort, profile = batch.cohorts[rows[at]], loaded[name]
        left = profile.left.get(cohort)
        if left is None or _answered_at(batch, rows[at]) >= left:
            is_new = cohort not in profile.cohorts and (name, cohort) not in pairs
            if _note_reason(profile, cohort, numbers[at], is_new):
                changed[name] = profile
            if cohort not in profile.by_imports:
                for_good.append(at)
            pairs[name, cohort] = None
    profiles.enrol(transaction, loaded, pairs)
    profiles.save(transaction, changed)
    heads.rows["cohort"][slots[for_good]] = cohort_keys[for_good]


def _note_reason(profile: Profile, cohort: str, number: int, is_new: bool) -> bool:
    """Keeps track of whether only imports put a learner in a cohort. Returns whether that changed.

    `number` is the import of the row that names the cohort, or 0.
    """
    if not number:
        return profile.by_imports.pop(cohort, None) is not None
    imports = (
        profile.by_imports.setdefault(cohort, []) if is_new else profile.by_imports.get(cohort)
    )
    if imports is None or number in imports:
        return False
    imports.append(number)
    return True


def _answered_at(batch: Batch, row: int) -> float:
    """An untimed answer was given when it arrived, unless it is a backfill."""
    time = float(batch.responses.time[row])
    if not math.isnan(time):
        return time
    return -math.inf if batch.backfill[row] else float(batch.received[row])
