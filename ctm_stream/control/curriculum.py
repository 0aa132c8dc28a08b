"""Changing the curriculum, which lives in the snapshot beside the bank."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctm_stream.control.banks import Change, change
from ctm_stream.control.topic import Control
from ctm_stream.formats.curriculum_file import Entry, merged
from ctm_stream.formats.snapshot import Snapshot
from ctm_stream.model.curriculum import NO_CURRICULUM, Curriculum


async def update(control: Control, entries: Sequence[Entry], *, whole: bool = False) -> Curriculum:
    """Adds or changes skills or, with `whole`, replaces them all. A refusal changes nothing."""
    wanted = NO_CURRICULUM

    def propose(current: Snapshot) -> Change | None:
        nonlocal wanted
        wanted = merged(NO_CURRICULUM if whole else current.curriculum, entries)
        if wanted == current.curriculum:
            return None
        return Change(replace(current, curriculum=wanted), "curriculum")

    await change(control, propose)
    return wanted
