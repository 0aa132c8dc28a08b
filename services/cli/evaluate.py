"""ctm-stream evaluate."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ctm_services.cli import console
from ctm_services.cli.calibrate import Model
from ctm_services.cli.options import ResponseSource, reads_responses
from ctm_stream.errors import InputError

_IMAGES = ("png", "svg", "pdf")


@reads_responses
def evaluate(
    source: ResponseSource,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Judge on this file, and fit to all of FILE.")
    ] = None,
    bank: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judge this bank on FILE, and fit nothing.")
    ] = None,
    held_out: Annotated[
        float, typer.Option(min=0.01, max=0.9, metavar="SHARE", help="Of the learners.")
    ] = 0.2,
    model: Model = "4p",
    static: Annotated[bool, typer.Option("--static", help="One sitting: no learning.")] = False,
    plot: Annotated[
        Path, typer.Option(metavar="IMAGE", dir_okay=False, help="A .png, .svg or .pdf to write.")
    ] = Path("evaluation.png"),
) -> None:
    """Measure how well each next answer is predicted, on learners held out from the fit."""
    from ctm_stream.calibration import evaluation
    from ctm_stream.calibration.fit import calibrate
    from ctm_stream.formats.bank_file import load_bank
    from ctm_stream.ingest.files import countable
    from ctm_stream.reports.evaluation import plot as draw
    from ctm_stream.scoring.offline import score_responses

    kind = plot.suffix.lower().removeprefix(".")
    if kind not in _IMAGES:
        raise InputError(f"--plot takes a file ending in .png, .svg or .pdf, not {plot.name!r}.")
    if bank and test:
        raise InputError("--bank is judged on FILE itself, so it takes no --test.")
    plot.parent.mkdir(parents=True, exist_ok=True)
    used = load_bank(bank) if bank else None
    file = source.read()
    judged, baseline = countable(file, time.time()), None
    if used is None:
        if test:
            fitted_to, judged = judged, countable(replace(source, path=test).read(), time.time())
        else:
            fitted_to, judged = evaluation.split_learners(judged, held_out)
        with console.progress("Calibrating") as advance:
            used = calibrate(fitted_to, model, static or file.wide, progress=advance)
        baseline = evaluation.evaluate(judged.score, evaluation.item_averages(fitted_to, judged))
    with console.progress("Predicting") as advance:
        predicted = score_responses(judged, used, now=time.time(), progress=advance).predicted
    result = evaluation.evaluate(judged.score, predicted)
    plot.write_bytes(draw(result, kind))

    def figure(field: str) -> str:
        value = getattr(result, field)
        if math.isnan(value):
            return "none: it takes scores of both 0 and 1"
        beside = f"  (items' averages alone: {getattr(baseline, field):.4f})" if baseline else ""
        return f"{value:.4f}{beside}"

    console.summary(
        f"Predicted {result.answers:,} answers of {len(judged.trimmed().learners):,} learners",
        {
            "Bank": bank or "fitted without these answers",
            "AUC": figure("auc"),
            "Log loss": figure("log_loss"),
            "Calibration error": figure("calibration_error"),
            "Plot": plot,
        },
    )
    bins = console.table("Predicted", "Observed", "Answers")
    for row in zip(result.bin_predicted, result.bin_observed, result.bin_answers, strict=True):
        bins.add_row(f"{row[0]:.3f}", f"{row[1]:.3f}", f"{row[2]:,}")
    console.out.print(bins)
    for note in file.notes:
        console.out.print(note)
