"""The maths as `ctm_stream` offers it, where a data frame may stand for the responses."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from ctm_stream.calibration import fit
from ctm_stream.formats.response_files import to_responses
from ctm_stream.model.matrix import Frame, ResponsesLike
from ctm_stream.model.responses import Responses

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")


def _taking_frames(
    function: Callable[Concatenate[Responses, _Rest], _Result],
) -> Callable[Concatenate[Frame | ResponsesLike, _Rest], _Result]:
    @wraps(function)
    def call(responses: Frame | ResponsesLike, *args: _Rest.args, **named: _Rest.kwargs) -> _Result:
        return function(to_responses(responses), *args, **named)

    return call


calibrate = _taking_frames(fit.calibrate)
