"""Wires rebuilding, backup and restore."""

import asyncio
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from ctm_services.cli.console import out, progress, summary
from ctm_services.cli.manage.remote import show
from ctm_services.runtime import Runtime, open_runtime
from ctm_services.settings import Settings
from ctm_stream.backends.sqlite.database import copy_database, existing_database
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.formats.backup_file import Entries, Part, Unscored, read_backup, writing_backup
from ctm_stream.formats.bank_file import load_bank
from ctm_stream.ports import Topic
from ctm_stream.recovery import audit
from ctm_stream.recovery.backup import check_restored, export, restore
from ctm_stream.recovery.rebuild import rebuild

_Backup: TypeAlias = Callable[[Callable[[float], None]], AsyncIterable[Part]]
"""Gives a backup's parts, and reports the share of them that it has given."""


@asynccontextmanager
async def _existing(settings: Settings) -> AsyncIterator[Runtime]:
    async with open_runtime(settings, serving=False, create=False) as runtime:
        check_restored(runtime.control)
        if not runtime.control.activations:
            raise InputError("No service has run on this installation, so it holds nothing")
        yield runtime


def _embedded(settings: Settings, folder: Path) -> Settings:
    return settings.model_copy(update={"data": folder, "kafka_brokers": None, "redis_url": None})


def _report(title: str, applied: Counter[str], control: Control, began: float) -> None:
    counts = {kind.capitalize(): count for kind, count in applied.items() if count}
    closing = {
        "Live bank": control.latest.bank_version,
        "Took": f"{time.monotonic() - began:.1f} s",
    }
    summary(title, {"Responses": 0} | counts | closing)


async def rebuild_in_place(
    settings: Settings, partitions: list[int] | None, rescore: bool, bank_file: Path | None
) -> None:
    bank, began = load_bank(bank_file) if bank_file else None, time.monotonic()
    async with _existing(settings) as (_, backend, control):
        known = sorted(await backend.log.spans(Topic.RESPONSES))
        if unknown := set(partitions or ()) - set(known):
            raise InputError(f"There is no partition {min(unknown)}: the last is {known[-1]}")
        if bank:
            await banks.change(
                control,
                lambda now: banks.Change(
                    replace(now, bank=banks.renumbered(control, bank)), "given"
                ),
            )
            version = control.latest.bank_version
            await audit.record_command(control, "banks", "rebuild --bank", {"version": version})
        rescore = rescore or bank is not None
        with progress("Rebuilding") as advance:
            applied = await rebuild(
                backend, control, partitions or known, rescore=rescore, progress=advance
            )
        _report("Scored again" if rescore else "Rebuilt from the ledger", applied, control, began)


def back_up(settings: Settings, file: Path) -> None:
    if not file.parent.is_dir() or file.is_dir():
        raise InputError(f"{file} must name a file in a folder that exists")
    if settings.is_cluster:
        counts = asyncio.run(_write_backup(settings, file))
    elif file.resolve().parent == existing_database(settings.data).resolve().parent:
        raise InputError(f"Keep the backup outside {settings.data}, which it stands in for")
    else:
        # A running service holds the folder's lock, so read a copy.
        with tempfile.TemporaryDirectory(dir=file.parent) as copy:
            copy_database(settings.data, Path(copy))
            counts = asyncio.run(_write_backup(_embedded(settings, Path(copy)), file))
    facts = {"Ledger entries": counts[Entries], "Unscored messages": counts[Unscored]}
    summary(f"Backed up to {file}", facts | {"Bytes": file.stat().st_size})


async def _write_backup(settings: Settings, file: Path) -> Counter[type]:
    counts: Counter[type] = Counter()
    async with _existing(settings) as (_, backend, control):
        with writing_backup(file) as write, progress("Backing up") as advance:
            async for part in export(backend, control, advance):
                write(part)
                if isinstance(part, Entries | Unscored):
                    counts[type(part)] += len(part.values)
    return counts


async def _take_in(settings: Settings, backup: _Backup, title: str) -> None:
    began = time.monotonic()
    async with open_runtime(settings, serving=False) as (_, backend, control):
        with progress("Restoring") as advance:
            applied = await restore(backend, control, backup(advance))
        _report(title, applied, control, began)
        _list_access(control)


def _list_access(control: Control) -> None:
    """A backup cannot know what was revoked after it was taken, so its user has to look."""
    from ctm_stream.control.api_keys import Keys  # Slow to import, and a rebuild needs neither.
    from ctm_stream.delivery import webhooks

    out.print("These keys and webhooks are valid here. Remove any that you have withdrawn since.")
    keys = [
        (
            key_id,
            key.name,
            key.tenant,
            ", ".join(key.scopes),
            key.learner or ", ".join(key.cohorts or ["all"]),
        )
        for key_id, key in Keys(control, None).listed().items()
        if not key.has_expired(control.clock())
    ]
    show(("Key", "Name", "Tenant", "Scopes", "Sees"), keys, "There are no stored keys.")
    hooks = [
        (name, tenant, each.subscription.url)
        for (tenant, name), each in webhooks.of_all(control).items()
    ]
    show(("Webhook", "Tenant", "Address"), hooks, "There are no webhooks.")


def _size(part: Part) -> int:
    return len(part.values) if isinstance(part, Entries) else 1


async def restore_file(settings: Settings, file: Path) -> None:
    total = sum(map(_size, read_backup(file)))  # A damaged file is refused before any writing.

    async def backup(advance: Callable[[float], None]) -> AsyncIterator[Part]:
        done = 0
        for part in read_backup(file):
            yield part
            advance((done := done + _size(part)) / total)

    await _take_in(settings, backup, f"Restored from {file}")


async def move(settings: Settings, folder: Path) -> None:
    """The embedded service must have stopped, so that it accepts nothing that is left behind."""
    if not settings.is_cluster:
        raise InputError("Set CTM_KAFKA_BROKERS and CTM_REDIS_URL to the cluster to move to")
    async with _existing(_embedded(settings, folder)) as (_, backend, control):
        await _take_in(settings, partial(export, backend, control), f"Moved from {folder}")
