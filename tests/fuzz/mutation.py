"""Seeded damage to JSON documents: to their values, their shape and their bytes.

FUZZ_ROUNDS sets how many each test tries.
"""

import copy
import json
import os
import random

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1500))

_NUMBERS = [0, 1, -1, 2, 0.5, -0.0, 1e-320, 1e-9, 1e6, -1e6, 1e308, -1e308, 2**31, 2**63, 10**400]
_NUMBERS += [float("nan"), float("inf"), 32_503_680_000, -32_503_680_000, 1 - 1e-16, 1e38, 1e39]
_TEXTS = ["", " ", "\0", "\ud800", "é" * 1024, "😀" * 1024, "\1" * 1024, "x" * 1025, "a:b", "{a}"]
_TEXTS += ["nan", "inf", "-inf", "1e999", "1", "0.5", "true", "null", "mailto:", "marker", "void"]
_TEXTS += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0001-01-01", "2026-02-30"]
_TEXTS += ["2026-01-01T23:59:60Z", "1000-01-01T00:00:00Z", "2999-12-31T00:00:00Z", "4pl", "normal"]
_SHAPES = [None, True, False, [], {}, [[]], [None], {"": {}}, ["a"] * 33, [*map(str, range(32))]]
_BYTES = [b"\xff", b"\0", b'"', b"\\", b"{", b"]", b",", b"e999", b"\xef\xbb\xbf", b"[" * 3000]


def _places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from _places(node[key])


def _change(chance, document, donor):
    if not (places := [*_places(document)]):
        return
    parent, key = chance.choice(places)
    roll, (other, its_key) = chance.random(), chance.choice([*_places(donor)])
    if roll < 0.15:
        del parent[key]
    elif roll < 0.3:
        parent[its_key if isinstance(parent, dict) else key] = copy.deepcopy(other[its_key])
    elif roll < 0.35:
        parent[key] = [parent[key]]
    else:
        alike = {str: _TEXTS, int: _NUMBERS, float: _NUMBERS}.get(type(parent[key]), _SHAPES)
        choices = alike if roll < 0.8 else _NUMBERS + _TEXTS + _SHAPES
        parent[key] = copy.deepcopy(chance.choice(choices))


def mutants(documents, rounds=ROUNDS):
    chance = random.Random(0)
    for _ in range(rounds):
        document = copy.deepcopy(chance.choice(documents))
        for _ in range(chance.randint(1, 3)):
            _change(chance, document, chance.choice(documents))
        body = json.dumps(document).encode()
        if chance.random() < 0.15:
            at = chance.randrange(len(body))
            body = body[:at] + chance.choice(_BYTES) + body[at + chance.randrange(3) :]
        yield body
