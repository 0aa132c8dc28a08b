import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctm_stream.errors import InputError
from ctm_stream.formats.platforms.xapi import read_statement
from ctm_stream.lti import naming
from ctm_stream.lti.claims import Person, role_of

LIS = "http://purl.imsglobal.org/vocab/lis/v2/"
SITE = "https://lms.example"


def learner_of_statement(actor):
    rest = {"verb": {"id": "answered"}, "object": {"id": "q"}, "result": {"success": True}}
    return read_statement(json.dumps({"actor": actor} | rest).encode()).response.learner


@settings(derandomize=True, max_examples=50)
@given(st.text(min_size=1, max_size=40))
def test_a_launch_names_the_learner_that_xapi_names(text):
    moodle, edx = (naming.DEFAULTS[product][0] for product in ("moodle", "open-edx"))
    person = Person(text, "learner", email=f"{text}@example.org")
    account = {"account": {"homePage": SITE, "name": text}}
    assert naming.learner_id(moodle, SITE, person) == learner_of_statement(account)
    mailbox = {"mbox": f"mailto:{person.email}"}
    assert naming.learner_id(edx, SITE, person) == learner_of_statement(mailbox)


def test_people_without_the_field_do_not_become_one_learner():
    with pytest.raises(InputError, match=r"did not send \{sourcedid\}"):
        naming.learner_id("sis-{sourcedid}", SITE, Person("7", "learner", sourcedid=""))


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (["membership#Instructor", "institution/person#Student"], "teacher"),
        (["membership/Instructor#TeachingAssistant"], "teacher"),
        (["institution/person#Administrator", "system/person#User"], "teacher"),
        (["membership#Learner", "institution/person#Instructor"], "learner"),
        (["membership#Learner", "institution/person#Administrator"], "learner"),
        # Open edX gives these to learners who moderate a forum.
        (["membership#Learner", "membership/Instructor#TeachingAssistant"], "learner"),
        (["membership#Mentor", "institution/person#Administrator"], None),
        (["institution/person#Instructor"], None),
        ([], None),
    ],
)
def test_the_role_in_the_course_decides(roles, expected):
    assert role_of([LIS + role for role in roles]) == expected


def test_moodles_roster_gives_roles_by_their_short_names():
    assert [role_of([role]) for role in ("Instructor", "Learner")] == ["teacher", "learner"]
