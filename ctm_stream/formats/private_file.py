"""Files that hold learners' data are for their owner alone to read."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

_OWNER_ONLY = 0o600


def open_private(path: Path) -> BinaryIO:
    """Opens a file to write it anew. One that exists is made private too, unless it is a device."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, _OWNER_ONLY)
    found = os.fstat(descriptor)
    if stat.S_ISREG(found.st_mode) and found.st_uid == os.geteuid():
        os.fchmod(descriptor, _OWNER_ONLY)
    return open(descriptor, "wb")
