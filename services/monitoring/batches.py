"""Metrics of every scored response, tallied a batch at a time: latency and prediction quality."""

from collections.abc import Iterator

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ctm_stream.numerics.arrays import Floats

_BUCKETS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, np.inf])
_BANDS = 10
_SURE = 1e-6
_QUALITY = {
    "ctm_predictions": "Predictions of first tries, by the tenth that they fell in.",
    "ctm_predicted_score": "The sum of those predictions.",
    "ctm_observed_score": "The sum of the scores that came.",
    "ctm_prediction_log_loss": "The sum of their log losses, in nats.",
    "ctm_prediction_squared_error": "The sum of their squared errors.",
}


class Latency(Collector):
    def __init__(self) -> None:
        self._tally = np.zeros(len(_BUCKETS), np.int64), 0.0

    def observe(self, seconds: Floats) -> None:
        seconds = np.maximum(seconds, 0)  # The broker's clock may be ahead of ours.
        counts, total = self._tally
        new = np.bincount(_BUCKETS.searchsorted(seconds), minlength=len(_BUCKETS))
        self._tally = counts + new, total + float(seconds.sum())

    def collect(self) -> Iterator[Metric]:
        counts, total = self._tally
        yield HistogramMetricFamily(
            "ctm_score_latency_seconds",
            "From a response's arrival in the log until its score is committed and published.",
            buckets=[*zip(map(floatToGoString, _BUCKETS), counts.cumsum().tolist(), strict=True)],
            sum_value=total,
        )


class Quality(Collector):
    def __init__(self) -> None:
        self._sums = np.zeros((len(_QUALITY), _BANDS))

    def observe(self, predicted: Floats, score: Floats) -> None:
        chance = np.clip(predicted, _SURE, 1 - _SURE)
        loss = -score * np.log(chance) - (1 - score) * np.log1p(-chance)
        band = (chance * _BANDS).astype(np.int64)
        columns = None, predicted, score, loss, (predicted - score) ** 2
        self._sums = self._sums + [np.bincount(band, column, _BANDS) for column in columns]

    def collect(self) -> Iterator[Metric]:
        for (name, meaning), sums in zip(_QUALITY.items(), self._sums.tolist(), strict=True):
            family = CounterMetricFamily(name, meaning, labels=["band"])
            for band, value in enumerate(sums):
                family.add_metric([f"{band / _BANDS:.1f}-{(band + 1) / _BANDS:.1f}"], value)
            yield family
