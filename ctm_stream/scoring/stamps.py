"""The stamp in a learner's head, which says under what their state was computed.

A learner whose head has another stamp than the live snapshot gives them is stale, and must be
scored again before they are used.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ctm_stream.formats.snapshot import Own, Snapshot
from ctm_stream.messages.tenants import MARK, tenants_of
from ctm_stream.model.filter.state import FILTER_STATE_VERSION, READOUT_STATE_VERSION
from ctm_stream.numerics.arrays import Ints

_FOOTING_AT = 62


class Footing(IntEnum):
    """How far an answer is safe from additions to the catalogues. A learner's is their lowest."""

    UNLISTED = 0
    """No catalogue gives its item's skills, so any addition may be of that item."""
    OWN = 1
    """It is listed, but is its tenant's own. The operator may come to share its item or skills."""
    SHARED = 2
    """It is listed, and means the same in every tenant. No addition changes it."""


def footings_of(stamps: Ints) -> Ints:
    return (stamps >> _FOOTING_AT).astype(np.int64)


def _stamps(*bases: int) -> Ints:
    versions = FILTER_STATE_VERSION << 16 | READOUT_STATE_VERSION
    stamps = [
        footing << _FOOTING_AT | basis << 32 | versions for footing, basis in enumerate(bases)
    ]
    return np.array(stamps, np.uint64)


class Stamps:
    """Those of one snapshot. `basis` is the last snapshot that made every learner stale."""

    def __init__(self, snapshot: Snapshot, basis: int) -> None:
        self._snapshot, self._basis = snapshot, basis
        self._by_tenant: dict[str, Ints] = {}

    def of(self, tenant: str) -> Ints:
        """The stamp of a tenant's learner on each footing."""
        if (found := self._by_tenant.get(tenant)) is None:
            whole, own = self._snapshot, self._snapshot.tenants.get(tenant, Own())
            shared = max(self._basis, own.basis)
            listed = max(shared, whole.additions, whole.tenants_basis if tenant else 0)
            found = self._by_tenant[tenant] = _stamps(max(listed, own.additions), listed, shared)
        return found

    def due(self, names: Sequence[bytes], footings: Ints, tenant: str = "") -> Ints:
        """The stamp that each learner should have. The names are full, or plain in `tenant`."""
        if tenant or MARK not in b"".join(names):
            return self.of(tenant)[footings]
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(each, len(numbers)) for each in tenants_of(names)]
        stamps: Ints = np.array([*map(self.of, numbers)])[rows, footings]
        return stamps
