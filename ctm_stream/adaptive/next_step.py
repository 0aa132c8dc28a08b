"""Which skill comes next, in practice and in a placement test, and why."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ctm_stream.adaptive.plan import Planner, Run
from ctm_stream.model.filter.known_before import FIRST_ANSWERS
from ctm_stream.model.knowledge.frontier import worth_asking
from ctm_stream.numerics.arrays import Bools

_RIGHT_TO_PASS = 2
"""Right answers in a row that end a check of a presumed prerequisite. A mastered one needs one."""


class Step(NamedTuple):
    skill: str
    why: str
    taught: Callable[[str], bool]
    """Whether an item may need this other skill as well."""


def practice(planner: Planner, has_items: Bools, *, extra: bool = True) -> Iterator[Step]:
    """From the best skill down. The first that has an item to offer is taken.

    Items whose other skills are all met come first, then those that need another ready skill.
    With `extra`, the skills that are met come last.
    """
    graph, among = planner.graph, planner.graph.among
    for taught in among(planner.met), among(planner.met | planner.ready):
        for place, why in _choices(planner):
            if has_items[place]:
                yield Step(graph.skills[place], why, taught)

    passable = _passable(planner, has_items)
    for place in planner.in_order(planner.blocked & ~planner.lacking(passable) & has_items):
        lacks = planner.names(planner.missing(place))
        why = f"{graph.name(place)} is next. It builds on {lacks}, for which there are no items."
        yield Step(graph.skills[place], why, among(passable | planner.ready))

    behind = np.flatnonzero(planner.met & planner.wanted & has_items & extra)
    for place in behind[np.argsort(planner.known[behind], kind="stable")].tolist():
        why = f"Nothing new can be offered, so this is extra practice on {graph.name(place)}."
        yield Step(graph.skills[place], why, among(planner.met))


def _passable(planner: Planner, has_items: Bools) -> Bools:
    """The skills that are met, or cannot be practised here and wait for none that can."""
    passable: Bools = planner.met.copy()
    for place in np.flatnonzero(~has_items & ~planner.met).tolist():
        passable[place] = passable[planner.graph.needs[place]].all()
    return passable


def _choices(planner: Planner) -> Iterator[tuple[int, str]]:
    if planner.runs and planner.wanted[planner.runs[0].place]:
        yield from _after(planner, *planner.runs[:2])
    for place in planner.overdue():
        yield place, planner.why(place)
    for place in planner.in_order(planner.ready):
        stuck = any(run.place == place and planner.is_stuck(run) for run in planner.runs[:1])
        help_wanted = " It is proving hard and nothing else is ready, so a teacher's help is due."
        yield place, planner.why(place) + help_wanted * stuck


def _after(planner: Planner, run: Run, before: Run | None = None) -> Iterator[tuple[int, str]]:
    """What follows from the latest run: staying with its skill, going back, or returning."""
    graph, place = planner.graph, run.place
    name = graph.name(place)
    if planner.blocked[place] or (planner.is_stuck(run) and not planner.mastered[place]):
        trouble = "is proving hard" if planner.streak[place] < 0 else "is not within reach yet"
        for other in _suspects(planner, place):
            likeliest = "the earlier skill that is most likely to be missing"
            yield other, f"{name} {trouble}, so go back to {graph.name(other)}, {likeliest}."
    elif planner.ready[place]:
        yield place, f"Stay with {name}: it is not mastered yet."
    elif not planner.is_stuck(run):
        sent_back = before and planner.is_stuck(before) and place in graph.needs[before.place]
        needed = _RIGHT_TO_PASS if sent_back and planner.presumed[place] else 1
        if min(run.length, planner.streak[place]) < needed:
            yield place, f"Stay with {name}, to make sure that it is still secure."
        elif before and sent_back and planner.ready[before.place]:
            yield before.place, f"{name} is secure, so return to {graph.name(before.place)}."


def _suspects(planner: Planner, place: int) -> list[int]:
    """The earlier skills to go back to, from the one that is least likely to be known."""
    graph = planner.graph
    earlier = graph.needs[place]
    if planner.blocked[place]:
        earlier = [other for other in graph.ancestors([place]) if planner.ready[other]]
    return sorted(earlier, key=planner.known.__getitem__)


def placement(planner: Planner, has_items: Bools) -> Iterator[Step]:
    """The skills from the one whose answer would say most about all the others."""
    graph = planner.graph
    is_spent = planner.answers >= FIRST_ANSWERS  # Later answers say nothing of other skills.
    order = np.lexsort((-worth_asking(graph, planner.frontier), is_spent))
    for place in order[(planner.wanted & has_items)[order]].tolist():
        why = f"An answer on {graph.name(place)} says most about what is known already."
        yield Step(graph.skills[place], why, lambda _: True)
