"""Sorts a partition's raw records: to be scored, obeyed, forwarded or set aside."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from ctm_stream.errors import InputError
from ctm_stream.messages.decoding import decode_all, decode_incoming, tenant_in
from ctm_stream.messages.incoming import Incoming, Instruction, Marker, Response
from ctm_stream.messages.limits import MAX_MESSAGE_BYTES, MAX_TEXT
from ctm_stream.messages.outgoing import MESSAGE_FORMAT, DeadLetter
from ctm_stream.partitioning import partition_of, partitions_of
from ctm_stream.ports import LogRecord, Topic
from ctm_stream.worker.decision import Decision
from ctm_stream.worker.forwarding import is_new, stamp, unwrap
from ctm_stream.worker.orders import Order, obey, read_ahead
from ctm_stream.worker.runs import Run, score
from ctm_stream.worker.sharing import ReadMany


def take_in(
    shares: Mapping[Decision, Sequence[LogRecord]],
    partitions: int,
    is_genuine: Callable[[Marker], bool],
    installation: str = "",
    read: ReadMany | None = None,
) -> None:
    """Scores or obeys each partition's records, and gathers the results in its decision.

    The partitions advance together, one run at a time, so that their runs share a scoring step.
    """
    sorting = [_runs(*share, partitions, is_genuine, installation) for share in shares.items()]
    for runs in zip_longest(*sorting):
        by_snapshot: dict[int, list[Run]] = {}
        for run in runs:
            if run and run.sent:
                by_snapshot.setdefault(run.decision.snapshot, []).append(run)
        for alike in by_snapshot.values():
            score(alike, read)


def _runs(
    decision: Decision,
    records: Sequence[LogRecord],
    partitions: int,
    is_genuine: Callable[[Marker], bool],
    installation: str,
) -> Iterator[Run]:
    """Obeys the instructions, and yields the responses between them.

    Each run must be scored before the next is asked for.
    """
    run: list[Response] = []
    sources: list[LogRecord] = []
    orders: list[Order] = []
    for message, own in _stretches(decision, records, installation):
        record = own[0]
        if isinstance(message, list):
            if orders:
                obey(decision, orders)
                orders = []
            run += message
            sources += own
        elif message is None:
            decision.outcomes["duplicate"] += 1
        elif isinstance(message, InputError):
            set_aside(decision, record, str(message))
        elif isinstance(message, Marker) and not is_genuine(message):
            set_aside(decision, record, "The marker names no snapshot of this installation")
        else:
            if run:
                yield _own(decision, run, sources, partitions, installation)
                run, sources = [], []
            if isinstance(message, Marker):
                obey(decision, orders)
                orders = []
                decision.use_snapshot(message.snapshot)
            elif _is_own(decision, message, record, partitions, installation):
                orders.append(Order(message, record.offset, record.timestamp / 1000))
    obey(decision, orders)
    yield _own(decision, run, sources, partitions, installation)


def _stretches(
    decision: Decision, records: Sequence[LogRecord], installation: str
) -> Iterator[
    tuple[list[Response] | Marker | Instruction | InputError | None, Sequence[LogRecord]]
]:
    """Each stretch of responses and each other message, with the records that they came in."""
    messages: list[Any] = decode_all([record.value for record in records])
    start, others = 0, [row for row, each in enumerate(messages) if type(each) is not Response]
    if len(others) < len(messages):
        read_ahead(decision, [messages[row] for row in others])
    for row in others:
        if type(messages[row]) is InputError:
            messages[row] = _if_forwarded(decision, records[row], installation, messages[row])
        if type(messages[row]) is not Response:
            if start < row:
                yield messages[start:row], records[start:row]
            yield messages[row], records[row : row + 1]
            start = row + 1
    if start < len(messages):
        yield messages[start:], records[start:]


def _if_forwarded(
    decision: Decision, record: LogRecord, installation: str, refusal: InputError
) -> Incoming | InputError | None:
    """The message within a forwarded record, None if it has come before, or the refusal."""
    forwarded = unwrap(record.value, installation) or refusal
    if isinstance(forwarded, InputError):
        return forwarded
    return (
        decode_incoming(bytes(forwarded.message))
        if is_new(decision.transaction, forwarded)
        else None
    )


def _is_own(
    decision: Decision, order: Instruction, record: LogRecord, partitions: int, installation: str
) -> bool:
    """Whether an instruction is for this partition. It is forwarded to any other that it is for."""
    here = decision.partition
    if order.learner is not None:
        targets = [partition_of(order.learner, partitions)]
    elif record.key == b"" and here < partitions:
        targets = [here]  # The empty key says that every partition has its own copy.
    else:
        targets = [*range(partitions)]
    for target in targets:
        if target != here:
            _forward(decision, order, record, target, installation)
    return here in targets


def name_untimed(run: Sequence[Response], sources: Sequence[LogRecord], partition: int) -> None:
    """Gives each response with neither id nor time an id from its place in the log.

    Equal responses then all count, and a record that is forwarded twice counts once.
    """
    for response, record in zip(run, sources, strict=True):
        if response.id is None and response.time is None:
            response.id = f"{partition}@{record.offset}@{record.timestamp}"


def _own(
    decision: Decision,
    run: list[Response],
    sources: list[LogRecord],
    partitions: int,
    installation: str,
) -> Run:
    """The responses of this partition's learners. The rest are forwarded."""
    here = decision.partition
    name_untimed(run, sources, here)
    learners = [*{response.learner for response in run}]
    targets = partitions_of([*map(str.encode, learners)], partitions)
    if targets.count(here) < len(targets):
        target_of = dict(zip(learners, targets, strict=True))
        for response, record in zip(run, sources, strict=True):
            if (target := target_of[response.learner]) != here:
                _forward(decision, response, record, target, installation)
        rows = [row for row, response in enumerate(run) if target_of[response.learner] == here]
        run, sources = [run[row] for row in rows], [sources[row] for row in rows]
    return Run(decision, run, [r.offset for r in sources], [r.timestamp / 1000 for r in sources])


def _forward(
    decision: Decision,
    message: Response | Instruction,
    source: LogRecord,
    to: int,
    installation: str,
) -> None:
    body = stamp(message, installation, decision.partition, source.offset)
    decision.parcel(Topic.RESPONSES, to).add((message.learner or "").encode(), body)
    decision.outcomes["forwarded"] += 1


def set_aside(decision: Decision, record: LogRecord, reason: str) -> None:
    body = record.value or b""
    letter = DeadLetter(
        format=MESSAGE_FORMAT,
        reason=reason,
        partition=decision.partition,
        offset=record.offset,
        received=record.timestamp / 1000,
        key=record.key[: 4 * MAX_TEXT].decode(errors="replace") if record.key else None,
        body=body[:MAX_MESSAGE_BYTES].decode(errors="backslashreplace"),
        truncated=len(body) > MAX_MESSAGE_BYTES,
        tenant=tenant_in(body),
    )
    decision.set_aside(letter)
    decision.outcomes["dead_letter"] += 1
