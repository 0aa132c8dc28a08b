"""The items that a gateway can offer: the snapshot's, and those that responses have named."""

import threading
import time
from contextlib import suppress
from functools import partial

from ctm_stream.adaptive.pool import Pools
from ctm_stream.errors import WipedError
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.responses import Label
from ctm_stream.model.skill_ids import composed_label
from ctm_stream.ports import Store
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys, lists
from ctm_stream.state.labels import decode_label
from ctm_stream.state.transaction import Transaction

FRESH_SECONDS = 2.0
MOST_NAMED = 200_000
"""Items from responses that are kept. Later ones are offered once a bank has them."""
_SNAPSHOTS_KEPT = 2


class Stock:
    """Shared by a gateway's threads. None of them waits while another looks for new items."""

    def __init__(self, store: Store, partitions: int) -> None:
        self._store = store
        self._read = [0] * partitions
        self._named: dict[Label, None] = {}
        self._pools: dict[int, Pools] = {}
        self._last: tuple[Snapshot, Pools] | None = None
        self._looked: float | None = None
        self._looking, self._changing = threading.Lock(), threading.Lock()

    def pools(self, scoring: Scoring, *, fresh: bool = False) -> Pools:
        """With `fresh`, no item that has been scored so far is missing."""
        must = fresh or self._looked is None
        due = must or time.monotonic() - (self._looked or 0) > FRESH_SECONDS
        if due and self._looking.acquire(blocking=must):
            try:
                self._look()
            finally:
                self._looking.release()
        return self._pools.get(scoring.number) or self._compile(scoring)

    def _look(self) -> None:
        for partition, start in enumerate(self._read):
            transaction = Transaction(partial(self._store.read, partition))
            with suppress(WipedError):  # Never scored. A lost one fails its own learners' reads.
                (length,) = lists.lengths(transaction, [keys.LABELS])
                start = start if start <= length else 0
                if length > start and len(self._named) < MOST_NAMED:
                    texts = lists.read(
                        transaction, keys.LABELS, start, min(length - start, MOST_NAMED)
                    )
                    self._add([composed_label(decode_label(text)) for text in texts if text])
                self._read[partition] = length
        self._looked = time.monotonic()

    def _add(self, labels: list[Label]) -> None:
        with self._changing:
            # One label stands for all of a family's variants, which may be without number.
            shared = dict.fromkeys(label._replace(item=label.in_bank) for label in labels)
            new = [label for label in shared if label not in self._named]
            self._named.update(dict.fromkeys(new))
            for pools in self._pools.values():
                pools.add(new)

    def _compile(self, scoring: Scoring) -> Pools:
        with self._changing:
            if (pools := self._pools.get(scoring.number)) is None:
                pools = self._extended(scoring) or self._whole(scoring)
                self._last = scoring.snapshot, pools
                kept = [*self._pools.items(), (scoring.number, pools)]
                self._pools = dict(kept[-_SNAPSHOTS_KEPT:])
            return pools

    def _whole(self, scoring: Scoring) -> Pools:
        snapshot = scoring.snapshot
        listings = snapshot.retired | snapshot.catalogue
        catalogue = {item: each.skills for item, each in listings.items()}
        pools = Pools(scoring.model, catalogue, snapshot.retired, snapshot.families())
        pools.add(self._named)
        return pools

    def _extended(self, scoring: Scoring) -> Pools | None:
        """The last pools with more items, if new items with no family are all that differs."""
        if self._last is None:
            return None
        earlier, pools = self._last
        added = scoring.snapshot.added_since(earlier)
        if added is None or any(each.family for each in added.listings.values()):
            return None
        listed = {item: each.skills for item, each in added.listings.items()}
        return pools.with_listed(scoring.model, listed, added.in_bank)
