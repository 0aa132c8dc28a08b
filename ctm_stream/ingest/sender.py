"""The one way in which users' messages enter the log."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ctm_stream.control.backpressure import check_room
from ctm_stream.control.topic import Control
from ctm_stream.errors import BehindError
from ctm_stream.ingest.backlog import POLL_SECONDS, read_backlog
from ctm_stream.ingest.submit import submit, submit_and_wait, time_order
from ctm_stream.messages.incoming import Instruction, Response
from ctm_stream.messages.receipts import Receipt
from ctm_stream.ports import Backend, Topic


@dataclass(frozen=True)
class Sender:
    """Sends to one installation. `wait_seconds` is the longest that it waits for the scorers."""

    backend: Backend
    control: Control
    wait_seconds: float

    async def send(
        self, messages: Sequence[Response | Instruction], *, wait: bool
    ) -> list[Receipt]:
        """A receipt for each message, in order. Every response must have its id by now.

        The receipts say `accepted` unless the caller waits and the scorers answer in time.
        Raises `FullError`, and sends nothing, while the store has no room.
        """
        check_room(self.control)
        if not messages:
            return []
        responses = [message for message in messages if isinstance(message, Response)]
        order = time_order(responses) if len(responses) == len(messages) else range(len(messages))
        ordered, partitions = [messages[row] for row in order], self.control.installation.partitions
        if not wait:
            await submit(self.backend.log, partitions, ordered)
        elif results := await submit_and_wait(self.backend, partitions, ordered, self.wait_seconds):
            places = sorted(range(len(messages)), key=order.__getitem__)
            return [Receipt.of(results[place]) for place in places]
        return [Receipt("accepted", getattr(message, "id", None)) for message in messages]

    async def let_scorers_catch_up(self) -> None:
        """Waits until all that is in the log now has reached the store."""
        log, store = self.backend
        deadline = time.monotonic() + self.wait_seconds
        spans = await log.spans(Topic.RESPONSES)
        while (await read_backlog(store, spans)).unscored:
            if time.monotonic() > deadline:
                raise BehindError
            await asyncio.sleep(POLL_SECONDS)
