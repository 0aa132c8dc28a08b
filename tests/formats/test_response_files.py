import csv
import math

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from ctm_services.cli.options import ResponseSource, reads_responses
from ctm_stream.errors import InputError
from ctm_stream.formats.response_files import read_responses
from ctm_stream.model.responses import sitting_key
from tests.formats.files import read, rows, saved, skills

LONG = "learner,item,score\n"
TIMES = st.sampled_from([None, None, -1, 0, 1, 1.5, 2])
MATRIX = [("ann", "q1", 1.0), ("ann", "q2", 0.0), ("bob", "q2", 0.5)]


def test_every_field_follows_its_row_into_time_order(tmp_path):
    file = read(
        tmp_path,
        "learner,item,score,id,time,skills,cohort,sitting,attempt\n"
        "a,q1,1,r1,30,x~~y~~x,7A,exam,3\n"
        "a,q2,,r2,5,,,,\n"
        "b,q1,0.25,NA,10,,,,\n",
    )
    assert rows(file) == [("b", "q1", 0.25), ("a", "q1", 1.0)]
    assert skills(file) == [(), ("x", "y")]
    assert file.position.tolist() == [1, 0]
    columns = [column.to_list() for column in (file.id, file.cohort, file.sitting, file.attempt)]
    assert columns == [[None, "r1"], [None, "7A"], [None, "exam"], [None, 3]]
    assert file.responses.sitting.tolist() == [0, sitting_key("exam")]
    assert file.responses.attempt.tolist() == [0, 2]
    assert file.notes[0] == "Skipped 1 row with no answer."
    assert file.columns == {name: name for name in file.columns}
    assert len(file.columns) == 9
    assert not file.wide


def test_ids_stay_as_typed(tmp_path):
    ids = ["007", "7", "7.0", "1e3", "NA", "null", "true", "-5", "=1+1", "Total", "Ann", "ann"]
    file = read(tmp_path, LONG + "".join(f"{name},{name},1\n" for name in ids))
    assert rows(file) == [(name, name, 1.0) for name in ids]
    assert "'Ann', 'ann' look alike, but are separate learners." in file.notes


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), TIMES),
        min_size=1,
    )
)
def test_the_sort_is_stable_and_an_untimed_row_follows_its_learner(tmp_path_factory, answers):
    lines = "".join(f"{who},q,1,{'' if time is None else time}\n" for who, time in answers)
    file = read(tmp_path_factory.getbasetemp(), "learner,item,score,time\n" + lines)
    last, keys = {}, []
    for who, time in answers:
        last[who] = last.get(who, -math.inf) if time is None else time
        keys.append(last[who])
    assert file.position.tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("User ID,Question_ID,Is Correct\na,q,0.6\n", {}),
        ("id,item,resp\na,q,0.6\n", {}),
        ("Wer,Was,Wie\na,q,0.6\n", {"columns": {"learner": "wer", "item": "Was", "score": "Wie"}}),
        (LONG + "a,q,3\n", {"max_score": 5}),
        (LONG + "a,q,60 %\n", {"max_score": 5}),
        ("learner,item,points,max points\na,q,3,5\n", {}),
        ("learner,item,score,time\na,q,0.6,slow\n", {"ignore": ["time"]}),
        (LONG + "a,q,0.6\nb,q,NA\nc,q,-\nTotal,,0.6\n", {}),
        ("learner,q /5\na,3\n", {}),
    ],
)
def test_other_headings_and_marks(tmp_path, content, options):
    assert rows(read(tmp_path, content, **options)) == [("a", "q", 0.6)]


def test_a_list_in_a_cell_is_a_list_of_skills(tmp_path):
    content = "learner;item;score;skills\na;q;1;['x', 'y']\na;q;1;[\"x\",\"y\"]\na;q;1;[x]\n"
    assert skills(read(tmp_path, content)) == [("x", "y"), ("x", "y"), ("[x]",)]


@pytest.mark.parametrize(
    "content",
    [
        "learner,q1,q2\nann,1,0\nbob,,0.5\ncy,,\n",
        ",q1,q2\nann,TRUE,false\nbob,NA,0.5\ncy,NA,NA\n",
        "Schüler;q1;q2\nann;1;0\nbob;-;0,5\ncy;;\n",
        "Quiz 3\n\nName,Age,q1,q2,Total,Remark\nann,1,1,0,1,ok\nbob,1,,0.5,0.5,\ncy,1,,,0,away\n",
        "q1,q2,Student,Surname\n１,０,ann,A\n,0.5,bob,Mean\n,,cy,C\n1,0.25,,Overall average\n",
        "q1,q2,Student\n1,0,ann\n,0.5,bob\n,,cy\n1,0.25,Average\n",
    ],
)
def test_a_matrix(tmp_path, content):
    file = read(tmp_path, content)
    assert (rows(file), file.responses.learners, file.wide) == (MATRIX, ["ann", "bob", "cy"], True)


def test_a_matrix_with_no_learner_column_numbers_its_rows(tmp_path):
    file = read(tmp_path, "1,mean,1/2\n1,0,\n,,\n\n,,1\n")
    assert rows(file) == [("1", "1", 1.0), ("1", "mean", 0.0), ("3", "1/2", 1.0)]
    assert file.responses.learners == ["1", "2", "3"]


def test_a_learner_with_a_headings_name_is_not_the_header(tmp_path):
    assert len(read(tmp_path, ",q1,q2\nann,1,0\nstudent,1,1\n").responses) == 4


def test_a_matrix_of_several_sittings_is_not_one_sitting(tmp_path):
    file = read(tmp_path, "learner,date,a,b,c\nann,2025-03-05,1,1,1\nann,2025-03-04,0,0,0\n")
    assert (file.responses.score.tolist(), file.wide) == ([0, 0, 0, 1, 1, 1], False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + "a,q,1\na,q,85\n", "line 3: '85' .* outside 0 to 1. .*--max-score"),
        (LONG + "a,q,-1\n", "line 2: '-1' .* outside 0 to 1"),
        (LONG + "a,q,inf\n", "line 2: 'inf' .* not a score"),
        (LONG + "a,q,#DIV/0!\n", "line 2: '#DIV/0!' .* not a score"),
        (LONG + ",q,1\n", "line 2: the empty cell in column 'learner'"),
        (LONG + "a,,1\n", "line 2: the empty cell in column 'item'"),
        (LONG + "a,q,\n", "every score is blank"),
        (LONG + "a" * 1025 + ",q,1\n", "line 2: .* longer than 1,024"),
        ("item,score\nq,1\n", "no learner column"),
        ("learner,item\na,q\n", "no score column"),
        ("learner,skill,score\na,x,1\n", "no item column"),
        ("learner,step,hints,score\na,1,0,1\na,0,1,1\n", "no item column"),
        ("Wer,Was,Wie\na,q1,1\nb,q2,0\n", "--column item=HEADING"),
        ("Wer,Was,Wie\na,0,1\na,1,0\n", "line 3: 'a' .* is repeated"),
        ("ann,q1,1\nbob,q2,0\n", "--column item=HEADING"),
        ("1,0,1\n0,0,1\n", "two columns are headed '1'"),
        ("learner,q1,q2\na,1,0\nb,1,x\n", "line 3: 'x' in column 'q2' is not a score"),
        ("learner,q1,q2\na,1,0\nb,1,4\n", "line 3: '4' in column 'q2' is outside"),
        ("learner,q1,,q2\na,1,1,0\n", "line 2: .* has no heading"),
        ("learner,q1,q2\na,A,C\nb,B,C\n", "are unmarked answers"),
        ("learner,item,score,attempt\na,q,1,0\n", "line 2: '0' .* counted from 1"),
        ("learner,item,score,max_score\na,q,0.5,4\n", "line 2: .* marks or a share"),
        ("learner,item,score,max_score\na,q,3,\n", "line 2: .* must be full marks"),
        (
            "id,learner,item,score\n1,a,q1,1\n1,a,q2,0\n2,b,q1,1\n",
            "line 3: .* only the first of them",
        ),
        (
            "learner,item,score,skills\na,q,1," + "~~".join(map(str, range(33))),
            "line 2: .* limit of 32 skills",
        ),
        (
            "order_id,user_id,problem_id,correct\n1,a,q,1\n1,a,q,0\n",
            "line 3: '1' .* with another answer",
        ),
    ],
    ids=lambda value: value[:50],
)
def test_what_would_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"pupil": "learner"}}, "no field 'pupil'"),
        ({"columns": {"learner": "pupil"}}, "no column 'pupil', only 'learner'"),
        ({"ignore": ["pupil"]}, "no column 'pupil'"),
        ({"max_score": 0}, "must be above 0"),
        ({"encoding": "morse"}, "no text encoding"),
    ],
)
def test_a_bad_option(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, LONG + "a,q,1\n", **options)


def test_a_command_gets_the_shared_options_beside_its_own(tmp_path):
    app = typer.Typer()

    @app.command()
    @reads_responses
    def show(source: ResponseSource, greeting: str = "") -> None:
        print(greeting, rows(source.read()))

    path = saved(tmp_path, "Wer,item,score\na,q,3\n")
    options = ["--column", "learner=Wer", "--max-score", "4", "--greeting", "hello"]
    assert CliRunner().invoke(app, [str(path), *options]).output == "hello [('a', 'q', 0.75)]\n"


def test_an_assistments_export(shared):
    file = read_responses(shared / "data/exports/assistments.csv")
    assert file.id.to_list() == ["9001", "9002", "9003", "9004", "9005"]
    assert rows(file)[:2] == [("501", "810", 0.0), ("501", "811", 1.0)]
    assert skills(file)[1::3] == [("Area Rectangle", "Multiplication, Whole Numbers"), ()]


def test_a_datashop_export(shared):
    file = read_responses(shared / "data/exports/datashop-student-step.txt")
    assert rows(file) == [
        ("Stu_a", "P1 / S1", 0.0),
        ("Stu_a", "P1 / S2", 1.0),
        ("Stu_b", "P1 / S1", 1.0),
        ("Stu_a", "P2 / S1", 0.0),
    ]
    assert skills(file)[:2] == [("slope", "intercept"), ("slope",)]


def test_a_moodle_export(shared):
    file = read_responses(shared / "data/exports/moodle-quiz-grades.csv")
    assert file.responses.learners == ["l1@example.com", "l2@example.com"]
    assert [row[1:] for row in sorted(rows(file))] == [
        *(("Q. 1", 1.0), ("Q. 2", 0.5), ("Q. 3", 1.0)),
        *(("Q. 1", 0.0), ("Q. 2", 1.0)),
    ]


def test_an_item_response_warehouse_table(shared):
    file = read_responses(shared / "data/exports/irw.csv")
    assert rows(file) == [("101", "q1", 1.0), ("101", "q2", 0.0), ("102", "q1", 1.0)]


@pytest.mark.parametrize("name", ["lsat6", "sat12", "fraction", "ability"])
def test_the_public_matrices(shared, name):
    path = shared / f"data/tests/{name}.csv"
    matrix = list(csv.DictReader(path.read_text().splitlines()))
    file = read_responses(path)
    assert len(file.responses.learners) == len(matrix)
    assert rows(file) == [
        (str(number), item, float(cell))
        for number, row in enumerate(matrix, 1)
        for item, cell in row.items()
        if cell
    ]


def test_forget_se_as_published_is_its_two_halves(shared):
    def answers(name):
        file = read_responses(shared / f"data/forget-se/{name}.csv")
        return list(zip(rows(file), skills(file), file.responses.time.tolist(), strict=True))

    assert len(answers("original")) == 10_873
    assert sorted(answers("original")) == sorted(answers("train") + answers("test"))
    exam = read_responses(shared / "data/forget-se/exam.csv").responses
    assert [label.item for label in exam.labels] == [f"KC{number}" for number in range(1, 11)]
