"""The calibrator's view of the ledger: whole histories of the learners with the lowest hashes.

Its size is bounded however long the ledger is. It holds answers, not running sums, so that a
regrade, a void, an undone import or an erasure takes effect in the next fit.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ctm_stream.messages import ledger
from ctm_stream.model.ids import text_keys
from ctm_stream.model.responses import Label, Responses, text_key
from ctm_stream.numerics.arrays import Records
from ctm_stream.ports import LogRecord
from ctm_stream.scoring.batch import columns, in_tenants, usable
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.ordering import add_correction, as_they_apply, place_in_time
from ctm_stream.state import history
from ctm_stream.state.history import History
from ctm_stream.state.labels import label_key
from ctm_stream.state.layout import ANSWER
from ctm_stream.state.profiles import Corrections

_ROW = np.dtype([("answer", f"V{ANSWER.itemsize}"), ("received", "<f8")])
_LEARNER_COST, _LABEL_COST, _CORRECTION_COST = 8, 4, 4
"""The memory that each takes, in answers."""
_LONGEST_SHARE = 10
"""One learner may fill a tenth of the sample, with their latest answers."""
_AT_ONCE = 500


@dataclass(slots=True)
class _Learner:
    rows: bytearray = field(default_factory=bytearray)
    corrections: dict[int, tuple[int, float | None]] = field(default_factory=dict)
    """The id's key and the new score, by offset."""
    undone: dict[int, int] = field(default_factory=dict)
    """By import, the offset at which it was undone."""

    @property
    def cost(self) -> int:
        answers = len(self.rows) // _ROW.itemsize
        return (
            _LEARNER_COST + answers + (len(self.corrections) + len(self.undone)) * _CORRECTION_COST
        )

    def settled_corrections(self) -> Corrections:
        settled: Corrections = {}
        for _, change in sorted(self.corrections.items()):
            add_correction(settled, *change)
        return settled


class Sample:
    def __init__(self, most_answers: int) -> None:
        self._most = most_answers
        self._size = 0
        self._below = "g" if most_answers else ""
        """Learners are sampled while their hexadecimal digest sorts before this."""
        self._learners: dict[str, _Learner] = {}
        self._labels: dict[int, Label] = {}
        self._erased: dict[str, int] = {}

    def add(self, records: Iterable[LogRecord], scoring: Scoring) -> list[bytes]:
        """Takes in ledger records. Returns the keys of any that an erasure already covers.

        `scoring` tells which labels are common to all tenants, and so are kept once.
        """
        strays: list[bytes] = []
        sampled: list[tuple[str, ledger.Entry]] = []
        digest_of = lru_cache(_AT_ONCE)(ledger.learner_digest)
        for record in records:
            if record.key is None or record.value is None:
                continue
            offset, learner = ledger.split_key(record.key)
            if not learner:
                if isinstance(entry := ledger.decode_entry(record.value), ledger.Erasure):
                    self._keep(sampled, scoring)
                    self._erase(entry)
                    sampled = []
            elif offset < self._erased.get(digest := digest_of(learner), -np.inf):
                strays.append(record.key)
            elif digest < self._below:
                sampled.append((digest, ledger.decode_entry(record.value)))
                if len(sampled) == _AT_ONCE:
                    self._keep(sampled, scoring)
                    sampled = []
        self._keep(sampled, scoring)
        return strays

    def _erase(self, erasure: ledger.Erasure) -> None:
        if erasure.offset > self._erased.get(erasure.digest, -np.inf):
            self._erased[erasure.digest] = erasure.offset
            self._learners.pop(erasure.digest, None)

    def _keep(self, entries: list[tuple[str, ledger.Entry]], scoring: Scoring) -> None:
        if not entries:
            return
        rows = iter(
            _rows([entry for _, entry in entries if isinstance(entry, ledger.Score)], scoring)
        )
        for digest, entry in entries:
            row = next(rows) if isinstance(entry, ledger.Score) else None
            if digest >= self._below:
                continue
            if (own := self._learners.get(digest)) is None:
                own = self._learners[digest] = _Learner()
                self._size += _LEARNER_COST
            if row is not None:
                self._keep_answer(own, *row)
            elif isinstance(entry, ledger.Correction):
                own.corrections[entry.offset] = text_key(entry.id), entry.score
                self._size += _CORRECTION_COST
            elif isinstance(entry, ledger.RegradedAt | ledger.Remarked):
                own.corrections[entry.offset] = entry.id_key, entry.score
                self._size += _CORRECTION_COST
            elif isinstance(entry, ledger.Undone):
                latest = own.undone.get(entry.ctm_import, entry.offset)
                own.undone[entry.ctm_import] = max(latest, entry.offset)
                self._size += _CORRECTION_COST
            if self._size > self._most:
                self._shrink()

    def _keep_answer(self, own: _Learner, row: bytes, key: int, label: Label) -> None:
        if key not in self._labels:
            self._labels[key] = label
            self._size += _LABEL_COST
        own.rows += row
        self._size += 1
        if (count := len(own.rows) // _ROW.itemsize) > self._most / _LONGEST_SHARE:
            del own.rows[: count // 4 * _ROW.itemsize]

    def _shrink(self) -> None:
        """Drops the learners with the highest hashes, and the labels that only they used."""
        kept, size, used = {}, 0, set[int]()
        for digest in sorted(self._learners):
            own = self._learners[digest]
            if size + own.cost + _LABEL_COST * len(used) > 0.8 * self._most:
                self._below = digest
                break
            used.update(_answers(np.frombuffer(bytes(own.rows), _ROW))["label"].tolist())
            kept[digest], size = own, size + own.cost
        self._labels = {key: label for key, label in self._labels.items() if key in used}
        self._learners, self._size = kept, size + _LABEL_COST * len(used)

    def responses(self) -> Responses:
        """Each learner's answers as they apply, among the others' as they arrived."""
        digests = sorted(self._learners)
        learners = [self._learners[digest] for digest in digests]
        rows = np.frombuffer(b"".join([own.rows for own in learners]), _ROW)
        counts = np.array([len(own.rows) // _ROW.itemsize for own in learners], np.int64)
        found = History(_answers(rows), np.arange(len(counts)).repeat(counts), np.arange(len(rows)))

        # The ledger may repeat entries, and a stale scorer may publish them late.
        found = found.take(np.lexsort((found.answers["offset"], found.learner)))
        is_new = np.ones(len(rows), np.bool_)
        is_new[1:] = (np.diff(found.answers["offset"]) != 0) | (np.diff(found.learner) != 0)
        for slot, own in enumerate(learners):
            for number, offset in own.undone.items():
                span = slice(*found.learner.searchsorted([slot, slot + 1]))
                theirs = found.answers[span]
                is_new[span] &= (theirs["ctm_import"] != number) | (theirs["offset"] > offset)
        found = found.take(np.flatnonzero(is_new))

        time, before_all = found.answers["clock"].copy(), np.full(len(counts), -np.inf)
        found.answers["clock"], _ = place_in_time(before_all, found.learner, time)
        corrections = {
            slot: own.settled_corrections() for slot, own in enumerate(learners) if own.corrections
        }
        found = as_they_apply(found, corrections)

        keys, label = np.unique(found.answers["label"], return_inverse=True)
        labels = [self._labels[key] for key in keys.tolist()]
        # An answer goes among the others' no earlier than those that it applies after.
        each_learners = np.split(
            rows["received"][found.place], np.flatnonzero(np.diff(found.learner)) + 1
        )
        arrival = np.concatenate([*map(np.maximum.accumulate, each_learners)])
        responses = history.as_responses(found, digests, labels, label)
        return responses.take(np.argsort(arrival, kind="stable")).trimmed()


def _answers(rows: Records) -> Records:
    return rows["answer"].copy().view(ANSWER)


def _rows(scores: list[ledger.Score], scoring: Scoring) -> list[tuple[bytes, int, Label]]:
    """Each entry as the bytes of a `_ROW`, with its label's key and its label."""
    responses, received = ledger.responses_of(scores), np.array([s.received for s in scores])
    sent, _ = in_tenants(scoring, columns(responses), [r.tenant for r in responses])
    labels = [Label(*label) for label in sent.labels]
    keys = [*map(label_key, labels)]
    ids, offsets = text_keys([s.id for s in scores]), np.array([s.offset for s in scores], np.int64)
    answers = history.as_answers(
        replace(sent, time=usable(sent.time, received)), keys, ids, offsets
    )
    rows = np.empty(len(scores), _ROW)
    rows["answer"], rows["received"] = answers.view(_ROW["answer"]), received
    as_bytes = rows.view(f"V{_ROW.itemsize}").tolist()
    return [
        (row, keys[at], labels[at]) for row, at in zip(as_bytes, sent.label.tolist(), strict=True)
    ]
