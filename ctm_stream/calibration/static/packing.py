"""A faster E-step for tests that most learners take whole.

Eight items have only 256 patterns of answers. With a likelihood worked out once for each pattern,
a run costs one multiplication for every eight answers.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ctm_stream.calibration.mstep import kernel
from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE, expect
from ctm_stream.model.arrays import Floats, Ints

_BLOCK = 8
_CODES = 3**_BLOCK
_WORTH_IT = 100_000


class Packed(NamedTuple):
    """Runs whose "answers" are patterns: pattern p is the score p % 2 on the item p // 2."""

    runs: Runs
    members: sparse.csr_array
    """(patterns, 2 × items): the rows of the items' table that each pattern multiplies."""

    def expect(self, table: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """As `estep.expect` on the runs that were packed."""
        log = self.members @ np.log(table)
        peak = log.max(1, keepdims=True)
        # Where a pattern is 1e14 times likelier at another node, it is as good as impossible.
        patterns = np.maximum(np.exp(log - peak), LEAST_CHANCE)
        log_likelihood, counts, learners = expect(self.runs, patterns, weights)
        return log_likelihood + float((counts * peak).sum()), self.members.T @ counts, learners


def pack(runs: Runs, items: int) -> Packed | None:
    """None where it would not pay, or with partial credit or repeated items."""
    blocks = -(-items // _BLOCK)
    if len(runs.item) < max(_WORTH_IT, 3 * blocks * len(runs.weight), blocks * _CODES // 4):
        return None
    start, pattern, codes = _patterns(runs, blocks)
    if not len(codes) or len(pattern) + 10 * len(codes) > len(runs.item) / 2:
        return None
    digits = codes[:, None] % _CODES // 3 ** np.arange(_BLOCK) % 3
    row, place = np.nonzero(digits)
    column = 2 * (codes[row] // _CODES * _BLOCK + place) + digits[row, place] - 1
    shape = len(codes) + len(codes) % 2, 2 * items
    members = sparse.csr_array((np.ones(len(row)), (row, column)), shape)
    return Packed(Runs(start, pattern // 2, (pattern % 2).astype(float), runs.weight), members)


@kernel
def _patterns(runs: Runs, blocks: int) -> tuple[Ints, Ints, Ints]:
    """Each run's patterns, and each pattern's code: its block, then 0, 1 or 2 for each item."""
    start = np.zeros(len(runs.start), np.int64)
    pattern = np.empty(blocks * len(runs.weight), np.int32)
    number, codes = np.full(blocks * _CODES, -1, np.int32), np.empty(blocks * _CODES, np.int64)
    digit = np.zeros(blocks * _BLOCK, np.int64)
    count = found = 0
    for run in range(len(runs.weight)):
        for at in range(runs.start[run], runs.start[run + 1]):
            score = runs.score[at]
            if digit[runs.item[at]] or score * (1 - score) != 0:
                return start, pattern, codes[:0]
            digit[runs.item[at]] = 1 + int(score)
        for block in range(blocks):
            code = block
            for item in range((block + 1) * _BLOCK - 1, block * _BLOCK - 1, -1):
                code, digit[item] = 3 * code + digit[item], 0
            if code % _CODES:
                if number[code] < 0:
                    number[code], codes[found] = found, code
                    found += 1
                pattern[count] = number[code]
                count += 1
        start[run + 1] = count
    return start, pattern[:count], codes[:found]
