"""One tenant's part of the installation, as the rest of this package uses it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from ctm_stream.control.api_keys import Keys
from ctm_stream.control.topic import Control
from ctm_stream.ingest.sender import Sender
from ctm_stream.lti.calls import Caller, Services
from ctm_stream.lti.platforms import Platform, registration
from ctm_stream.queries.reading import Reading


@dataclass(frozen=True)
class School:
    control: Control
    keys: Keys
    reading: Reading
    sender: Sender
    hold: Callable[[str, bytes | None, int], bytes | None]
    """The tenant's `Store.hold`, which blocks."""
    caller: Caller

    def services(self, platform: Platform) -> AbstractAsyncContextManager[Services]:
        return self.caller.services(registration(self.control, platform.setup))
