"""`python -m ctm_services.compile [PART]` fills numba's cache with what the services run."""

import gc
import sys

import numpy as np
import polars as pl

from ctm_stream.calibration.coordinates import typical
from ctm_stream.calibration.dynamic.network import Examples, fit_readout
from ctm_stream.calibration.dynamic.screening import screen
from ctm_stream.calibration.dynamic.smoothing import CONTEXT
from ctm_stream.calibration.mstep import fit_items
from ctm_stream.calibration.refit import refit
from ctm_stream.calibration.static.fit import fit_static
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.tables import THETA, Model
from ctm_stream.model.predict.features import FEATURES
from ctm_stream.model.responses import Responses
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses
from ctm_stream.queries.next_item.adviser import warm_up_advice
from ctm_stream.scoring.gains import whole_gains
from ctm_stream.worker.warm_up import warm_up


def _responses() -> Responses:
    return simulate_responses(simulate_bank(8, skills=2), 40, answers=24, growth=0.5).responses


def compile_fitting() -> None:
    """The part of calibration that shares no code with scoring."""
    total, start = np.ones((2, len(THETA))), np.tile(typical("1pl"), (2, 1))
    fit_items(total * THETA, total, THETA, start, "1pl", start, np.ones(4))  # It takes every step.
    rows, score = np.arange(2), np.array([0.0, 1.0])
    screen(rows, rows, score, np.ones(2, CONTEXT), np.zeros(2), np.zeros(2, bool))
    fit_readout(Examples(np.zeros(2, FEATURES), score, rows, ["first", "second"]))


def compile_scoring() -> None:
    """All that `score` runs, once it has a bank."""
    responses = _responses()
    cohort = pl.repeat("cohort", len(responses), eager=True)
    whole_gains(Model(EMPTY_BANK), responses, np.zeros(len(responses), bool), cohort)
    warm_up()


def compile_calibration() -> None:
    """A first fit and a later one, which take different paths."""
    responses = _responses()
    refit(responses, refit(responses, EMPTY_BANK).bank or EMPTY_BANK)


def compile_services() -> None:
    compile_calibration()
    fit_static(_responses())
    warm_up()
    warm_up_advice()


PARTS = {"fitting": compile_fitting, "scoring": compile_scoring}

if __name__ == "__main__":
    gc.disable()
    (PARTS[sys.argv[1]] if sys.argv[1:] else compile_services)()
