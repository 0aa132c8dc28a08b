"""A JSON file of rules for events, or of other settings."""

from pathlib import Path
from typing import TypeVar

from ctm_stream.errors import InputError
from ctm_stream.messages.user_json import decode_json
from ctm_stream.model.rules import Rules

T = TypeVar("T")


def load_rules(path: Path) -> Rules:
    return load_settings(path, Rules)


def load_settings(path: Path, shape: type[T]) -> T:
    try:
        return decode_json(path.read_bytes(), shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
