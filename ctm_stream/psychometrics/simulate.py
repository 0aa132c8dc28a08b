"""Seeded banks, learners and responses, with the truth kept beside them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.errors import InputError
from ctm_stream.model.bank import LOGISTIC_MODELS, STANDARD_NORMAL, Bank, ModelName, Prior
from ctm_stream.model.curve import curve_table
from ctm_stream.model.responses import GENERAL, Label, Responses
from ctm_stream.numerics.arrays import Floats, Ints

START = 1_767_603_600.0
"""5 January 2026, 09:00 UTC."""
MAX_RESPONSES = 50_000_000


class Simulation(NamedTuple):
    responses: Responses
    """In order of time."""
    skills: list[str]
    start: Floats
    """(learners, skills): true mastery at a learner's first answer."""
    end: Floats
    """(learners, skills): and at their last."""
    mastery: Floats
    """Per response: the true mastery behind it, averaged over the item's skills."""


def simulate_bank(
    items: int = 40, model: ModelName = "4p", *, skills: int | Sequence[str] = 1, seed: int = 0
) -> Bank:
    """Items such as a good test has, dealt in turn to the skills (a number of them, or names)."""
    random = np.random.default_rng([seed, 0])
    logistic, free = model in LOGISTIC_MODELS, free_columns(model)
    slope = (1.2 if logistic else 8.0) * random.lognormal(0, 0.3, items)
    if model in ("1p", "rasch", "1pl"):
        slope[:] = {"1p": 10.0, "rasch": 1.0, "1pl": 1.2}[model]
    location = random.normal(0, 1, items) if logistic else random.uniform(0.1, 0.9, items)
    lower = random.uniform(0.05, 0.25, items) * free[2]
    upper = 1 - random.uniform(0.01, 0.08, items) * free[3]
    if isinstance(skills, int):
        skills = [f"skill-{n + 1}" for n in range(skills)] if skills > 1 else []
    bank = Bank(model=model, prior=STANDARD_NORMAL if logistic else Prior())
    rows = np.column_stack([slope, location, lower, upper]).round(4).tolist()
    made = tuple(
        bank.item_from(row, id=name, skills=(skills[n % len(skills)],) if skills else ())
        for n, (name, row) in enumerate(zip(_names("item", items), rows, strict=True))
    )
    return msgspec.structs.replace(bank, items=made)


def simulate_responses(
    bank: Bank,
    learners: int = 200,
    *,
    answers: int | None = None,
    growth: ArrayLike = 0.0,
    mastery: ArrayLike | None = None,
    start_time: float | None = START,
    seed: int = 0,
) -> Simulation:
    """Each learner gives `answers` answers (default: one to each item), in an order of their own.

    No item comes twice before all have come. Learners start at `mastery`, or else at draws from
    the bank's prior, the same for all skills on average (rank correlation about 0.6), and close
    the share `growth` of their gap to full mastery, evenly. Both broadcast to (learners, skills).
    Times come in daily runs of 20 answers; `start_time=None` leaves responses untimed.
    """
    answers = len(bank.items) if answers is None else answers
    if not bank.items:
        raise InputError("The bank has no items to simulate answers to.")
    if learners * answers > MAX_RESPONSES:
        raise InputError(f"A simulation may hold at most {MAX_RESPONSES:,} responses.")
    random = np.random.default_rng([seed, 1])
    item_skills = [item.skills or (GENERAL,) for item in bank.items]
    skills = list(dict.fromkeys(skill for named in item_skills for skill in named))
    shape = (learners, len(skills))
    start = _draw(bank, shape, random) if mastery is None else np.broadcast_to(mastery, shape) * 1.0
    end = start + np.asarray(growth) * (1 - start)

    item = _deal(len(bank.items), learners, answers, random).ravel()
    learner = np.repeat(np.arange(learners), answers)
    done = np.tile(np.linspace(0, 1, answers), learners)
    parameters = np.array([each.parameters for each in bank.items])
    index = {skill: n for n, skill in enumerate(skills)}
    widths = np.array([len(named) for named in item_skills])[item]
    level, chance = np.zeros(len(item)), np.zeros(len(item))
    for place in range(widths.max(initial=0)):
        rows = np.flatnonzero(widths > place)
        skill = np.array([index[named[place % len(named)]] for named in item_skills])[item[rows]]
        at = learner[rows], skill
        theta = start[at] + (end[at] - start[at]) * done[rows]
        level[rows] += theta
        chance[rows] += curve_table(parameters[item[rows]], theta[:, None])[0, :, 0]

    score = (random.random(len(item)) < chance / widths).astype(np.float64)
    time = np.full(len(item), np.nan)
    if start_time is not None:
        days = np.arange(answers) // 20 * 86_400
        pauses = random.integers(15, 90, (learners, answers)).cumsum(1)
        time = (start_time + random.integers(0, 3600, (learners, 1)) + days + pauses).ravel()
    responses = Responses(
        learners=_names("learner", learners),
        labels=[Label(each.id, each.skills) for each in bank.items],
        learner=learner,
        label=item,
        score=score,
        time=time.astype(np.float64),
        sitting=np.zeros(len(item), np.uint32),
        attempt=np.ones(len(item), np.uint8),
    )
    order = np.argsort(time, kind="stable")
    return Simulation(responses.take(order), skills, start, end, (level / widths)[order])


def _names(kind: str, count: int) -> list[str]:
    return [f"{kind}-{n + 1:0{len(str(count))}}" for n in range(count)]


def _draw(bank: Bank, shape: tuple[int, int], random: np.random.Generator) -> Floats:
    """From the bank's prior, tied across skills by a Gaussian copula."""
    from scipy.special import betaincinv, ndtr

    z = 0.6**0.5 * random.normal(size=(shape[0], 1)) + 0.4**0.5 * random.normal(size=shape)
    prior = bank.prior
    if prior.kind == "beta":
        return np.asarray(betaincinv(prior.first, prior.second, ndtr(z)))
    return np.asarray(np.clip(((prior.first + prior.second * z) / bank.half_range + 1) / 2, 0, 1))


def _deal(items: int, learners: int, answers: int, random: np.random.Generator) -> Ints:
    """(learners, answers) items, in whole shuffles of the bank."""
    if answers * 4 < items:
        dealt = [random.choice(items, answers, replace=False) for _ in range(learners)]
        return np.array(dealt, np.int64).reshape(learners, answers)
    passes = -(-answers // items)
    decks = random.permuted(np.tile(np.arange(items), (learners, passes, 1)), axis=2)
    return decks.reshape(learners, passes * items)[:, :answers]
