"""Errors whose message is meant for the user, without a traceback."""


class CtmError(Exception):
    """Something that the user can put right. The message names the cause."""


class InputError(CtmError, ValueError):
    """A response, file, bank or setting that cannot be used."""


class MissingError(InputError):
    """There is no such bank, key, webhook or dead letter."""


class ForbiddenError(InputError):
    """A tenant asked for what only the operator may do."""


class NoServiceError(InputError):
    """A command needs a running service, and was given none that answers."""


class UnavailableError(CtmError):
    """The log or the store cannot be reached. Trying again may work."""


class NoRoomError(UnavailableError):
    """The store refused a write because it is out of memory."""


class BehindError(UnavailableError):
    """What is asked for needs the scorers to have caught up with the log."""

    def __init__(self) -> None:
        super().__init__("Earlier responses are still waiting to be scored. Try again later")


class StateError(CtmError):
    """What is stored cannot be trusted or read. Going on would give wrong numbers."""


class WipedError(StateError):
    """The store lacks a partition that it should have."""

    def __init__(self, partition: int) -> None:
        super().__init__(
            f"The store has lost partition {partition}, whose scores are in the ledger. Scoring "
            "from priors would give wrong numbers. Restore Redis, or run `ctm-stream rebuild`."
        )


class FullError(StateError):
    """Responses could be logged, but nobody would score them."""

    def __init__(self) -> None:
        super().__init__("The store is out of memory, so nothing can be scored. Give it more.")


class ForeignStoreError(StateError):
    """The store and the log belong to different installations."""

    def __init__(self) -> None:
        super().__init__(
            "The store holds the state of other topics than these. Check CTM_KAFKA_BROKERS and "
            "CTM_REDIS_URL, or give this installation a CTM_PREFIX of its own."
        )
