"""The control topic as one tenant sees it: its own entries, and its view of each snapshot."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

from ctm_stream.control.topic import Control
from ctm_stream.messages.tenants import quoted
from ctm_stream.ports import Log
from ctm_stream.scoring.compiled import Scoring

T = TypeVar("T")


class TenantControl(Control):
    """An entry is stored under its kind, a slash and the tenant.

    What belongs to the whole installation, such as the keys, is reached through `whole`.
    """

    def __init__(self, whole: Control, tenant: str, log: Log) -> None:
        self.whole, self.tenant, self.log = whole, tenant, log
        self.clock, self.activations = whole.clock, whole.activations
        self.installation = whole.installation
        self._ending = f"/{quoted(tenant)}" if tenant else ""

    async def refresh(self) -> None:
        await self.whole.refresh()

    def entries(self, kind: str, shape: type[T]) -> dict[str, T]:
        return self.whole.entries(kind + self._ending, shape)

    def entry(self, kind: str, name: str, shape: type[T]) -> T | None:
        return self.whole.entry(kind + self._ending, name, shape)

    def everything(self) -> list[tuple[str, str, bytes]]:
        return [
            (plain, name, value)
            for kind, name, value in self.whole.everything()
            if kind == (plain := kind.partition("/")[0]) + self._ending
        ]

    async def put_many(self, kind: str, values: Mapping[str, object | None]) -> None:
        await self.whole.put_many(kind + self._ending, values)

    def compiled(self, number: int) -> Scoring | None:
        whole = self.whole.compiled(number)
        return whole and whole.of(self.tenant)

    async def scoring(self, number: int) -> Scoring:
        whole = await self.whole.scoring(number)
        return whole.cached_view(self.tenant) or await asyncio.to_thread(whole.of, self.tenant)
