"""The check on the harness itself: without the fence, it must find wrong learners."""

from faults.launcher import FailedError
from faults.sabotage import remove_fence
from faults.scenarios import SCENARIOS


async def without_the_fence(folder, size, seed, kafka):
    """Returns what the audit found."""
    size = size._replace(sabotage=(*size.sabotage, remove_fence))
    try:
        await SCENARIOS["frozen_before_its_commit"].run(folder, size, seed, kafka)
    except FailedError as error:
        if "learners" in str(error):
            return str(error).partition(":")[0]
        raise
    raise FailedError("With the fence removed, the audit found nothing")
