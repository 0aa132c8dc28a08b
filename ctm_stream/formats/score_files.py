"""The three files that `ctm-stream score` writes."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from ctm_stream.formats.csv_out import write_csv
from ctm_stream.formats.private_file import open_private
from ctm_stream.formats.response_files import ResponseFile
from ctm_stream.messages.outgoing import Event
from ctm_stream.numerics.arrays import Floats

_MASTERY = ("learner", "skill", "mastery", "sd", "lower", "upper", "expected_score", "answers")


def _predictions(file: ResponseFile, predicted: Floats) -> pl.DataFrame:
    responses = file.responses
    items = [label.item for label in responses.labels]
    frame = pl.DataFrame(
        {
            "learner": pl.Series(responses.learners, dtype=pl.String).gather(responses.learner),
            "item": pl.Series(items, dtype=pl.String).gather(responses.label),
            "score": responses.score,
            "predicted": pl.Series(predicted.round(6), nan_to_null=True),
        }
    )
    if frame["predicted"].has_nulls():
        # A repeat of an id is the same response, unless it names another item.
        frame = frame.with_columns(
            pl.col("predicted").fill_null(
                pl.col("predicted").first().over("learner", "item", file.id)
            )
        )
    in_file_order = np.empty(len(responses), np.int64)
    in_file_order[file.position] = np.arange(len(responses))
    return frame[in_file_order]


def write_scores(
    folder: Path,
    file: ResponseFile,
    predicted: Floats,
    mastery: pl.DataFrame,
    events: Sequence[Event],
) -> None:
    write_csv(_predictions(file, predicted), folder / "predictions.csv")
    write_csv(mastery.select(_MASTERY), folder / "mastery.csv", decimals=6)
    with open_private(folder / "events.jsonl") as lines:
        lines.write(msgspec.json.Encoder().encode_lines(events))
