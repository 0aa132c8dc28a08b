"""The calibrator's view of the ledger: whole histories of the learners with the lowest hashes.

Its size is bounded however long the ledger is. It holds answers, not running sums, so that a
regrade, a void or an erasure takes effect in the next fit.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ctm_stream.messages import ledger
from ctm_stream.model.responses import Label, Responses, sitting_key, text_key
from ctm_stream.ports import LogRecord
from ctm_stream.scoring.batch import CLOCK_TOLERANCE
from ctm_stream.state import history
from ctm_stream.state.heads import ANSWER, take

_ANSWER = np.dtype([*ANSWER.descr, ("received", "<f8")])
"""With an index into the sample's labels as `label`, and NaN as an untimed `clock`."""
_ROW = struct.Struct("<QQdqIfB?d")
_LEARNER_COST = 8
"""A learner takes about as much memory as this many answers; a label or correction, half."""
_LONGEST_SHARE = 10
"""One learner may fill a tenth of the sample, with their latest answers."""


@dataclass(slots=True)
class _History:
    rows: bytearray = field(default_factory=bytearray)
    corrections: dict[int, tuple[int, float | None]] = field(default_factory=dict)
    """Id key and new score, by offset."""

    @property
    def cost(self) -> int:
        return _LEARNER_COST + len(self.rows) // _ROW.size + len(self.corrections) * 4


class Sample:
    def __init__(self, most_answers: int) -> None:
        self._most = most_answers
        self._size = 0
        self._below = "g" if most_answers else ""
        """Learners are sampled while their hexadecimal digest sorts before this."""
        self._histories: dict[str, _History] = {}
        self._labels: dict[tuple[str, tuple[str, ...]], int] = {}
        self._erased: dict[str, int] = {}

    def add(self, records: Iterable[LogRecord]) -> list[bytes]:
        """Takes in ledger records. Returns the keys of any that an erasure already covers."""
        strays = []
        for record in records:
            if record.key is None or record.value is None:
                continue
            offset, learner = ledger.split_key(record.key)
            if not learner:
                if isinstance(entry := ledger.decode_entry(record.value), ledger.Erasure):
                    self._erase(entry)
            elif offset < self._erased.get(digest := ledger.learner_digest(learner), -np.inf):
                strays.append(record.key)
            elif digest < self._below:
                self._keep(digest, ledger.decode_entry(record.value))
        return strays

    def _erase(self, erasure: ledger.Erasure) -> None:
        if erasure.offset > self._erased.get(erasure.digest, -np.inf):
            self._erased[erasure.digest] = erasure.offset
            self._histories.pop(erasure.digest, None)

    def _keep(self, digest: str, entry: ledger.Entry) -> None:
        if (own := self._histories.get(digest)) is None:
            own = self._histories[digest] = _History()
            self._size += _LEARNER_COST
        if isinstance(entry, ledger.Score):
            label = entry.item, tuple([skill.skill for skill in entry.skills])
            if label not in self._labels:
                self._labels[label] = len(self._labels)
                self._size += 4
            time = entry.time
            timed = time is not None and time <= entry.received + CLOCK_TOLERANCE
            own.rows += _ROW.pack(
                text_key(entry.id),
                self._labels[label],
                time if timed else np.nan,
                entry.offset,
                sitting_key(entry.sitting),
                entry.score,
                min(entry.attempt or 0, 2),
                timed,
                entry.received,
            )
            self._size += 1
            if len(own.rows) > _ROW.size * self._most // _LONGEST_SHARE:
                del own.rows[: len(own.rows) // _ROW.size // 4 * _ROW.size]
        elif isinstance(entry, ledger.Correction):
            own.corrections[entry.offset] = text_key(entry.id), entry.score
            self._size += 4
        if self._size > self._most:
            self._shrink()

    def _shrink(self) -> None:
        """Drops the learners with the highest hashes, and the labels that only they used."""
        kept, size = {}, 0
        labels, self._labels = [*self._labels], {}
        for digest in sorted(self._histories):
            own = self._histories[digest]
            if size + own.cost + 4 * len(self._labels) > 0.8 * self._most:
                self._below = digest
                break
            column = np.frombuffer(own.rows, _ANSWER)["label"]
            numbers = self._labels
            column[:] = [numbers.setdefault(labels[old], len(numbers)) for old in column.tolist()]
            kept[digest], size = own, size + own.cost
        self._histories, self._size = kept, size + 4 * len(self._labels)

    def responses(self) -> Responses:
        """Each learner's answers as they apply, among the others' as they arrived."""
        learners = sorted(self._histories)
        parts = [_in_order(self._histories[digest]) for digest in learners]
        answers = np.frombuffer(b"".join(parts), _ANSWER)
        counts = np.array([len(part) // _ROW.size for part in parts], np.int64)
        responses = Responses(
            learners=learners,
            labels=[Label(*label) for label in self._labels],
            learner=np.arange(len(learners)).repeat(counts),
            label=answers["label"].astype(np.int64),
            score=answers["score"].astype(np.float64),
            time=np.where(answers["timed"], answers["clock"], np.nan),
            sitting=answers["sitting"].copy(),
            attempt=answers["attempt"].copy(),
        )
        return responses.take(np.argsort(answers["received"], kind="stable")).trimmed()


def _in_order(own: _History) -> bytes:
    """The ledger may repeat entries, and a stale scorer may publish them late."""
    stored = np.frombuffer(bytes(own.rows), _ANSWER)
    answers = take(stored, np.unique(stored["offset"], return_index=True)[1])
    alone = np.zeros(len(answers), np.int64)
    answers["clock"], _ = history.clocks(np.array([-np.inf]), alone, answers["clock"].copy())
    corrections: dict[int, float | None] = {}
    for _, (id_key, score) in sorted(own.corrections.items()):
        if corrections.get(id_key, 0) is not None:
            corrections[id_key] = score
    answers, _ = history.as_they_apply(answers, corrections)
    answers["received"] = np.maximum.accumulate(answers["received"])
    return answers.tobytes()
