"""Draws from the posterior of items and learners, with nutpie, and their diagnostics from ArviZ."""

import functools
import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ctm_stream.calibration.coordinates import free_columns, natural
from ctm_stream.calibration.mcmc.density import Chart, log_density
from ctm_stream.calibration.static.design import Design
from ctm_stream.calibration.static.estep import describe, expect, posteriors
from ctm_stream.calibration.static.fit import Settings, StaticFit, fit_static
from ctm_stream.calibration.static.population import Population
from ctm_stream.errors import CtmError, InputError
from ctm_stream.model.bank import Bank, Fit, ModelName, parameter_names
from ctm_stream.model.matrix import ResponsesLike
from ctm_stream.numerics.arrays import Floats

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT = 0.01
MOST_VALUES = 200_000_000
"""Chains × draws × items × 4, which are all kept in memory."""
_KEPT = ("id", "skills", "flags", "answers", "dispersion", "is_family")
_STATS = ("diverging", "energy", "logp", "depth", "n_steps", "step_size")


class Summary(NamedTuple):
    """Each is (items, 4). The diagnostics are NaN for what was not sampled."""

    mean: Floats
    median: Floats
    sd: Floats
    lower: Floats
    """With `upper`, the central 95%."""
    upper: Floats
    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats
    """Split and rank-normalised, as in Vehtari et al. (2021)."""


@dataclass(frozen=True, repr=False)
class Posterior:
    bank: Bank
    """Posterior medians, with posterior SDs as errors: a slope's mean can lie far out on a tail."""
    draws: Floats
    """(chains, draws, items, 4), in the model's own parameters."""
    summary: Summary
    divergent: int
    design: Design
    learners: Floats
    """(4, runs): the mean, SD, 5% and 95% points of ability, over the items' uncertainty too."""
    sample_stats: Any

    def __repr__(self) -> str:
        chains, draws = self.draws.shape[:2]
        return f"Posterior({self.bank!r}, {chains} chains of {draws:,} draws)"

    def to_arviz(self) -> Any:
        """ArviZ's container of the items' draws and the sampler's statistics."""
        arviz, _ = _libraries()
        names, free = parameter_names(self.bank.model), free_columns(self.bank.model)
        groups = {
            "posterior": {names[c]: self.draws[..., c] for c in np.flatnonzero(free)},
            "sample_stats": self.sample_stats,
        }
        labels = {"coords": {"item": self.design.items}, "dims": {n: ["item"] for n in names}}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups, **labels)
        return arviz.from_dict(groups, **labels)


def sample(
    responses: ResponsesLike,
    model: ModelName = "3p",
    settings: Settings | None = None,
    *,
    chains: int = 4,
    draws: int = 2000,
    tune: int = 600,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Posterior:
    """Chains start scattered around the mode. Reversed items stay as the mode has them."""
    arviz, nutpie = _libraries()
    settings = replace(settings or Settings(), errors=False)
    if chains < 2 or draws < 20 or tune < 20 or not 0 <= seed < 2**63:
        raise InputError("Sampling needs 2 chains, 20 draws, 20 tuning draws, and a seed from 0.")
    if settings.priors_for(model).flat_columns[free_columns(model)].any():
        raise InputError("Sampling needs a proper prior on every parameter, not a flat one.")
    mode = fit_static(responses, model, settings)
    if mode.problem.top.max() > 1:
        raise InputError("Sampling takes no graded items. Fit them with `ctm-stream calibrate`.")
    if mode.design.copies.max() > 1:
        raise InputError("Sampling takes one skill for each item. Leave the skills column out.")
    if chains * (draws + tune) * len(mode.design.items) * 4 > MOST_VALUES:
        raise InputError(f"That would keep over {MOST_VALUES:,} values. Ask for fewer draws.")
    chart = Chart.of(mode.problem, mode.state.point)
    runs, made = mode.problem.runs, itertools.count(1)

    held = mode.problem.top, mode.problem.weight, mode.problem.weights(mode.state.point)
    given: list[Any] = [*runs, *held, *mode.problem.prior, *chart]

    def keep(vector: Floats) -> dict[str, Floats]:
        if progress:
            progress(0.95 * next(made) / (chains * (draws + tune)))
        return {"vector": vector.copy()}

    compiled = nutpie.compiled_pyfunc.from_pyfunc(
        chart.size,
        lambda: functools.partial(log_density, *given),
        lambda *_: keep,
        [np.dtype(np.float64)],
        [(chart.size,)],
        ["vector"],
        make_initial_point_fn=lambda key: chart.start(np.random.default_rng(key)),
    )
    # A small model spends its time under Python's lock, where threads only get in each other's way.
    cores = None if len(runs.item) > 5000 else 1
    trace = nutpie.sample(
        compiled,
        **{"draws": draws, "tune": tune, "chains": chains, "cores": cores, "seed": seed},
        target_accept=0.9,
        save_warmup=False,
        progress_bar=False,
    )
    vectors = trace["posterior"]["vector"].to_numpy()
    if vectors.shape[:2] != (chains, draws) or np.isnan(vectors).any():
        raise CtmError("Sampling was interrupted.")
    stats = {name: trace["sample_stats"][name].to_numpy() for name in _STATS}
    return _posterior(arviz, mode, chart, chart.coordinates(vectors), stats)


def _libraries() -> tuple[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # ArviZ announces its next version.
            import arviz
            import nutpie.compiled_pyfunc
    except ImportError:
        raise CtmError(
            "Sampling needs the mcmc extra: pip install '.[mcmc]' in its checkout"
        ) from None
    return arviz, nutpie


def _posterior(
    arviz: Any, mode: StaticFit, chart: Chart, points: Floats, stats: dict[str, Any]
) -> Posterior:
    frame, sampled = mode.bank, np.asarray(chart.free.any(1))
    values = natural(points, frame.model, mode.problem.population.half_range)
    values[:, :, ~sampled] = np.array([frame.values_of(item) for item in frame.items])[~sampled]
    diagnostics = np.full((3, *chart.free.shape), np.nan)
    for i, c in np.argwhere(chart.free):
        series = values[:, :, i, c]
        bulk, tail = (arviz.ess(series, method=method) for method in ("bulk", "tail"))
        diagnostics[:, i, c] = bulk, tail, arviz.rhat(series)
    lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975], axis=(0, 1))
    sd = values.std((0, 1)) * chart.free
    summary = Summary(values.mean((0, 1)), median, sd, lower, upper, *diagnostics)

    divergent = int(stats["diverging"].sum())
    middle = np.median(points, (0, 1))
    problem = mode.problem
    grid = problem.table(middle), problem.weights(mode.state.point)
    assert frame.fit
    fit = Fit(
        method="MCMC, posterior medians",
        converged=bool(
            (summary.r_hat[chart.free] <= MOST_R_HAT).all()
            and (diagnostics[:2, chart.free] >= LEAST_ESS).all()
            and divergent <= MOST_DIVERGENT * stats["diverging"].size
        ),
        rounds=stats["diverging"].size,
        log_likelihood=expect(problem.runs, *grid)[0],
        learners=frame.fit.learners,
        responses=frame.fit.responses,
    )
    items = tuple(
        frame.item_from(
            median[i].tolist(),
            **{name: getattr(item, name) for name in _KEPT},
            errors=tuple(sd[i].tolist()) if sampled[i] else None,
        )
        for i, item in enumerate(frame.items)
    )
    bank = msgspec.structs.replace(frame, items=items, fit=fit)
    learners = _learners(mode.design.with_items(sampled), bank, mode, points)
    return Posterior(bank, values, summary, divergent, mode.design, learners, stats)


def _learners(design: Design, bank: Bank, mode: StaticFit, points: Floats) -> Floats:
    """The exact posterior of θ given each draw of the items, averaged over up to 2,000 draws."""
    runs, place = design.runs.merged()
    frame = msgspec.structs.replace(bank, half_range=mode.problem.population.half_range)
    priors = [bank.prior_of(skill) for skill in design.skills]
    grid, count = Population.of(frame, 128, priors), len(runs.weight)
    weights, every = grid.weights(grid.shapes(priors)), points.reshape(-1, *points.shape[2:])
    problem = replace(mode.problem, population=grid)
    wanted = min(len(every), 2000 if len(runs.item) < 10_000 else 200)
    total = np.zeros((count, len(grid.nodes)))
    for point in every[np.linspace(0, len(every) - 1, wanted).astype(int)]:
        total += posteriors(runs, 0, count, problem.table(point), weights)
    return describe(total / wanted, grid.points)[:, place]
