"""FSRS-6, run by a Python that has fsrs and fsrs-rs-python. JSON comes in, and JSON goes out."""

import json
import sys
from collections import defaultdict
from datetime import UTC, datetime

from fsrs import Card, Rating, Scheduler
from fsrs_rs_python import DEFAULT_PARAMETERS, FSRS, FSRSItem, FSRSReview
from memories import DAY, year


def optimised(reviews):
    """FSRS's own optimiser, on rows of (card, time, rating) in order of time."""
    past, last, items = defaultdict(list), {}, []
    for card, time, rating in reviews:
        days = int(time // DAY - last.get(card, time) // DAY)
        past[card].append(FSRSReview(int(rating), days))
        last[card] = time
        if days:
            items.append(FSRSItem(list(past[card])))
    return FSRS(DEFAULT_PARAMETERS).compute_parameters(items)


def recall(reviews, fit):
    """The chance of recall before each review, with parameters from the first `fit` of them."""
    scheduler, cards, chances = Scheduler(optimised(reviews[:fit])), {}, []
    for card, time, rating in reviews:
        state, now = cards.get(card) or Card(int(card)), datetime.fromtimestamp(time, UTC)
        chances.append(scheduler.get_card_retrievability(state, now))
        cards[card], _ = scheduler.review_card(state, Rating(int(rating)), now)
    return chances


def sweep(earlier, world, cards, seed, settings):
    """For each desired retention: the reviews of a card in a year, and the retention reached."""
    weights = optimised(earlier)

    def outcome(retention):
        scheduler, states = Scheduler(weights, retention, enable_fuzzing=False), {}

        def schedule(card, time, right):
            rating, now = Rating.Good if right else Rating.Again, datetime.fromtimestamp(time, UTC)
            states[card], _ = scheduler.review_card(states.get(card) or Card(card), rating, now)
            return states[card].due.timestamp()

        reviews, held = year(world, cards, schedule, seed)
        return len(reviews) / cards, held

    return [*map(outcome, settings)]


if __name__ == "__main__":
    json.dump(globals()[sys.argv[1]](**json.load(sys.stdin)), sys.stdout)
