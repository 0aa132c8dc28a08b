"""The names behind the label keys in histories: each item with the skills it was scored on."""

import msgspec
import xxhash

from ctm_stream.messages.tenants import suffix
from ctm_stream.model.responses import Label
from ctm_stream.numerics.arrays import Ints
from ctm_stream.state import keys, lists
from ctm_stream.state.transaction import Transaction

_REMEMBERED = 100_000
_decode = msgspec.json.Decoder(Label).decode


def _encode(label: Label) -> bytes:
    """Empty fields at the end are left out, so that a new field changes no label's key."""
    return msgspec.json.encode(label[: 4 if label.tenant else 3 if label.family else 2])


def label_key(label: Label) -> int:
    return xxhash.xxh3_64_intdigest(_encode(label))


def register(
    transaction: Transaction, labels: list[Label], label_keys: list[int], used: Ints
) -> None:
    """Puts those of the labels that `used` indexes in the store, if they are new."""
    stored = transaction.labels
    unsure = {label_keys[at]: labels[at] for at in used.tolist() if label_keys[at] not in stored}
    if not unsure:
        return
    found = transaction.get_many([*map(keys.label, unsure)])
    new = {
        keys.label(key): label
        for (key, label), value in zip(unsure.items(), found, strict=True)
        if value is None
    }
    if new:
        transaction.put_many(new, texts := [*map(_encode, new.values())])
        additions: dict[bytes, list[str]] = {}
        for label, text in zip(new.values(), texts, strict=True):
            additions.setdefault(keys.LABELS + suffix(label.tenant), []).append(text.decode())
        lists.extend(transaction, additions)
    if len(stored) > _REMEMBERED:
        stored.clear()
    stored.update(unsure)


def unregister(transaction: Transaction, texts: list[str]) -> None:
    """Deletes labels that no history uses any more, given their entries in a list."""
    label_keys = [label_key(_decode(text)) for text in texts]
    transaction.delete(map(keys.label, label_keys))
    transaction.labels.difference_update(label_keys)


def decode_label(text: str | bytes) -> Label:
    return _decode(text)


def load(transaction: Transaction, label_keys: list[int]) -> list[Label]:
    return [_decode(value or b"") for value in transaction.get_many([*map(keys.label, label_keys)])]
