"""Metrics of every scored response, tallied a batch at a time: latency and prediction quality."""

import threading
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ctm_stream.numerics.arrays import Floats

_BUCKETS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, np.inf])
_AT_ONCE = 200
_BANDS = 10
_SURE = 1e-6
_QUALITY = {
    "ctm_predictions": "Predictions of first tries, by the tenth that they fell in.",
    "ctm_predicted_score": "The sum of those predictions.",
    "ctm_observed_score": "The sum of the scores that came.",
    "ctm_prediction_log_loss": "The sum of their log losses, in nats.",
    "ctm_prediction_squared_error": "The sum of their squared errors.",
}


class _Tally(Collector):
    """Adds up small batches together, since a sum costs the same for one value as for 100."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Floats, ...]] = []
        self._count, self._lock = 0, threading.Lock()

    def observe(self, *columns: Floats) -> None:
        with self._lock:
            self._waiting.append(columns)
            self._count += len(columns[0]) + 1
        if self._count > _AT_ONCE:
            self._settle()

    def _settle(self) -> None:
        with self._lock:
            if self._waiting:
                self._add(*map(np.concatenate, zip(*self._waiting, strict=True)))
            self._waiting, self._count = [], 0

    @abstractmethod
    def _add(self, *columns: Floats) -> None: ...


class Latency(_Tally):
    """It observes seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._tally = np.zeros(len(_BUCKETS), np.int64), 0.0

    def _add(self, *columns: Floats) -> None:
        seconds = np.maximum(columns[0], 0)  # The broker's clock may be ahead of ours.
        counts, total = self._tally
        new = np.bincount(_BUCKETS.searchsorted(seconds), minlength=len(_BUCKETS))
        self._tally = counts + new, total + float(seconds.sum())

    def collect(self) -> Iterator[Metric]:
        self._settle()
        counts, total = self._tally
        yield HistogramMetricFamily(
            "ctm_score_latency_seconds",
            "From a response's arrival in the log until its score is committed.",
            buckets=[*zip(map(floatToGoString, _BUCKETS), counts.cumsum().tolist(), strict=True)],
            sum_value=total,
        )


class Quality(_Tally):
    """It observes predictions, and the scores that came."""

    def __init__(self) -> None:
        super().__init__()
        self._sums = np.zeros((len(_QUALITY), _BANDS))

    def _add(self, *columns: Floats) -> None:
        predicted, score = columns
        chance = np.clip(predicted, _SURE, 1 - _SURE)
        loss = -score * np.log(chance) - (1 - score) * np.log1p(-chance)
        band = (chance * _BANDS).astype(np.int64)
        weights = None, predicted, score, loss, (predicted - score) ** 2
        self._sums = self._sums + [np.bincount(band, each, _BANDS) for each in weights]

    def collect(self) -> Iterator[Metric]:
        self._settle()
        for (name, meaning), sums in zip(_QUALITY.items(), self._sums.tolist(), strict=True):
            family = CounterMetricFamily(name, meaning, labels=["band"])
            for band, value in enumerate(sums):
                family.add_metric([f"{band / _BANDS:.1f}-{(band + 1) / _BANDS:.1f}"], value)
            yield family
