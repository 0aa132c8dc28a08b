"""The id that all of a learner's statements about one answer share."""

import xxhash


def moment_id(item: str, time: float) -> str:
    """Voiding it keeps out every statement with this item and time that has yet to arrive.

    Ledgers hold these ids, so they must not change.
    """
    return f"at:{time:.6f}:{xxhash.xxh3_64_hexdigest(item.encode())}"
