"""Remembers under which parent each H5P question was first answered, in the control topic."""

from collections.abc import Sequence

from ctm_stream.control.topic import Control
from ctm_stream.formats.platforms import xapi
from ctm_stream.formats.platforms.verdict import Verdict

_KIND = "h5p-parent"


async def tell_apart(control: Control, verdicts: Sequence[Verdict]) -> None:
    """Renames the items that are copies of a question which this installation has met before."""
    items = {verdict.response.item for verdict in verdicts if verdict.response and verdict.parent}
    if any(control.entry(_KIND, item, str) is None for item in items):
        await control.refresh()
    known = {item: parent for item in items if (parent := control.entry(_KIND, item, str))}
    first_parents = dict(known)
    xapi.tell_apart(verdicts, first_parents)
    if new := {item: parent for item, parent in first_parents.items() if item not in known}:
        await control.put_many(_KIND, new)
