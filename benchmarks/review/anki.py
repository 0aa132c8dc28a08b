"""Recall on a real Anki log: the figure that sets due times, beside FSRS-6.

python -m benchmarks.review.anki LOG.csv [--peer PYTHON] [--share 1.0]

LOG.csv is the review log under tests/ in open-spaced-repetition/py-fsrs. Each card is a skill,
and all are of one family. Everything is fitted on the first half, and judged on later reviews
with a gap of a day or more.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.review.learner import Deck, ask_peer
from ctm_stream.calibration.dynamic.histories import losses
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label

TARGET = 0.425


def read_cards(path):
    log = read_responses(path).responses
    return replace(log, labels=[Label(each.item, (each.item,), "cards") for each in log.labels])


def follow(bank, log):
    """Before each review: the skill's projected `expected_score`, the read-out, and the gap."""
    deck, last = Deck(Model(bank), log.labels), np.full(len(log.labels), np.nan)
    rows = []
    for card, score, time in zip(log.label, log.score, log.time, strict=True):
        own, gap = deck.projected(card, time), time - last[card]
        rows.append((own, deck.answer(card, score, time), gap))
        last[card] = time
    return np.transpose(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log")
    parser.add_argument("--peer", help="a Python that has fsrs and fsrs-rs-python")
    parser.add_argument("--share", type=float, default=1.0, help="0.5 keeps to the first half")
    options = parser.parse_args()
    log = read_cards(options.log)
    log = log.take(slice(round(len(log) * options.share)))
    half = len(log) // 2
    bank = calibrate(log.take(slice(half)))
    own, read_out, gap = follow(bank, log)
    judged = (np.arange(len(log)) >= half) & (gap >= DAY)
    figures = {f"The skill's projected figure (target {TARGET})": own, "The read-out": read_out}
    earlier = log.score[:half][gap[:half] >= DAY].mean()
    figures["The first half's share of such reviews recalled"] = np.full(len(log), earlier)
    if options.peer:
        reviews = np.column_stack([log.label, log.time, ratings(options.log, log)]).tolist()
        figures["FSRS-6"] = np.array(ask_peer(options.peer, "recall", reviews=reviews, fit=half))
    print(f"{judged.sum():,} reviews, {log.score[judged].mean():.1%} recalled")
    print(f"forget {bank.dynamics.rates.forget}, {bank.dynamics.spacing}")
    for name, chance in figures.items():
        loss = losses(log.score, chance)[judged].mean()
        print(f"{name:50} log loss {loss:.4f}, mean {chance[judged].mean():.3f}")


def ratings(path, log):
    """Again, Hard, Good or Easy, as 1 to 4. FSRS uses all four."""
    file = read_responses(path)
    return pl.read_csv(path)["review_rating"].to_numpy()[file.position][: len(log)]


if __name__ == "__main__":
    main()
