"""Commits to Redis, as a script and as a transaction, on one server and on a cluster."""

import uuid

import pytest

from ctm_stream.backends.redis import fencing
from ctm_stream.backends.redis.client import connect
from ctm_stream.backends.redis.store import RedisStore
from ctm_stream.errors import NoRoomError, UnavailableError
from ctm_stream.ports import Commit, Fence, FencedError
from deploy.local import Redis, RedisCluster

SMALL = {b"Lada%d" % n: b"value" for n in range(fencing._SCRIPT_WORDS // 2 - 10)}
LARGE = {b"Lada%d" % n: b"value" for n in range(9000)}
either = pytest.mark.parametrize("writes", [SMALL, LARGE], ids=["script", "transaction"])


@pytest.fixture(scope="module", params=[Redis, RedisCluster])
def server(request, launch_for_session):
    server = launch_for_session(request.param())
    yield server
    server.kill()


@pytest.fixture
def store(server):
    with connect(server.url) as client:
        store = RedisStore(client, uuid.uuid4().hex)
        for partition in range(3):
            store.claim(partition, "me", "ours", create=True)
        yield store


def on_each_node(server, *command):
    for node in range(len(server.nodes)):
        with server.client(node) as client:
            client.execute_command(*command)


def is_untouched(store, owner="me"):
    return (store.position(0), store.read(0, [b"Lada0"])) == (("ours", owner, 0, None), [None])


def before_the_transaction(monkeypatch, act):
    """After the fence has been checked."""
    ask = fencing._Session.ask

    def asking(session, *commands):
        if commands[-1][0] == "EXEC":
            act()
        return ask(session, *commands)

    monkeypatch.setattr(fencing._Session, "ask", asking)


async def test_both_kinds_go_in_one_call(store):
    sizes = SMALL, LARGE, SMALL
    commits = {Fence(p, "me", 0): Commit(4, sizes[p], b"out", {"t": b"reply"}) for p in range(3)}
    store.commit_many(commits)
    for partition, writes in enumerate(sizes):
        assert store.read(partition, [*writes]) == [*writes.values()]
        assert store.position(partition) == ("ours", "me", 4, b"out")
        assert await store.take_replies(partition, "t", 1) == [b"reply"]


@either
@pytest.mark.parametrize(("owner", "offset"), [("old", 0), ("me", 1)])
def test_a_stale_commit_writes_nothing(store, writes, owner, offset):
    with pytest.raises(FencedError):
        store.commit(0, owner, offset, Commit(7, writes, b"out", {}))
    assert is_untouched(store)


@either
def test_a_refusal_names_the_partitions_that_were_written(store, writes):
    fences = Fence(1, "me", 0), Fence(0, "old", 0), Fence(2, "me", 0)
    with pytest.raises(FencedError) as refused:
        store.commit_many(dict.fromkeys(fences, Commit(7, writes, b"out", {})))
    assert {*refused.value.written} == {fences[0], fences[2]}
    assert [store.position(partition).offset for partition in range(3)] == [0, 7, 7]


def test_a_claim_after_the_check_stops_the_transaction(store, monkeypatch):
    before_the_transaction(monkeypatch, lambda: store.claim(0, "next", "ours", create=False))
    with pytest.raises(FencedError):
        store.commit(0, "me", 0, Commit(7, LARGE, b"out", {}))
    assert is_untouched(store, "next")


def test_a_transaction_does_not_go_on_over_a_new_connection(store, server, monkeypatch):
    before_the_transaction(
        monkeypatch, lambda: on_each_node(server, "CLIENT", "KILL", "TYPE", "normal")
    )
    with pytest.raises(UnavailableError):
        store.commit(0, "me", 0, Commit(7, LARGE, b"out", {}))
    assert is_untouched(store)


def test_a_transaction_ends_when_its_client_is_closed(store, server, monkeypatch):
    with connect(server.url) as client:
        before_the_transaction(monkeypatch, client.close)
        with pytest.raises(UnavailableError, match="closed during a commit"):
            RedisStore(client, store._prefix).commit(0, "me", 0, Commit(7, LARGE, b"out", {}))
    assert is_untouched(store)


@pytest.mark.parametrize("rule", ["-@transaction", "-multi", "-watch"])
def test_a_user_who_may_open_no_transaction_commits_all_the_same(store, server, rule):
    on_each_node(server, "ACL", "SETUSER", "default", rule)
    try:
        with pytest.raises(FencedError):
            store.commit(0, "old", 0, Commit(7, LARGE, b"out", {}))
        assert is_untouched(store)
        store.commit(0, "me", 0, Commit(7, LARGE, b"out", {}))
    finally:
        on_each_node(server, "ACL", "SETUSER", "default", "+@all")
    assert store.read(0, [*LARGE]) == [*LARGE.values()]


def test_a_large_commit_follows_its_slot_to_another_node(launch):
    with connect(launch(RedisCluster()).url) as client:
        store = RedisStore(client, "moving")
        store.claim(0, "me", "ours", create=True)
        keys = store._keys(0)
        slot, old = client.keyslot(keys[0]), client.get_node_from_key(keys[0])
        new = next(node for node in client.get_primaries() if node != old)
        source, target = old.redis_connection, new.redis_connection
        source_id, target_id = (each.execute_command("CLUSTER MYID") for each in (source, target))
        target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        source.migrate(new.host, new.port, keys, 0, 5000)
        store.commit(0, "me", 0, Commit(1, LARGE, None, {}))
        for each in target, source:
            each.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        store.commit(0, "me", 1, Commit(2, LARGE | {b"last": b"1"}, None, {}))
        assert (store.position(0).offset, store.read(0, [b"last"])) == (2, [b"1"])


@either
def test_a_full_redis_takes_nothing_and_its_error_names_no_learner(store, server, writes):
    on_each_node(server, "CONFIG", "SET", "maxmemory", 1)
    try:
        with pytest.raises(NoRoomError) as raised:
            store.commit_many({Fence(p, "me", 0): Commit(7, writes, b"ada", {}) for p in (0, 1)})
    finally:
        on_each_node(server, "CONFIG", "SET", "maxmemory", 0)
    assert "ada" not in f"{raised.value} {raised.value.__cause__}"
    assert is_untouched(store)
