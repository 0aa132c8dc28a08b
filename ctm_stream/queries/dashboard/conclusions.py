"""What a teacher should know about a class, from the engine's verdicts. Nothing here reads a store.

No conclusion names a learner on weaker evidence than an event would. Where the answers are too few
for a verdict, that is the conclusion.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from scipy.special import bdtrc

from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.filter.grid import DAY
from ctm_stream.model.rules import Rules
from ctm_stream.queries.dashboard.columns import Column
from ctm_stream.queries.dashboard.rows import MASTERED, NEEDS_HELP, Cell, Row, Verdict
from ctm_stream.queries.gains import ClassGain, CohortGains

WEAKEST = 3
_FEWEST_CLASS_ANSWERS = 30
"""Low figures alone are no ground for calling a skill weak until it has this many answers."""
_FEWEST_SHARING = 3
_BY_CHANCE = 0.1
_SOON = 7 * DAY
_UNDECIDED = frozenset({Verdict.TOO_FEW, Verdict.LEARNING})


class Prerequisite(Struct):
    skill: str
    learners: int


class WrongOption(Struct):
    item: str
    """Its name, if it has one."""
    option: str | None
    """None if its text is not known: a history keeps only a hash."""
    learners: int


class WeakSkill(Struct):
    skill: str
    reteach: list[str]
    """The learners who need help with it, from the lowest mastery."""
    low: int
    """How many others are below the struggling threshold, with too little evidence to be named."""
    prerequisite: Prerequisite | None = None
    wrong_option: WrongOption | None = None


class Needy(Struct):
    learner: str
    skills: list[str]
    """Those that they struggle with or have slipped on, from the lowest mastery."""
    guessing: list[str]


class Review(Struct):
    skill: str
    learners: list[str]
    """For whom it is due, from the longest overdue."""
    soon: int
    """For how many more it falls due within a week."""


class Conclusions(Struct):
    weakest: list[WeakSkill]
    too_few: list[str]
    """The skills on which most who began have too few answers for a verdict."""
    needy: list[Needy]
    judged: int
    """How many learners have a verdict on any skill."""
    not_begun: list[str]
    review: list[Review]
    next_due: int | None
    """The earliest due time that is still to come."""


class Choice(NamedTuple):
    """A wrong answer for which the chosen option is known."""

    learner: str
    item: str
    option: int


def _lowest_first(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: cell.mastery)


def _shared_prerequisite(
    rows: Sequence[Row], needs: Collection[str], rules: Rules
) -> Prerequisite | None:
    """The prerequisite on which most of these learners are low, if at least half of them are."""

    def is_low(cell: Cell) -> bool:
        if cell.verdict in NEEDS_HELP:
            return True
        enough = cell.answers >= rules.min_answers and cell.verdict not in MASTERED
        return enough and cell.mastery < 100 * rules.struggling_threshold

    low = Counter(c.skill for row in rows for c in row.cells if c.skill in needs and is_low(c))
    for skill, learners in low.most_common(1):
        if 2 * learners >= len(rows) and learners >= min(2, len(rows)):
            return Prerequisite(skill, learners)
    return None


def shared_choice(
    choices: Iterable[Choice], reteach: Collection[str]
) -> tuple[str, int, int] | None:
    """The item and wrong option that most of `reteach` chose, and how many of them did.

    `choices` are on one skill, by these learners and their classmates. Among many items, some
    agree by chance. So the option must draw more of the item's wrong answers than would happen on
    any item, nine times in ten, if wrong options were picked at random.
    """
    first = {(each.learner, each.item): each for each in reversed([*choices])}.values()
    wrong = Counter(each.item for each in first)
    drawn = Counter((each.item, each.option) for each in first)
    tried = sum(learners >= _FEWEST_SHARING for learners in wrong.values())
    # How many wrong options the items have is not known. Too low a guess only hides a finding.
    options = 3 if max(Counter(item for item, _ in drawn).values(), default=0) >= 3 else 2
    theirs = Counter((each.item, each.option) for each in first if each.learner in reteach)
    for (item, option), chose in theirs.most_common():
        if chose < max(_FEWEST_SHARING, len(reteach) / 3):
            break
        by_chance = bdtrc(drawn[item, option] - 1, wrong[item], 1 / options)
        if tried * options * by_chance <= _BY_CHANCE:
            return item, option, chose
    return None


def _weakest(
    rows: Sequence[Row], columns: Sequence[Column], curriculum: Curriculum, rules: Rules
) -> list[WeakSkill]:
    """Those that most learners need help with. One who is only low counts as a quarter.

    So a skill on which a whole class looks low is not lost because each gave only two answers.
    """
    bar = 100 * rules.struggling_threshold
    low = Counter(
        [c.skill for row in rows for c in row.cells if c.mastery < bar and c.verdict in _UNDECIDED]
    )

    def is_weak(column: Column) -> bool:
        many_low = column.answers >= _FEWEST_CLASS_ANSWERS and 3 * low[column.skill] >= column.begun
        return column.need_help > 0 or many_low

    def weak_skill(skill: str) -> WeakSkill:
        needy = [
            (cell.mastery, row)
            for row in rows
            for cell in row.cells
            if cell.skill == skill and cell.verdict in NEEDS_HELP
        ]
        reteach = [row for _, row in sorted(needy, key=lambda pair: pair[0])]
        shared = _shared_prerequisite(reteach, set(curriculum.needs.get(skill, ())), rules)
        return WeakSkill(skill, [row.learner for row in reteach], low[skill], shared)

    ranked = sorted(
        filter(is_weak, columns), key=lambda c: (-c.need_help - low[c.skill] / 4, c.mean)
    )
    return [weak_skill(column.skill) for column in ranked[:WEAKEST]]


def _needy(rows: Sequence[Row]) -> list[Needy]:
    """Rapid guessers first, since their figures say too little. Then by how many skills."""
    found = [(row, _lowest_first(c for c in row.cells if c.verdict in NEEDS_HELP)) for row in rows]
    ranked = sorted(
        ((row, cells) for row, cells in found if cells or row.guessing),
        key=lambda pair: (not pair[0].guessing, -len(pair[1]), [c.mastery for c in pair[1]]),
    )
    return [Needy(row.learner, [c.skill for c in cells], row.guessing) for row, cells in ranked]


def _reviews(rows: Sequence[Row], now: float) -> tuple[list[Review], int | None]:
    """The skills that are due for the most learners first, and the next due time."""
    dated = sorted((c.due, c.skill, row.learner) for row in rows for c in row.cells if c.due)
    reviews: dict[str, Review] = {}
    for due, skill, learner in dated:
        if due <= now + _SOON:
            review = reviews.setdefault(skill, Review(skill, [], 0))
            if due <= now:
                review.learners.append(learner)
            else:
                review.soon += 1
    ranked = sorted(reviews.values(), key=lambda each: (-len(each.learners), -each.soon))
    return ranked, next((due for due, _, _ in dated if due > now), None)


def conclude(
    rows: Sequence[Row], columns: Sequence[Column], curriculum: Curriculum, rules: Rules, now: float
) -> Conclusions:
    review, next_due = _reviews(rows, now)
    return Conclusions(
        weakest=_weakest(rows, columns, curriculum, rules),
        too_few=[each.skill for each in columns if 2 * each.too_few > each.begun],
        needy=_needy(rows),
        judged=sum(any(cell.verdict != Verdict.TOO_FEW for cell in row.cells) for row in rows),
        not_begun=[row.learner for row in rows if not (row.cells or row.guessing)],
        review=review,
        next_due=next_due,
    )


class Gain(Struct):
    """In points. `lower` and `upper` hold 90%."""

    skill: str | None
    change: Literal["rose", "fell", "unclear"]
    gain: int
    lower: int
    upper: int
    learners: int


class Gained(Struct):
    overall: Gain | None
    """None if nobody has answers enough in the period to show a change."""
    skills: list[Gain]
    """Those that clearly rose or fell, from the largest rise."""


def _gain(row: ClassGain) -> Gain:
    gain, lower, upper = (round(100 * share) for share in (row.gain, row.lower, row.upper))
    change: Literal["rose", "fell", "unclear"]
    change = "rose" if row.lower > 0 else "fell" if row.upper < 0 else "unclear"
    return Gain(row.skill, change, gain, lower, upper, row.learners)


def gained(gains: CohortGains) -> Gained:
    """A change is clear when its 90% interval leaves out zero.

    No learner is named, since in a class of 30 one or two would pass that test by chance.
    """
    by_class = sorted(map(_gain, gains.class_gains), key=lambda each: -each.gain)
    return Gained(
        overall=next((each for each in by_class if each.skill is None), None),
        skills=[each for each in by_class if each.skill is not None and each.change != "unclear"],
    )
