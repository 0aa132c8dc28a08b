"""What travels on `ctm.responses`: responses, and instructions that must keep their place."""

import re
from datetime import datetime
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct

from ctm_stream.messages.limits import (
    MAX_DURATION,
    MAX_SKILLS,
    MAX_TEXT,
    MAX_TIME,
)
from ctm_stream.messages.tenants import MAX_TENANT, Tenant
from ctm_stream.reasons import NOT_BLANK

Text: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT, pattern=NOT_BLANK)]
"""What a request may give a new learner, cohort, item or skill."""
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Number: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Name: TypeAlias = Annotated[str, Meta(max_length=MAX_TEXT)] | _Number
TenantName: TypeAlias = (
    Annotated[str, Meta(max_length=MAX_TENANT, pattern=r"^[^\x00-\x1f\x7f]*(?!\n)$")] | _Number
)
_Attempt: TypeAlias = Annotated[int, Meta(ge=1, le=2**31)]
_Hints: TypeAlias = Annotated[int, Meta(ge=0, le=2**31)]
_Duration: TypeAlias = Annotated[float, Meta(ge=0, le=MAX_DURATION)]
_Import: TypeAlias = Annotated[int, Meta(ge=0, lt=2**32)]
TOKEN = re.compile("^[0-9a-f]{32}$")
_Token: TypeAlias = Annotated[str, Meta(pattern=TOKEN.pattern)]


class SentResponse(Struct, gc=False):
    """A response as senders may write it. Whole numbers count as text.

    The names and spellings that files use are taken too, such as `timestamp` and "60%". Any other
    field is ignored, and named in the result.
    """

    learner: Text | _Number
    item: Text | _Number
    score: float | None = None
    """From 0 to `max_score`."""
    max_score: Annotated[float, Meta(gt=0)] | None = None
    """Full marks, where they are not 1."""
    correct: bool | Annotated[int, Meta(ge=0, le=1)] | None = None
    id: _Name | None = None
    time: float | datetime | None = None
    skills: Annotated[tuple[_Name, ...], Meta(max_length=MAX_SKILLS)] | None = None
    skill: _Name | None = None
    cohort: _Name | None = None
    sitting: _Name | None = None
    attempt: _Attempt | None = None
    backfill: bool = False
    ctm_statement: bool = False
    ctm_reply: _Token | None = None
    ctm_import: _Import = 0
    choice: _Name | None = None
    """The option that was chosen."""
    hints: _Hints | None = None
    """How many were used before the answer."""
    seconds: _Duration | None = None
    """How long the answer took. Zero means that it was not measured."""
    family: _Name | None = None
    """The template that a generated item came from, whose calibration it shares."""
    tenant: TenantName | None = None
    """For Kafka producers. Over HTTP, the key decides."""
    ctm: None = None


class Response(Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A response in its one clean spelling, which is also the quickest to read."""

    learner: Text
    item: Text
    score: Share
    id: Text | None = None
    time: Annotated[float, Meta(ge=-MAX_TIME, le=MAX_TIME)] | None = None
    skills: Annotated[tuple[Text, ...], Meta(max_length=MAX_SKILLS)] = ()
    cohort: Text | None = None
    sitting: Text | None = None
    attempt: _Attempt | None = None
    backfill: bool = False
    """Old news, whatever its time says: its events should alert nobody."""
    ctm_statement: bool = False
    """Its id is unique among all learners, so a void may name it without the learner."""
    ctm_reply: str | None = None
    """The token of a gateway request that is waiting for the result. `decode_clean` checks it."""
    ctm_import: _Import = 0
    """The number of the import that brought it, if it came from a file."""
    choice: Text | None = None
    hints: _Hints | None = None
    seconds: _Duration | None = None
    family: Text | None = None
    tenant: Tenant | None = None


class Marker(Struct, tag_field="ctm", tag="marker"):
    """From here on, this partition scores with the snapshot activated under this number."""

    snapshot: int
    digest: Text


class _Instruction(Struct, tag_field="ctm", omit_defaults=True, kw_only=True):
    tenant: Tenant | None = None


class Regrade(_Instruction, tag="regrade"):
    """Gives a response another score, whether or not it has arrived. The last one wins."""

    learner: Text
    id: Text
    score: Share
    ctm_reply: _Token | None = None


class Void(_Instruction, tag="void"):
    """Withdraws a response for good. With no learner it names a statement, in every partition."""

    id: Text
    learner: Text | None = None
    ctm_reply: _Token | None = None


class Erase(_Instruction, tag="erase"):
    """Forgets a learner."""

    learner: Text
    ctm_reply: _Token | None = None


class ClearTenant(_Instruction, tag="clear_tenant"):
    """Drops the lists of a tenant, in every partition where it has no learner left."""

    learner: None = None
    ctm_reply: _Token | None = None


class Enrol(_Instruction, tag="enrol"):
    """Puts a learner in a cohort, or takes them out of it."""

    learner: Text
    cohort: Text
    member: bool = True
    name: Text | None = None
    ctm_reply: _Token | None = None


class Undo(_Instruction, tag="undo"):
    """Takes out the answers that an import brought a learner, and frees their ids."""

    learner: Text
    ctm_import: _Import = msgspec.field(name="import")
    ctm_reply: _Token | None = None


class RegradeAt(_Instruction, tag="regrade_at"):
    """Regrades the answer that has this item and time, if there is one under another id.

    The response with this `id`, which brought the new score, is then void.
    """

    learner: Text
    id: Text
    score: Share
    item: Text
    time: float
    ctm_reply: _Token | None = None


class Remark(_Instruction, tag="remark"):
    """Regrades a stored answer under a corrected key. A history has only the hash of its id."""

    learner: Text
    item: Text
    id_key: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]
    """In hexadecimal, since many readers of JSON would round a number this large."""
    score: Share
    ctm_reply: _Token | None = None


Instruction: TypeAlias = Regrade | RegradeAt | Remark | Void | Erase | ClearTenant | Enrol | Undo
Incoming: TypeAlias = Response | Marker | Instruction


encode = msgspec.json.Encoder().encode
