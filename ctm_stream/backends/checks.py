"""What every store checks before it lets a partition be used."""

from ctm_stream.errors import StateError
from ctm_stream.state import STORE_FORMAT

REPLY_SECONDS = 60


def check_format(found: int) -> None:
    if found > STORE_FORMAT:
        raise StateError(f"The store has format {found}: upgrade ctm-stream to read it")
