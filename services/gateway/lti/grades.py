"""The job that keeps gradebooks up to date. Gateways share the courses out among themselves."""

import asyncio
import hashlib
import logging
import math

from ctm_services.gateway.context import Gateway
from ctm_services.gateway.lti.schools import school_of
from ctm_stream.errors import CtmError
from ctm_stream.lti import gradebook

logger = logging.getLogger(__name__)
_RESTS_AFTER_A_PROBLEM = 5


async def send_grades(gateway: Gateway) -> None:
    """Each tenant has a task of its own, so that a slow LMS holds up no other's grades."""
    running: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            running = {tenant: task for tenant, task in running.items() if not task.done()}
            for tenant in gradebook.tenants_with_columns(gateway.control) - running.keys():
                running[tenant] = tasks.create_task(_pass(gateway.of(tenant)))
            await asyncio.sleep(gateway.settings.gradebook_seconds / 4)


async def _pass(gateway: Gateway) -> None:
    school = school_of(gateway)
    for cohort in gradebook.cohorts_with_columns(school.control):
        failed = gradebook.status(school.control, cohort).problem is not None
        rest = gateway.settings.gradebook_seconds * (_RESTS_AFTER_A_PROBLEM if failed else 1)
        turn = hashlib.sha256(cohort.encode()).hexdigest()
        try:
            if not await asyncio.to_thread(school.hold, f"grades:{turn}", b"1", math.ceil(rest)):
                await gradebook.update(school, cohort)
        except CtmError as error:
            logger.warning("Grades will be sent later. %s", error)
            return
        except Exception:  # Whatever one LMS answers, the gateway must go on serving.
            logger.exception("Grades could not be sent")
