"""CTM_API_KEY, which both the service and its clients read, and what becomes of keys."""

import re
from contextlib import closing

import pytest

from ctm_stream.control.api_keys import Keys
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError
from tests.integration.tools import Receiver, answer
from tests.support.data import lesson, write_csv
from tests.support.stack import KEY, Stack


def status(stack, key):
    return stack.http.get("/v1/keys", headers={"Authorization": f"Bearer {key}"}).status_code


def make_key(stack, name, scope, **more):
    return stack.http.post("/v1/keys", json={"name": name, "scopes": [scope], **more}).json()


def printed_key(service):
    return service.wait_for(r"only now\): (\S+)")[1]


def test_a_start_refuses_a_lesser_key_a_revoked_one_and_a_weak_one(stack):
    service = stack.serve()
    teacher, left = make_key(stack, "teacher", "read", cohorts=["7B"]), make_key(stack, "x", "send")
    assert stack.http.delete(f"/v1/keys/{left['id']}").status_code == 204
    assert service.stop() == 0
    for key, cause in (teacher["key"], "'teacher'"), (left["key"], "revoked"), ("1", "guess"):
        refusal = stack.run("serve", code=1, api_key=key)
        assert cause in refusal
        assert key == "1" or key not in refusal


@pytest.mark.parametrize(
    "weak",
    ["1", " ", "changeme", "a" * 40, "passwordpassword", "1234567890123456", "abab" * 9 + "c"],
)
def test_weak_keys_are_refused(weak):
    with pytest.raises(InputError, match="easy to guess"):
        Keys(Control(None), weak)


@pytest.mark.parametrize("good", ["9f2c41d07be35a8816c0", "correct horse battery", f"{KEY}\n"])
def test_other_keys_are_the_admins(good):
    assert Keys(Control(None), good).find(good.strip()).has("admin")


def test_a_stored_admin_key_in_the_variable_can_still_be_revoked(embedded):
    service = embedded.serve(api_key=None)
    first = printed_key(service)
    assert service.stop() == 0
    embedded.serve(api_key=first)
    embedded.http.headers["Authorization"] = f"Bearer {first}"
    (listed,) = embedded.http.get("/v1/keys").json()["keys"]
    second = make_key(embedded, "second", "admin")["key"]
    assert embedded.http.delete(f"/v1/keys/{listed['id']}").status_code == 204
    assert (status(embedded, first), status(embedded, second)) == (401, 200)


def test_the_first_key_never_comes_back_once_it_is_replaced(embedded):
    service = embedded.serve(api_key=None)
    first = printed_key(service)
    assert service.stop() == 0
    service = embedded.serve()
    make_key(embedded, "teacher", "read")
    assert status(embedded, first) == 401
    assert service.stop() == 0

    fresh = printed_key(embedded.serve(api_key=None))
    assert [status(embedded, key) for key in (first, KEY, fresh)] == [401, 401, 200]


def test_a_restore_lists_the_keys_and_webhooks_that_it_brings_back(embedded, tmp_path):
    embedded.serve()
    key = make_key(embedded, "left in May", "read", cohorts=["7B"])
    with closing(Receiver(200)) as receiver:
        receiver.subscribe(embedded)
    embedded.run("backup", tmp_path / "backup")
    with Stack(tmp_path / "restored") as restored:
        said = restored.run("restore", tmp_path / "backup")
    assert re.search(rf"{key['id']} +left in May +read +7B", said)
    assert re.search(rf"{receiver.id} +{receiver.url}", said)
    assert receiver.secret not in said


def test_files_of_learners_data_are_for_their_owner_alone(embedded, bank_file):
    embedded.serve()
    embedded.post(answer("ada"))
    out = embedded.folder / "out"
    file = write_csv(lesson(2, 5), embedded.folder / "rows.csv")
    embedded.run("score", file, "--bank", bank_file, "--out", out)
    (out / "class.csv").touch(0o644)
    embedded.run("export", "--out", out / "class.csv", "--url", embedded.url)
    embedded.run("export", "ada", "--out", out / "ada.json", "--url", embedded.url)
    modes = {path.name: path.stat().st_mode & 0o777 for path in out.iterdir()}
    modes.pop("bank.json", None)
    assert modes.keys() >= {"class.csv", "ada.json", "mastery.csv", "events.jsonl"}
    assert set(modes.values()) == {0o600}
