"""A file's rows as the stream takes them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.messages.incoming import Response
from ctm_stream.model.responses import Responses
from ctm_stream.scoring.batch import derive_ids, usable


def countable(file: ResponseFile, now: float) -> Responses:
    """What to calibrate on: each id's first row, with the times that scoring would use."""
    responses = replace(file.responses, time=usable(file.responses.time, now))
    if file.id.null_count() == len(file.id):
        return responses
    pairs = pl.DataFrame({"learner": responses.learner, "id": file.id}).to_struct()
    return responses.take((pairs.is_first_distinct() | file.id.is_null()).to_numpy())


def messages(file: ResponseFile, size: int, *, live: bool) -> Iterator[list[Response]]:
    """In time order, `size` at a time, with ids that make sending the file twice harmless.

    Untimed rows are a backfill unless they are `live`.
    """
    learners, labels = file.responses.learners, file.responses.labels
    derived = derive_ids(file.responses, count_repeats=True)
    for start in range(0, len(file.responses), size):
        rows = slice(start, start + size)
        part = file.responses.take(rows)
        columns = zip(
            *(column.tolist() for column in (part.learner, part.label, part.score, part.time)),
            *(
                series[rows].to_list()
                for series in (file.id, file.cohort, file.sitting, file.attempt)
            ),
            derived[rows],
            strict=True,
        )
        yield [
            Response(
                learner=learners[learner],
                item=labels[label].item,
                score=score,
                id=given or made,
                time=None if math.isnan(time) else time,
                skills=labels[label].skills,
                cohort=cohort,
                sitting=sitting,
                attempt=attempt,
                backfill=math.isnan(time) and not live,
            )
            for learner, label, score, time, given, cohort, sitting, attempt, made in columns
        ]
