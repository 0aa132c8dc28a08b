"""The records of `ctm.scores`. Each is immutable, and replay writes the same bytes again."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Struct

from ctm_stream.errors import StateError
from ctm_stream.messages.convert import converted
from ctm_stream.messages.incoming import Response
from ctm_stream.messages.tenants import MARK, quoted

LEDGER_FORMAT = 1


class SkillScore(Struct, gc=False):
    """What one response did to one skill."""

    skill: str
    before: float
    mastery: float
    sd: float
    answers: int


class _Owned(Struct, gc=False, tag_field="kind", omit_defaults=True, kw_only=True):
    tenant: str | None = None


class _Entry(_Owned):
    format: int
    offset: int
    """Where its cause stood in this partition of `ctm.responses`. Entries apply in this order."""
    received: float
    """That record's timestamp, in Unix seconds."""
    snapshot: int


class Score(_Entry, tag="score"):
    """A response that counted, with its feedback. Fields are copied from `Response` by name."""

    bank_version: int
    learner: str
    item: str
    score: float
    id: str
    predicted: float
    skills: list[SkillScore]
    time: float | None = None
    """As sent. `received` tells whether it was too far ahead to be used."""
    cohort: str | None = None
    sitting: str | None = None
    attempt: int | None = None
    retry: bool = False
    late: bool = False
    backfill: bool = False
    ctm_statement: bool = msgspec.field(default=False, name="statement")
    ctm_import: int = msgspec.field(default=0, name="import")
    choice: str | None = None
    hints: int | None = None
    seconds: float | None = None
    rapid: bool = False
    family: str | None = None
    """As it was scored, so the catalogue may have given it."""
    replay: int | None = None
    """Late answers of one learner that have the same number here shared one replay."""


class Correction(_Entry, tag="correction"):
    """A regrade, or with no score a void. With no learner it voids a statement."""

    id: str
    score: float | None
    learner: str | None
    replay: int | None = None
    """Corrections that have the same number here were applied together."""


class RegradedAt(_Entry, tag="regrade_at"):
    """A regrade of the answer with this item and time. `id` is what brought the new score."""

    learner: str
    id: str
    score: float
    item: str
    time: float
    id_key: int
    """The 64-bit hash of the regraded answer's id."""


class Remarked(_Entry, tag="remark"):
    """A regrade of an answer to this item, under a corrected key."""

    learner: str
    item: str
    id_key: int
    """The 64-bit hash of the answer's id."""
    score: float


class Undone(_Entry, tag="undo"):
    """The learner's earlier entries with this `import` no longer count."""

    learner: str
    ctm_import: int = msgspec.field(name="import")


class Enrolment(_Entry, tag="enrolment"):
    learner: str
    cohort: str
    member: bool
    name: str | None


class Erasure(_Entry, tag="erasure"):
    """Covers every entry with a lower offset whose learner has this digest."""

    digest: str
    until: float
    """Responses timed up to here stay out, should they be sent again."""
    ahead: tuple[int, ...] = ()
    """So do those with these hashes of their ids, which a fast clock had timed later."""


Entry: TypeAlias = Score | Correction | RegradedAt | Remarked | Undone | Enrolment | Erasure

_decode = msgspec.json.Decoder(Entry).decode


def decode_entries(values: Iterable[bytes]) -> list[Entry]:
    try:
        entries: list[Entry] = [*map(_decode, values)]
    except msgspec.DecodeError as error:
        raise StateError(f"The ledger holds a record that no scorer wrote: {error}") from None
    if (newest := max([entry.format for entry in entries], default=0)) > LEDGER_FORMAT:
        raise StateError(f"The ledger has format {newest}: upgrade ctm-stream to read it")
    return entries


def decode_entry(value: bytes) -> Entry:
    return decode_entries([value])[0]


def responses_of(scores: Sequence[Score]) -> list[Response]:
    """The responses behind these entries, each with the skills that it was scored on."""
    skills = [
        (own[0].skill,) if len(own := score.skills) == 1 else tuple([each.skill for each in own])
        for score in scores
    ]
    return [*converted(scores, Response, skills=skills, ctm_reply=repeat(None))]


def entry_key(offset: int, name: bytes) -> bytes:
    """`offset:learner`, or `offset/tenant:learner`, from a learner's full name.

    It is unique in its partition, so that compaction removes only repeats and tombstoned entries.
    """
    if MARK[0] not in name:  # A number is found several times as fast as bytes are.
        return b"%d:%b" % (offset, name)
    learner, _, tenant = name.partition(MARK)
    return b"%d/%b:%b" % (offset, quoted(tenant).encode(), learner)


def split_key(key: bytes) -> tuple[int, bytes]:
    """The offset and the learner's full name, which is empty if the entry has no learner."""
    place, _, learner = key.partition(b":")
    offset, _, tenant = place.partition(b"/")
    return int(offset), learner + MARK + unquote_to_bytes(tenant) if tenant else learner


def key_offsets(keys: Iterable[bytes]) -> list[int]:
    """The first part of each one's `split_key`."""
    return [int(key.partition(b":")[0].partition(b"/")[0]) for key in keys]


def rows_without_learner(keys: Sequence[bytes]) -> list[int]:
    """Where the keys are of entries that have no learner, as erasures do."""
    return [row for row, key in enumerate(keys) if key[-1:] == b":" and not split_key(key)[1]]


def learner_digest(name: bytes) -> str:
    """All that is kept of an erased learner's full name: a hash of their id, and their tenant."""
    learner, _, tenant = name.partition(MARK)
    digest = hashlib.sha256(b"ctm-stream learner:" + learner).hexdigest()[:32]
    return f"{digest}/{tenant.decode()}" if tenant else digest
