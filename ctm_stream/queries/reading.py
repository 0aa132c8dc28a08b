"""Reads of the store, under the live snapshot. A learner is always read up to date."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import TypeVar

from ctm_stream.control.topic import Control
from ctm_stream.errors import ForeignStoreError, WipedError
from ctm_stream.partitioning import partition_of, partitions_of
from ctm_stream.ports import Backend, Topic
from ctm_stream.queries.together import Together
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.rescoring import bring_up_to_date
from ctm_stream.state import keys
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.decision import snapshot_number

T = TypeVar("T")


class Reading:
    def __init__(self, backend: Backend, control: Control) -> None:
        self._backend = backend
        self._control = control

    async def learner(
        self, learner: str, query: Callable[[Transaction, Scoring], T], likely: Sequence[bytes] = ()
    ) -> T:
        partition = partition_of(learner, len(self.partitions))
        return await self.partition(partition, query, likely, [learner])

    @property
    def partitions(self) -> range:
        return range(self._control.installation.partitions)

    async def everywhere(self, query: Callable[[Transaction, Scoring], T]) -> list[T]:
        """The query's result in each partition."""
        return await asyncio.gather(*(self.partition(p, query) for p in self.partitions))

    async def together(self, query: Callable[[Together, Scoring], T]) -> T:
        """One query over all partitions, in one thread. It brings nobody up to date."""
        scoring = await self._control.scoring(self._control.latest.number)

        def run(*, may_be_absent: bool) -> T:
            read_many = partial(self._backend.store.read_many, rebuilding=may_be_absent)
            return query(Together(read_many, self.partitions), scoring)

        try:
            return await asyncio.to_thread(run, may_be_absent=False)
        except WipedError:
            await self.check()
        return await asyncio.to_thread(run, may_be_absent=True)

    async def learners(
        self,
        learners: Sequence[str],
        query: Callable[[Transaction, Scoring, list[str]], Sequence[T]],
        *,
        up_to_date: bool = True,
    ) -> list[T]:
        """One result a learner, in order, from one query in each partition that has any.

        A query that reads no mastery can turn `up_to_date` off, so that nobody is replayed.
        """
        groups: dict[int, list[str]] = {}
        targets = partitions_of([*map(str.encode, learners)], len(self.partitions))
        for learner, target in zip(learners, targets, strict=True):
            groups.setdefault(target, []).append(learner)

        async def ask(target: int, own: list[str]) -> Iterator[T]:
            return iter(
                await self.partition(
                    target,
                    lambda transaction, scoring: query(transaction, scoring, own),
                    learners=own if up_to_date else (),
                )
            )

        answers = await asyncio.gather(*starmap(ask, groups.items()))
        by_partition = dict(zip(groups, answers, strict=True))
        return [next(by_partition[target]) for target in targets]

    async def partition(
        self,
        partition: int,
        query: Callable[[Transaction, Scoring], T],
        likely: Sequence[bytes] = (),
        learners: Sequence[str] = (),
    ) -> T:
        """Runs the query in a thread. It sees commits as they land, not one moment's state.

        The `likely` keys are read first, together. Those of the `learners` whose state is stale
        are scored again in memory beforehand.
        """
        control, read = self._control, partial(self._backend.store.read, partition)
        transaction = Transaction(read, tenant=control.tenant)

        def answer(scoring: Scoring) -> T:
            if learners:
                bring_up_to_date(transaction, scoring, learners)
            return query(transaction, scoring)

        def run() -> tuple[T] | int:
            # A thread must not wait for a snapshot: fetching one needs a thread of the same pool.
            transaction.read_ahead([keys.SNAPSHOT, keys.SWEEP, *likely])
            number = max(snapshot_number(transaction), control.latest.number)
            scoring = control.compiled(number)
            return number if scoring is None else (answer(scoring),)

        try:
            found = await asyncio.to_thread(run)
            if isinstance(found, tuple):
                return found[0]
            return await asyncio.to_thread(answer, await control.scoring(found))
        except WipedError:
            await self.check([partition])
        return query(Transaction(), await control.scoring(control.latest.number))

    async def check(self, partitions: list[int] | None = None) -> None:
        """Raises unless each partition is in the store, or has never been scored."""
        log, store = self._backend
        ledger = await log.spans(Topic.SCORES)
        wanted = partitions or self.partitions
        positions = await asyncio.to_thread(store.positions, wanted)
        for partition, position in zip(wanted, positions, strict=True):
            if position is None and ledger[partition].end:
                raise WipedError(partition)
            if position and position.installation != self._control.installation.id:
                raise ForeignStoreError
