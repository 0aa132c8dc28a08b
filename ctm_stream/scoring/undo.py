"""Takes the answers that an import brought out of a learner's records."""

import numpy as np

from ctm_stream.messages.outgoing import Event
from ctm_stream.scoring.compiled import Scoring
from ctm_stream.scoring.ordering import place_in_time
from ctm_stream.scoring.replay import Request, replay
from ctm_stream.scoring.rescoring import catch_up
from ctm_stream.state import hash_pages, history, keys, lists, profiles
from ctm_stream.state.heads import Heads
from ctm_stream.state.history import History
from ctm_stream.state.profiles import Profile
from ctm_stream.state.transaction import Transaction


def undo(
    transaction: Transaction,
    scoring: Scoring,
    learner: bytes,
    number: int,
    offset: int,
    received: float,
) -> list[Event] | None:
    """Returns the events of the history that is left. None if the import brought them nothing.

    `offset` and `received` are the instruction's.
    """
    (profile,) = profiles.load(transaction, [learner])
    if number not in profile.imports:
        return None
    head = Heads.open(transaction, [learner])
    catch_up(transaction, scoring, head)
    stored = history.read(transaction, head)
    undone = stored.answers["ctm_import"] == number
    profile.offsets += [*stored.answers["offset"][undone].tolist(), offset]
    lists.remove(transaction, keys.imported(number), profile.imports.pop(number))
    _leave_cohorts(transaction, profile, number)
    head.rows["cohort"] = 0
    _replace_history(transaction, head, stored.take(np.flatnonzero(~undone)))
    events = replay(transaction, scoring, head, [Request(0, received, backfill=True)]).events

    if undone.all():
        transaction.put(keys.events(learner), None)
        if profile.place is not None and not profile.cohorts and profile.name is None:
            lists.remove(transaction, keys.LEARNERS, profile.place)
            # As after an early correction, the profile stays for an erasure to find the entries.
            profile.place, head.rows["listed"], head.rows["corrected"] = None, False, True
    profiles.save(transaction, {learner: profile})
    head.save(transaction)
    return [event for _, event in events]


def _leave_cohorts(transaction: Transaction, profile: Profile, number: int) -> None:
    for cohort, imports in [*profile.by_imports.items()]:
        if number in imports:
            imports.remove(number)
        if not imports:
            del profile.by_imports[cohort]
            lists.remove(transaction, keys.members(cohort), profile.cohorts.pop(cohort))


def _replace_history(transaction: Transaction, head: Heads, kept: History) -> None:
    """Stores these answers, and their ids, as if no others had ever arrived."""
    transaction.delete([*history.chunk_keys(head, 0), *hash_pages.IDS.page_keys(head, 0)])
    head.rows["tail"] = np.zeros_like(head.rows["tail"])
    head.rows["count"] = head.rows["id_level"] = 0
    answers, latest = kept.answers, np.array([-np.inf])
    if len(answers):
        time = np.where(answers["timed"], answers["clock"], np.nan)
        answers["clock"], _ = place_in_time(latest, kept.learner, time)
        hash_pages.make_room(transaction, hash_pages.IDS, head, np.array([len(answers)]))
        hash_pages.Slots(transaction, hash_pages.IDS, head, kept.learner, answers["id"]).save()
        history.append(transaction, head, kept.learner, answers)
    head.rows["latest"] = latest
