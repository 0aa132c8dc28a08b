"""The forward step against enumeration, and the promises that it makes about state."""

from dataclasses import replace
from itertools import product

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.events import scenarios as made
from ctm_stream.model.bank import EMPTY_BANK, STANDARD_NORMAL, Bank, Item, Prior
from ctm_stream.model.curve import curves
from ctm_stream.model.dynamics import Dynamics, Feature, Rates, Readout
from ctm_stream.model.filter.advance import advance, prepared
from ctm_stream.model.filter.forward import Answers
from ctm_stream.model.filter.layout import lay_out, run, skills_of
from ctm_stream.model.filter.state import LEARNER, MEMORY, SKILL
from ctm_stream.model.filter.summary import posterior, project, starting, summarise
from ctm_stream.model.filter.tables import THETA, Model
from ctm_stream.model.responses import Label, Responses
from ctm_stream.model.rules import Rules, SkillRules
from tests.model.exact import PRIOR, transition

BANK = made.true_bank(np.random.default_rng(0), 20)
CURVES = curves([item.parameters for item in BANK.items], THETA)
STATIC = msgspec.structs.replace(BANK, static=True)

histories = st.lists(
    st.tuples(st.integers(0, 19), st.sampled_from([0, 1, 0.25, 0.6])), min_size=1, max_size=30
)


def history(answers, **columns):
    item, score = np.transpose(answers)
    responses = made.responses_of(BANK, item[None].astype(int), score[None])
    typed = {name: np.array(v, getattr(responses, name).dtype) for name, v in columns.items()}
    return replace(responses, **typed)


def fit(item, score):
    return CURVES[item] ** score * (1 - CURVES[item]) ** (1 - score)


def untidy(rows=3000):
    """Several skills, unknown items, partial credit, retries, sittings and missing times."""
    random = np.random.default_rng(1)
    labels = [Label(item.id, ("a", "b", "c")[: 1 + n % 3]) for n, item in enumerate(BANK.items)]
    rising = random.random(rows) < np.linspace(0.05, 1.2, rows)
    time = np.cumsum(random.exponential(200, rows))
    return Responses(
        learners=list("pqrstuvw"),
        labels=[*labels, Label("new", ()), Label("newer", ("d",))],
        learner=random.integers(8, size=rows),
        label=random.integers(22, size=rows),
        score=np.where(random.random(rows) < 0.1, 0.4, rising),
        time=np.where(random.random(rows) < 0.1, np.nan, time),
        sitting=(np.arange(rows) // 100 % 3 == 0).astype(np.uint32),
        attempt=random.choice(3, rows, p=[0.6, 0.3, 0.1]).astype(np.uint8),
    )


def part(answers, start, stop):
    links = slice(answers.link_start[start], answers.link_start[stop])
    return Answers(
        *(column[start:stop].copy() for column in answers[:-4]),
        answers.link_start[start : stop + 1] - links.start,
        answers.link_slot[links].copy(),
        answers.link_row[links].copy(),
        answers.link_needs[links].copy(),
    )


def blank(layout):
    sizes = 8, len(layout.slot_skill), len(layout.memory_key)
    return [np.zeros(n, kind) for n, kind in zip(sizes, (LEARNER, SKILL, MEMORY), strict=True)]


@given(histories)
def test_a_static_posterior_is_prior_times_likelihood(answers):
    found, belief, expected = run(Model(STATIC), history(answers)), PRIOR, []
    for item, score in answers:
        expected.append(belief @ CURVES[item])
        belief = belief * fit(item, score) / (belief @ fit(item, score))
    assert found.outcome.predicted == pytest.approx(expected, abs=1e-5)
    assert posterior(found.skills)[0] == pytest.approx(belief, abs=1e-5)


@pytest.mark.parametrize("scores", list(product([0, 1, 0.5], repeat=3)))
@pytest.mark.parametrize("more", [{}, {"early": 0.5, "leap": 0.1, "study": 0.2}])
def test_the_posterior_is_the_sum_over_every_path(scores, more):
    rates = Rates(learn=0.2, lapse=0.05, forget=0.3, drift=0.4, **more)
    model = Model(msgspec.structs.replace(BANK, dynamics=Dynamics(rates=rates, jump=0.2)))
    model.shared["exact"] = True
    items, days = (3, 17, 9), (0, 0.5, 30)
    found = run(model, history([*zip(items, scores, strict=True)], time=np.array(days) * 86400))
    steps = transition(rates, 0.2, 0.5), transition(rates, 0.2, 29.5, answers=2)
    paths = np.einsum(
        "i,i,ij,j,jk->ijk", PRIOR, fit(3, scores[0]), steps[0], fit(17, scores[1]), steps[1]
    )
    assert found.outcome.predicted[2] == pytest.approx(
        (paths @ CURVES[9]).sum() / paths.sum(), abs=1e-5
    )
    last = (paths * fit(9, scores[2])).sum((0, 1))
    assert posterior(found.skills)[0] == pytest.approx(last / last.sum(), abs=1e-6)


@given(histories)
def test_nothing_is_learned_within_a_sitting(answers):
    sitting = history(answers, sitting=[7] * len(answers))
    moving, fixed = (run(Model(bank), sitting).outcome for bank in (BANK, STATIC))
    assert moving.mastery == pytest.approx(fixed.mastery, abs=1e-5)


@given(histories)
def test_a_wrong_answer_is_never_a_gain_nor_a_prompt_right_one_a_loss(answers):
    eager = Dynamics(rates=Rates(learn=0.5, lapse=0.3))
    outcome = run(Model(msgspec.structs.replace(BANK, dynamics=eager)), history(answers)).outcome
    change, score = outcome.mastery - outcome.before, np.array(answers)[:, 1]
    assert (change[score == 0] <= 0).all()
    assert (change[score == 1] >= 0).all()


@pytest.mark.parametrize("bank", [BANK, STATIC, EMPTY_BANK], ids=["dynamic", "static", "empty"])
@pytest.mark.parametrize("pattern", ["right", "wrong", "random", "halves"])
def test_a_hundred_thousand_answers_stay_finite(bank, pattern):
    random, turn = np.random.default_rng(0), np.arange(100_000)
    score = {"right": turn >= 0, "wrong": turn < 0, "halves": turn > 50_000}.get(
        pattern, random.random(len(turn)) < 0.6
    )
    found = run(Model(bank), history(np.column_stack([turn % 20, score])))
    assert ((found.outcome.predicted > 0) & (found.outcome.predicted < 1)).all()
    assert ((found.outcome.mastery > 0) & (found.outcome.mastery < 1)).all()
    assert found.skills["posterior"].min() >= np.finfo(np.float32).tiny
    assert posterior(found.skills).sum() == pytest.approx(1, abs=1e-5)
    assert found.outcome.answers[-1] == 100_000


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_the_batch_size_changes_no_bit(size):
    model, responses = Model(BANK), untidy()
    layout = lay_out(model, responses)
    at_once, in_parts = blank(layout), blank(layout)
    whole = advance(model, *at_once, layout.answers)
    parts = [
        advance(model, *in_parts, part(layout.answers, start, min(start + size, len(responses))))
        for start in range(0, len(responses), size)
    ]
    assert [each.tobytes() for each in at_once] == [each.tobytes() for each in in_parts]
    assert whole.predicted.tobytes() == np.concatenate([p.predicted for p in parts]).tobytes()
    events = np.concatenate([p.events for p in parts])
    assert len(set(whole.events["kind"])) >= 3
    for field in set(events.dtype.names) - {"row", "link"}:
        np.testing.assert_array_equal(events[field], whole.events[field])


def test_a_prepared_call_gives_what_advance_gives():
    model = Model(BANK)
    layout = lay_out(model, history([(n % 20, n > 20) for n in range(60)]))
    whole, state, row = (
        advance(model, *blank(layout), layout.answers),
        blank(layout),
        part(layout.answers, 0, 1),
    )
    apply, predicted, kinds = prepared(model, row), [], []
    for at in range(60):
        for column, values in zip(row, part(layout.answers, at, at + 1), strict=True):
            column[:] = values
        outcome = apply(*state)
        predicted.append(outcome.predicted[0])
        kinds += outcome.events["kind"].tolist()
    assert predicted == whole.predicted.tolist()
    assert kinds == whole.events["kind"].tolist() != []


def test_more_events_than_one_buffer_holds_all_come_out():
    item = np.tile(np.arange(4, 20), (20_000, 1))
    events = run(Model(BANK), made.responses_of(BANK, item, item >= 0)).outcome.events
    assert (events["row"] // 16).tolist() == list(range(20_000))


@pytest.mark.parametrize(
    ("answers", "time", "attempt", "retry"),
    [
        ([(1, 0), (1, 1)], [0, 600], [0, 0], [False, True]),
        ([(1, 0), (1, 1)], [0, 601], [0, 2], [False, False]),
        ([(1, 0.5), (1, 0), (1, 1), (1, 1)], [np.nan] * 4, [0] * 4, [False, True, True, False]),
        ([(1, 0), (1, 1)], [0, 5], [1, 1], [False, False]),
        ([(1, 0), (2, 0), (1, 1)], [0, 5, 9], [0, 0, 0], [False, False, False]),
        ([(1, 1), (2, 0), (1, 1)], [0, 5, 9], [1, 1, 2], [False, False, True]),
        ([(1, 1)], [9999], [2], [True]),
    ],
)
def test_what_is_a_retry(answers, time, attempt, retry):
    outcome = run(Model(BANK), history(answers, time=time, attempt=attempt)).outcome
    assert outcome.retry.tolist() == retry
    assert outcome.answers.tolist() == np.cumsum(~outcome.retry).tolist()
    assert (outcome.mastery == outcome.before).tolist() == retry


def test_a_reversed_item_does_not_count():
    items = (msgspec.structs.replace(BANK.items[0], flags=("reversed",)), *BANK.items[1:])
    model = Model(Bank(items=items))
    with_it = run(model, history([(5, 1), (0, 0), (0, 1), (6, 1)])).outcome
    without = run(model, history([(5, 1), (6, 1)])).outcome
    assert with_it.mastery[-1] == without.mastery[-1]
    assert with_it.answers.tolist() == [1, 1, 1, 2]


def test_an_item_with_two_skills_updates_both_and_is_predicted_once():
    responses = history([(4, 1), (9, 0)])
    responses.labels[9] = Label(BANK.items[9].id, ("skill", "other", "other"))
    outcome = run(Model(STATIC), responses).outcome
    beliefs = PRIOR * CURVES[4] / (PRIOR @ CURVES[4]), PRIOR
    assert outcome.predicted[1] == pytest.approx(np.mean(beliefs @ CURVES[9]), abs=1e-6)
    assert outcome.answers.tolist() == [1, 2, 1]


def test_a_strong_learner_starts_higher_on_a_new_skill():
    model = Model(BANK)
    strong, weak = (run(model, history([(n, score) for n in range(20)])) for score in (1, 0))
    new = np.zeros(1, LEARNER)
    starts = [starting(model, each, 0) @ THETA for each in (weak.learners, new, strong.learners)]
    assert starts[0] < 0.4 < 0.6 < starts[2]
    assert starts[1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("bank", "spread"),
    [(BANK, stats.beta(2, 2)), (Bank(prior=STANDARD_NORMAL), stats.norm(0.5, 1 / 8))],
)
def test_a_skill_never_seen_is_summarised_as_the_prior(bank, spread):
    found = summarise(Model(bank), np.zeros(1, SKILL), np.zeros(1, int))
    expected = spread.mean(), spread.std(), *spread.ppf([0.05, 0.95])
    assert np.ravel(found[:4]) == pytest.approx(expected, abs=1e-3)
    assert not found.mastered_once[0]


@pytest.mark.parametrize("score", [0, 1])
def test_projection_only_forgets(score):
    model, rows = Model(BANK), np.zeros(1, int)
    found = run(model, history([(n, score) for n in range(20)], time=range(20)))
    stored = found.skills.tobytes()
    later = [project(model, found.learners, found.skills, rows, at) for at in (0, 1e5, 1e7, 1e9)]
    mastery = [summarise(model, skills, rows).mastery[0] for skills in later]
    assert mastery[0] == found.outcome.mastery[-1]
    assert (np.diff(mastery) < 0).all()
    assert found.skills.tobytes() == stored


def test_skills_come_from_the_catalogue_then_the_response_then_the_bank():
    model, item = Model(BANK), BANK.items[0].id
    assert skills_of(Label(item, ("own",)), {item: ("listed",)}, model) == ("listed",)
    assert skills_of(Label(item, ("own",)), {}, model) == ("own",)
    assert skills_of(Label(item, ()), {}, model) == ("skill",)
    assert skills_of(Label("new", ()), {}, model) == ("general",)
    catalogues = {item: ("x",)}, {}, {item: ("y",)}
    found = [lay_out(model, history([(0, 1)]), each).label_skills[0] for each in catalogues]
    assert found == [("x",), ("skill",), ("y",)]


chance, weight = st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([-1000.0, 0.0, 1000.0])
extreme_rates = st.builds(Rates, learn=chance, lapse=chance, forget=chance, drift=st.just(0.5))
extreme_feature = st.builds(
    Feature, low=weight, high=weight, direct=weight, hidden=st.tuples(weight)
)


@given(
    st.builds(
        Dynamics,
        rates=extreme_rates,
        overall=extreme_rates,
        jump=st.sampled_from([0.05, 10.0]),
        transfer=st.sampled_from([0.0, 0.98]),
        readout=st.builds(
            Readout,
            features=st.fixed_dictionaries({"ease": extreme_feature}),
            output=st.tuples(weight),
        ),
    ),
    st.sampled_from([0.05, 600.0]),
    st.sampled_from([0.0, 1.0]),
)
def test_no_bank_that_loads_gives_nan(dynamics, alpha, beta):
    items = tuple(Item(id=item.id, alpha=alpha, beta=beta) for item in BANK.items)
    outcome = run(Model(Bank(items=items, dynamics=dynamics)), untidy(400)).outcome
    assert np.isfinite(np.hstack([outcome.predicted, outcome.mastery, outcome.sd])).all()


def test_a_skill_that_a_fitted_bank_has_never_seen_starts_as_its_skills_do():
    items = tuple(Item(id=skill, alpha=2, beta=0.5, skills=(skill,)) for skill in "ab")
    populations = {"a": Prior("beta", 8, 2), "b": Prior("beta", 9, 1)}
    rules = Rules(skills={"ruled": SkillRules(min_answers=5)})
    model = Model(Bank(items=items, populations=populations), rules)
    known = (model.skills["prior"][[0, 1]] @ THETA).mean()
    for row in map(model.skill_row, ["new", "ruled"]):
        assert model.skills["prior"][row] @ THETA == pytest.approx(known, abs=0.01)
