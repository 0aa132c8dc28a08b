"""Which of a file's rows the stream would count."""

from dataclasses import replace

from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.model.responses import Responses
from ctm_stream.scoring.batch import usable


def countable(file: ResponseFile, now: float) -> Responses:
    """What to calibrate on: each id's first row, with the times that scoring would use."""
    responses = file.counted_once()
    return replace(responses, time=usable(responses.time, now))
