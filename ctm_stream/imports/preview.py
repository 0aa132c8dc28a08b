"""How a file was read, for a person to check before or after it is sent."""

import math

from msgspec import Struct

from ctm_stream.formats.response_files import ResponseFile

_FIRST_ROWS, _FIRST_COHORTS = 5, 20


class PreviewRow(Struct):
    learner: str
    item: str
    score: float
    time: float | None
    skills: tuple[str, ...]
    cohort: str | None
    choice: str | None = None


class Preview(Struct):
    columns: dict[str, str]
    """What each of the file's columns was used as."""
    notes: list[str]
    mean_score: float
    """From 0 to 1. Wrong full marks show here."""
    first_rows: list[PreviewRow]
    cohorts: list[str] = []
    """The first few that its rows go to."""
    skills: int = 0
    """How many different ones it names."""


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
                file.choice[row],
            )
        )
    named = dict.fromkeys(each or cohort for each in file.cohort.unique(maintain_order=True))
    return Preview(
        columns=file.columns,
        notes=file.notes,
        mean_score=round(float(responses.score.mean()), 6),
        first_rows=rows,
        cohorts=[*filter(None, named)][:_FIRST_COHORTS],
        skills=len({skill for label in responses.labels for skill in label.skills}),
    )
