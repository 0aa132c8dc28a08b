"""Puts a tenant's view together, and lists the tenants."""

import asyncio
from contextlib import suppress
from functools import partial

from ctm_stream.control.tenants import registered
from ctm_stream.control.topic import Control
from ctm_stream.errors import WipedError
from ctm_stream.ports import Backend
from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction
from ctm_stream.tenancy.control import TenantControl
from ctm_stream.tenancy.log import TenantLog
from ctm_stream.tenancy.pacing import Pace
from ctm_stream.tenancy.store import TenantStore


def view(backend: Backend, control: Control, tenant: str) -> tuple[Backend, Control]:
    """The whole installation's backend and control, as one tenant has them."""
    pace = Pace(backend, lambda: bool(tenant or registered(control)))
    log = TenantLog(backend.log, tenant, pace.append)
    return Backend(log, TenantStore(backend.store, tenant)), TenantControl(control, tenant, log)


async def tenants(backend: Backend, control: Control) -> list[str]:
    """All that have had a key, rules, a catalogue or a learner, but the operator."""

    def with_learners() -> set[str]:
        found: set[str] = set()
        for partition in range(control.installation.partitions):
            with suppress(WipedError):  # Never scored, or waiting for a rebuild.
                transaction = Transaction(partial(backend.store.read, partition))
                found.update(lists.whole(transaction, keys.TENANTS))
        return found

    listed = (await control.live()).snapshot.tenants
    return sorted({*registered(control), *listed, *await asyncio.to_thread(with_learners)})
