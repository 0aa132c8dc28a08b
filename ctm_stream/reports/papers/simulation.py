"""Section 3.1 of the paper: the simulation, Tables 3 and 4, and the three worked patterns."""

from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from ctm_stream.calibration.static.fit import Settings, fit_static
from ctm_stream.calibration.static.priors import Priors
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.ability import abilities, ability
from ctm_stream.psychometrics.information import values_of
from ctm_stream.psychometrics.simulate import simulate_responses
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.papers import published
from ctm_stream.reports.papers.published import Check

SEEDS = 40


def correlations(estimates: Floats) -> Floats:
    """(2, pairs): Pearson's and Spearman's, between each pair of rows."""
    upper = np.triu_indices(len(estimates), 1)
    return np.array(
        [np.asarray(np.corrcoef(rows))[upper] for rows in (estimates, rankdata(estimates, axis=1))]
    )


def pair_names(names: tuple[str, ...]) -> list[str]:
    return [f"{kind}: {a}, {b}" for kind in "rρ" for a, b in combinations(names, 2)]


def simulation() -> dict[str, list[Check]]:
    """1,000 learners from Beta(2, 2) answer Table 2's items. The CTM fit keeps that scale."""
    figures, tables, covered = (
        np.mean(each, 0) for each in zip(*map(_run, range(SEEDS)), strict=True)
    )
    limits = {(0, 2): 1.1, (1, 2): 0.06, (2, 2): 0.071}
    table_3 = []
    for (row, column), ours in np.ndenumerate(figures):
        name = f"{('Mean bias', 'Mean relative bias', 'RMSE', 'r')[column]} of {'αβθ'[row]}"
        check = Check(name, f"{ours:.4f}", f"{published.TABLE_3[row, column]:.3f}")
        if limit := limits.get((row, column)):
            check = check._replace(target=f"≤ {limit}", passed=bool(ours <= limit))
        if (row, column) == (2, 3):
            check = check._replace(target="≥ 0.947", passed=bool(ours >= 0.947))
        table_3.append(check)
    pairs = zip(pair_names(published.ESTIMATES_4), tables.flat, published.TABLE_4.flat, strict=True)
    inside = bool(0.88 <= covered <= 0.92)
    return {
        f"Table 3, mean of {SEEDS} seeds": table_3,
        f"Table 4, mean of {SEEDS} seeds": [near(n, a, float(b), 0.02) for n, a, b in pairs],
        "90% intervals for θ": [Check("Coverage", f"{covered:.1%}", "", "88% to 92%", inside)],
    }


def worked_patterns() -> list[Check]:
    bank = published.bank_of(published.MEDIAN_ALPHA, published.MEDIAN_BETA)
    checks = []
    for pattern, theirs in published.WORKED.items():
        scores = {item.id: float(score) for item, score in zip(bank.items, pattern, strict=True)}
        checks.append(near(pattern, ability(bank, scores).estimate, theirs, 0.02, 4))
    return checks


def near(name: str, ours: float, theirs: float, within: float, digits: int = 3) -> Check:
    shown = (f"{value:.{digits}f}" for value in (ours, theirs))
    return Check(
        name, next(shown), next(shown), f"± {within:g}", bool(abs(ours - theirs) <= within)
    )


def _run(seed: int) -> tuple[Floats, Floats, float]:
    truth = published.bank_of(published.TRUE_ALPHA, published.TRUE_BETA)
    made = simulate_responses(truth, 1000, seed=seed, start_time=None)
    responses, theta = made.responses, made.start[:, 0]
    convention = Priors.named("default", "2p").changed(["theta=beta(2,2)"])
    ctm = fit_static(responses, "2p", Settings(priors=convention, errors=False)).bank
    logistic = fit_static(responses, "2pl", Settings(errors=False)).bank
    found = abilities(Sitting.of(ctm, responses))
    alpha, beta = values_of(ctm)[:, :2].T
    figures = [
        [
            np.mean(a - b),
            np.mean((a - b) / b),
            np.mean((a - b) ** 2) ** 0.5,
            np.corrcoef(a, b)[0, 1],
        ]
        for a, b in (
            (alpha, published.TRUE_ALPHA),
            (beta, published.TRUE_BETA),
            (found.estimate, theta),
        )
    ]
    right = np.bincount(responses.learner, responses.score)
    estimates = [theta, right, abilities(Sitting.of(logistic, responses)).estimate, found.estimate]
    covered = float(np.mean((found.lower <= theta) & (theta <= found.upper)))
    return np.array(figures), correlations(np.array(estimates)), covered
