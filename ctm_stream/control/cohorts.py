"""What is kept about a cohort besides its members: the name to show, and whether it is archived.

A cohort's id never changes, so keys, webhooks and senders that use it go on working.
"""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from ctm_stream.control.topic import Control

_KIND = "cohort"


class Details(Struct, frozen=True, omit_defaults=True):
    name: str | None = None
    archived: bool = False
    """Left out of lists. Its members, and all reads by its id, stay as they are."""
    school: str | None = None
    """The school whose OneRoster files list it."""
    dropped: bool = False
    """Those files archived it, so they may also bring it back."""


def details(control: Control, cohort: str) -> Details:
    return control.entry(_KIND, cohort, Details) or Details()


def all_details(control: Control) -> dict[str, Details]:
    """By id, for the cohorts that have any."""
    return control.entries(_KIND, Details)


async def save(control: Control, wanted: Mapping[str, Details]) -> None:
    """Writes those that differ from what is stored. Empty details delete the entry."""
    changed = {c: new for c, new in wanted.items() if new != details(control, c)}
    if changed:
        await control.put_many(
            _KIND, {c: None if new == Details() else new for c, new in changed.items()}
        )


async def rename(control: Control, cohort: str, name: str | None) -> None:
    """With None, the id is shown again."""
    await control.refresh()
    await save(control, {cohort: replace(details(control, cohort), name=name)})


async def archive(control: Control, cohort: str, archived: bool) -> None:
    await control.refresh()
    await save(
        control, {cohort: replace(details(control, cohort), archived=archived, dropped=False)}
    )
