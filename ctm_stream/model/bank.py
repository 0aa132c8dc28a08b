"""A bank: the items' parameters, and all else that calibration learns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, compress, count, repeat
from operator import is_not
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from ctm_stream.model.curriculum import Curriculum
from ctm_stream.model.dynamics import Dynamics, Rates, Spacing
from ctm_stream.model.logistic import Four, from_logistic, to_logistic

ModelName: TypeAlias = Literal["1p", "2p", "3p", "4p", "rasch", "1pl", "2pl", "3pl", "3plu", "4pl"]

LOGISTIC_MODELS = frozenset({"rasch", "1pl", "2pl", "3pl", "3plu", "4pl"})
CTM_NAMES = ("alpha", "beta", "gamma", "delta")
LOGISTIC_NAMES = ("a", "b", "c", "d")
MOST_LEVELS = 7
"""Of a graded item. Marks out of more than 6 are a partial score."""
MOST_NEEDS = 8
"""Of a skill's prerequisites, so many can bear on where a learner starts on it."""

UNCALIBRATED = "uncalibrated"
REVERSED = "reversed"
ALL_RIGHT = "all_right"
ALL_WRONG = "all_wrong"
FEW_ANSWERS = "few_answers"
WEAK = "weak"


def parameter_names(model: str) -> tuple[str, ...]:
    return LOGISTIC_NAMES if model in LOGISTIC_MODELS else CTM_NAMES


def mean_location(steps: Sequence[float]) -> float:
    return math.fsum(steps) / len(steps)


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """One item, always in the CTM's parameters: a logistic item is converted exactly."""

    id: str
    alpha: float
    beta: float
    gamma: float = 0.0
    delta: float = 1.0
    skills: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    answers: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    """How many answers it was fitted to; None where the parameters were given."""
    logistic: Four | None = None
    """The (a, b, c, d) that it was converted from, kept because converting back would round."""
    errors: Four | None = None
    """Standard errors of (α, β, γ, δ), or of (a, b, c, d) in a logistic bank; 0 where fixed."""
    steps: tuple[float, ...] = ()
    """Of a graded item: the location of "this level or more", for each level above 0, in order.

    They are values of β, or of b in a logistic bank, and the item's own location is their mean.
    """
    step_errors: tuple[float, ...] = ()
    dispersion: float = 1.0
    """The variance of its partial scores, as a share of a right-or-wrong answer's."""
    is_family: bool = False
    """Whether it is a template, of which each learner is to get a new variant."""

    @property
    def parameters(self) -> Four:
        return self.alpha, self.beta, self.gamma, self.delta


class _Indexed(tuple[Item, ...]):
    """Items that `with_items` made, with what saves a later reader from going through them all."""

    identity: object
    base: object
    """The `identity` of the items that they were made from, if those had any."""
    base_places: Mapping[str, int]
    given: dict[str, int]
    """The places of those that were put in."""

    @cached_property
    def places(self) -> Mapping[str, int]:
        return {**self.base_places, **self.given}


class Prior(msgspec.Struct, frozen=True):
    """Where learners start: Beta(first, second) on θ, or Normal(mean, SD) on [−R, R]."""

    kind: Literal["beta", "normal"] = "beta"
    first: float = 2.0
    second: float = 2.0


STANDARD_NORMAL = Prior("normal", 0.0, 1.0)


class Fit(msgspec.Struct, frozen=True, kw_only=True):
    """How the calibration that made a bank ended."""

    method: str
    converged: bool
    rounds: int
    log_likelihood: float
    learners: int
    responses: int


Weight: TypeAlias = Annotated[float, msgspec.Meta(ge=-100, le=100)]


class Prerequisites(msgspec.Struct, frozen=True, kw_only=True):
    """How far answers on a skill's prerequisites bear on where a learner starts on it.

    Of the prerequisites that they have answered on, let m be the lowest mastery, and l the lowest
    mean lead: their score less a typical learner's on the same items. Their prior on the new skill
    is multiplied by exp(θ · (base + mastery · (m − 1/2) + lead · l)), and scaled to sum to 1.
    """

    needs: dict[str, Annotated[tuple[str, ...], msgspec.Meta(max_length=MOST_NEEDS)]] = {}
    """Each skill's prerequisites when the weights were fitted."""
    base: Weight = 0.0
    mastery: Weight = 0.0
    lead: Weight = 0.0

    def in_force(self, curriculum: Curriculum) -> dict[str, tuple[str, ...]]:
        """The prerequisites that the curriculum still has. A new one waits for a calibration."""
        kept = {
            skill: tuple(other for other in needs if other in curriculum.needs.get(skill, ()))
            for skill, needs in self.needs.items()
        }
        return {skill: needs for skill, needs in kept.items() if needs}


class Bank(msgspec.Struct, frozen=True, kw_only=True):
    """An immutable calibration. Version 0 is the empty bank, which scores from priors."""

    items: tuple[Item, ...] = ()
    version: int = 1
    model: ModelName = "4p"
    static: bool = False
    """One sitting: no learning between answers."""
    prior: Prior = Prior()
    half_range: float = 4.0
    """R: a logistic bank's abilities from −R to R are mastery from 0 to 1."""
    dynamics: Dynamics = msgspec.field(default_factory=Dynamics)
    fit: Fit | None = None
    populations: dict[str, Prior] = {}
    """Where learners start on each skill, in place of `prior`. An absolute scale needs these."""
    prerequisite_leak: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.03
    """In plans, a missing prerequisite cuts a newcomer's chance of knowing a skill to this share.

    At 1, prerequisites are no evidence.
    """
    prerequisites: Prerequisites = msgspec.field(default_factory=Prerequisites)

    def prior_of(self, skill: str) -> Prior:
        return self.populations.get(skill, self.prior)

    def __repr__(self) -> str:
        kind = "one sitting" if self.static else "with learning"
        return f"Bank({len(self.items):,} items, {self.model}, {kind}, version {self.version})"

    @property
    def is_logistic(self) -> bool:
        return self.model in LOGISTIC_MODELS

    @property
    def places(self) -> Mapping[str, int]:
        """Each item's index, by its id. A bank from a file or from `with_items` keeps them."""
        if isinstance(self.items, _Indexed):
            return self.items.places
        return {item.id: place for place, item in enumerate(self.items)}

    def with_items(self, items: Iterable[Item]) -> "Bank":
        """Each takes the place of the item with its id, or else comes after the others."""
        known, given = self.places, {item.id: item for item in items}
        places = {name: known[name] for name in given if name in known}
        added = tuple([item for name, item in given.items() if name not in places])
        kept = self.items
        if places:
            in_place = [*kept]
            for name, place in places.items():
                in_place[place] = given[name]
            kept = tuple(in_place)
        places.update((item.id, place) for place, item in enumerate(added, len(kept)))
        made = _Indexed(kept + added)
        made.base_places, made.given = known, places
        made.identity, made.base = object(), getattr(self.items, "identity", None)
        return msgspec.structs.replace(self, items=made)

    def changed_places(self, earlier: "Bank") -> list[int] | None:
        """Those of its new and changed items. None if an earlier item has left its place."""
        old, new = earlier.items, self.items
        if old is new:
            return []
        if isinstance(old, _Indexed) and isinstance(new, _Indexed) and new.base is old.identity:
            others: Iterable[int] = sorted(new.given.values())
        else:
            others = compress(count(), map(is_not, new, chain(old, repeat(None))))
        places = [place for place in others if place >= len(old) or new[place] != old[place]]
        has_moved = any(new[place].id != old[place].id for place in places if place < len(old))
        return None if has_moved or len(new) < len(old) else places

    def items_after(self, earlier: "Bank") -> tuple[Item, ...] | None:
        """None unless its items begin with all those of `earlier`, unchanged."""
        added, places = self.items[len(earlier.items) :], self.changed_places(earlier)
        return added if places is not None and len(places) == len(added) else None

    def has_settings_of(self, other: "Bank") -> bool:
        """Whether they differ in nothing but their items and versions."""
        return msgspec.structs.replace(self, items=other.items, version=other.version) == other

    def item_from(self, values: Four, **fields: Any) -> Item:
        """An item for this bank from (α, β, γ, δ) or, if the bank is logistic, (a, b, c, d)."""
        slope, location, lower, upper = values
        if steps := fields.get("steps"):
            location = mean_location(steps)
        own = slope, location, lower, upper
        given = own if self.is_logistic else None
        alpha, beta, gamma, delta = from_logistic(given, self.half_range) if given else own
        return Item(alpha=alpha, beta=beta, gamma=gamma, delta=delta, logistic=given, **fields)

    def values_of(self, item: Item) -> Four:
        """The inverse of `item_from`."""
        if not self.is_logistic:
            return item.parameters
        if item.logistic and from_logistic(item.logistic, self.half_range) == item.parameters:
            return item.logistic
        return to_logistic(item.parameters, self.half_range)


EMPTY_BANK = Bank(
    version=0,
    dynamics=Dynamics(
        rates=Rates(study=0.07),
        shares_blame=True,
        overlap=0.25,
        time_step=3600.0,
        days_between_sittings=30.0,
        spacing=Spacing(growth=0.3, damping=0.1, kept=0.7),
    ),
)
