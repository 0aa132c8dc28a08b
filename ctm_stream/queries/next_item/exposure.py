"""The rate cap in the store, where every gateway shares it and asking twice counts once."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import msgspec

from ctm_stream.adaptive.exposure import Cap
from ctm_stream.adaptive.selection import Offer
from ctm_stream.ports import Store

TEST_SECONDS = 7 * 24 * 3600
"""With no sitting, a learner counts as one test for this long."""
OFFER_SECONDS = 24 * 3600


def digest(*parts: object) -> str:
    """A name in the store that says nothing of whom it is about."""
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=16).hexdigest()


@dataclass(frozen=True)
class SharedCap:
    store: Store
    group: str
    rate: float
    test: str
    turn: str
    """Names the request, and the history that it was made on."""
    under_way: bool
    """Whether the test is a sitting with answers, and so has been counted."""

    def take(self, offers: Iterator[Offer]) -> Offer | None:
        """Two requests at one instant may both count an item, which errs on the safe side."""
        passed: list[Offer] = []
        held = self.store.hold(self.turn, None, OFFER_SECONDS)
        if held is not None and (offer := _find(held, offers, passed)):
            return offer
        cap = Cap(self.store, self.group, self.rate)
        if not self.under_way and self.store.hold(self.test, b"1", TEST_SECONDS) is None:
            cap.begin()
        offer = cap.take(chain([*passed], _noting(offers, passed)))
        if offer is None:
            return None
        if held is not None:  # A new bank has withdrawn the item that was held.
            return offer
        held = self.store.hold(self.turn, offer.item.encode(), OFFER_SECONDS)
        return offer if held is None else _find(held, chain([*passed], offers), []) or offer


def _noting(offers: Iterator[Offer], passed: list[Offer]) -> Iterator[Offer]:
    for offer in offers:
        passed.append(offer)
        yield offer


def _find(held: bytes, offers: Iterator[Offer], passed: list[Offer]) -> Offer | None:
    item = held.decode()
    return next((offer for offer in _noting(offers, passed) if offer.item == item), None)
