"""Sorts a partition's raw records: to be scored, obeyed, forwarded or set aside."""

from collections.abc import Callable, Sequence

from ctm_stream.errors import InputError
from ctm_stream.formats.incoming import Incoming, Marker, Response, decode_incoming, encode
from ctm_stream.formats.limits import MAX_MESSAGE_BYTES, MAX_TEXT
from ctm_stream.formats.outgoing import MESSAGE_FORMAT, DeadLetter
from ctm_stream.pipeline.decision import Decision
from ctm_stream.pipeline.partitioning import partition_of, partitions_of
from ctm_stream.pipeline.ports import Record, Topic


def take_in(
    decision: Decision,
    records: Sequence[Record],
    partitions: int,
    is_genuine: Callable[[Marker], bool],
) -> None:
    """Responses between two instructions are scored together; a bad record parts none."""
    run: list[Response] = []
    sources: list[Record] = []
    for record in records:
        message = decode_incoming(record.value)
        if isinstance(message, Response):
            run.append(message)
            sources.append(record)
        elif isinstance(message, InputError):
            set_aside(decision, record, str(message))
        elif isinstance(message, Marker) and not is_genuine(message):
            set_aside(decision, record, "The marker names no snapshot of this installation")
        else:
            _score(decision, run, sources, partitions)
            run, sources = [], []
            if isinstance(message, Marker):
                decision.use_snapshot(message.snapshot)
                continue
            home = decision.partition
            if message.learner is not None:
                home = partition_of(message.learner, partitions)
            if home == decision.partition:
                decision.obey(message, record.offset, record.timestamp / 1000)
            else:
                _forward(decision, message, message.learner or "", home)
    _score(decision, run, sources, partitions)


def _score(decision: Decision, run: list[Response], sources: list[Record], partitions: int) -> None:
    here = decision.partition
    for response, record in zip(run, sources, strict=True):
        if response.id is None and response.time is None:
            # It always counts, but only once, however often it is forwarded.
            response.id = f"{here}@{record.offset}@{record.timestamp}"
    homes = partitions_of([response.learner.encode() for response in run], partitions)
    if homes.count(here) < len(homes):
        for response, home in zip(run, homes, strict=True):
            if home != here:
                _forward(decision, response, response.learner, home)
        rows = [row for row, home in enumerate(homes) if home == here]
        run, sources = [run[row] for row in rows], [sources[row] for row in rows]
    if run:
        decision.score(run, [r.offset for r in sources], [r.timestamp / 1000 for r in sources])


def _forward(decision: Decision, message: Incoming, learner: str, home: int) -> None:
    decision.parcel(Topic.RESPONSES, home).add(learner.encode(), encode(message))
    decision.outcomes["forwarded"] += 1


def set_aside(decision: Decision, record: Record, reason: str) -> None:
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
    )
    key = b"%d:%d" % (decision.partition, record.offset)
    decision.parcel(Topic.DEAD_LETTERS, 0).add(key, encode(letter))
    decision.outcomes["dead_letter"] += 1
