"""Names a platform's people and courses as its answers name them, by templates."""

import re
from collections.abc import Mapping

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.verdict import mailbox, name
from ctm_stream.lti.claims import Context, Person

_ACCOUNT = "account:{issuer}|{sub}"
DEFAULTS = {
    # The Logstore xAPI plugin's account name is Moodle's user id, which is also LTI's `sub`.
    "moodle": (_ACCOUNT, "{issuer}/course/view.php?id={course}"),
    # Canvas sends no xAPI. Its quiz exports have the user's id, which is not `sub`.
    "canvas": ("{canvas_id}", "{issuer}|{course}"),
    # Open edX gives a learner one random id for LTI and another for xAPI. Only e-mail joins them.
    "open-edx": ("{mbox}", "{issuer}/course/{course}"),
    "other": (_ACCOUNT, "{issuer}|{course}"),
}
"""By product, the templates of a learner and of a cohort."""
_OF_PERSON = "sub", "sourcedid", "username", "canvas_id", "email", "mbox"
_OF_COURSE = "course", "label"
_FIELD = re.compile(r"\{([^{}]*)\}")


def check(learner: str | None, cohort: str | None) -> None:
    for what, template, own in ("learner", learner, _OF_PERSON), ("cohort", cohort, _OF_COURSE):
        used = {*_FIELD.findall(template or "")} - {"issuer"}
        if template is not None and not (used and used <= {*own}):
            fields = ", ".join(f"{{{field}}}" for field in own)
            raise InputError(f"`{what}` must use one of {fields}, and may also use {{issuer}}")


def _fill(template: str, values: Mapping[str, str | None], what: str) -> str:
    def value(field: re.Match[str]) -> str:
        if found := values[field[1]]:
            return found
        raise InputError(f"The LMS did not send {field[0]}, by which a {what} is known here")

    return name(_FIELD.sub(value, template), what)


def learner_id(template: str, issuer: str, person: Person) -> str:
    values = {field: getattr(person, field, None) for field in _OF_PERSON}
    values |= {"issuer": issuer, "mbox": person.email and mailbox(person.email)}
    return _fill(template, values, "learner")


def cohort_id(template: str, issuer: str, context: Context) -> str:
    values = {"issuer": issuer, "course": str(context.id), "label": context.label}
    return _fill(template, values, "cohort")
