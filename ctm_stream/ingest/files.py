"""Which of a file's rows the stream would count."""

from dataclasses import replace

import polars as pl

from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.model.responses import Responses
from ctm_stream.scoring.batch import usable


def countable(file: ResponseFile, now: float) -> Responses:
    """What to calibrate on: each id's first row, with the times that scoring would use."""
    responses = replace(file.responses, time=usable(file.responses.time, now))
    if file.id.null_count() == len(file.id):
        return responses
    pairs = pl.DataFrame({"learner": responses.learner, "id": file.id}).to_struct()
    return responses.take((pairs.is_first_distinct() | file.id.is_null()).to_numpy())
