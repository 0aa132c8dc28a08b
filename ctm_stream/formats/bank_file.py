"""Bank files: JSON with a format version. Logistic banks are written as a, b, c, d."""

import os
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from ctm_stream.errors import InputError
from ctm_stream.messages.limits import MAX_SKILLS, MAX_TEXT
from ctm_stream.model.bank import (
    CTM_NAMES,
    LOGISTIC_MODELS,
    LOGISTIC_NAMES,
    MOST_LEVELS,
    STANDARD_NORMAL,
    Bank,
    Item,
    Prior,
    mean_location,
)
from ctm_stream.model.dynamics import Dynamics, Rates
from ctm_stream.model.logistic import Four, from_logistic, to_logistic
from ctm_stream.model.skill_ids import composed_bank
from ctm_stream.reasons import in_plain_words

FORMAT = 3
"""Format 2 adds the items' own read-out weights, and 3 steps, dispersions and `_ADDED_IN_3`."""
MAX_BANK_BYTES = 512 * 1024 * 1024
MAX_BANK_ITEMS = 1_000_000
MAX_PARAMETER = 1e6
MIN_SLOPE = 1e-8
MIN_DISPERSION = 0.001

_OWN_FIELDS = {"id", "skill", "logistic", "steps", *CTM_NAMES, *LOGISTIC_NAMES}
_LOCATIONS = ("beta", "b")
_UNWRITTEN = (("step_errors", ()), ("dispersion", 1), ("is_family", False))
_ADDED_IN_3: dict[type, tuple[str, ...]] = {
    Bank: ("populations", "prerequisite_leak", "prerequisites"),
    Dynamics: (
        *("shares_blame", "time_step", "ceiling", "overlap", "days_between_sittings", "spacing"),
        *("rapid_seconds", "items_rapid_seconds"),
    ),
    Rates: ("early", "leap", "study", "learned", "learned_shape", "known"),
}


def load_bank(path: Path | str) -> Bank:
    """Read a bank file, or raise InputError naming the file and what is wrong with it."""
    return composed_bank(load_bank_as_written(path))


def load_bank_as_written(path: Path | str) -> Bank:
    """With its skills spelt as in the file. A service knows a given bank by its hash."""
    try:
        with open(path, "rb") as file:
            return decode_bank(file.read(MAX_BANK_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read the bank {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def save_bank(bank: Bank, path: Path | str) -> None:
    """Write a bank file. A reader sees the old file or the new one, never a part."""
    data = encode_bank(bank)
    decode_bank(data)  # A file that could not be opened again must not replace one that can.
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    transaction = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with transaction.open("xb") as file:
            file.write(msgspec.json.format(data) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        transaction.replace(target)
    finally:
        transaction.unlink(missing_ok=True)


def encode_bank(bank: Bank) -> bytes:
    """Compact JSON. A bank that was itself decoded decodes from it to an equal bank."""
    # The oldest format that can hold it: a service knows a bank by the hash of these bytes.
    needed = 1 if bank.dynamics.readout.items is msgspec.UNSET else 2

    def written(value: Any) -> Any:
        """The value without the newer fields that it leaves at their defaults."""
        nonlocal needed
        if isinstance(value, dict):
            return {key: written(each) for key, each in value.items()}
        if not (added := _ADDED_IN_3.get(type(value))):
            return value
        fields, default = msgspec.structs.asdict(value), type(value)()
        for name in added:
            if fields[name] == getattr(default, name):
                del fields[name]
            else:
                needed = 3
        return written(fields)

    head = written(bank)
    del head["items"]
    items = [_item_fields(item, bank) for item in bank.items]
    if any(item.steps or item.dispersion != 1 for item in bank.items):
        needed = 3
    return msgspec.json.encode({"format": needed, **head, "items": items})


def decode_bank(data: bytes) -> Bank:
    """The bank that this JSON holds, with every value checked."""
    if len(data) > MAX_BANK_BYTES:
        raise InputError(f"A bank may take at most {MAX_BANK_BYTES >> 20} MiB.")
    try:
        return bank_from_fields(msgspec.json.decode(data.decode("utf-8-sig")))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"The bank is not valid JSON, which is UTF-8 and has no NaN or Infinity ({error}). "
            "For a CSV, use `ctm-stream import-bank`."
        ) from None


def bank_from_fields(fields: Any) -> Bank:
    """A bank from the plain lists and dicts of its JSON."""
    if not isinstance(fields, dict) or not isinstance(rows := fields.get("items"), list):
        raise InputError('A bank is a JSON object with a list of "items".')
    written = fields.get("format", FORMAT)
    if type(written) is not int or written < 1:
        raise InputError(f"The bank's format must be a whole number from 1, not {written!r}.")
    if written > FORMAT:
        raise InputError(
            f"The bank has format {written}, and this release reads up to {FORMAT}: "
            "upgrade ctm-stream."
        )
    if len(rows) > MAX_BANK_ITEMS:
        raise InputError(f"A bank may hold at most {MAX_BANK_ITEMS:,} items, not {len(rows):,}.")
    bank = _head(fields, rows)
    items = tuple(_item(row, place, bank) for place, row in enumerate(rows, 1))
    for name, count in Counter(item.id for item in items).items():
        if count > 1:
            raise InputError(f"Item {name!r} is in the bank {count} times.")
    return bank.with_items(items)


def written_parameters(item: Item, bank: Bank) -> dict[str, float]:
    """An item's parameters under the names that its bank's model gives them."""
    values = bank.values_of(item)
    if bank.is_logistic and _is_logistic(values):  # A CTM item may have joined a logistic bank.
        return dict(zip(LOGISTIC_NAMES, values, strict=True))
    return dict(zip(CTM_NAMES, item.parameters, strict=True))


def _is_logistic(values: Four) -> bool:
    a, b, c, d = values
    return a >= MIN_SLOPE and abs(b) <= MAX_PARAMETER and 0 <= c <= d <= 1


def _item_fields(item: Item, bank: Bank) -> dict[str, Any]:
    rest = {
        name: value
        for name, value in msgspec.structs.asdict(item).items()
        if name not in _OWN_FIELDS and value is not None and (name, value) not in _UNWRITTEN
    }
    values: dict[str, Any] = {
        name: list(item.steps) if item.steps and name in _LOCATIONS else float(value)
        for name, value in written_parameters(item, bank).items()
    }
    return {"id": item.id, **values, **rest}


def _head(fields: dict[str, Any], rows: list[Any]) -> Bank:
    head = {name: value for name, value in fields.items() if name != "items"}
    logistic = bool(rows) and isinstance(rows[0], dict) and "b" in rows[0]
    head["model"] = str(head.get("model") or ("4pl" if logistic else "4p")).lower()
    if head["model"] in LOGISTIC_MODELS:
        head.setdefault("prior", msgspec.to_builtins(STANDARD_NORMAL))
    try:
        bank = msgspec.convert(head, Bank)
    except msgspec.ValidationError as error:
        raise InputError(f"The bank has a bad setting: {in_plain_words(error)}.") from None
    if not 0 <= bank.version < 2**31:
        raise InputError(f"The bank's version must be from 0 to {2**31 - 1}, not {bank.version}.")
    if not 0.1 <= bank.half_range <= 100:
        raise InputError(f"The bank's half_range must be from 0.1 to 100, not {bank.half_range}.")
    for prior in (bank.prior, *bank.populations.values()):
        _check_prior(prior, bank.half_range)
    return bank


def _check_prior(prior: Prior, half_range: float) -> None:
    if prior.kind == "beta":
        if not (0 < prior.first <= 1000 and 0 < prior.second <= 1000):
            raise InputError("The bank's Beta prior needs two shapes above 0, up to 1,000.")
    elif not (abs(prior.first) <= half_range and half_range / 100 <= prior.second <= 1000):
        raise InputError(
            f"The bank's Normal prior needs a mean within ±{half_range:g} "
            f"and an SD from {half_range / 100:g} to 1,000."
        )


def _item(row: Any, place: int, bank: Bank) -> Item:
    if not isinstance(row, dict):
        raise InputError(f"Item {place} of the bank is not an object.")
    name = str(row["id"]) if type(row.get("id")) is int else row.get("id")
    if not isinstance(name, str) or not 0 < len(name) <= MAX_TEXT:
        raise InputError(
            f"Item {place} of the bank needs an id: a whole number, or 1 to {MAX_TEXT} characters."
        )
    for key in row.keys() - _OWN_FIELDS:
        # Other fields are the user's own notes, but these would silently leave a default in place.
        if key.strip().lower() in (*CTM_NAMES, *LOGISTIC_NAMES, "a1", "g", "u"):
            raise InputError(
                f"Item {name!r} has {key!r}: parameters are named "
                "alpha, beta, gamma, delta or a, b, c, d."
            )
    fields = {key: value for key, value in row.items() if key not in _OWN_FIELDS}
    skills = row.get("skills", row.get("skill")) or []
    skills = skills if isinstance(skills, list) else [skills]
    fields["skills"] = [str(skill) if type(skill) is int else skill for skill in skills]
    try:
        row, fields["steps"] = _steps(row, bank)
        item = msgspec.convert({"id": name, **fields, **_parameters(row, bank)}, Item)
        _check_levels(item)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"Item {name!r}: {in_plain_words(error)}.") from None
    if len(item.skills) > MAX_SKILLS or not all(0 < len(s) <= MAX_TEXT for s in item.skills):
        raise InputError(
            f"Item {name!r} may have up to {MAX_SKILLS} skills, of 1 to {MAX_TEXT} characters."
        )
    if len(set(item.skills)) < len(item.skills):
        raise InputError(f"Item {name!r} names a skill twice.")
    return item


def _steps(row: dict[str, Any], bank: Bank) -> tuple[dict[str, Any], list[float]]:
    """A graded item's list of locations, and its row with their mean in the list's place."""
    name = next((name for name in _LOCATIONS if isinstance(row.get(name), list)), None)
    if name is None:
        return row, []
    steps = row[name]
    if not 0 < len(steps) < MOST_LEVELS or not all(
        type(step) in (int, float) and abs(step) <= MAX_PARAMETER for step in steps
    ):
        raise InputError(f"{name} may list from 1 to {MOST_LEVELS - 1} numbers, one for each step")
    if steps != sorted(steps):
        raise InputError(f"its steps must rise from each level to the next, not be {steps}")
    if (name == "b") != bank.is_logistic:
        raise InputError(f"a graded item with {name} does not go in a {bank.model} bank")
    return row | {name: mean_location(steps)}, steps if len(steps) > 1 else []


def _check_levels(item: Item) -> None:
    if not MIN_DISPERSION <= item.dispersion <= 1:
        raise InputError(f"dispersion must be from {MIN_DISPERSION} to 1, not {item.dispersion:g}")
    if len(item.step_errors) not in (0, len(item.steps)):
        raise InputError("step_errors needs one number for each step")


def _parameters(row: dict[str, Any], bank: Bank) -> dict[str, Any]:
    if row.keys().isdisjoint(LOGISTIC_NAMES):
        values = _checked(row, CTM_NAMES, 10.0)
        given = to_logistic(values, bank.half_range)
        if not (bank.is_logistic and _is_logistic(given)):
            return dict(zip(CTM_NAMES, values, strict=True))
    elif row.keys().isdisjoint(CTM_NAMES):
        given = _checked(row, LOGISTIC_NAMES, 1.0)
    else:
        raise InputError("give alpha, beta, gamma, delta or a, b, c, d, not a mix")
    converted = dict(zip(CTM_NAMES, from_logistic(given, bank.half_range), strict=True))
    return converted | {"logistic": given} if bank.is_logistic else converted


def _checked(row: dict[str, Any], names: tuple[str, ...], usual_slope: float) -> Four:
    values = []
    for name, default in zip(names, (usual_slope, None, 0.0, 1.0), strict=True):
        value: Any = row.get(name, default)
        if name not in row and default is None:
            raise InputError(f"{name} is missing")
        if type(value) not in (int, float) or not abs(value) <= MAX_PARAMETER:
            raise InputError(f"{name} must be a number within ±{MAX_PARAMETER:g}, not {value!r}")
        values.append(float(value))
    slope, location, lower, upper = values
    if slope < MIN_SLOPE:
        raise InputError(f"{names[0]} must be above 0 (at least {MIN_SLOPE:g}), not {slope:g}")
    if not 0 <= lower <= upper <= 1:
        hint = " (d is the upper asymptote; for mirt's intercept use `ctm-stream import-bank`)"
        raise InputError(
            f"needs 0 ≤ {names[2]} ≤ {names[3]} ≤ 1, not {lower:g} and {upper:g}"
            + (hint if names[3] == "d" else "")
        )
    return slope, location, lower, upper
