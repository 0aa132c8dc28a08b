"""`python -m ctm_services.compile` fills numba's cache with what the services run.

`first_run` names some parts after it. Each imports only what it needs, since a command may be
waiting for it.
"""

import gc
import os
import sys
import threading

import numpy as np

from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.model.filter.advance import NO_ANSWERS, compile_forward
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Responses


def _responses() -> Responses:
    from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

    return simulate_responses(simulate_bank(8, skills=2), 40, answers=24, growth=0.5).responses


def compile_fitting() -> None:
    """The parts of calibration that follow its first pass of the filter, without that pass."""
    from ctm_stream.calibration.dynamic.histories import Chunk
    from ctm_stream.calibration.dynamic.network import Examples, fit_readout
    from ctm_stream.calibration.dynamic.screening import screen
    from ctm_stream.calibration.dynamic.smoothing import CONTEXT, expect
    from ctm_stream.model.predict.features import FEATURES

    rows, score = np.arange(2), np.array([0.0, 1.0])
    screen(rows, rows, score, np.ones(2, CONTEXT), np.zeros(2), np.zeros(2, bool))
    fit_readout(Examples(np.zeros(2, FEATURES), score, rows, ["first", "second"]))
    empty = Chunk(NO_ANSWERS, rows[:0], rows[:0], score[:0], 0)
    expect(Model(EMPTY_BANK), [empty], np.empty((0, 0, 0, 0), np.float32))


def compile_scoring() -> None:
    """All that `score` runs, once it has a bank."""
    import polars as pl

    from ctm_stream.scoring.gains import whole_gains
    from ctm_stream.worker.warm_up import warm_up

    responses = _responses()
    cohort = pl.repeat("cohort", len(responses), eager=True)
    whole_gains(Model(EMPTY_BANK), responses, np.zeros(len(responses), bool), cohort)
    warm_up()


def compile_calibration() -> None:
    """A first fit and a later one, which take different paths."""
    from ctm_stream.calibration.refit import refit

    responses = _responses()
    refit(responses, refit(responses, EMPTY_BANK).bank or EMPTY_BANK)


def compile_services() -> None:
    from ctm_stream.calibration.static.fit import fit_static
    from ctm_stream.queries.next_item.adviser import warm_up_advice
    from ctm_stream.worker.warm_up import warm_up

    compile_calibration()
    fit_static(_responses())
    warm_up()
    warm_up_advice()


PARTS = {
    "filter": compile_forward,
    "fitting": compile_fitting,
    "calibration": compile_calibration,
    "scoring": compile_scoring,
}


def _end_with_the_command() -> None:
    """The command holds the other end of standard input, which closes however it ends."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1:]:
        threading.Thread(target=_end_with_the_command, daemon=True).start()
    for part in [PARTS[name] for name in sys.argv[1:]] or [compile_services]:
        part()
