"""Reviews needed to hold 90% retention for a year, beside FSRS-6.

python -m benchmarks.review.year --peer PYTHON [--cards N] [--seed N]

Both are fitted to one earlier log of other cards. Retention is the true chance of recall, averaged
over cards and days. Each one's own setting is swept, and its reviews are read off at 90%.
"""

import argparse

import numpy as np

from benchmarks.review.learner import Deck, ask_peer
from benchmarks.review.memories import MEMORIES, boxes, year
from ctm_stream.calibration.fit import calibrate
from ctm_stream.model.filter.state import MASTERED
from ctm_stream.model.filter.tables import Model
from ctm_stream.model.responses import Label, Responses
from ctm_stream.model.review import due_times
from ctm_stream.model.rules import Rules

SETTINGS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
EARLIER_CARDS = 600
MIN_ANSWERS = (Rules().min_answers, 2)
"""The default, and as many as FSRS's learning steps."""


def labels(prefix, count):
    return [Label(f"{prefix} {n}", (f"{prefix} {n}",)) for n in range(count)]


def ours(bank, world, cards, rules, seed):
    """A card is practised until it is mastered and then waits until it is due."""
    deck = Deck(Model(bank, rules), labels("card", cards))

    def schedule(card, time, right):
        deck.answer(card, right, time)
        own = slice(card, card + 1)
        if right and deck.skills["flags"][card] & MASTERED:
            return due_times(deck.model, deck.skills[own], deck.rows[own])[0]
        return time

    reviews, held = year(world, cards, schedule, seed)
    return len(reviews) / cards, held


def at_90(sweep):
    reviews, held = np.transpose(sorted(sweep, key=lambda pair: pair[1]))
    if held[0] > 0.9 or held[-1] < 0.9:
        nearest = np.abs(held - 0.9).argmin()
        return f"{reviews[nearest]:.1f} (for {held[nearest]:.1%}: no setting is nearer)"
    return f"{np.interp(0.9, held, reviews):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True, help="a Python that has fsrs and fsrs-rs-python")
    parser.add_argument("--cards", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cards, seed = options.cards, options.seed
    for world in MEMORIES:
        earlier, _ = year(world, EARLIER_CARDS, boxes(seed), f"earlier {seed}")
        earlier.sort(key=lambda review: review[1])
        card, time, right = np.transpose(earlier)
        learner, names = np.zeros(len(card), np.int64), labels("earlier", EARLIER_CARDS)
        bank = calibrate(Responses(["learner"], names, learner, card.astype(np.int64), right, time))
        rated = [(card, time, 3 if right else 1) for card, time, right in earlier]
        task = {"world": world, "cards": cards, "seed": seed, "settings": SETTINGS}
        theirs = ask_peer(options.peer, "sweep", earlier=rated, **task)
        own = [
            [ours(bank, world, cards, Rules(retention=r, min_answers=n), seed) for r in SETTINGS]
            for n in MIN_ANSWERS
        ]
        names = [*(f"min_answers {n}" for n in MIN_ANSWERS), "FSRS-6"]
        print(
            f"Memory: {world}. Reviews a card, and retention\nSetting", *map("{:>15}".format, names)
        )
        for setting, *pairs in zip(SETTINGS, *own, theirs, strict=True):
            print(f"{setting:7}", *(f"{reviews:8.1f} {held:6.1%}" for reviews, held in pairs))
        print(" At 90%", *(f"{at_90(each):>15}" for each in (*own, theirs)), flush=True)


if __name__ == "__main__":
    main()
