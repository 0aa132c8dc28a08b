"""Turn a log of theophilee/learner-performance-prediction into train.csv and test.csv.

python benchmarks/accuracy/convert.py LOGS/assistments09 OUT/assistments09
"""

import sys
from pathlib import Path

import polars as pl
from scipy import sparse


def convert(source: Path, target: Path) -> None:
    """An item's skills are its row of the Q-matrix. Times that are all zero are left out."""
    matrix = sparse.load_npz(source / "q_mat.npz").tolil()
    skills = pl.Series(["~~".join(map(str, row)) for row in matrix.rows])
    target.mkdir(parents=True, exist_ok=True)
    for part in ("train", "test"):
        log = pl.read_csv(source / f"preprocessed_data_{part}.csv", separator="\t")
        frame = log.select(
            learner="user_id",
            item="item_id",
            skills=skills.gather(log["item_id"]),
            score="correct",
            time="timestamp",
        )
        timed = (log["timestamp"] != 0).any()
        (frame if timed else frame.drop("time")).write_csv(target / f"{part}.csv")


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
