"""Generated banks and responses."""

import random

import polars as pl

from ctm_stream.formats.bank_file import decode_bank, encode_bank
from ctm_stream.psychometrics.simulate import simulate_bank, simulate_responses

BANK = decode_bank(encode_bank(simulate_bank(60, skills=["add", "take", "share"], seed=1)))


def lesson(learners=20, answers=150, seed=0, timed=True):
    """Responses of learners who start low and learn, in time order."""
    start = {} if timed else {"start_time": None}
    responses = simulate_responses(
        BANK, learners, answers=answers, mastery=0.15, growth=0.9, seed=seed, **start
    ).responses
    return [
        {
            "learner": responses.learners[learner],
            "item": responses.labels[label].item,
            "score": float(score),
            "skills": list(responses.labels[label].skills),
        }
        | ({"time": float(time)} if timed else {})
        for learner, label, score, time in zip(
            responses.learner, responses.label, responses.score, responses.time, strict=True
        )
    ]


def untidy(rows, seed=0):
    """The same lesson with retries, partial credit, new items, several skills and sittings."""
    chance, out = random.Random(seed), []
    for number, row in enumerate(rows):
        row, roll = dict(row), chance.random()
        if roll < 0.05:
            row["score"] = 0.6
        elif roll < 0.08:
            row["item"] = f"new-{number % 7}"
        elif roll < 0.12:
            row["skills"] = [*row["skills"], "reading"]
        elif roll < 0.2:
            row["sitting"] = "exam"
        out.append(row)
        if row["score"] == 0 and chance.random() < 0.2:
            out.append(row | {"score": 1.0} | ({"attempt": 2} if chance.random() < 0.5 else {}))
    return out


def write_csv(rows, path):
    flat = [row | {"skills": "~~".join(row["skills"])} for row in rows]
    pl.DataFrame(flat, infer_schema_length=None).write_csv(path)
    return path
