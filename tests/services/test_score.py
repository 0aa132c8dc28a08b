import polars as pl
import pytest

from tests.support.data import lesson, write_csv


def test_with_no_bank_it_calibrates_and_the_saved_bank_gives_the_same(command_line, tmp_path):
    rows = lesson(30, 60)[::-1]
    file = write_csv(rows, tmp_path / "rows.csv")
    assert "1,800 responses" in command_line.run("score", file, "--out", tmp_path / "one")
    command_line.run("score", file, "--bank", tmp_path / "one/bank.json", "--out", tmp_path / "two")
    for name in "predictions.csv", "mastery.csv", "events.jsonl":
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "two" / name).read_text()
    predictions = pl.read_csv(tmp_path / "one/predictions.csv")
    assert predictions.drop("predicted").rows() == [tuple(row.values())[:3] for row in rows]
    right, wrong = (predictions.filter(score=score)["predicted"].mean() for score in (1, 0))
    assert right > wrong + 0.2


def test_a_repeated_id_keeps_its_row_and_counts_once(command_line, tmp_path, bank_file):
    file = tmp_path / "rows.csv"
    file.write_text("id,learner,item,score\nx,007,p,1\n,007,q,1\nx,007,p,1\nx,007,other,0\n")
    command_line.run("score", file, "--bank", bank_file, "--out", tmp_path)
    first, _, again, other = pl.read_csv(tmp_path / "predictions.csv")["predicted"]
    assert (again, other) == (first, None)
    (row,) = pl.read_csv(tmp_path / "mastery.csv", infer_schema=False).to_dicts()
    assert (row["learner"], row["answers"]) == ("007", "2")
    assert [*row] == [
        "learner",
        "skill",
        "mastery",
        "sd",
        "lower",
        "upper",
        "expected_score",
        "answers",
    ]


def test_a_learner_with_no_answers_keeps_the_prior_and_their_row(command_line, tmp_path, bank_file):
    file = tmp_path / "wide.csv"
    file.write_text("learner,p,q\na,1,0\nb,,\n")
    command_line.run("score", file, "--bank", bank_file, "--out", tmp_path)
    row = pl.read_csv(tmp_path / "mastery.csv").row(1, named=True)
    assert (row["learner"], row["mastery"], row["answers"]) == ("b", pytest.approx(0.5), 0)


def test_a_bad_file_gets_its_line_and_cause(command_line, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("learner,item,score\na,p,1\na,q,maybe\n")
    message = command_line.run("score", file, "--out", tmp_path / "out", code=1)
    assert "line 3" in message
    assert "maybe" in message
    assert not (tmp_path / "out").exists()
