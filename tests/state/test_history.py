import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctm_stream.messages.incoming import Response, encode
from ctm_stream.messages.ledger import decode_entry, responses_of
from ctm_stream.model.responses import DETAILS
from ctm_stream.ports import Topic
from ctm_stream.scoring.batch import columns
from ctm_stream.scoring.timeline import applied_responses
from ctm_stream.state import history, keys
from ctm_stream.state.heads import Heads
from ctm_stream.state.layout import ANSWER, CHUNK, RECENT, offset_of
from ctm_stream.state.packing import Packing
from ctm_stream.state.transaction import Transaction
from tests.support.partition import SCORING, after


def numbered(counts):
    transaction = Transaction()
    heads = Heads.open(transaction, [b"%d" % slot for slot in range(len(counts))])
    heads.rows["listed"] = True
    answers = np.zeros(sum(counts), ANSWER)
    answers["offset"] = np.arange(len(answers)) + 1
    history.append(transaction, heads, np.arange(len(counts)).repeat(counts), answers)
    return transaction, heads


@given(st.lists(st.tuples(st.integers(0, 70), st.integers(0, 70)), min_size=1, max_size=5))
def test_histories_are_read_from_any_place(counts_and_starts):
    counts, starts = np.array(counts_and_starts).T
    found = history.read(*numbered(counts), starts=starts)
    due = [
        (slot, place, counts[:slot].sum() + place + 1)
        for slot, (count, start) in enumerate(counts_and_starts)
        for place in range(start, count)
    ]
    assert [*zip(found.learner, found.place, found.answers["offset"], strict=True)] == due


def test_a_head_with_fewer_details_and_another_model_is_upgraded():
    transaction, heads = numbered([5])
    heads.rows["recent_ids"] = b"an id".ljust(4 * RECENT, b"\0")
    now, older_size = heads.rows.tobytes(), ANSWER.fields["timed"][1] + 1
    tail = heads.rows["tail"].copy().view(np.uint8).reshape(CHUNK, -1)[:, :older_size]
    shape = bytes([2, older_size, 8, 0, True])
    header = now[: offset_of("shape")] + shape + b"a stamp!"
    older = header + now[len(header) : offset_of("tail")] + tail.tobytes() + b"a model!"
    older = np.array([older], f"V{len(older)}")
    transaction.put(keys.head(b"0"), *Packing(older.dtype, len(header)).pack(older))
    assert Heads.load(transaction, [b"0"]).rows.tobytes() == now


def test_every_field_of_a_response_reaches_the_ledger_and_every_detail_the_history():
    sent = Response(
        "a",
        "q",
        0.5,
        "id",
        5.0,
        ("s",),
        "7B",
        "exam",
        2,
        True,
        True,
        "0" * 32,
        ctm_import=9,
        choice="B",
        hints=2,
        seconds=12.5,
        family="sums",
        tenant="north",
    )
    assert all(getattr(sent, name) for name in Response.__struct_fields__), "Give the new field"
    partition = after([encode(sent)])
    entries = [decode_entry(record.value) for record in partition.topics[Topic.SCORES]]
    assert responses_of(entries) == [replace(sent, ctm_reply=None)]
    stored = applied_responses(Transaction(partition.read).of("north"), SCORING, ["a"])
    for name in DETAILS:
        assert getattr(stored, name) == getattr(columns([sent]), name) != 0
