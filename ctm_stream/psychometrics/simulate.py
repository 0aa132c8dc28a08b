"""Seeded banks, learners and responses, with the truth kept beside them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from ctm_stream.calibration.coordinates import free_columns
from ctm_stream.errors import InputError
from ctm_stream.model.bank import LOGISTIC_MODELS, STANDARD_NORMAL, Bank, ModelName, Prior
from ctm_stream.model.curve import RIGHT, curve_table
from ctm_stream.model.levels import ItemCurves
from ctm_stream.model.responses import GENERAL, Form, Label, Responses
from ctm_stream.numerics.arrays import Floats, Ints
from ctm_stream.psychometrics.information import from_mastery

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
    items: int = 40,
    model: ModelName = "4p",
    *,
    skills: int | Sequence[str] = 1,
    levels: int = 2,
    seed: int = 0,
) -> Bank:
    """Items such as a good test has, dealt in turn to the skills (a number of them, or names).

    With more than two `levels` they are graded.
    """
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
    steps = np.empty((items, 0))
    if levels > 2:
        offsets = np.linspace(-1.5, 1.5, levels - 1) * random.uniform(0.7, 1.2, (items, 1))
        middle = location[:, None] / 2 if logistic else (location[:, None] - 0.5) * 2
        steps = middle + offsets if logistic else 1 / (1 + np.exp(-middle - 0.8 * offsets))
        slope, lower, upper = slope * (1.4 if free[0] and logistic else 1), lower * 0, lower * 0 + 1
    rows = np.column_stack([slope, location, lower, upper]).round(4).tolist()
    made = tuple(
        bank.item_from(
            row,
            id=name,
            skills=(skills[n % len(skills)],) if skills else (),
            steps=tuple(steps[n].round(4).tolist()),
        )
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
    start = (
        _draw(bank, skills, shape, random)
        if mastery is None
        else np.broadcast_to(mastery, shape) * 1.0
    )
    end = start + np.asarray(growth) * (1 - start)

    item = _deal(len(bank.items), learners, answers, random).ravel()
    learner = np.repeat(np.arange(learners), answers)
    done = np.tile(np.linspace(0, 1, answers), learners)
    curves = ItemCurves.of(bank)
    index = {skill: n for n, skill in enumerate(skills)}
    widths = np.array([len(named) for named in item_skills])[item]
    # Per answer and step: the chance of reaching it.
    level, chance = np.zeros(len(item)), np.zeros((len(item), curves.steps.shape[1]))
    for place in range(widths.max(initial=0)):
        rows = np.flatnonzero(widths > place)
        skill = np.array([index[named[place % len(named)]] for named in item_skills])[item[rows]]
        at = learner[rows], skill
        theta = start[at] + (end[at] - start[at]) * done[rows]
        level[rows] += theta
        x = from_mastery(bank, theta)[:, None]
        for step in range(chance.shape[1]):
            found = curve_table(curves.steps[item[rows], step], x, bank.is_logistic)
            chance[rows, step] += found[RIGHT, :, 0]

    reached = (random.random((len(item), 1)) < chance / widths[:, None]).sum(1)
    score = np.minimum(reached / curves.top[item], 1.0)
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
        form=Form(levels={each.id: len(each.steps) + 1 for each in bank.items if each.steps}),
    )
    order = np.argsort(time, kind="stable")
    return Simulation(responses.take(order), skills, start, end, (level / widths)[order])


def _names(kind: str, count: int) -> list[str]:
    return [f"{kind}-{n + 1:0{len(str(count))}}" for n in range(count)]


def _draw(
    bank: Bank, skills: list[str], shape: tuple[int, int], random: np.random.Generator
) -> Floats:
    """From each skill's prior, tied across skills by a Gaussian copula."""
    from scipy.special import betaincinv, ndtr

    z = 0.6**0.5 * random.normal(size=(shape[0], 1)) + 0.4**0.5 * random.normal(size=shape)
    for column, prior in zip(z.T, map(bank.prior_of, skills), strict=True):
        if prior.kind == "beta":
            column[:] = betaincinv(prior.first, prior.second, ndtr(column))
        else:
            column[:] = (((prior.first + prior.second * column) / bank.half_range + 1) / 2).clip(
                0, 1
            )
    return np.asarray(z)


def _deal(items: int, learners: int, answers: int, random: np.random.Generator) -> Ints:
    """(learners, answers) items, in whole shuffles of the bank."""
    if answers * 4 < items:
        dealt = [random.choice(items, answers, replace=False) for _ in range(learners)]
        return np.array(dealt, np.int64).reshape(learners, answers)
    passes = -(-answers // items)
    decks = random.permuted(np.tile(np.arange(items), (learners, passes, 1)), axis=2)
    return decks.reshape(learners, passes * items)[:, :answers]
