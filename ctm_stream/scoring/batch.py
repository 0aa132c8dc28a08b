"""Responses made ready for the step: with ids, skills and usable times."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, count
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import astuple

from ctm_stream.messages.incoming import Response
from ctm_stream.messages.tenants import suffix
from ctm_stream.model.filter.layout import number_pairs
from ctm_stream.model.ids import derive_ids, text_keys
from ctm_stream.model.responses import DETAILS, Detail, Label, Responses
from ctm_stream.numerics.arrays import Bools, Floats, Ints
from ctm_stream.scoring.compiled import Scoring

CLOCK_TOLERANCE = 24 * 3600
"""A response timed further ahead than this comes from a wrong clock, and counts as untimed."""

_Fields: TypeAlias = dict[str, list[Any]]
"""The values of some responses, by the name of the field."""


class Batch(NamedTuple):
    """Responses in order of arrival. The arrays have one value for each."""

    responses: Responses
    label_keys: list[int]
    """The key of each of the responses' labels."""
    ids: Ints
    """The `text_key` of each id."""
    offsets: Ints
    received: Floats
    """Responses that were sent together share this time."""
    backfill: Bools
    cohorts: Mapping[int, str] = {}
    """By row, where the response names one."""
    statements: Sequence[int] = ()
    """Rows whose id is unique among all learners."""
    voided: Sequence[int] = ()
    """Statements among those whose void came first."""
    replays: Floats | None = None
    """For a rebuild: the ledger's record of which late answers shared a replay, or NaN."""
    names: Sequence[bytes] = ()
    """The full name of each of the responses' learners."""

    def labels_by_key(self) -> dict[int, Label]:
        return dict(zip(self.label_keys, self.responses.labels, strict=True))


def _fields(sent: Sequence[Response]) -> _Fields:
    """One pass over the responses, which are scattered in memory, serves every field."""
    names, values = Response.__struct_fields__, [*chain.from_iterable(map(astuple, sent))]
    return {name: values[at :: len(names)] for at, name in enumerate(names)}


def columns(sent: Sequence[Response]) -> Responses:
    """As sent: the labels are plain tuples, until `Scoring.resolve` replaces them."""
    return _columns(_fields(sent))


def _columns(fields: _Fields) -> Responses:
    learner, learners = _numbered(fields["learner"])
    label, labels = _numbered(zip(fields["item"], fields["skills"], fields["family"], strict=True))
    return Responses(
        learners=learners,
        labels=labels,
        learner=learner,
        label=label,
        score=np.fromiter(fields["score"], np.float64),
        time=np.fromiter(fields["time"], np.float64),  # None becomes NaN.
        **{name: _coded(fields[name], detail) for name, detail in DETAILS.items()},
    )


def _numbered(values: Iterable[Any]) -> tuple[Ints, list[Any]]:
    """Each value's index among the distinct ones, and those in order of appearance."""
    numbers: dict[Any, int] = {}
    index = [numbers.setdefault(value, len(numbers)) for value in values]
    return np.fromiter(index, np.int64, len(index)), [*numbers]


def _coded(values: Sequence[Any], detail: Detail) -> Any:
    if not any(values):
        return np.zeros(len(values), detail.dtype)
    codes = {value: detail.code(value) if value else 0 for value in {*values}}
    return np.fromiter(map(codes.__getitem__, values), detail.dtype, len(values))


def fill_ids(sent: Sequence[Response], responses: Responses | None = None) -> None:
    """Derives an id for each timed response that has none."""
    if any(r.id is None and r.time is not None for r in sent):
        derived = derive_ids(responses or columns(sent), count_repeats=False)
        for response, made in zip(sent, derived, strict=True):
            if response.id is None and response.time is not None:
                response.id = made


def is_too_far_ahead(time: Any, received: Any) -> Any:
    """Whether a time comes from a wrong clock. It takes numbers or arrays."""
    return time > received + CLOCK_TOLERANCE


def usable(time: Floats, received: Floats | float) -> Floats:
    """The times, with NaN for each that is too far ahead of its arrival to be true."""
    is_ahead = is_too_far_ahead(time, received)
    return np.where(is_ahead, np.nan, time) if is_ahead.any() else time


def prepare(
    scoring: Scoring, responses: Responses, received: Floats
) -> tuple[Responses, list[int]]:
    """The responses with their real skills and usable times, and their labels' keys."""
    labels, label_keys = scoring.resolve(responses.labels)
    return replace(responses, labels=labels, time=usable(responses.time, received)), label_keys


def in_tenants(
    scoring: Scoring, responses: Responses, named: Sequence[str | None]
) -> tuple[Responses, list[bytes]]:
    """The responses with each tenant's learners and own labels apart, and their full names.

    `named` has the tenant of each.
    """
    names = [*map(str.encode, responses.learners)]
    if not any(named):
        return responses, names
    numbers: dict[str | None, int] = {None: 0}
    tenant = np.array([numbers.setdefault(each, len(numbers)) for each in named])
    tenants = [each or "" for each in numbers]

    def apart(index: Ints, owner: Ints) -> tuple[Ints, list[int], list[int]]:
        new_index, firsts = number_pairs(index, owner)
        return new_index, index[firsts].tolist(), owner[firsts].tolist()

    learner, plain, owners = apart(responses.learner, tenant)
    learners = [*map(responses.learners.__getitem__, plain)]
    endings = map([*map(suffix, tenants)].__getitem__, owners)
    names = [*map(add, map(names.__getitem__, plain), endings)]
    responses = replace(responses, learners=learners, learner=learner)
    is_own = ~np.array(scoring.are_common(responses.labels))
    if is_own.any():
        label, plain, owners = apart(responses.label, tenant * is_own[responses.label])
        labels = [(*responses.labels[at], tenants[n]) for at, n in zip(plain, owners, strict=True)]
        responses = replace(responses, labels=labels, label=label)  # type: ignore[arg-type]
    return responses, names


def from_messages(
    scoring: Scoring, sent: Sequence[Response], offsets: Sequence[int], received: Sequence[float]
) -> Batch:
    """Each response must have an id or a time. Derived ids are written back into `sent`."""
    fields = _fields(sent)
    responses, ids, cohorts = _columns(fields), fields["id"], fields["cohort"]
    if not all(ids):
        fill_ids(sent, responses)
        ids = [r.id or "" for r in sent]
    responses, names = in_tenants(scoring, responses, fields["tenant"])
    arrival = np.fromiter(received, np.float64)
    return Batch(
        *prepare(scoring, responses, arrival),
        ids=text_keys(ids),
        offsets=np.fromiter(offsets, np.int64),
        received=arrival,
        backfill=np.frombuffer(bytearray(fields["backfill"]), np.bool_),
        cohorts=dict(compress(enumerate(cohorts), cohorts)) if any(cohorts) else {},
        statements=[*compress(count(), fields["ctm_statement"])],
        names=names,
    )
