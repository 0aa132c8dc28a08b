"""A faster E-step for whole marks, and above all for tests that most learners take whole.

A block of eight right-or-wrong items has only 256 patterns of answers. With a likelihood worked out
once for each pattern, a run costs one multiplication a block. Blocks are shorter where there are
fewer runs, or where items have more levels. In a sparse design each answer is its own pattern.
"""

import math
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np

from ctm_stream.calibration.static.design import Runs
from ctm_stream.calibration.static.estep import LEAST_CHANCE, Table
from ctm_stream.model.levels import level_of
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.numerics.jit import compiled
from ctm_stream.numerics.threads import MOST_THREADS, in_threads

_FEWEST_PATTERNS, _MOST_PATTERNS = 8, 640
_RUNS_TO_A_PATTERN = 16
_WORTH_IT = 2000
_WORTH_A_THREAD = 50_000


class Packed(NamedTuple):
    """Run r has the patterns pattern[start[r]:start[r + 1]]."""

    start: Ints
    pattern: Ints
    weight: Floats
    group: Ints
    members: Ints
    """(patterns, block): each answer as item × levels + level, or −1 for no answer."""

    def expect(self, table: Table, priors: Floats) -> tuple[float, Floats, Floats]:
        """As `estep.expect` on the runs that were packed."""
        rows = table.chance.reshape(-1, priors.shape[1])
        patterns, peaks = _likelihoods(self.members, rows)
        found = in_threads(lambda part: _expect(part, patterns, peaks, priors), self._parts())
        log_likelihood, counts, learners = (reduce(add, each) for each in zip(*found, strict=True))
        by_item = _by_item(self.members, counts, len(rows)).reshape(table.chance.shape)
        return log_likelihood, by_item, learners

    def _parts(self) -> list["Packed"]:
        """The runs in a stretch for each thread, if there are enough to be worth its own counts."""
        if len(self.pattern) < MOST_THREADS * max(_WORTH_A_THREAD, 10 * len(self.members)):
            return [self]
        cuts = (len(self.weight) * n // MOST_THREADS for n in range(MOST_THREADS + 1))
        return [
            self._replace(
                start=self.start[a : b + 1], weight=self.weight[a:b], group=self.group[a:b]
            )
            for a, b in pairwise(cuts)
        ]


def pack(runs: Runs, top: Ints) -> Packed | None:
    """None where a score lies between two levels. Every item's weight must be 1."""
    levels = int(top.max()) + 1
    wanted = min(max(len(runs.weight) / _RUNS_TO_A_PATTERN, _FEWEST_PATTERNS), _MOST_PATTERNS)
    block = min(max(int(math.log(wanted, levels) + 1e-9), 1), 8)
    blocks, base = -(-len(top) // block), levels + 1
    kinds = base**block
    if len(runs.item) < max(_WORTH_IT, 2 * blocks * len(runs.weight), blocks * kinds // 4):
        return _singly(runs, top, levels)
    start, pattern, codes = _patterns(runs, top, blocks, block, base)
    if not len(codes) or len(pattern) + block * len(codes) > 0.7 * len(runs.item):
        return _singly(runs, top, levels)
    digits = codes[:, None] % kinds // base ** np.arange(block) % base
    item = codes[:, None] // kinds * block + np.arange(block)
    members = np.where(digits, levels * item + digits - 1, -1)
    return Packed(start, pattern, runs.weight, runs.group, members)


def _singly(runs: Runs, top: Ints, levels: int) -> Packed | None:
    rows = _rows(runs, top, levels)
    if (rows < 0).any():
        return None
    members = np.arange(len(top) * levels)[:, None]
    return Packed(runs.start, rows, runs.weight, runs.group, members)


@compiled()
def _rows(runs: Runs, top: Ints, levels: int) -> Ints:
    """Each answer as item × levels + level, or −1 where it lies between two levels."""
    out = np.empty(len(runs.item), np.int32)
    for at, item in enumerate(runs.item):
        level, part = level_of(runs.score[at], top[item])
        out[at] = -1 if part else item * levels + level
    return out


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
        peak = 0.0
        for k in range(count):
            peak = max(peak, out[p, k])
        peaks[p] = math.log(peak)
        for k in range(count):
            # Where a pattern is 1e14 times likelier at another node, it is as good as impossible.
            out[p, k] = max(out[p, k] / peak, LEAST_CHANCE)
    return out, peaks


@compiled(reorders=True)
def _expect(
    packed: Packed, table: Floats, peaks: Floats, priors: Floats
) -> tuple[float, Floats, Floats]:
    start, pattern, count = packed.start, packed.pattern, priors.shape[1]
    counts, learners, posterior = np.zeros(table.shape), np.zeros(priors.shape), np.empty(count)
    log_likelihood = 0.0
    for run in range(len(packed.weight)):
        first, stop = start[run], start[run + 1]
        if first == stop:
            continue
        group = packed.group[run]
        for k in range(count):
            posterior[k] = priors[group, k]
        log = 0.0
        fours = stop - (stop - first) % 4
        for at in range(first, fours, 4):
            a, b, c, d = pattern[at], pattern[at + 1], pattern[at + 2], pattern[at + 3]
            log += peaks[a] + peaks[b] + peaks[c] + peaks[d]
            for k in range(count):
                posterior[k] *= table[a, k] * table[b, k] * table[c, k] * table[d, k]
            if (at - first) % 16 == 12:
                log += _scale(posterior, 1.0)
        for at in range(fours, stop):
            row = pattern[at]
            log += peaks[row]
            for k in range(count):
                posterior[k] *= table[row, k]
        log_likelihood += packed.weight[run] * (log + _scale(posterior, packed.weight[run]))
        for k in range(count):
            learners[group, k] += posterior[k]
        for at in range(first, stop):
            row = pattern[at]
            for k in range(count):
                counts[row, k] += posterior[k]
    return log_likelihood, counts, learners


@compiled(reorders=True, allocates=False)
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
def _patterns(runs: Runs, top: Ints, blocks: int, size: int, base: int) -> tuple[Ints, Ints, Ints]:
    """Each run's patterns, and each pattern's code.

    A code is the block's number, then a digit for each item: 0 for no answer, or its level + 1.
    """
    start, kinds = np.zeros(len(runs.start), np.int64), base**size
    pattern = np.empty(blocks * len(runs.weight), np.int32)
    number, codes = np.full(blocks * kinds, -1, np.int32), np.empty(blocks * kinds, np.int64)
    digit = np.zeros(blocks * size, np.int64)
    count = found = 0
    for run in range(len(runs.weight)):
        for at in range(runs.start[run], runs.start[run + 1]):
            level, part = level_of(runs.score[at], top[runs.item[at]])
            if digit[runs.item[at]] or part:
                return start, pattern, codes[:0]
            digit[runs.item[at]] = 1 + level
        for block in range(blocks):
            code = block
            for item in range((block + 1) * size - 1, block * size - 1, -1):
                code, digit[item] = base * code + digit[item], 0
            if code % kinds:
                if number[code] < 0:
                    number[code], codes[found] = found, code
                    found += 1
                pattern[count] = number[code]
                count += 1
        start[run + 1] = count
    return start, pattern[:count], codes[:found]
