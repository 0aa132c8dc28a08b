"""Takes an erased tenant out of the snapshots that are no longer live.

Rebuilds read them and a rollback revives their banks, so they cannot simply be deleted. Other
tenants' mastery is what the live snapshot gives, so a rebuild still arrives at the same.
"""

import asyncio
import secrets
import zlib

from ctm_stream.control.topic import REWRITTEN, Control, Parts
from ctm_stream.formats.stored_snapshot import without_tenant
from ctm_stream.ports import Parcel, Topic, scan


async def forget_tenant(control: Control, tenant: str) -> None:
    """Each new copy is in use before the old one goes, so a crash loses nothing."""
    stored = await _stored(control)
    await control.refresh()
    digests = {control.parts_of(each).name: each.digest for each in control.activations.values()}
    for parts in stored:
        bodies = await control.read([parts])
        if bodies and (rest := await asyncio.to_thread(_without, bodies[0], tenant)):
            if digest := digests.get(parts.name):  # Otherwise its claim lost a race.
                await control.put(
                    REWRITTEN, digest, await control.store(secrets.token_hex(16), rest)
                )
            await control.log.append([Parcel(Topic.SNAPSHOTS, 0, parts.keys, [None] * parts.count)])


async def _stored(control: Control) -> list[Parts]:
    found: dict[str, Parts] = {}
    async for _, records in scan(control.log, Topic.SNAPSHOTS):
        for record in records:
            name, _, part = (record.key or b"").decode().partition(":")
            if record.value is None:
                found.pop(name, None)
            else:
                earlier = found.get(name, Parts(name, record.offset, 0))
                found[name] = Parts(name, earlier.start, max(earlier.count, int(part) + 1))
    return [*found.values()]


def _without(body: bytes, tenant: str) -> bytes | None:
    """None if the snapshot has nothing of the tenant's."""
    try:
        return without_tenant(body, tenant)
    except zlib.error:  # Its writer is not done, or crashed.
        return None
