"""EM for one sitting, sped up by limited-memory BFGS on the marginal posterior.

The E-step's counts give the exact gradient (Fisher's identity), and the M-step's information is
BFGS's first guess at the curvature. So the first step is EM's, and later ones also make up for
the missing information that slows EM down. A step that fails falls back to plain EM.
"""

from collections.abc import Callable

import numpy as np

from ctm_stream.calibration.static.problem import Problem, State
from ctm_stream.numerics.arrays import Floats
from ctm_stream.numerics.jit import compiled

_MEMORY = 30


def maximise(
    problem: Problem, start: Floats, tolerance: float, rounds: int, tick: Callable[[], None]
) -> tuple[State, int, bool]:
    """Returns the last state, the E-steps spent, and whether it converged.

    It has converged when EM would move no item by more than `tolerance` standard errors.
    """
    state, spent = problem.at(start), 1
    memory: Floats = np.empty((0, 2, start.size))
    while True:
        moving = problem.moving(state)
        solve, gradient = problem.solver(state, moving), state.gradient * moving
        plain = solve(gradient)
        gap = np.einsum("ia,iab,ib->i", plain, state.information, plain).max()
        if gap <= tolerance**2 or spent >= rounds:
            return state, spent, bool(gap <= tolerance**2)
        direction = _bfgs(gradient, memory, solve) * moving
        direction /= max(abs(direction[problem.items]).max() / 2, 1.0)
        noise = 1e-14 * abs(state.objective)
        for length in (1.0, 0.3, 0.05):
            trial = problem.at(problem.bounded(state.point + length * direction))
            spent += 1
            if trial.objective >= state.objective - noise:
                break
        else:
            memory = memory[:0]
            trial = problem.at(problem.em_step(state))
            spent += 1
        step, change = trial.point - state.point, (state.gradient - trial.gradient) * moving
        bend = float(np.vdot(step, change))
        if bend > 0:
            pair = np.reshape([step, change], (1, 2, -1)) / bend**0.5
            memory = np.concatenate([pair, memory[: _MEMORY - 1]])
        state = trial
        tick()


def _bfgs(gradient: Floats, memory: Floats, solve: Callable[[Floats], Floats]) -> Floats:
    """The two-loop recursion of Nocedal (1980), on pairs of step and change, newest first.

    Each pair is scaled so that its two halves' product is 1.
    """
    flat, shares = gradient.flatten(), np.zeros(len(memory))
    _sweep(memory, shares, flat, False)
    flat = solve(flat.reshape(gradient.shape)).flatten()
    _sweep(memory, shares, flat, True)
    return flat.reshape(gradient.shape)


@compiled(reorders=True)
def _sweep(memory: Floats, shares: Floats, vector: Floats, second: bool) -> None:
    for n in range(len(memory)):
        m, side = (len(memory) - 1 - n, 1) if second else (n, 0)
        overlap = 0.0
        for k in range(len(vector)):
            overlap += memory[m, side, k] * vector[k]
        weight, shares[m] = shares[m] - overlap, overlap
        for k in range(len(vector)):
            vector[k] += weight * memory[m, 1 - side, k]
