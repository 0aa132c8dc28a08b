"""Takes the answers that an import brought out of learners' records."""

from collections.abc import Mapping

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.ordering import place_in_time
from ctm_stream.scoring.overturned import Before, overturned
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.rescoring import catch_up
from ctm_stream.state import hash_pages, history, keys, lists, profiles
from ctm_stream.state.counted_ids import CountedIds
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.profiles import Profile
from ctm_stream.state.transaction import Transaction


def undo(
    transaction: Transaction,
    scoring: Scoring,
    number: int,
    offsets: Mapping[bytes, int],
    received: float,
) -> dict[bytes, list[Event]]:
    """Undoes an import for some learners. `offsets` says where each one's instruction stood.

    Returns the new events of each learner who had answers from it: those of the history that is
    left, and a decline for each mastery that is gone.
    """
    loaded = zip(offsets, profiles.load(transaction, [*offsets]), strict=True)
    own = {learner: profile for learner, profile in loaded if number in profile.imports}
    if not own:
        return {}
    heads = Heads.open(transaction, [*own])
    catch_up(transaction, scoring, heads)
    before = Before.of(transaction, heads)
    stored = history.read(transaction, heads)
    undone = stored.answers["ctm_import"] == number
    cuts = stored.learner[undone].searchsorted(np.arange(1, len(own)))
    undone_offsets = np.split(stored.answers["offset"][undone], cuts)
    _replace_histories(transaction, heads, stored.take(np.flatnonzero(~undone)))
    requests = [Request(slot, received, backfill=True) for slot in range(len(own))]
    events: dict[bytes, list[Event]] = {learner: [] for learner in own}
    for slot, event in replay(transaction, scoring, heads, requests).events:
        events[heads.names[slot]].append(event)
    times = dict.fromkeys(own, received)
    for learner, event in overturned(transaction, scoring.model, before, times, backfill=True):
        events[learner].append(event)

    heads.rows["cohort"] = 0
    for slot, (learner, profile) in enumerate(own.items()):
        profile.offsets += [*undone_offsets[slot].tolist(), offsets[learner]]
        lists.remove(transaction, keys.imported(number), profile.imports.pop(number))
        _leave_cohorts(transaction, profile, number)
        if heads.rows["count"][slot]:
            continue
        transaction.put(keys.events(learner), None)
        if profile.place is not None and not profile.cohorts and profile.name is None:
            lists.remove(transaction, keys.LEARNERS, profile.place)
            # As after an early correction, the profile stays for an erasure to find the entries.
            profile.place = None
            heads.rows["listed"][slot], heads.rows["corrected"][slot] = False, True
    profiles.save(transaction, own)
    heads.save(transaction)
    return events


def _leave_cohorts(transaction: Transaction, profile: Profile, number: int) -> None:
    for cohort, imports in [*profile.by_imports.items()]:
        if number in imports:
            imports.remove(number)
        if not imports:
            del profile.by_imports[cohort]
            lists.remove(transaction, keys.members(cohort), profile.cohorts.pop(cohort))


def _replace_histories(transaction: Transaction, heads: Heads, kept: History) -> None:
    """Stores these answers, and their ids, as if no others had ever arrived."""
    for slot in range(len(heads.names)):
        transaction.delete(history.chunk_keys(heads, slot))
    hash_pages.clear(transaction, hash_pages.IDS, heads, np.arange(len(heads.names)))
    heads.rows["tail"] = np.zeros_like(heads.rows["tail"])
    heads.rows["count"] = 0
    answers, latest = kept.answers, np.full(len(heads.names), -np.inf)
    if len(answers):
        time = np.where(answers["timed"], answers["clock"], np.nan)
        answers["clock"], _ = place_in_time(latest, kept.learner, time)
        CountedIds(transaction, heads, kept.learner, answers["id"]).add(np.arange(len(answers)))
        history.append(transaction, heads, kept.learner, answers)
    heads.rows["latest"] = latest
