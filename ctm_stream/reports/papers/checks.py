"""Every check, and those against R's mirt."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.bank_table import import_bank
from ctm_stream.numerics.arrays import Floats
from ctm_stream.psychometrics.ability import Method, abilities
from ctm_stream.psychometrics.information import item_information, probability
from ctm_stream.psychometrics.matrix import from_matrix
from ctm_stream.psychometrics.sitting import Sitting
from ctm_stream.reports.papers import lsat
from ctm_stream.reports.papers.published import Check
from ctm_stream.reports.papers.simulation import simulation, worked_patterns

_COLUMNS: dict[Method, tuple[str, str]] = {
    "eap": ("EAP", "EAP_se"),
    "map": ("MAP", "grid_MAP_se_expected"),
    "ml": ("grid_ML", "grid_ML_se_expected"),
    "wle": ("grid_Warm", "grid_Warm_se_expected"),
}


def all_checks(reference: Path, progress: Callable[[float], None]) -> dict[str, list[Check]]:
    """By section. `reference` is the folder of values that JAGS and mirt computed."""
    if not (reference / "4pl_bank.csv").is_file():
        raise InputError(
            f"The reference values are not in {reference}. Run this in a checkout of ctm-stream, "
            "or name its tests/psychometrics/reference folder with --reference."
        )
    posteriors = {}
    for n, model in enumerate(lsat.MODELS):
        progress(n / 6)
        posteriors[model] = lsat.sample_lsat(model, 8000 if model == "3p" else 1000)
    progress(0.9)
    jags = pl.read_csv(reference / "ctm3_lsat6_items.csv").to_dicts()
    return simulation() | {
        "Worked patterns, with Table 2's medians": worked_patterns(),
        "Table 5, 3P CTM: heavy-tailed slopes by median and quantiles, not mean": lsat.table_5(
            posteriors["3p"], jags
        ),
        "Table 5, 3PL": lsat.table_5(posteriors["3pl"]),
        "Table 6": lsat.table_6(posteriors),
        "LSAT's marginal log-likelihood": [lsat.marginal_likelihood()],
        "4PL: the largest difference from mirt or brute force": against_mirt(reference),
    }


def against_mirt(reference: Path) -> list[Check]:
    bank = import_bank(reference / "4pl_bank.csv")
    curves = pl.read_csv(reference / "4pl_prob_info.csv", infer_schema_length=None)
    points = curves["theta"].unique(maintain_order=True).to_numpy()
    checks = [
        _agree("Probability", probability(bank, points), curves["p"], 1e-9),
        _agree("Information", item_information(bank, points), curves["info"], 1e-9),
    ]
    patterns = pl.read_csv(reference / "4pl_patterns.csv").drop("pattern")
    sitting = Sitting.of(bank, from_matrix(patterns.to_numpy(), patterns.columns))
    theirs = pl.read_csv(reference / "4pl_ability.csv", infer_schema=False, null_values="NA")
    for method, (estimate, error) in _COLUMNS.items():
        ours = abilities(sitting, method)
        checks.append(_agree(method.upper(), ours.estimate, theirs[estimate], 1e-3))
        checks.append(_agree(f"{method.upper()}'s error", ours.error, theirs[error], 1e-3))
    return checks


def _agree(name: str, ours: Floats, column: pl.Series, within: float) -> Check:
    """Where either is infinite or missing, both must be the same."""
    ours, theirs = ours.ravel(), column.cast(pl.Float64).to_numpy()
    finite = np.isfinite(theirs)
    gap = abs(ours[finite] - theirs[finite]).max()
    same = np.array_equal(ours[~finite], theirs[~finite], equal_nan=True)
    return Check(name, f"{gap:.1e}", "", f"≤ {within:g}", bool(same and gap <= within))
