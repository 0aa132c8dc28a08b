"""Refuses a file that has two meanings beside the earlier imports. Pure."""

from collections.abc import Sequence

from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.formats.tables.table import counted
from ctm_stream.imports.earlier import Overlap
from ctm_stream.imports.records import Import


def check_marks(record: Import, live: Sequence[Import], overlap: Overlap) -> None:
    """Refuses an earlier import's answers with other scores, which would count as further tries."""
    # Rows with neither id nor time can be known only by the whole file's pattern.
    is_new = record.digest and all(each.digest != record.digest for each in live)
    for each in (i for i in reversed(live) if not i.brought_nothing):
        if count := overlap.remarked[each.number]:
            found = f"other scores for {counted(count, 'answer')} of"
        elif is_new and not record.holds and each.pattern == record.pattern:
            found = "the same marks, out of other full marks, as"
        else:
            continue
        raise FileError(
            record.name,
            f"it has {found} import {each.id} ({each.name}). To replace that import, undo it and "
            "send this file again.",
            [Fix("If these are further answers", "again")],
        )


def check_quiz(record: Import, live: Sequence[Import], overlap: Overlap) -> None:
    """Refuses a `q1` that would join an earlier import's, unless shared answers show it is one."""
    alike = [each for each in live if each.first_position == record.first_position]
    others = [each for each in alike if not each.brought_nothing]
    if not (record.first_position and others) or record.holds:
        return
    if not any(i.number in overlap.imports or i.pattern == record.pattern for i in alike):
        raise FileError(
            record.name,
            f"its item {record.first_position!r} would be the same item as in import "
            f"{others[-1].id} ({others[-1].name}), and nothing shows that they are one quiz.",
            [
                Fix("If it is another quiz", "quiz", ask="NAME"),
                Fix("If the questions are the same", "same_items"),
            ],
        )
