"""Erases a whole tenant.

The request is a control entry, which stays until all is done. Each step can be repeated, so after
a crash a gateway begins again from the first.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence

from ctm_stream.control import banks, past_snapshots, tenants
from ctm_stream.control.api_keys import Keys
from ctm_stream.control.topic import Control
from ctm_stream.errors import BehindError, StateError
from ctm_stream.ingest import dead_letters
from ctm_stream.ingest.sender import Sender
from ctm_stream.ingest.submit import submit_and_wait
from ctm_stream.messages.incoming import ClearTenant
from ctm_stream.messages.ledger import Correction, decode_entry, split_key
from ctm_stream.messages.tenants import split_name
from ctm_stream.ports import Backend, Log, LogRecord, Parcel, Topic, scan
from ctm_stream.recovery import audit, erasure
from ctm_stream.tenancy.view import view

logger = logging.getLogger(__name__)
_KIND = "erasing-tenant"
_PAUSE_SECONDS = 0.1
_PATIENCE_SECONDS = 600.0
_TURN_SECONDS = 120
"""For so long the other gateways leave the work to the one that took it up."""


def under_way(control: Control) -> list[str]:
    return [*control.whole.entries(_KIND, float)]


async def erase_tenant(control: Control, keys: Keys, tenant: str, seconds: float) -> bool:
    """True once all is done. False if that takes longer: the erasure is durable even so."""
    deadline = time.monotonic() + seconds
    await control.whole.put(_KIND, tenant, control.clock())
    await _revoke_keys(keys, tenant)
    while tenant in under_way(control) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_PAUSE_SECONDS)
    return tenant not in under_way(control)


async def carry_out(backend: Backend, control: Control, keys: Keys) -> None:
    """Runs for good. One gateway at a time does, since tenants share the snapshots it rewrites."""
    ours = secrets.token_bytes(8)
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        for tenant in under_way(control)[:1]:
            holder = await asyncio.to_thread(backend.store.hold, _KIND, ours, _TURN_SECONDS)
            try:
                if holder in (None, ours):
                    await _erase(backend, control, keys, tenant)
            except (BehindError, StateError) as error:
                logger.warning("The erasure of a tenant will go on shortly. %s", error)
                await asyncio.sleep(5)


async def _erase(backend: Backend, control: Control, keys: Keys, tenant: str) -> None:
    own_backend, own = view(backend, control, tenant)
    sender = Sender(own_backend, own, _PATIENCE_SECONDS)
    await _revoke_keys(keys, tenant)
    await _delete_entries(own)  # Now, so that its webhooks and LMS platforms fall silent.
    await erasure.let_ledger_catch_up(sender)
    learners, voids = await _in_ledger(backend.log, tenant)
    await backend.log.append(voids)
    if not await erasure.erase(sender, learners):
        raise BehindError
    partitions = control.installation.partitions
    if await submit_and_wait(own_backend, partitions, [ClearTenant()], _PATIENCE_SECONDS) is None:
        raise BehindError

    await banks.forget_tenant(own)
    await past_snapshots.forget_tenant(control, tenant)
    await dead_letters.remove(own.log, [*await dead_letters.matching(own.log, lambda _: True)])
    await audit.delete_trail(own)
    # A request that was under way when the keys were revoked may have written more.
    await _revoke_keys(keys, tenant)
    await _delete_entries(own)
    await tenants.unregister(control, tenant)
    await control.scrub()
    await control.put(_KIND, tenant, None)


async def _revoke_keys(keys: Keys, tenant: str) -> None:
    await keys.revoke_all(lambda key: key.tenant == tenant)


async def _delete_entries(control: Control) -> None:
    await control.refresh()
    by_kind: dict[str, dict[str, None]] = {}
    for kind, name, _ in control.everything():
        by_kind.setdefault(kind, {})[name] = None
    for kind, gone in by_kind.items():
        await control.put_many(kind, gone)


async def _in_ledger(log: Log, tenant: str) -> tuple[list[str], list[Parcel]]:
    """The tenant's learners, and tombstones for its voids of statements, which name no learner.

    The store's list would miss some, such as a learner whose only import was undone.
    """
    names: set[bytes] = set()
    voids: dict[int, Parcel] = {}

    def look_at(partition: int, records: Sequence[LogRecord]) -> None:
        for record in records:
            if not (record.key and record.value):
                continue
            if name := split_key(record.key)[1]:
                names.add(name)
            elif type(entry := decode_entry(record.value)) is Correction and entry.tenant == tenant:
                voids.setdefault(partition, Parcel(Topic.SCORES, partition)).add(record.key, None)

    async for batch in scan(log, Topic.SCORES):
        await asyncio.to_thread(look_at, *batch)
    learners = [learner for learner, whose in map(split_name, names) if whose == tenant]
    return sorted(learners), [*voids.values()]
