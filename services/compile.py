"""`python -m ctm_services.compile` fills numba's cache with all that the services run."""

from ctm_stream.calibration.refit import refit
from ctm_stream.model.bank import EMPTY_BANK
from ctm_stream.pipeline.warm import warm_up
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses


def compile_calibration() -> None:
    """A first fit and a later one, which take different paths."""
    responses = simulate_responses(simulate_bank(8, skills=2), 40, answers=24, growth=0.5).responses
    refit(responses, refit(responses, EMPTY_BANK).bank or EMPTY_BANK)


if __name__ == "__main__":
    compile_calibration()
    warm_up()
