"""Rebuild, backup, restore and moving, on both backends."""

import asyncio
import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import islice

import numpy as np
import pytest
from msgspec import DecodeError
from msgspec.structs import replace

from ctm_stream.backends.embedded import open_embedded
from ctm_stream.backends.sqlite.log import Row
from ctm_stream.control import banks
from ctm_stream.control.topic import Control
from ctm_stream.errors import InputError, StateError
from ctm_stream.formats.backup_file import Closing, Entries, read_backup, writing_backup
from ctm_stream.ingest.submit import submit
from ctm_stream.messages.incoming import Erase, Regrade, Response, encode
from ctm_stream.messages.ledger import split_key
from ctm_stream.messages.tenants import full_name
from ctm_stream.model.filter.state import DUE, SKILL, UNTOLD
from ctm_stream.model.responses import Label
from ctm_stream.partitioning import partition_of
from ctm_stream.ports import Commit, FencedError, Parcel, Topic
from ctm_stream.psychometrics.simulate import simulate_bank
from ctm_stream.recovery.backup import check_restored, export, restore
from ctm_stream.recovery.rebuild import rebuild
from ctm_stream.recovery.refill import Refill
from ctm_stream.recovery.sorted_ledger import SortedLedger
from ctm_stream.scoring.rescoring import is_swept
from ctm_stream.state import keys
from ctm_stream.state.labels import label_key
from ctm_stream.state.transaction import Transaction
from ctm_stream.worker.commit import Owner
from ctm_stream.worker.outbox import encode_outbox
from ctm_stream.worker.scorer import GROUP, Scorer
from faults import audit, traffic
from faults.launcher import until
from faults.traffic import Who
from tests.support.data import BANK, lesson
from tests.support.stack import Stack

SENT = [*islice(traffic.messages(3, 10), 2500)]
SENT.insert(900, Erase(SENT[20].learner, tenant=SENT[20].tenant))
LEARNERS = [*traffic.account(SENT)]
NEWER = simulate_bank(60, skills=["add", "take", "share"], seed=2)


async def opened(backend):
    control = Control(backend.log)
    await control.install()
    return control


async def drain(backend, control):
    async def done():
        spans = await backend.log.spans(Topic.RESPONSES)
        now = {p: backend.store.position(p) for p in spans}
        return all(now[p] and now[p][2:] == (span.end, None) for p, span in spans.items())

    scoring = asyncio.create_task(Scorer(backend, control, 700, lambda _: None).run())
    await until(done, "the scorer")
    scoring.cancel()
    with suppress(asyncio.CancelledError):
        await scoring


async def use_bank(control, bank):
    def propose(now):
        return banks.Change(replace(now, bank=banks.renumbered(control, bank)), "given")

    await banks.change(control, propose)


async def under_two_banks(backend):
    control = await opened(backend)
    await banks.start(control, BANK)
    await submit(backend.log, 3, SENT[:1200])
    await use_bank(control, NEWER)
    await submit(backend.log, 3, SENT[1200:2000])
    await drain(backend, control)
    return control


async def portraits(backend, control):
    transaction_of = await audit.stored(backend, control)
    return {who: audit.portrait(transaction_of(who), who.learner) for who in LEARNERS}


@pytest.mark.parametrize("is_cramped", [False, True])
async def test_a_rebuild_gives_the_same_whatever_the_ledgers_order(
    backend, monkeypatch, is_cramped
):
    if is_cramped:  # As in a long ledger: many pages and batches, and state that is read back.
        monkeypatch.setattr("ctm_stream.recovery.sorted_ledger._PAGE", 64)
        monkeypatch.setattr("ctm_stream.recovery.sorted_ledger._BATCH", 100)
        monkeypatch.setattr("ctm_stream.recovery.refill._HELD_RECORDS", 20)
        monkeypatch.setattr("ctm_stream.recovery.refill._COMMITTED_RECORDS", 7)
    control = await under_two_banks(backend)
    before, events = await portraits(backend, control), await backend.log.spans(Topic.EVENTS)
    for partition, records in (await audit.records_of(backend.log, Topic.SCORES)).items():
        # What compaction leaves after a stale scorer has published again: old entries come last.
        old = [*audit.live(records)][::3]
        names, values = [key for key, _ in old], [value for _, value in old]
        await backend.log.append(
            [Parcel(Topic.SCORES, partition, names * 2, [None] * len(old) + values)]
        )
    applied = await rebuild(backend, control, range(3))
    assert min(applied[kind] for kind in ("responses", "corrections", "erasures")) > 0
    assert await portraits(backend, control) == before
    assert await backend.log.spans(Topic.EVENTS) == events


async def test_a_rebuild_takes_in_what_its_own_reset_publishes(backend, monkeypatch):
    """The ledger is read during the reset, which here waits until it has been."""
    control = await under_two_banks(backend)
    before = await portraits(backend, control)
    last = [*audit.live((await audit.records_of(backend.log, Topic.SCORES))[0])][-20:]
    unpublished = Parcel(Topic.SCORES, 0, *map(list, zip(*last, strict=True)))
    await backend.log.append([Parcel(Topic.SCORES, 0, unpublished.keys, [None] * len(last))])
    offset = backend.store.claim(0, "owner", control.installation.id, create=False).offset
    backend.store.commit(0, "owner", offset, Commit(offset, {}, encode_outbox([unpublished]), {}))
    is_read, read, empty = asyncio.Event(), SortedLedger.read, Refill.empty

    async def read_and_tell(*arguments):
        await read(*arguments)
        is_read.set()

    async def empty_later(refill):
        await is_read.wait()
        return await empty(refill)

    monkeypatch.setattr(SortedLedger, "read", read_and_tell)
    monkeypatch.setattr(Refill, "empty", empty_later)
    await rebuild(backend, control, [0])
    assert await portraits(backend, control) == before


async def test_learners_end_as_if_the_newer_bank_had_always_been_there(backend, tmp_path):
    def apart_from_owed_events(skills, stored, overall):
        """Only a re-scoring can leave a verdict that has yet to be sent."""
        rows = np.frombuffer(bytearray(stored), SKILL)
        rows["flags"] &= ~np.uint8(UNTOLD | DUE)
        return skills, rows.tobytes(), overall

    async def states(*installation):
        found = await portraits(*installation)
        return {name: apart_from_owed_events(*own["posteriors"]) for name, own in found.items()}

    control = await under_two_banks(backend)
    async with open_embedded(tmp_path / "always") as always:
        theirs = await opened(always)
        await banks.start(theirs, (await control.scoring(2)).snapshot.bank)
        await submit(always.log, 1, SENT[:2000])
        await drain(always, theirs)
        assert await states(backend, control) == await states(always, theirs)
        await rebuild(backend, control, range(3), rescore=True)
        assert await states(backend, control) == await states(always, theirs)
    live = await control.scoring(2)
    assert all(is_swept(Transaction(partial(backend.store.read, p)), live) for p in range(3))


async def test_a_wipe_just_after_an_erasure_publishes_no_other_numbers(tmp_path):
    answers = [Response(who, f"q{n}", 1.0, str(n)) for n in range(6) for who in "ab"]
    async with open_embedded(tmp_path) as backend:
        control, log = await opened(backend), backend.log
        await banks.start(control, BANK)
        await submit(log, 1, [*answers, Erase("a"), Response("a", "q", 0.0, "back")])
        with ThreadPoolExecutor(1) as threads:
            owner = Owner(backend, control, threads)
            await owner.process({await owner.claim(0): await audit.flat(log, Topic.RESPONSES)})
        async with log.join(Topic.RESPONSES, GROUP) as member:
            await member.acknowledge({0: 6})
        transaction_of, ledger = (
            await audit.stored(backend, control),
            await audit.flat(log, Topic.SCORES),
        )
        before = [audit.portrait(transaction_of(Who(who)), who) for who in "ab"]

        backend.store.reset(0, "a wipe", control.installation.id)
        await rebuild(backend, control, [0])
        assert backend.store.position(0).offset == len(answers)
        await drain(backend, control)
        assert [audit.portrait(transaction_of(Who(who)), who) for who in "ab"] == before
        audit.check_copies(await audit.flat(log, Topic.SCORES), ledger)


async def test_a_store_that_goes_back_during_a_batch_fences_it(backend):
    control = await opened(backend)
    await banks.start(control, BANK)
    records = [
        Row(offset, 0, None, encode(message))
        for offset, message in enumerate([Response("a", "q", 1.0, "1"), Regrade("a", "1", 0.0)])
    ]
    partition = partition_of("a", 3)
    with ThreadPoolExecutor(1) as threads:
        owner = Owner(backend, control, threads)
        claim = await owner.claim(partition)
        await owner.process({claim: records[:1]})
        # As the batch would see it: the learner from before the rollback, their item from after.
        label = keys.label(label_key(Label("q", ("general",))))
        token = backend.store.position(partition).owner
        backend.store.commit(partition, token, 1, Commit(0, {label: None}, None, {}))
        claim.cache.drop([label])
        with pytest.raises(FencedError) as caught:
            await owner.process({claim: records[1:]})
    assert isinstance(caught.value.__context__, DecodeError)


async def in_turn(parts):
    for part in parts:
        yield part


@asynccontextmanager
async def restored(folder, partitions, parts):
    async with open_embedded(folder, partitions) as backend:
        control = await opened(backend)
        await restore(backend, control, in_turn(parts))
        await drain(backend, control)
        yield backend, control


@pytest.mark.parametrize("partitions", [1, 5])
async def test_a_backup_holds_the_unscored_too_and_fits_any_partitions(
    backend, tmp_path, partitions
):
    control = await under_two_banks(backend)
    await rebuild(backend, control, [1], rescore=True)
    await submit(backend.log, 3, SENT[2000:])
    with writing_backup(tmp_path / "file") as write:
        async for part in export(backend, control, lambda _: None):
            write(part)
    await drain(backend, control)

    async with restored(tmp_path / "new", partitions, read_backup(tmp_path / "file")) as new:
        assert await portraits(*new) == await portraits(backend, control)
        audit.check_account(await audit.stored(*new), SENT)
        leaver = next(who for who in LEARNERS if who.tenant)
        await submit(new[0].log, partitions, [Erase(leaver.learner, tenant=leaver.tenant)])
        await drain(*new)
        ledger = audit.live(await audit.flat(new[0].log, Topic.SCORES))
        names = {split_key(key)[1] for key, _ in ledger}
        assert full_name(*leaver) not in names
        assert full_name(leaver.learner, "") in names


async def test_a_learner_who_came_back_after_an_erasure_survives_restore_after_restore(tmp_path):
    names = [f"back-{n}" for n in range(6)]
    assert {partition_of(name, 3) for name in names} >= {0, 2}

    async def erase_and_answer(backend, control, item):
        await submit(backend.log, 3, [Erase(name) for name in names])
        await submit(backend.log, 3, [Response(name, item, 1.0, item) for name in names])
        await drain(backend, control)

    async def states(backend, control):
        transaction_of = await audit.stored(backend, control)
        return [audit.portrait(transaction_of(Who(name, "")), name) for name in names]

    async def backed_up(backend, control):
        return [part async for part in export(backend, control, lambda _: None)]

    async with open_embedded(tmp_path / "first", 3) as backend:
        await banks.start(control := await opened(backend), BANK)
        await erase_and_answer(backend, control, "once")
        expected, parts = await states(backend, control), await backed_up(backend, control)
    assert all(state["posteriors"][0] for state in expected)
    for folder in "second", "third", "fourth":
        async with restored(tmp_path / folder, 3, parts) as new:
            assert await states(*new) == expected
            await rebuild(*new, range(3))
            assert await states(*new) == expected
            if folder == "third":
                await erase_and_answer(*new, "twice")
            expected, parts = await states(*new), await backed_up(*new)


async def test_an_interrupted_restore_bars_services_until_it_is_run_again(tmp_path):
    async with open_embedded(tmp_path / "old", 3) as backend:
        control = await under_two_banks(backend)
        parts = [part async for part in export(backend, control, lambda _: None)]
        expected = await portraits(backend, control)
        with pytest.raises(InputError, match="already been used"):
            await restore(backend, control, in_turn(parts))
        assert await portraits(backend, control) == expected

    async def interrupted():
        for part in parts[:-4]:
            yield part
        raise OSError

    async with open_embedded(tmp_path / "new", 2) as backend:
        with pytest.raises(OSError):  # noqa: PT011
            await restore(backend, await opened(backend), interrupted())
        with pytest.raises(StateError, match="not finished"):
            check_restored(await opened(backend))
    async with restored(tmp_path / "new", 2, parts) as new:
        check_restored(new[1])
        assert await portraits(*new) == expected


def test_a_damaged_backup_is_refused(tmp_path):
    file = tmp_path / "file"
    with writing_backup(file) as write:
        write(Entries([b"%d" % n for n in range(2000)]))
        write(Closing())
    whole = file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    unclosed = gzip.compress(gzip.decompress(whole)[:-18])
    for damaged in b"", b"learner,item", gzip.compress(b"other"), whole[:-9], flipped, unclosed:
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="file"):
            [*read_backup(file)]


def test_the_commands_move_an_installation_to_a_cluster_and_back(
    embedded, cluster, bank_file, tmp_path
):
    rows, file, folder = lesson(3, 40), tmp_path / "backup", embedded.settings["data"]
    assert "holds no installation" in embedded.run("rebuild", code=1)
    service = embedded.serve("--bank", bank_file, "--frozen")
    key = embedded.http.post("/v1/keys", json={"name": "kept", "scopes": ["admin"]}).json()["key"]
    embedded.post(rows[:60])
    assert "already using" in cluster.run("rebuild", "--from", folder, code=1)
    assert "Ledger entries" in embedded.run("backup", file)
    assert service.stop() == 0
    assert "Moved" in cluster.run("rebuild", "--from", folder)

    cluster.http.headers["Authorization"] = f"Bearer {key}"
    cluster.serve("--frozen")
    outcomes = [result["outcome"] for result in cluster.post(rows).json()["results"]]
    assert outcomes == ["duplicate"] * 60 + ["scored"] * 60
    cluster.run("backup", file)
    with Stack(tmp_path / "back") as back:
        back.run("restore", file)
        back.serve("--frozen")
        assert back.post({"learner": "another", "item": "q", "score": 1}).status_code == 200
        for learner in {row["learner"] for row in rows}:
            assert back.mastery(learner) == cluster.mastery(learner) != {}
