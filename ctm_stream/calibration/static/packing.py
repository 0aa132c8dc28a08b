"""A faster E-step for tests that most learners take whole.

A block of eight items has only 256 patterns of answers. With a likelihood worked out once for each
pattern, a run costs one multiplication a block. Fewer runs get shorter blocks.
"""

import math
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled

_SMALLEST_BLOCK, _LARGEST_BLOCK = 3, 8
_WORTH_IT = 2000


class Packed(NamedTuple):
    """Run r has the patterns pattern[start[r]:start[r + 1]]."""

    start: Ints
    pattern: Ints
    weight: Floats
    members: Ints
    """(patterns, block): the rows of the items' table that each multiplies; −1 for no answer."""

    def expect(self, table: Floats, weights: Floats) -> tuple[float, Floats, Floats]:
        """As `estep.expect` on the runs that were packed."""
        patterns, peaks = _likelihoods(self.members, table)
        log_likelihood, counts, learners = _expect(self, patterns, peaks, weights)
        return log_likelihood, _by_item(self.members, counts, len(table)), learners


def pack(runs: Runs, items: int) -> Packed | None:
    """None where it would not pay, or with partial credit or repeated items."""
    # Blocks are as long as leaves about sixteen runs to each pattern.
    block = min(max(len(runs.weight).bit_length() - 5, _SMALLEST_BLOCK), _LARGEST_BLOCK)
    blocks, kinds = -(-items // block), 3**block
    if len(runs.item) < max(_WORTH_IT, 2 * blocks * len(runs.weight), blocks * kinds // 4):
        return None
    start, pattern, codes = _patterns(runs, blocks, block)
    if not len(codes) or len(pattern) + block * len(codes) > 0.7 * len(runs.item):
        return None
    digits = codes[:, None] % kinds // 3 ** np.arange(block) % 3
    item = codes[:, None] // kinds * block + np.arange(block)
    return Packed(start, pattern, runs.weight, np.where(digits, 2 * item + digits - 1, -1))


@compiled(reorders=True)
def _likelihoods(members: Ints, table: Floats) -> tuple[Floats, Floats]:
    """Each pattern's likelihood as a share of its highest, and the log of that highest."""
    count = table.shape[1]
    out, peaks = np.ones((len(members), count)), np.empty(len(members))
    for p in range(len(members)):
        for row in members[p]:
            if row >= 0:
                for k in range(count):
                    out[p, k] *= table[row, k]
        peak = out[p].max()
        peaks[p] = math.log(peak)
        for k in range(count):
            # Where a pattern is 1e14 times likelier at another node, it is as good as impossible.
            out[p, k] = max(out[p, k] / peak, LEAST_CHANCE)
    return out, peaks


@compiled(reorders=True)
def _expect(
    packed: Packed, table: Floats, peaks: Floats, weights: Floats
) -> tuple[float, Floats, Floats]:
    start, pattern, count = packed.start, packed.pattern, len(weights)
    counts, learners, posterior = np.zeros(table.shape), np.zeros(count), np.empty(count)
    log_likelihood = 0.0
    for run in range(len(packed.weight)):
        first, stop = start[run], start[run + 1]
        if first == stop:
            continue
        for k in range(count):
            posterior[k] = weights[k]
        log = 0.0
        for at in range(first, stop):
            row = pattern[at]
            log += peaks[row]
            for k in range(count):
                posterior[k] *= table[row, k]
            if (at - first) % 16 == 15:
                log += _scale(posterior, 1.0)
        log_likelihood += packed.weight[run] * (log + _scale(posterior, packed.weight[run]))
        for k in range(count):
            learners[k] += posterior[k]
        for at in range(first, stop):
            row = pattern[at]
            for k in range(count):
                counts[row, k] += posterior[k]
    return log_likelihood, counts, learners


@compiled(reorders=True)
def _scale(values: Floats, target: float) -> float:
    """Make the values sum to `target`, clear of denormal numbers. Returns the log of their sum."""
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    factor = target / total
    for k in range(len(values)):
        values[k] = max(values[k] * factor, 1e-60)
    return math.log(total)


@compiled(reorders=True)
def _by_item(members: Ints, counts: Floats, rows: int) -> Floats:
    out = np.zeros((rows, counts.shape[1]))
    for p in range(len(members)):
        for row in members[p]:
            if row >= 0:
                for k in range(counts.shape[1]):
                    out[row, k] += counts[p, k]
    return out


@compiled(reorders=True)
def _patterns(runs: Runs, blocks: int, size: int) -> tuple[Ints, Ints, Ints]:
    """Each run's patterns, and each pattern's code: its block, then 0, 1 or 2 for each item."""
    start, kinds = np.zeros(len(runs.start), np.int64), 3**size
    pattern = np.empty(blocks * len(runs.weight), np.int32)
    number, codes = np.full(blocks * kinds, -1, np.int32), np.empty(blocks * kinds, np.int64)
    digit = np.zeros(blocks * size, np.int64)
    count = found = 0
    for run in range(len(runs.weight)):
        for at in range(runs.start[run], runs.start[run + 1]):
            score = runs.score[at]
            if digit[runs.item[at]] or score * (1 - score) != 0:
                return start, pattern, codes[:0]
            digit[runs.item[at]] = 1 + int(score)
        for block in range(blocks):
            code = block
            for item in range((block + 1) * size - 1, block * size - 1, -1):
                code, digit[item] = 3 * code + digit[item], 0
            if code % kinds:
                if number[code] < 0:
                    number[code], codes[found] = found, code
                    found += 1
                pattern[count] = number[code]
                count += 1
        start[run + 1] = count
    return start, pattern[:count], codes[:found]
