"""A JSON file of rules for events."""

from pathlib import Path

import msgspec

from ctm_stream.errors import InputError
from ctm_stream.messages.incoming import UNREADABLE, why_unreadable
from ctm_stream.model.rules import Rules


def load_rules(path: Path) -> Rules:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Rules)
    except UNREADABLE as error:
        raise InputError(f"{path}: {why_unreadable(error)}") from None
