"""A cap on the share of tests that an item appears in.

An item may be given while its count stays within rate × tests + 1. The 1 lets the first tests
begin, and is all by which a count can pass its share, however many processes choose at once.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from ctm_stream.adaptive.selection import Offer

_TESTS = "tests"
_SLACK = 1.0
_FIRST_READ = 32


class Counters(Protocol):
    """The service's store is one."""

    def counts(self, group: str, names: Sequence[str]) -> list[int]: ...
    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        """Adds one to `name`, unless that takes it above `cap` × the counter `total` + `slack`."""


class Tally:
    """Counters in memory, for one thread."""

    def __init__(self) -> None:
        self._groups: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        return [*map(self._groups[group].__getitem__, names)]

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        counts = self._groups[group]
        within = math.isinf(cap) or counts[name] + 1 <= cap * counts[total] + slack
        counts[name] += within
        return within


@dataclass(frozen=True)
class Cap:
    counters: Counters
    group: str
    """The tests that share their counts."""
    rate: float

    def begin(self) -> None:
        """Counts one more test."""
        self.counters.count(self.group, _TESTS, _TESTS, math.inf, 0.0)

    def take(self, offers: Iterator[Offer]) -> Offer | None:
        """Counts and returns the first offer that the cap lets through."""
        size = _FIRST_READ
        while batch := [*islice(offers, size)]:
            names = [f"item:{offer.item}" for offer in batch]
            tests, *counts = self.counters.counts(self.group, [_TESTS, *names])
            for offer, name, count in zip(batch, names, counts, strict=True):
                hopeful = count + 1 <= self.rate * tests + _SLACK
                if hopeful and self.counters.count(self.group, name, _TESTS, self.rate, _SLACK):
                    return offer
            size *= 2
        return None
