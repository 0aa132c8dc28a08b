"""Fit to train.csv with default settings, and judge test.csv through the stream's own pipeline.

python -m benchmarks.accuracy.compare FOLDER [PEERS.npz]

PEERS.npz comes from peers.py. A FOLDER with FORGET-SE's exam.csv gets the exam predicted too.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from ctm_stream.calibration.evaluation import auc, evaluate
from ctm_stream.calibration.fit import calibrate
from ctm_stream.formats.response_files import read_responses
from ctm_stream.scoring.offline import score_responses


def accuracy(score, predictions):
    whole = (score == 0) | (score == 1)
    print(f"  {whole.sum():,} answers scored 0 or 1: AUC, log loss, calibration error")
    for name, predicted in predictions.items():
        found = evaluate(score[whole], predicted[whole])
        print(f"    {name:12} {found.auc:.4f} {found.log_loss:.4f} {found.calibration_error:.4f}")


def after_mastery(test, scores, known):
    """Success on the answers that follow each rule's first call, on items with one skill."""
    labels = [test.labels[label].skills for label in test.label]
    called = {
        (event.data.learner, event.data.skill): row
        for row, event in reversed([*zip(scores.event_rows, scores.events, strict=True)])
        if event.type == "ctm.mastered"
    }
    pair = ("learner", "skill")
    log = pl.DataFrame(
        {
            "learner": [test.learners[learner] for learner in test.learner],
            "skill": ["~~".join(skills) for skills in labels],
            "score": test.score,
            "known": np.zeros(len(test)) if known is None else known,
        }
    ).with_row_index()
    rows = [called.get(key, len(test)) for key in log.select(pair).iter_rows()]
    log = log.with_columns(called=pl.Series(rows)).filter(~pl.col("skill").str.contains("~~"))
    streak = pl.col("score").rolling_min(3).shift().fill_null(0) == 1
    rules = {
        "ctm.mastered": pl.col("index") > pl.col("called"),
        "three in a row": streak.cum_max().over(pair),
        "BKT at 0.95": (pl.col("known") >= 0.95).cum_max().over(pair),
    }
    print("  After mastery is called: pairs that went on, the next answer, all later answers")
    for name, rule in rules.items():
        if len(later := log.filter(rule)):
            first = later.unique(pair, keep="first")["score"]
            print(f"    {name:16} {len(first):6,} {first.mean():.3f} {later['score'].mean():.3f}")


def exam(folder, bank, logs, peers):
    """The exam has one question a skill, and plays no part in any fit."""
    marks = pl.read_csv(folder / "exam.csv", schema_overrides={"user_id": pl.String})
    marks = marks.unpivot(pl.selectors.starts_with("KC"), index="user_id", value_name="mark")
    table = marks.select("mark", learner="user_id", skill=pl.col("variable").str.strip_prefix("KC"))
    pair = ["learner", "skill"]
    table = table.join(pl.concat(score_responses(log, bank).mastery for log in logs), on=pair)
    answers = pl.concat(pl.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    share = answers.group_by(pl.col(pair).cast(pl.String)).agg(percent_correct=pl.mean("score"))
    table, columns = table.join(share, on=pair), ["mastery", "expected_score", "percent_correct"]
    if peers:
        final = pl.DataFrame(dict(zip([*pair, "bkt"], peers["bkt_final"], strict=True)))
        table, columns = table.join(final.cast({"bkt": float}), on=pair), [*columns, "bkt"]
    print(f"  Exam, {len(table):,} marks: AUC, mean AUC within a skill, correlation of totals")
    for name in columns:
        parts = [table, *table.partition_by("skill")]
        pooled, *within = (auc(part["mark"].to_numpy(), part[name].to_numpy()) for part in parts)
        totals = table.group_by("learner").agg(pl.mean("mark", name)).select(pl.corr("mark", name))
        print(f"    {name:16} {pooled:.3f} {np.nanmean(within):.3f} {totals.item():.3f}")


def main(folder, peers_file=None):
    train, test = (read_responses(folder / f"{part}.csv").responses for part in ("train", "test"))
    calibrate(train.take(slice(500)))  # Loads the compiled code.
    began = time.process_time()
    bank = calibrate(train)
    print(f"{folder.name}: fitted to {len(train):,} in {time.process_time() - began:.1f} CPU s")
    scores, peers = score_responses(test, bank), {} if peers_file is None else np.load(peers_file)
    if peers and not np.allclose(peers["score"], test.score):
        raise SystemExit("The peers' rows are not those of this test log.")
    others = {name: peers[name] for name in ("best_lr", "elo", "bkt") if name in peers}
    accuracy(test.score, {"ctm-stream": scores.predicted} | others)
    print("  Events:", dict(Counter(event.type for event in scores.events)))
    after_mastery(test, scores, peers.get("bkt_known"))
    if (folder / "exam.csv").exists():
        exam(folder, bank, (train, test), peers)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
