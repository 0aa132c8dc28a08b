"""The maths as `ctm_stream` offers it, where a data frame may stand for the responses."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from ctm_stream.calibration import fit
from ctm_stream.formats.response_files import to_responses
from ctm_stream.model.matrix import Frame, ResponsesLike
from ctm_stream.model.responses import Responses

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result", covariant=True)


class _TakesFrames(Protocol[_Rest, _Result]):
    def __call__(
        self, responses: Frame | ResponsesLike, *args: _Rest.args, **named: _Rest.kwargs
    ) -> _Result: ...


def _taking_frames(
    function: Callable[Concatenate[Responses, _Rest], _Result],
) -> _TakesFrames[_Rest, _Result]:
    def call(responses: Frame | ResponsesLike, *args: _Rest.args, **named: _Rest.kwargs) -> _Result:
        return function(to_responses(responses), *args, **named)

    update_wrapper(call, function)
    return call


calibrate = _taking_frames(fit.calibrate)
