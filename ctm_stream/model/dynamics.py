"""How mastery moves between answers."""

import msgspec


class Dynamics(msgspec.Struct, frozen=True, kw_only=True):
    """The weights that calibration learns beside the items."""
