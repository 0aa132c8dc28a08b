"""Notes in the control topic that the store is out of memory, so that gateways turn senders away.

Only a scorer can tell: Redis refuses a large commit while it still takes small writes.
"""

from collections.abc import Collection

from ctm_stream.control.topic import Control
from ctm_stream.errors import FullError

FULL = "full"


def _full(control: Control) -> set[int]:
    return {*map(int, control.whole.entries(FULL, bool))}


async def note_full(control: Control, partition: int) -> None:
    if partition not in _full(control):
        await control.put(FULL, str(partition), True)


async def note_room(control: Control, partitions: Collection[int]) -> None:
    for partition in _full(control).intersection(partitions):
        await control.put(FULL, str(partition), None)


def check_room(control: Control) -> None:
    """A full store does not mend by itself, so senders keep their responses until it has room."""
    if _full(control):
        raise FullError
