"""Brings the cohorts into line with a OneRoster package. It never erases anything."""

from msgspec.structs import asdict, replace

from ctm_stream.control import cohorts
from ctm_stream.control.cohorts import Details
from ctm_stream.formats.oneroster import OneRoster
from ctm_stream.imports.rosters import RosterChange, change_roster
from ctm_stream.ingest.sender import Sender
from ctm_stream.messages.incoming import Enrol
from ctm_stream.queries.cohorts import enrolled, members
from ctm_stream.queries.reading import Reading


class OneRosterChange(RosterChange, kw_only=True):
    archived: list[str]
    """The cohorts whose classes the package deleted, or no longer lists."""


async def load_oneroster(
    sender: Sender, reading: Reading, package: OneRoster, *, dry_run: bool
) -> OneRosterChange:
    entries = [
        *await _from_users(reading, package),
        *(Enrol(each.learner, each.cohort, member=False) for each in package.leavers),
        *(Enrol(each.learner, each.cohort, name=each.name) for each in package.members),
    ]
    doubts = await _doubts(reading, package)
    change = await change_roster(sender, reading, entries, whole=package.whole, dry_run=dry_run)
    await sender.control.refresh()
    before = cohorts.all_details(sender.control)
    after = _details(package, before)
    if not dry_run:
        await cohorts.save(sender.control, after)
    archived = [c for c, new in after.items() if new.archived > before.get(c, Details()).archived]
    change.notes += package.notes + doubts
    return OneRosterChange(**asdict(change), archived=sorted(archived))


async def _doubts(reading: Reading, package: OneRoster) -> list[str]:
    """Under the wrong column's ids, classes fill with learners who will never have an answer."""
    found = await enrolled(reading, {each.learner for each in package.members})
    if not found or any(each.is_known for each in found.values()):
        return []
    return [
        f"None of these students is known here yet. Their ids are like {min(found)!r}, and those "
        f"of the learners here like {known!r}. If they should match, choose another column of "
        "users.csv as the learner id."
        for known in (await members(reading, None, None, 1))[0]
    ]


async def _from_users(reading: Reading, package: OneRoster) -> list[Enrol]:
    """What users.csv alone changes: a deleted user leaves every cohort, and a name is updated."""
    placed = {each.learner for each in package.members}
    users = {u.learner: u for u in package.users if u.learner and u.learner not in placed}
    deleted_classes = {each.id for each in package.classes if each.deleted}
    entries = []
    for learner, now in (await enrolled(reading, users)).items():
        user = users[learner]
        if user.deleted:
            entries += [
                Enrol(learner, cohort, member=False)
                for cohort in now.cohorts
                if cohort not in deleted_classes
            ]
        elif user.name not in (None, now.name):
            # A name travels with an enrolment, so this repeats one that is not being replaced.
            kept = [cohort for cohort in now.cohorts if cohort not in package.whole]
            entries += [Enrol(learner, cohort, name=user.name) for cohort in kept[:1]]
    return entries


def _details(package: OneRoster, before: dict[str, Details]) -> dict[str, Details]:
    """Each class's title and whether it is archived. A package speaks for its own schools alone."""
    schools = {each.school for each in package.classes if each.school and package.lists_every_class}
    after = {cohort: _dropped(old) for cohort, old in before.items() if old.school in schools}
    for each in package.classes:
        old = before.get(each.id, Details())
        new = replace(old, name=each.title or old.name, school=each.school or old.school)
        if each.deleted:
            new = _dropped(new)
        elif new.dropped:
            new = replace(new, archived=False, dropped=False)
        after[each.id] = new
    return after


def _dropped(old: Details) -> Details:
    return old if old.archived else replace(old, archived=True, dropped=True)
