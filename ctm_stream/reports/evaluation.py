"""The plot of an evaluation: predicted against observed, and how the predictions are spread."""

import io

from ctm_stream.calibration.evaluation import BINS, Evaluation


def plot(evaluation: Evaluation, kind: str) -> bytes:
    """An image of a kind that matplotlib knows, such as png, svg or pdf."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 6.5), layout="constrained")
    curve, spread = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    curve.plot([0, 1], [0, 1], color="0.6", linestyle="--", label="Perfect calibration")
    curve.plot(evaluation.bin_predicted, evaluation.bin_observed, "o-", label="This bank")
    curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="Mean score")
    curve.set_title(
        f"{evaluation.answers:,} answers\nAUC {evaluation.auc:.3f}, log loss "
        f"{evaluation.log_loss:.3f}, calibration error {evaluation.calibration_error:.3f}",
        fontsize=11,
    )
    curve.legend(loc="upper left")
    spread.bar(evaluation.bin_predicted, evaluation.bin_answers, width=0.5 / BINS)
    spread.set(xlabel="Predicted chance of success", ylabel="Answers")
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=150)
    return image.getvalue()
