"""How a file was read, for a person to check before or after it is sent."""

import math

from msgspec import Struct

from ctm_stream.formats.response_files import ResponseFile

_FIRST_ROWS = 5


class PreviewRow(Struct):
    learner: str
    item: str
    score: float
    time: float | None
    skills: tuple[str, ...]
    cohort: str | None


class Preview(Struct):
    columns: dict[str, str]
    """What each of the file's columns was used as."""
    notes: list[str]
    mean_score: float
    """From 0 to 1. Wrong full marks show here."""
    first_rows: list[PreviewRow]


def preview(file: ResponseFile, cohort: str | None) -> Preview:
    """`cohort` is for the rows that name none."""
    responses, rows = file.responses, []
    for row in range(min(_FIRST_ROWS, len(responses))):
        label, time = responses.labels[responses.label[row]], float(responses.time[row])
        rows.append(
            PreviewRow(
                responses.learners[responses.learner[row]],
                label.item,
                float(responses.score[row]),
                None if math.isnan(time) else time,
                label.skills,
                file.cohort[row] or cohort,
            )
        )
    return Preview(file.columns, file.notes, round(float(responses.score.mean()), 6), rows)
