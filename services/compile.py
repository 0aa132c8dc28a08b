"""`python -m ctm_services.compile` fills numba's cache with all that the services run."""

import numpy as np

from ctm_stream.calibration.coordinates import typical
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.calibration.refit import refit
from ctm_stream.calibration.static.fit import fit_static
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.tables import THETA
from ctm_stream.model.responses import Responses
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.queries.next_item.adviser import warm_up_advice
from ctm_stream.worker.warm_up import warm_up


def _responses() -> Responses:
    return simulate_responses(simulate_bank(8, skills=2), 40, answers=24, growth=0.5).responses


def compile_fitting() -> None:
    """The part of calibration that shares no code with scoring."""
    total, start = np.ones((2, len(THETA))), np.tile(typical("4p"), (2, 1))
    fit_items(total * THETA, total, THETA, start, "4p", start, np.ones(4))


def compile_calibration() -> None:
    """A first fit and a later one, which take different paths."""
    responses = _responses()
    refit(responses, refit(responses, EMPTY_BANK).bank or EMPTY_BANK)


if __name__ == "__main__":
    compile_calibration()
    fit_static(_responses())
    warm_up()
    warm_up_advice()
