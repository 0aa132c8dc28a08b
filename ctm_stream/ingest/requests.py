"""Reads the responses of an HTTP request, with the checks that a topic cannot have."""

from collections.abc import Sequence

from msgspec import Raw

from ctm_stream.control.tenants import is_registered
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import (
    NoFullMarksError,
    ReadResponse,
    decode_clean,
    drop_blanks,
    read_response,
)
from ctm_stream.messages.limits import EARLIEST_DATE

_OTHER_SCALE = (
    "Most scores in this request are above 1, so this one is no share of 1 either. "
    "Give each its `max_score`, such as 100 for percentages."
)


def _read(body: bytes | Raw, control: Control) -> ReadResponse | InputError:
    try:
        return _checked(read_response(body), control)
    except InputError as error:
        return error


def _checked(read: ReadResponse, control: Control) -> ReadResponse | InputError:
    try:
        drop_blanks(response := read.response)
    except InputError as error:
        return error
    if (named := response.tenant) not in (None, control.tenant):
        if control.tenant or is_registered(control, named or ""):
            return InputError("`tenant` is not that of this key. Use the tenant's own key")
        read.ignored = [*read.ignored, "tenant"]
    response.tenant = None
    response.ctm_reply, response.ctm_statement, response.ctm_import = None, False, 0
    if response.time is not None and response.time < EARLIEST_DATE:
        response.time = None
        read.ignored = [*read.ignored, "time"]
    return read


def read_request(
    bodies: Sequence[bytes | Raw], control: Control
) -> list[ReadResponse | InputError]:
    """Each response, or why it is rejected. A time before 2000 counts as none.

    Where most scores are marks or percentages that lack their `max_score`, the zeros and ones among
    them are rejected too. Otherwise only the learners' failures would count.
    """
    if responses := decode_clean(bodies):
        return [_checked(ReadResponse(each, (), True), control) for each in responses]
    read = [_read(body, control) for body in bodies]
    if too_high := sum(isinstance(each, NoFullMarksError) for each in read):
        unscaled = {
            row: each.response.score
            for row, each in enumerate(read)
            if isinstance(each, ReadResponse) and each.unscaled
        }
        if too_high > sum(score > 0 for score in unscaled.values()):
            for row in unscaled:
                read[row] = InputError(_OTHER_SCALE)
    return read
