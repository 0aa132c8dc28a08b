"""The store as one tenant sees it."""

from collections.abc import Collection, Mapping, Sequence

import xxhash

from ctm_stream.errors import ForbiddenError
from ctm_stream.messages.tenants import quoted, suffix
from ctm_stream.ports import Commit, Fence, Position, Store
from ctm_stream.state.keys import in_tenant

_SCORERS_ONLY = "Only a scorer writes learners' records"


class TenantStore(Store):
    """Reads its tenant's records by their plain keys, and has counters of its own."""

    def __init__(self, whole: Store, tenant: str) -> None:
        self._whole, self._suffix = whole, suffix(tenant)
        self._ending = f"/{quoted(tenant)}" if tenant else ""

    def read_many(
        self, keys: Mapping[int, Sequence[bytes]], *, rebuilding: bool = False
    ) -> dict[int, list[bytes | None]]:
        if self._suffix:
            keys = {partition: in_tenant(own, self._suffix) for partition, own in keys.items()}
        return self._whole.read_many(keys, rebuilding=rebuilding)

    def positions(self, partitions: Collection[int]) -> list[Position | None]:
        return self._whole.positions(partitions)

    async def take_replies(self, partition: int, token: str, seconds: float) -> list[bytes]:
        return await self._whole.take_replies(partition, token, seconds)

    def counts(self, group: str, names: Sequence[str]) -> list[int]:
        return self._whole.counts(group + self._ending, [*map(self._counter, names)])

    def count(self, group: str, name: str, total: str, cap: float, slack: float) -> bool:
        own, whole = self._counter(name), self._counter(total)
        return self._whole.count(group + self._ending, own, whole, cap, slack)

    def _counter(self, name: str) -> str:
        """Counters are never deleted, so they must not hold the ids of a tenant's items."""
        return xxhash.xxh3_64_hexdigest(name.encode()) if self._suffix else name

    def hold(self, name: str, value: bytes | None, seconds: int) -> bytes | None:
        return self._whole.hold(name + self._ending, value, seconds)

    def reset(self, partition: int, owner: str, installation: str) -> Position | None:
        raise ForbiddenError(_SCORERS_ONLY)

    def claim(self, partition: int, owner: str, installation: str, *, create: bool) -> Position:
        raise ForbiddenError(_SCORERS_ONLY)

    def commit_many(self, commits: Mapping[Fence, Commit]) -> None:
        raise ForbiddenError(_SCORERS_ONLY)

    def clear_outboxes(self, fences: Sequence[Fence]) -> None:
        raise ForbiddenError(_SCORERS_ONLY)
