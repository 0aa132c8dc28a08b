"""The baselines, run in an environment of their own (pyBKT, pandas, scikit-learn).

PEERS/bin/python benchmarks/accuracy/peers.py FOLDER OUT.npz

FOLDER holds train.csv and test.csv. Every column that is saved follows the rows of test.csv, in
order of time, except `bkt_final`, which is for the training learners too.
"""

import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss


def read(path):
    log = pd.read_csv(path, dtype={"learner": str, "item": str, "skill": str, "skills": str})
    log = log.rename(columns={"skills": "skill"}).fillna({"skill": "general"})
    if "time" in log:
        log = log.sort_values("time", kind="stable", ignore_index=True)
    return log.assign(correct=(log["score"] > 0.5).astype(int))


def rows(log):
    return zip(log["learner"], log["item"], log["skill"].str.split("~~"), log["score"], strict=True)


def best_lr(train, test):
    """Gervet and others' logistic regression: the item, its skills, and logs of earlier counts."""

    def features(log):
        counts = defaultdict(lambda: [0.0, 0.0])
        for learner, item, skills, score in rows(log):
            row = {f"item {item}": 1} | {f"skill {skill}": 1 for skill in skills}
            for name, key in [("all", None), ("item", item), *((f"skill {s}", s) for s in skills)]:
                count = counts[learner, name, key]
                row[f"tries {name}"], row[f"wins {name}"] = np.log1p(count)
                count[:] = count[0] + 1, count[1] + score
            yield row

    def matrix(values):
        values.indices, values.indptr = values.indices.astype("i4"), values.indptr.astype("i4")
        return values

    columns = DictVectorizer()
    known = matrix(columns.fit_transform(features(train)))
    model = LogisticRegression(max_iter=1000).fit(known, train["correct"])
    return model.predict_proba(matrix(columns.transform(features(test))))[:, 1]


def elo(train, test):
    """Ratings for the learner, each of their skills, and the item, with steps that shrink.

    The step's size and decay are chosen on the training log. Items are frozen for the test.
    """

    def play(log, size, decay, items, frozen):
        ratings, predicted = defaultdict(lambda: [0.0, 0]), []
        for learner, item, skills, score in rows(log):
            own = [ratings[learner, skill] for skill in skills]
            level = ratings[learner][0] + sum(rating[0] for rating in own) / len(own)
            predicted.append(chance := expit(level + items[item][0]))
            for rating in (ratings[learner], *own, *([] if frozen else [items[item]])):
                rating[0] += size / (1 + decay * rating[1]) * (score - chance)
                rating[1] += 1
        return np.array(predicted)

    def fitted(size, decay):
        items = defaultdict(lambda: [0.0, 0])
        return (
            log_loss(train["correct"], play(train, size, decay, items, False)),
            size,
            decay,
            items,
        )

    tried = (fitted(*each) for each in product((0.3, 0.6), (0.02, 0.1)))
    _, *best = min(tried, key=lambda each: each[0])
    return play(test, *best, True)


def bkt(train, forgets):
    """pyBKT, with each combination of skills as one skill. Returns what predicts a log."""
    from pyBKT.models import Model

    def frame(log):
        names = {
            "user_id": log["learner"],
            "skill_name": "s" + log["skill"],
            "correct": log["correct"],
        }
        return pd.DataFrame(names).assign(order_id=np.arange(len(log)))

    model = Model(seed=0, num_fits=3, parallel=False)
    model.fit(data=frame(train), forgets=forgets)
    return lambda log: model.predict(data=frame(log)).sort_values("order_id")


def main(folder, out):
    train, test = read(folder / "train.csv"), read(folder / "test.csv")
    forgetting, classic = bkt(train, True), bkt(train, False)
    # One more row for each learner and skill shows the state after their last real answer.
    both = pd.concat([train, test], ignore_index=True)
    extra = both.drop_duplicates(["learner", "skill"])
    final = forgetting(pd.concat([both, extra], ignore_index=True))[len(both) :]
    np.savez(
        out,
        score=test["score"],
        best_lr=best_lr(train, test),
        elo=elo(train, test),
        bkt=forgetting(test)["correct_predictions"].fillna(0.5),
        bkt_known=classic(test)["state_predictions"].fillna(0),
        bkt_final=np.array([extra["learner"], extra["skill"], final["correct_predictions"]], str),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
