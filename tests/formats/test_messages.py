import json
from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.errors import InputError, StateError
from ctm_stream.formats.snapshot import Listing, Snapshot
from ctm_stream.formats.stored_snapshot import decode_snapshot, encode_snapshot
from ctm_stream.messages import ledger
from ctm_stream.messages.decoding import decode_all, decode_incoming, read_response, tenant_in
from ctm_stream.messages.incoming import Marker, Regrade, Response, encode
from tests.support.data import BANK

PLAIN = {"learner": "a", "item": "q", "score": 1}


def read(**fields):
    return decode_incoming(json.dumps(PLAIN | fields).encode())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"score": None, "correct": False}, {"score": 0.0}),
        ({"score": 0.5, "correct": True}, {"score": 0.5}),
        ({"learner": 7, "item": 8, "id": 9}, {"learner": "7", "item": "8", "id": "9"}),
        ({"learner": " 007 "}, {"learner": " 007 "}),
        ({"time": "2026-01-05T10:00:00+01:00"}, {"time": 1767603600.0}),
        ({"time": "2026-01-05T09:00:00"}, {"time": 1767603600.0}),
        ({"time": 1767603600}, {"time": 1767603600.0}),
        ({"time": 1767603600000}, {"time": 1767603600.0}),
        ({"timestamp": "2026-01-05 09:00"}, {"time": 1767603600.0}),
        ({"time": None, "answeredAt": "1767603600"}, {"time": 1767603600.0}),
        ({"time": 1767603600, "timestamp": 1e9}, {"time": 1767603600.0}),
        ({"date": "last week", "topic": {"id": 1}}, {}),
        ({"max_score": 4}, {"score": 0.25}),
        ({"score": "1,5", "Out of": "2"}, {"score": 0.75}),
        ({"score": -1, "max_score": 4}, {"score": 0}),
        ({"score": "60%", "max_score": 4}, {"score": 0.6}),
        ({"score": True, "max_score": 4}, {}),
        ({"score": None, "is_correct": "No", "points": 1}, {"score": 0}),
        ({"learner": None, "user_id": 7, "class": "7B"}, {"learner": "7", "cohort": "7B"}),
        ({"skills": "x~~y"}, {"skills": ("x", "y")}),
        ({"skill": "x~~y"}, {"skills": ("x", "y")}),
        ({"skill": "x", "topic": "y"}, {"skills": ("x",)}),
        ({"skills": ["x", "", "y", "x"], "skill": "z"}, {"skills": ("x", "y", "z")}),
        ({"skill": "", "cohort": "", "id": "", "sitting": None, "extra": {"a": [1]}}, {}),
    ],
)
def test_spellings_of_a_response(fields, expected):
    assert read(**fields) == Response(**PLAIN | expected)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (None, "empty"),
        (b"not json", "malformed"),
        (b'{"learner": "\xff", "item": "q", "score": 1}', "UTF-8"),
        (b"[]", "^The JSON cannot be a list: give an object$"),
        (b"[1,", "cut short"),
        (b'{"ctm": "erase", "learner": 7,}', "malformed"),
        (b'{"learner": "a", "item": "q"}', "`score`"),
        (b'{"item": "q", "score": 1}', "`learner`"),
        (b'{"learner": "a", "item": "q", "score": NaN}', "malformed"),
        (b'{"learner": "a", "item": "q", "score": 1e999}', "score"),
        (b'{"learner": "a", "item": "q", "score": 1, "x": ' + b"[" * 60_000, "nested|truncated"),
        (b'{"learner": "a", "item": "q", "score": 1, "ctm": "other"}', "ctm"),
        (b'{"learner": ' + b"9" * 2000 + b', "item": "q", "score": 1}', "learner"),
        (b" " * 70_000 + b"{}", "limit"),
    ],
    ids=range(14),
)
def test_a_bad_message_is_refused_with_its_cause(body, cause):
    with pytest.raises(InputError, match=cause):
        raise decode_incoming(body)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"score": 80}, "score"),
        ({"score": -1}, "score"),
        ({"score": "yes"}, "score"),
        ({"score": 5, "max_score": 4}, "max_score"),
        ({"max_score": 0}, "max_score"),
        ({"out_of": "many"}, "max_score"),
        ({"learner": ""}, "learner"),
        ({"item": "q" * 1025}, "item"),
        ({"time": 99_767_603_600}, "time"),
        ({"time": "yesterday"}, "time"),
        ({"attempt": 0}, "attempt"),
        ({"skills": list(range(33))}, "skills"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        raise read(**fields)


SCORES = (
    "give a share from 0 to 1, a mark with its `max_score`, a percentage such as 60%, "
    "or a word such as `correct` or `wrong`"
)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"score": "lots"}, f"`score` cannot be 'lots': {SCORES}"),
        ({"score": "most%"}, f"`score` cannot be 'most%': {SCORES}"),
        ({"score": [1]}, f"`score` cannot be a list: {SCORES}"),
        ({"correct": "maybe"}, "`correct` cannot be 'maybe': give true or false, or 1 or 0"),
        ({"max_score": "ten"}, "`max_score` cannot be 'ten': give a number"),
        ({"max_score": 0}, "`max_score` is too small: give more than 0"),
        ({"time": "yesterday"}, "`time` cannot be 'yesterday': give RFC 3339 or Unix seconds"),
        ({"hints": "some"}, "`hints` cannot be 'some': give a whole number"),
        ({"seconds": 2e9}, "`seconds` is too large: give at most 1000000000"),
        ({"learner": 1234.5}, "`learner` cannot be a decimal: give a whole number or text"),
        ({"learner": ""}, "`learner` cannot be empty"),
        ({"item": "q" * 1025}, "`item` is too long: give at most 1024 characters"),
        ({"skills": [{}]}, "`skills[0]` cannot be an object: give a whole number or text"),
        ({"score": "150%"}, "`score` is 150%: give a percentage from 0% to 100%"),
        ({"score": "-100,5 %"}, "`score` is -100.5%: give a percentage from 0% to 100%"),
        ({"score": "inf%"}, f"`score` cannot be 'inf%': {SCORES}"),
        ({"score": "nan"}, f"`score` cannot be 'nan': {SCORES}"),
        ({"max_score": "inf"}, "`max_score` cannot be 'inf': give a number"),
        ({"score": 5, "out_of": 4}, "`score` is 5, but full marks (`max_score`) are 4"),
        ({"learner": None}, "`learner` cannot be null: give a whole number or text"),
        ({"item": None}, "`item` cannot be null: give a whole number or text"),
        ({"score": None}, f"`score` cannot be null: {SCORES}"),
        ({"ctm": "regrade", "id": "1", "score": "lots"}, "`score` cannot be text: give a number"),
    ],
)
def test_a_bad_value_is_refused_with_what_to_give(fields, reason):
    assert str(read(**fields)) == reason


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ('"points": null', f"`score` cannot be null: {SCORES}"),
        ('"correct": null', "`correct` cannot be null: give true or false, or 1 or 0"),
        ('"time": null', "Object missing required field `score` (or `correct`)"),
        ('"score": 1e999', "`score` holds a number that is too large to read"),
        ('"score": 1, "time": -1e999', "`time` holds a number that is too large to read"),
        ('"score": 1, "skills": [1e999]', "`skills` holds a number that is too large to read"),
        ('"score": 1, "id": ' + "9" * 5000, "`id` holds a number that is too large to read"),
    ],
    ids=range(7),
)
def test_a_null_or_a_huge_number_is_called_what_it_is(fields, reason):
    assert str(decode_incoming(b'{"learner": "a", "item": "q", %b}' % fields.encode())) == reason


def test_a_huge_number_under_another_name_is_ignored_like_any_senseless_value():
    found = read_response(b'{"learner": "a", "item": "q", "score": 1, "timestamp": 1e999}')
    assert (found.response, found.ignored) == (Response(**PLAIN), ["timestamp"])


def test_a_message_may_begin_with_a_byte_order_mark():
    messages = [Response(**PLAIN), Regrade("a", "id", 0.5)]
    assert decode_all([BOM_UTF8 + encode(each) for each in messages]) == messages
    assert tenant_in(BOM_UTF8 + b'{"tenant": "north"}') == "north"


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4
)


names = st.sampled_from([*Response.__struct_fields__, "ctm", "correct", "max_score", "ts", "kc"])
fields = st.dictionaries(names, values, max_size=2)


@given(fields)
def test_any_fields_give_a_reason_or_a_response_that_survives_forwarding(fields):
    message = read(**fields)
    if isinstance(message, InputError):
        assert not str(message).startswith("Expected `")
    else:
        assert decode_incoming(encode(message)) == message


@given(st.lists(fields, max_size=3))
def test_reading_a_batch_is_reading_each_message(batch):
    bodies = [json.dumps(PLAIN | each).encode() for each in batch]
    assert repr(decode_all(bodies)) == repr([*map(decode_incoming, bodies)])


@pytest.mark.parametrize("odd", [{"choice": " b"}, {"choice": " "}, {"correct": True}])
def test_a_message_reads_the_same_whatever_comes_beside_it(odd):
    plain, body, order = (
        json.dumps(each).encode() for each in (PLAIN, PLAIN | odd, {"ctm": "erase", "learner": "a"})
    )
    bodies = [*[plain] * 150, body, *[plain] * 100, order, None, body]
    assert repr(decode_all(bodies)) == repr([*map(decode_incoming, bodies)])


def test_instructions_are_told_from_responses():
    for message in Marker(2, "abc"), Regrade("a", "id", 0.5):
        assert decode_incoming(encode(message)) == message


def test_a_snapshot_comes_back_whole():
    snapshot = Snapshot(BANK, catalogue={"q": Listing(("x",), "A name")})
    assert decode_snapshot(encode_snapshot(snapshot)) == snapshot


def test_a_ledger_from_a_later_release_is_refused():
    with pytest.raises(StateError, match="upgrade"):
        ledger.decode_entry(encode(ledger.Erasure(ledger.LEDGER_FORMAT + 1, 0, 0.0, 1, "x", 0.0)))


@pytest.mark.parametrize("token", ["", "{0}" + "0" * 29, "0" * 33, "A" * 32])
def test_a_reply_token_that_no_gateway_made_spoils_only_its_own_message(token):
    good, bad = (Response("ada", "q1", 1.0, ctm_reply=each) for each in ("0" * 32, token))
    first, second = decode_all([encode(good), encode(bad)])
    assert first == good
    assert "ctm_reply" in str(second)
    assert isinstance(second, InputError)


@pytest.mark.parametrize("score", [1, "100%"])
def test_correct_beside_a_score_is_named_as_ignored(score):
    found = read_response(json.dumps(PLAIN | {"score": score, "correct": False}).encode())
    assert (found.response.score, [*found.ignored]) == (1, ["correct"])
