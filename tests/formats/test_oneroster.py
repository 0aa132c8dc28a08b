import random
from contextlib import suppress

import pytest

from ctm_stream.errors import InputError
from ctm_stream.formats import oneroster
from ctm_stream.formats.tables.files import Upload
from tests.formats.oneroster import enrolment, files, school_class, user, zipped

NEW_YEAR_2025 = 1_735_689_600
CLASSES = [school_class("7a"), school_class("7b")]
USERS = [user("007"), user("s2"), user("t1")]
ENROLMENTS = [enrolment("7a", "007"), enrolment("7a", "t1", role="teacher"), enrolment("7a", "s2")]
SCHOOL = files(CLASSES, USERS, ENROLMENTS)


def read(contents, **options):
    return oneroster.read_oneroster(Upload("x.zip", zipped(contents)), NEW_YEAR_2025, **options)


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_students_are_read_under_the_chosen_id(version):
    contents = files(CLASSES, USERS, ENROLMENTS, version=version)
    found = read(contents)
    assert found.members == [("7a", "007", "G 007"), ("7a", "s2", "G s2")]
    assert (found.whole, found.classes[0].title, found.notes) == ({"7a", "7b"}, "Class 7a", [])
    by_name = read(contents, learner_id="username").members
    assert [each.learner for each in by_name] == ["007.name", "s2.name"]


def test_a_package_that_was_saved_and_zipped_again_reads_the_same():
    saved = {
        f"Export/{name.title()}": "\ufeff" + text.replace(",", ";").replace("student", "Student")
        for name, text in SCHOOL.items()
    }
    assert read(saved | {"__MACOSX/Export/._users.csv": "\0"}) == read(SCHOOL)


def test_a_preferred_name_wins():
    found = read(files(CLASSES, [user("007", preferredGivenName="P")], ENROLMENTS[:1]))
    assert found.members[0].name == "P 007"


def test_a_delta_or_a_package_with_no_manifest_replaces_no_class():
    gone = {"status": "tobedeleted"}
    rows = [enrolment("7a", "s1", **gone), enrolment("7b", "s1"), enrolment("7b", "s1", **gone)]
    contents = files(enrollments=rows, mode="delta")
    for found in read(contents), read({"enrollments.csv": contents["enrollments.csv"]}):
        assert (found.members, found.leavers) == ([("7b", "s1", None)], [("7a", "s1", None)])
        assert found.whole == set()


def test_an_ended_enrolment_is_left_out_unless_the_class_ended_with_it():
    ends = {"a": "2024-10-15", "b": "2024-12-20", "c": "2025-06-30", "d": ""}
    rows = [enrolment("goes-on", who, endDate=end) for who, end in ends.items()]
    rows += [enrolment("over", who, endDate=ends[who]) for who in "ab"]
    found = [each[:2] for each in read(files(enrollments=rows)).members]
    assert found == [("goes-on", "c"), ("goes-on", "d"), ("over", "b")]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (files(CLASSES, USERS, ENROLMENTS[1:2]), "would empty every class"),
        (files(CLASSES, USERS[1:], ENROLMENTS), "line 2: '007' .* is not in users.csv"),
        (files(CLASSES, [user("007", username=""), *USERS[1:]], ENROLMENTS), "has no username"),
        (files(CLASSES, [user("007", username="s2.name"), *USERS[1:]], ENROLMENTS), "shares"),
        (files(CLASSES, [user("007", status="gone")]), "'gone' .* is neither"),
        (files(CLASSES, mode="full"), "must be bulk, delta or absent"),
        ({n: t for n, t in SCHOOL.items() if n != "users.csv"}, "users.csv, which is not in"),
        (SCHOOL | {"old/users.csv": ""}, "users.csv twice"),
        (SCHOOL | {"enrollments.csv": "a,b\n1,2\n"}, "no column headed 'classSourcedId'"),
        ({"orgs.csv": ""}, "no enrollments.csv"),
    ],
)
def test_a_bad_package_is_refused_with_its_cause(contents, cause):
    with pytest.raises(InputError, match=cause):
        read(contents, learner_id="username")


def test_the_limits_hold(monkeypatch):
    monkeypatch.setattr(oneroster, "MAX_ENROLMENTS", 1)
    with pytest.raises(InputError, match="limit is 1 enrolments"):
        read(SCHOOL)
    monkeypatch.setattr(oneroster, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to over 1 MiB"):
        read(SCHOOL | {"users.csv": " " * 2**20})


def test_damage_gives_a_result_or_a_message():
    chance = random.Random(0)
    for _ in range(150):
        name = chance.choice([*SCHOOL])
        at = chance.randrange(len(SCHOOL[name]))
        text = SCHOOL[name][:at] + chance.choice(['"', ",", "\n", ""]) + SCHOOL[name][at + 9 :]
        data = bytearray(zipped(SCHOOL | {name: text}))
        if chance.random() < 0.5:
            data[chance.randrange(len(data))] = chance.randrange(256)
        with suppress(InputError):
            found = oneroster.read_oneroster(Upload("x.zip", bytes(data)), NEW_YEAR_2025)
            assert all(each.learner and each.cohort for each in found.members)


def test_an_unusual_role_is_pointed_out():
    rows = [enrolment("7a", "s1", role="Student."), enrolment("7a", "s2", role="pupil")]
    found = read(files(enrollments=rows))
    assert (len(found.members), "'pupil'" in found.notes[0]) == (1, True)
