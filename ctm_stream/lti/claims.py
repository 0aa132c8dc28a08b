"""The parts of a launch and of a roster that are read."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct, field

_LTI = "https://purl.imsglobal.org/spec/lti/claim/"
_ROSTER = "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice"
_GRADEBOOK = "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint"
_VOCABULARY = "http://purl.imsglobal.org/vocab/lis/v2/"
_TEST_USER = "http://purl.imsglobal.org/vocab/lti/system/person#TestUser"
_ADMINISTRATORS = {f"{_VOCABULARY}{of}/person#Administrator" for of in ("system", "institution")}
CANVAS_ID = "canvas_user_id"
"""The custom parameter in which Canvas is asked to send the id that its exports use."""

Role: TypeAlias = Literal["teacher", "learner"]
_Values: TypeAlias = dict[str, Any] | list[Any] | None
"""PHP writes an empty object as an empty array."""


def role_of(roles: list[str]) -> Role | None:
    """A role in the course decides. Platforms also list the roles that a person has elsewhere."""
    in_course = set()
    for role in roles:
        if role.startswith(f"{_VOCABULARY}membership"):
            # Either membership#Learner, or a sub-role: membership/Instructor#TeachingAssistant.
            in_course.add(role.removeprefix(f"{_VOCABULARY}membership")[1:].partition("#")[0])
        elif ":" not in role:
            in_course.add(role)
    if in_course & {"Instructor", "Administrator"} and "Learner" not in in_course:
        return "teacher"
    if "Learner" in in_course:
        return "learner"
    return "teacher" if not in_course and _ADMINISTRATORS & {*roles} else None


class Person(Struct, frozen=True):
    """Someone in a course, as a launch or a roster describes them."""

    sub: str
    """The platform's id for them."""
    role: Role | None
    name: str | None = None
    email: str | None = None
    sourcedid: str | None = None
    username: str | None = None
    canvas_id: str | None = None
    is_real: bool = True
    """False for the student that a teacher poses as, to see a course as students do."""


def _value(values: _Values, name: str) -> str | None:
    """A platform that cannot fill in a `$Variable` sends it as it is."""
    found = values.get(name) if isinstance(values, dict) else None
    return None if found in (None, "") or str(found).startswith("$") else str(found)


class _Named(Struct, kw_only=True):
    name: str | None = None
    given_name: str | None = None
    family_name: str | None = None
    email: str | None = None

    @property
    def full_name(self) -> str | None:
        return self.name or " ".join(filter(None, [self.given_name, self.family_name])) or None


class Context(Struct):
    id: str | int
    label: str | None = None
    title: str | None = None


class _RosterService(Struct):
    context_memberships_url: str


class GradeService(Struct, frozen=True):
    scope: tuple[str, ...] = ()
    lineitems: str | None = None


class Launch(_Named, kw_only=True):
    nonce: str
    sub: str | int | None = None
    roles: list[str] = field(name=f"{_LTI}roles", default_factory=list)
    context: Context | None = field(name=f"{_LTI}context", default=None)
    roster: _RosterService | None = field(name=_ROSTER, default=None)
    gradebook: GradeService | None = field(name=_GRADEBOOK, default=None)
    lis: _Values = field(name=f"{_LTI}lis", default=None)
    custom: _Values = field(name=f"{_LTI}custom", default=None)
    moodle: _Values = field(name=f"{_LTI}ext", default=None)

    @property
    def person(self) -> Person:
        return Person(
            str(self.sub),
            role_of(self.roles),
            self.full_name,
            self.email,
            _value(self.lis, "person_sourcedid"),
            _value(self.moodle, "user_username"),
            _value(self.custom, CANVAS_ID),
            is_real=_TEST_USER not in self.roles,
        )


class _Message(Struct):
    custom: _Values = field(name=f"{_LTI}custom", default=None)


class Member(_Named, kw_only=True):
    user_id: str | int
    roles: list[str] = []
    status: str | None = None
    lis_person_sourcedid: str | None = None
    ext_user_username: str | None = None
    message: list[_Message] = []

    @property
    def person(self) -> Person:
        return Person(
            str(self.user_id),
            role_of(self.roles) if self.status in (None, "Active") else None,
            self.full_name,
            self.email,
            self.lis_person_sourcedid,
            self.ext_user_username,
            _value(self.message[0].custom, CANVAS_ID) if self.message else None,
            is_real=_TEST_USER not in self.roles,
        )
