"""Errors whose message is meant for the user, without a traceback."""


class CtmError(Exception):
    """Something that the user can put right. The message names the cause."""


class InputError(CtmError, ValueError):
    """A response, file, bank or setting that cannot be used."""


class UnavailableError(CtmError):
    """The log or the store cannot be reached. Trying again may work."""


class StateError(CtmError):
    """What is stored cannot be trusted or read. Going on would give wrong numbers."""
