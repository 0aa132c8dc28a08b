"""The banks that the targets are stated on."""

import numpy as np
from msgspec.structs import replace

from ctm_stream.model.bank import Bank, Item


def target_bank(seed=0, items=500, delta=0.95):
    random = np.random.default_rng(seed)
    pairs = zip(8 * random.lognormal(0, 0.3, items), random.uniform(0, 1, items), strict=True)
    made = [
        Item(id=f"q{n}", alpha=float(alpha), beta=float(beta), gamma=0.2, delta=delta)
        for n, (alpha, beta) in enumerate(pairs)
    ]
    return Bank(items=tuple(made))


def hard_bank():
    levels = np.linspace(0.9, 1.4, 30).tolist()
    made = [
        Item(id=f"q{n}", alpha=5.0 + 3 * n, beta=beta, gamma=0.2, delta=0.95)
        for n, beta in enumerate(levels)
    ]
    return Bank(items=tuple(made))


def flagged(bank, **flags):
    """The bank with each flag on the items listed under it."""
    items = [
        replace(item, flags=tuple(flag for flag, ids in flags.items() if item.id in ids))
        for item in bank.items
    ]
    return replace(bank, items=tuple(items))
