"""xAPI statements, as Open edX, Moodle, H5P and Ralph send them."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.verdict import (
    NoEvidenceError,
    Verdict,
    attempt_number,
    derived_id,
    duration,
    hint_count,
    mailbox,
    moment,
    name,
    share,
    stated_time,
)
from ctm_stream.messages.incoming import Response
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.messages.user_json import UNREADABLE, why_unreadable

_ATTEMPT = "http://id.tincanapi.com/extension/attempt-id"
_SUBCONTENT = re.compile(r"[?&]subContentId=")
_MOODLE_QUESTION = "/question/question.php?"
_WHOLES = frozenset({"assessment", "attempt", "course", "lesson", "module", "quiz", "section"})
_H5P_CONTAINER = re.compile(
    r"/H5P\.(BranchingScenario|Column|CoursePresentation|GameMap|InteractiveBook|InteractiveVideo"
    r"|QuestionSet|SingleChoiceSet|Summary)-"
)


class Account(Struct, rename="camel"):
    name: str | int
    home_page: str | None = None


class Actor(Struct):
    object_type: str | None = field(default=None, name="objectType")
    account: Account | None = None
    mbox: str | None = None
    mbox_sha1sum: str | None = None
    openid: str | None = None


class Verb(Struct):
    id: str


class Definition(Struct, rename="camel"):
    type: str | None = None
    interaction_type: str | None = None
    extensions: dict[str, Any] | list[Any] | None = None
    """PHP writes an empty object as an empty array."""


class Activity(Struct, rename="camel"):
    id: str | None = None
    object_type: str | None = None
    definition: Definition | None = None

    @property
    def kind(self) -> str:
        return _last_word(self.definition.type if self.definition else None)


class Points(Struct):
    scaled: float | None = None
    raw: float | None = None
    min: float | None = None
    max: float | None = None


class Marking(Struct):
    score: Points | None = None
    success: bool | None = None
    completion: bool | None = None
    response: Any = None
    duration: Any = None
    extensions: Any = None


class Related(Struct):
    parent: list[Activity] | Activity | None = None
    grouping: list[Activity] | Activity | None = None
    category: list[Activity] | Activity | None = None


class Context(Struct, rename="camel"):
    platform: str | None = None
    context_activities: Related | None = None
    extensions: Any = None


class Statement(Struct):
    """The parts of an xAPI statement that are read."""

    actor: Actor
    verb: Verb
    object: Activity
    id: str | None = None
    result: Marking | None = None
    context: Context | None = None
    timestamp: str | None = None


class _Glance(Struct):
    id: Any = None
    verb: Verb | None = None


_decode = msgspec.json.Decoder(Statement, strict=False).decode
_glance = msgspec.json.Decoder(_Glance).decode


def _last_word(iri: str | None) -> str:
    return (iri or "").rstrip("/").rpartition("/")[2].rpartition("#")[2]


def _listed(*groups: list[Activity] | Activity | None) -> list[Activity]:
    return [a for group in groups if group for a in (group if isinstance(group, list) else [group])]


def _learner(actor: Actor) -> str:
    if actor.object_type == "Group":
        raise NoEvidenceError("Its actor is a group")
    if actor.account and str(actor.account.name).strip():
        return name(f"account:{actor.account.home_page or ''}|{actor.account.name}", "learner")
    if actor.mbox:
        return mailbox(actor.mbox)
    if actor.mbox_sha1sum:
        return name(f"mbox_sha1sum:{actor.mbox_sha1sum.lower()}", "learner")
    return name(actor.openid and f"openid:{actor.openid}", "learner")


def _check_one_item(verb: str, activity: Activity, related: Related) -> None:
    interaction = activity.definition and activity.definition.interaction_type
    libraries = (each.id or "" for each in _listed(related.category))
    if (
        activity.object_type == "GroupActivity"
        or activity.kind in _WHOLES
        or interaction == "compound"
        or (not interaction and any(map(_H5P_CONTAINER.search, libraries)))
    ):
        raise NoEvidenceError("It is the total of several items")
    is_question = interaction or activity.kind in ("cmi.interaction", "question")
    if activity.object_type not in (None, "Activity") or (verb == "scored" and not is_question):
        raise NoEvidenceError("Its object is not a question")


def _is_blank(result: Marking, from_moodle: bool) -> bool:
    """Moodle reports an unanswered choice or number as completed and wrong, with no response."""
    if result.completion is False:
        return not result.response
    if result.success or result.score:
        return False
    no_response = result.response is None and from_moodle and result.completion is True
    return no_response or result.response == ""


def _score(result: Marking, from_moodle: bool) -> float:
    if _is_blank(result, from_moodle):
        raise NoEvidenceError("The question was left blank")
    points = result.score or Points()
    if points.raw is not None and points.max is not None:
        return share(points.raw, points.min, points.max)
    if points.max is not None and points.max == (points.min or 0):
        raise NoEvidenceError("It is worth no points")
    if points.scaled is not None:
        stretched = share(points.scaled, -1, 1)
        return stretched if from_moodle else max(points.scaled, 0.0)
    if result.success is None:
        raise NoEvidenceError("It has neither a score nor `success`")
    return float(result.success)


def _response(statement: Statement, verb: str, known: dict[str, str]) -> Response:
    activity, context = statement.object, statement.context or Context()
    related, result = context.context_activities or Related(), statement.result or Marking()
    _check_one_item(verb, activity, related)
    if activity.id:  # Its dead letter then has something to show, even with no learner.
        known["item"] = activity.id[:MAX_TEXT]
    known["learner"] = _learner(statement.actor)
    known["item"] = name(activity.id, "item")
    around = {
        each.kind: each.id
        for each in reversed(_listed(related.parent, related.grouping))
        if each.id and len(each.id) <= MAX_TEXT
    }
    extensions = activity.definition and activity.definition.extensions
    from_moodle = context.platform == "Moodle" or _MOODLE_QUESTION in known["item"]
    response = Response(
        known["learner"],
        known["item"],
        _score(result, from_moodle),
        time=moment(statement.timestamp),
        cohort=around.get("course"),
        sitting=around.get("attempt"),
        attempt=attempt_number(extensions.get(_ATTEMPT)) if isinstance(extensions, dict) else None,
        ctm_statement=True,
        hints=hint_count(result.extensions, context.extensions, extensions),
        # Moodle gives each question the duration of the whole quiz.
        seconds=None if from_moodle else duration(result.duration),
    )
    # Not the context: Moodle's `registration` changes between one sending and the next.
    stated = stated_time(statement.timestamp)
    content = response.learner, response.item, response.score, stated, response.attempt
    response.id = derived_id(*content, result.response, result.duration)
    return response


def _h5p_parent(statement: Statement) -> str | None:
    """The `subContentId` of the part that holds an H5P question, or "top" for the content."""
    content, *own = _SUBCONTENT.split(statement.object.id or "", 1)
    related = statement.context and statement.context.context_activities
    for parent in _listed(related.parent) if own and related else ():
        parent_content, *part = _SUBCONTENT.split(parent.id or "", 1)
        if parent_content == content:
            return part[0] if part else "top"
    return None


def tell_apart(verdicts: Iterable[Verdict], first_parents: dict[str, str]) -> None:
    """H5P keeps a question's id when an author copies it, so only its parent tells copies apart.

    The parent under which an id is first met keeps the plain id, and is added to `first_parents`.
    Under any other, the item is `ID&parent=PARENT`.
    """
    for verdict in verdicts:
        response, parent = verdict.response, verdict.parent
        if response and parent and first_parents.setdefault(response.item, parent) != parent:
            response.item = f"{response.item}&parent={parent}"[-MAX_TEXT:]
            if verdict.derived:
                verdict.id = response.id = derived_id(response.id, parent)


def read_statement(body: bytes | msgspec.Raw, fallback_id: str | None = None) -> Verdict:
    """Never raises: a statement that cannot be used is ignored or rejected, with the reason."""
    sent_id, known = fallback_id, dict[str, str]()
    try:
        glance = _glance(body)
        if isinstance(glance.id, str) and glance.id:
            sent_id = name(glance.id, "id")
        verb = _last_word(glance.verb.id if glance.verb else None)
        if glance.verb and verb not in ("answered", "evaluated", "scored", "voided"):
            raise NoEvidenceError("Its verb is not answered, evaluated, scored or voided")
        statement = _decode(body)
        if verb == "voided":
            target = name(statement.object.id, "statement to void").lower()
            return Verdict("void", sent_id or derived_id(verb, target), voids=target)
        response = _response(statement, verb, known)
        verdict_id = sent_id or response.id or ""
        response.id = verdict_id.lower()
        verdict = Verdict("take", verdict_id, response=response, derived=not sent_id)
        verdict.parent = _h5p_parent(statement)
        if verb == "scored" and response.time is not None:
            verdict.action, verdict.by_time = "regrade", True
        return verdict
    except NoEvidenceError as why:
        return Verdict("ignore", sent_id or derived_id(bytes(body)), str(why))
    except (InputError, *UNREADABLE) as error:
        reason = str(why_unreadable(error, body))
        return Verdict("reject", sent_id or derived_id(bytes(body)), reason, known=known)
