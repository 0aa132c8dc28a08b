"""Times opening a class of 500 learners by 50 skills in Chromium, among a million other learners.

python -m benchmarks.dashboard.open_class [--others N] [--cluster]
"""

import random
import statistics
import time

from benchmarks.serving import serving, store_options
from ctm_stream.psychometrics.simulate import simulate_bank
from tests.dashboard.support import LAPTOP, chromium
from tests.support.stack import KEY

BANK = simulate_bank(150, skills=50)
PAINTED = """() => new Promise(done => {
    const look = () => document.querySelector('.heat tbody td')
        ? requestAnimationFrame(() => setTimeout(() => done(performance.now())))
        : requestAnimationFrame(look);
    look();
})"""


def fill(stack, others):
    chance, now = random.Random(0), time.time()

    def answer(learner, item, cohort, age=0.0):
        fields = {"learner": learner, "item": item.id, "cohort": cohort, "time": now - age}
        return fields | {"correct": chance.random() < 0.65}

    for first in range(0, others, 10_000):
        some = range(first, min(others, first + 10_000))
        rows = [answer(f"other-{n}", BANK.items[n % 150], f"Class {n // 500}") for n in some]
        stack.post(rows, wait=first % 50_000 == 0).raise_for_status()
    for first in range(0, 500, 50):
        rows = [
            answer(f"learner-{n}", item, "Large", (150 - at) * 3600)
            for n in range(first, first + 50)
            for at, item in enumerate(BANK.items)
        ]
        stack.post(rows).raise_for_status()


def measure(stack, runs):
    """Seconds from the start of navigation to the painted map, each in a new browser profile."""
    seconds = []
    with chromium() as browser:
        for _ in range(runs):
            with browser.new_context(viewport=LAPTOP) as context:
                context.add_init_script(f"sessionStorage.setItem('ctm-key', '{KEY}')")
                page = context.new_page()
                page.goto(f"{stack.url}/#class?cohort=Large", wait_until="commit")
                seconds.append(page.evaluate(PAINTED) / 1000)
                assert "75,000 answers on 50 skills" in page.inner_text("#summary")
                page.get_by_role("img", name="Mean mastery").wait_for(timeout=120_000)
                page.get_by_text("over 500 learners").wait_for(timeout=120_000)
    return seconds


def main():
    options = store_options(__doc__)
    with serving(BANK, options.cluster) as stack:
        fill(stack, options.others)
        seconds = measure(stack, 7)
    middle = statistics.median(seconds)
    print(f"First {seconds[0]:.2f} s, median {middle:.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
