"""Every item that the bank, the catalogue or an answer names."""

import asyncio
from functools import partial

from msgspec import Struct

from ctm_stream.control.topic import Control
from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.messages.paging import page_of
from ctm_stream.model.bank import UNCALIBRATED, Bank, Item, parameter_names
from ctm_stream.model.responses import Label
from ctm_stream.model.skill_ids import composed_label
from ctm_stream.queries.reading import Reading
from ctm_stream.queries.together import Together
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.state import keys, labels


class ItemRow(Struct):
    item: str
    name: str | None
    skills: tuple[str, ...]
    """The catalogue's; else all that its answers were scored on; else the bank's."""
    catalogued: bool
    answered: bool
    retired: bool
    """Whether it was taken out of the catalogue, so that it is no longer offered."""
    flags: tuple[str, ...]
    answers: int | None
    """How many it was fitted to."""
    parameters: dict[str, float] | None
    """None until it is in the bank."""


class Items(Struct):
    bank_version: int
    items: list[ItemRow]
    total: int
    next: str | None


def parameters(bank: Bank, item: Item) -> dict[str, float]:
    return dict(zip(parameter_names(bank.model), bank.values_of(item), strict=True))


def _labels(tenant: str, store: Together, scoring: Scoring) -> list[Label]:
    def listed(name: bytes) -> list[Label]:
        return [composed_label(labels.decode_label(text)) for text in store.listed([name]).entries]

    operators = listed(keys.OPERATORS_LABELS) if tenant else []
    return [*listed(keys.LABELS), *filter(scoring.sharing.is_common, operators)]


def _rows(snapshot: Snapshot, stored: list[Label]) -> list[ItemRow]:
    answered: dict[str, set[str]] = {}
    snapshot_families = snapshot.families()
    for label in stored:
        answered.setdefault(snapshot_families.get(label.item, label.in_bank), set()).update(
            label.skills
        )
    fitted, catalogue = {item.id: item for item in snapshot.bank.items}, snapshot.catalogue
    rows, unlisted, retired = [], Listing(), snapshot.retired
    for name in sorted({*fitted, *catalogue, *answered, *retired}):
        item, listing = fitted.get(name), catalogue.get(name) or retired.get(name, unlisted)
        skills = listing.skills or tuple(sorted(answered.get(name, item.skills if item else ())))
        known = (item.flags, item.answers) if item else ((UNCALIBRATED,), None)
        status = name in catalogue, name in answered, name in retired
        rows.append(ItemRow(name, listing.name, skills, *status, *known, None))
    return rows


async def items(
    reading: Reading,
    control: Control,
    *,
    item: str | None = None,
    skill: str | None = None,
    flagged: bool = False,
    uncatalogued: bool = False,
    cursor: str | None = None,
    limit: int = 1000,
) -> Items:
    """By id. `flagged` leaves out items whose only flag is `uncalibrated`."""
    snapshot = (await control.scoring(control.latest.number)).snapshot
    stored = await reading.together(partial(_labels, control.tenant))
    chosen = [
        row
        for row in await asyncio.to_thread(_rows, snapshot, stored)
        if item in (None, row.item)
        and (skill is None or skill in row.skills)
        and (not flagged or row.flags not in ((), (UNCALIBRATED,)))
        and (not uncatalogued or (row.answered and not row.catalogued and not row.retired))
    ]
    page, following = page_of(chosen, cursor, limit)
    bank, on_page = snapshot.bank, {row.item: row for row in page}
    for fitted in bank.items:
        if fitted.id in on_page:
            on_page[fitted.id].parameters = parameters(bank, fitted)
    return Items(bank.version, page, len(chosen), following)
