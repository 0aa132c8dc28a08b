"""Simulated adaptive tests as tables and plots."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ctm_stream.adaptive.simulate import Study
from ctm_stream.reports.plots import BLUE, GREY, ORANGE, STYLE

_BANDS = 10


@contextmanager
def panels(path: Path, rows: int, columns: int, size: tuple[float, float]) -> Iterator[Any]:
    """A grid of axes in the reports' style, saved as a picture at the end."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=size, layout="constrained")
        yield figure.subplots(rows, columns)
        figure.savefig(path, dpi=110)


def tests_table(study: Study) -> pl.DataFrame:
    names = "truth", "estimate", "sd", "lower", "upper", "length", "reason", "mastered"
    return pl.DataFrame({name: getattr(study, name) for name in names}, strict=False)


def exposure_table(study: Study) -> pl.DataFrame:
    frame = pl.DataFrame({"item": study.items, "tests": study.uses, "rate": study.exposure})
    return frame.sort("tests", descending=True, maintain_order=True)


def levels_table(study: Study) -> pl.DataFrame:
    """Up to ten groups of equal size, by true level."""
    bands = min(_BANDS, max(len(study.truth) // 20, 1))
    band = (pl.col("truth").rank("min") - 1) * bands // len(study.truth)
    error = pl.col("estimate") - pl.col("truth")
    grouped = tests_table(study).group_by(band.alias("band"))
    figures = grouped.agg(
        level=pl.col("truth").mean(),
        learners=pl.len(),
        bias=error.mean(),
        rmse=error.pow(2).mean().sqrt(),
        length=pl.col("length").mean(),
    )
    return figures.drop("band").sort("level")


def facts(study: Study) -> dict[str, str]:
    reasons, length = Counter(study.reason).most_common(), study.length
    return {
        "Bias": f"{study.bias:+.3f}",
        "RMSE": f"{study.rmse[-1]:.3f}",
        "90% intervals": f"hold the truth for {study.coverage:.1%}",
        "Length": f"{length.mean():.1f} on average, from {length.min()} to {length.max()}",
        "Stopped by": ", ".join(f"{name} {count / len(length):.0%}" for name, count in reasons),
        "Highest exposure": f"{study.exposure.max():.1%}",
        "Items used": f"{np.count_nonzero(study.uses):,} of {len(study.items):,}",
        "Overlap of two tests": f"{study.overlap:.1%}",
    }


def plot_study(study: Study, scale: str, cap: float | None, path: Path) -> None:
    levels = levels_table(study)
    with panels(path, 2, 2, (8.5, 5.8)) as ((falling, by_level), (length, exposure)):
        falling.plot(study.rmse, color=BLUE, linewidth=2)
        falling.set(title="Error by length", xlabel="Items", ylabel="RMSE", ylim=(0, None))

        by_level.axhline(0, color=GREY, linewidth=1)
        for column, name, colour in ("rmse", "RMSE", BLUE), ("bias", "Bias", ORANGE):
            by_level.plot(levels["level"], levels[column], "o-", color=colour, label=name)
        by_level.set(title="Error at the end", xlabel=f"True {scale}")
        by_level.legend()

        shares = np.bincount(study.length) / len(study.length)
        length.bar(np.arange(len(shares)), shares, color=BLUE)
        length.set(title="Length", xlabel="Items", ylabel="Share of tests")

        ordered = np.sort(study.exposure)[::-1]
        exposure.stairs(ordered, fill=True, color=BLUE)
        if cap is not None:
            exposure.axhline(cap, color=ORANGE, linestyle="--", label="Cap")
            exposure.legend(loc="center right")
        exposure.set(title="Exposure", xlabel="Items, most used first", ylabel="Share of tests")
        for axes in length, exposure:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        for axes in falling, length, exposure:
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
