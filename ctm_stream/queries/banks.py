"""The banks that have been live, and how two of them differ."""

import asyncio
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ctm_stream.control.banks import bank_of
from ctm_stream.control.topic import Control
from ctm_stream.errors import MissingError
from ctm_stream.messages.paging import page_of
from ctm_stream.model.bank import Bank, Item
from ctm_stream.model.filter.tables import Model
from ctm_stream.queries.items import parameters
from ctm_stream.recalibrate.calibrator import Calibration, last_calibration


class BankRow(Struct):
    """A tenant gets no `items` or `reason`, since those count what all tenants have sent."""

    version: int
    items: int | None
    time: float
    """When it first went live."""
    reason: str | None
    live: bool


class Banks(Struct):
    live: int
    pinned: bool
    last_calibration: Calibration | None
    banks: list[BankRow]
    next: str | None


class ItemChange(Struct):
    item: str
    shift: float | None
    """The largest gap between its two curves, as a chance of success. None if a bank lacks it."""
    before: dict[str, float] | None
    after: dict[str, float] | None
    flags_before: Sequence[str]
    flags_after: Sequence[str]


class Comparison(Struct):
    before: int
    after: int
    added: int
    removed: int
    changed: int
    items: list[ItemChange]
    """The largest shifts first, then the items that were added or removed."""
    next: str | None


def banks(control: Control, cursor: str | None = None, limit: int = 100) -> Banks:
    """Newest first."""
    live, rows = control.latest, dict[int, BankRow]()
    for first in control.activations.values():
        version = first.bank_version
        items, reason = (None, None) if control.tenant else (first.items, first.reason)
        row = BankRow(version, items, first.time, reason, version == live.bank_version)
        rows.setdefault(version, row)
    page = page_of([*reversed(rows.values())], cursor, limit)
    last = None if control.tenant else last_calibration(control)
    return Banks(live.bank_version, live.pinned, last, *page)


async def bank(control: Control, version: int) -> Bank:
    await control.refresh()
    if all(each.bank_version != version for each in control.activations.values()):
        raise MissingError(f"There is no bank version {version}")
    return await bank_of(control, version)


def _changes(before: Bank, after: Bank) -> list[ItemChange]:
    old, new = ({item.id: (row, item) for row, item in enumerate(b.items)} for b in (before, after))
    both = [name for name in new if name in old]
    gaps = (
        Model(before).items["right"][[old[name][0] for name in both]]
        - Model(after).items["right"][[new[name][0] for name in both]]
    )
    shifts = dict(zip(both, np.abs(gaps).max(axis=1).astype(float).round(6).tolist(), strict=True))
    changes = []
    for name in sorted(old | new):
        was, now = old[name][1] if name in old else None, new[name][1] if name in new else None
        if not (was and now and _curve(was) == _curve(now)):
            values = (
                parameters(before, was) if was else None,
                parameters(after, now) if now else None,
            )
            flags = was.flags if was else (), now.flags if now else ()
            changes.append(ItemChange(name, shifts.get(name), *values, *flags))
    return sorted(changes, key=lambda change: 1 if change.shift is None else -change.shift)


async def compare(
    control: Control, before: int, after: int, cursor: str | None = None, limit: int = 100
) -> Comparison:
    pair = await bank(control, before), await bank(control, after)
    changes = await asyncio.to_thread(_changes, *pair)
    added = sum(change.before is None for change in changes)
    removed = sum(change.after is None for change in changes)
    counts = added, removed, len(changes) - added - removed
    return Comparison(before, after, *counts, *page_of(changes, cursor, limit))


def _curve(item: Item) -> tuple[object, ...]:
    return item.parameters, item.steps, item.dispersion, item.flags
