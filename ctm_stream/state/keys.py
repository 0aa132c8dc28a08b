"""Every key in a partition.

A key is a letter, then fixed fields, then users' text. The text always comes last and is never
split, so no id can pass for another. A tenant's keys end with its name: see messages/tenants.py.
"""

from collections.abc import Iterable, Sequence
from operator import add

from ctm_stream.messages.tenants import MARK, full_name
from ctm_stream.numerics.arrays import Ints

SNAPSHOT = b"M"
"""The activation number that the partition scores with."""

SWEEP = b"W"
"""How far the sweep that brings learners up to date has come."""

IDS, ITEMS, LABEL, ERASED = b"I", b"J", b"N", b"Z"
LEARNERS, COHORTS, LABELS = b"learners", b"cohorts", b"labels"
OPERATORS_LABELS = LABELS + MARK
"""Under this name a tenant reads the operator's list, which has the labels common to all."""
TENANTS = b"tenants"
"""The list of those that have had a learner in the partition, but for the operator."""


def in_tenant(wanted: Iterable[bytes], ending: bytes) -> list[bytes]:
    """The keys with a tenant's suffix. The snapshot's number and the labels are everyone's."""
    return [
        key.removesuffix(MARK)
        if key == SNAPSHOT or key.startswith(LABEL) or key.endswith(OPERATORS_LABELS)
        else key + ending
        for key in wanted
    ]


def joined(
    prefixes: Sequence[bytes], which: Ints, learners: Sequence[bytes], who: Ints
) -> list[bytes]:
    """Many keys at once: each `prefixes[which] + learners[who]`."""
    firsts, lasts = (
        map(prefixes.__getitem__, which.tolist()),
        map(learners.__getitem__, who.tolist()),
    )
    return [*map(add, firsts, lasts)]


def learner_of(key: bytes) -> bytes:
    """Whose record a learner's key names. Where it has fields, the first colon ends them."""
    return key.partition(b":")[2] if key[0] in b"SIJH" else key[1:]


def head(learner: bytes) -> bytes:
    return b"L" + learner


def heads(learners: Iterable[bytes]) -> list[bytes]:
    return [*map(head(b"").__add__, learners)]


def skill(skill_key: int, learner: bytes = b"") -> bytes:
    """With no learner, the prefix of this skill's keys."""
    return b"S%x:%b" % (skill_key, learner)


def skill_names(learner: bytes) -> bytes:
    return b"K" + learner


def page(table: bytes, number: int, learner: bytes = b"") -> bytes:
    return b"%b%d:%b" % (table, number, learner)


def first_records(learner: bytes, skill_keys: Iterable[int]) -> list[bytes]:
    """All that an answer on these skills reads of a learner with a short history."""
    own = [head(learner), skill_names(learner), page(IDS, 0, learner), page(ITEMS, 0, learner)]
    return own + [skill(key, learner) for key in skill_keys]


def chunk(number: int, learner: bytes) -> bytes:
    return b"H%d:%b" % (number, learner)


def checkpoint(learner: bytes) -> bytes:
    return b"C" + learner


def corrections(learner: bytes) -> bytes:
    return b"R" + learner


def events(learner: bytes) -> bytes:
    return b"E" + learner


def profile(learner: bytes) -> bytes:
    return b"P" + learner


def label(label_key: int) -> bytes:
    return b"%b%x" % (LABEL, label_key)


def statement(id_key: int) -> bytes:
    """Whose response a statement is."""
    return b"X%x" % id_key


def voided_statement(id_key: int) -> bytes:
    return b"V%x" % id_key


def erased(digest: str) -> bytes:
    hashed, _, tenant = digest.partition("/")
    return ERASED + full_name(hashed, tenant)


def members(cohort: str) -> bytes:
    """The name of a cohort's list, beside LEARNERS, COHORTS and LABELS."""
    return b"cohort:" + cohort.encode()


def imported(number: int) -> bytes:
    """The name of the list of learners who have answers from an import."""
    return b"import:%x" % number


def list_length(name: bytes) -> bytes:
    return b"D" + name


def list_page(number: int, name: bytes) -> bytes:
    return b"G%d:%b" % (number, name)
