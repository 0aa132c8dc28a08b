import csv
import gzip
import io
import json
import sys
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.errors import InputError
from ctm_stream.formats.tables import files
from ctm_stream.formats.tables.files import read_table
from tests.formats.files import read, rows, saved, skills

CLEAN = 'learner,item,score\n007,"q, 1",0.5\nZoë,q2,1\n'
ROWS = [("007", "q, 1", 0.5), ("Zoë", "q2", 1.0)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n  \n,,\n"),
        CLEAN.replace("score", "score,"),
        CLEAN + "learner,item,score\n",
        'Quiz "A" results\n\nExported,2025-03-04\nClass,7A\n' + CLEAN,
        "Who,What,How well\n" + CLEAN,
        "sep=;\nlearner;item;score\n007;q, 1;0,5\nZoë;q2;1\n",
        "LEARNER \tItem\tScore\n007\tq, 1\t50%\nZoë\tq2\tTRUE\n",
        "learner|item|score\n007|q, 1|.5\nZoë|q2|1e0\n",
        'learner, item, score\n007, "q, 1", 0.5\nZoë , q2, 1\n',
        '"learner";"item";"score"\n"007";"q, 1";"0,5"\n"Zoë";"q2";"1"\n',
        ',learner,item,score\n0,007,"q, 1",0.5\n1,Zoë,q2,1\n',
        gzip.compress(CLEAN.encode(), mtime=0),
        '{"learner":"007","item":"q, 1","score":0.5}\n\n'
        '{"item":"q2","correct":true,"learner":"Zoë"}',
        json.dumps(
            [dict(zip(("learner", "item", "score"), r, strict=True)) for r in ROWS], indent=1
        ),
    ],
)
def test_every_way_of_saving_gives_the_same_responses(tmp_path, content):
    assert rows(read(tmp_path, content)) == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = read_table("-")
    assert (table.source, table.cells["learner"].to_list()) == ("standard input", ["007", "Zoë"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    with pytest.raises(InputError, match=r"line \d: .*--encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert rows(read(tmp_path, CLEAN.encode(encoding), encoding=encoding)) == ROWS


def test_a_quotation_mark_inside_a_cell_is_text(tmp_path):
    content = 'learner,item,score\na,5" ruler,1\nb,6" ruler,0\n'
    assert rows(read(tmp_path, content)) == [("a", '5" ruler', 1), ("b", '6" ruler', 0)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("learner,item,score\n", "no responses"),
        (
            'Title\n\nlearner,item,score\na,"two\nlines",1\n\nb,q,x\n',
            "line 7: 'x' in column 'score'",
        ),
        (CLEAN + "b,1\n", "line 4: this row has 2 cells, but the header on line 1 has 3"),
        (CLEAN + "b,q,0,5\n", "line 4: this row has 4 cells"),
        (CLEAN + "b,q,0,5\nc,1\n", "line 4: this row has 4 cells"),
        (CLEAN + 'b,"q,1\nc,q,1\n', "line 4: a quotation mark"),
        (CLEAN + 'b,"q,1\nc,"q",1\n', "line 4: a quotation mark"),
        ('"learner,item,score\na,q,1\n', "line 1: a quotation mark"),
        ("learner,item,score,Score,score\na,q,1,0,0\n", "3 columns are headed 'score'"),
        (CLEAN.encode() + b"caf\xe9,q,1\n", "line 4: this is not utf-8"),
        ('{"learner":"a"}\n\n{"learner":', "line 3: this is not one whole JSON object"),
        ('// answers\n{"learner":"a"}', "line 1: this is not one whole JSON object"),
        ('{"learner":{"id":1},"item":"q","score":1}', "line 1: .* must be plain text"),
        ('{"learner":' + "[" * 100_000, "line 1: .*nested too deeply"),
        ('[{"learner":"a","item":"q","score":1},3]', "entry 2: this is not one whole JSON"),
        ('{"a":1}\n{"\\ud800":1}', "line 2: this is not one whole JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged or cut short"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a workbook"),
        (b"PAR1\0 and no more", "Parquet file cannot be read"),
        (",".join(map(str, range(50_001))) + "\n1\n", "past the limit of 50,000 columns"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a file is 1,000 bytes"):
        read(tmp_path, gzip.compress(CLEAN.encode() * 100))


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for row, values in cells.items():
                sheet.write_row(row - 1, 1, values)
    return file.getvalue()


SHEET = {
    2: ["Results"],
    4: ["Learner", "Item", "Score", "Time"],
    5: ["007", 12, 0.5, datetime(2025, 3, 4, 9, 0, 1)],
    7: [12345678901234, "q2", True, datetime(2025, 4, 3)],
}


def test_a_workbook(tmp_path):
    file = read(tmp_path, workbook(Notes={1: ["Read me"]}, Data=SHEET, Empty={}))
    assert rows(file) == [("007", "12", 0.5), ("12345678901234", "q2", 1.0)]
    assert file.responses.time[0] == datetime(2025, 3, 4, 9, 0, 1, tzinfo=UTC).timestamp()
    with pytest.raises(InputError, match="row 9: '7' in column 'Score'"):
        read(tmp_path, workbook(Data=SHEET | {9: ["a", "q", 7]}))


def test_one_of_several_sheets_must_be_named(tmp_path):
    content = workbook(Old=SHEET, New=SHEET | {9: ["a", "q", 1]})
    with pytest.raises(InputError, match=r"'Old', 'New'. To read one, add --sheet"):
        read(tmp_path, content)
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read(tmp_path, content, sheet="Newer")
    assert len(read(tmp_path, content, sheet="New").responses) == 3


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    with pytest.raises(InputError, match="past the limit"):
        read(tmp_path, workbook(Data=SHEET | {1_000_000: [None] * 16_000 + ["x"]}))


def test_parquet(tmp_path):
    when = datetime(2025, 3, 4, 9, 0, 1, 250_000, tzinfo=UTC)
    frame = pl.DataFrame(
        {
            "learner": [101.0, 102.0],
            "item": pl.Series(["q1", "q2"], dtype=pl.Categorical),
            "score": pl.Series([0.6, 1], dtype=pl.Float32),
            "skills": [["a", "b"], None],
            "time": pl.Series([when, when]).dt.convert_time_zone("Asia/Tokyo"),
            "extra": [{"a": 1}, None],
            "took": [when - when] * 2,
            "blob": [b"\xff", b"a"],
        }
    )
    frame.write_parquet(content := io.BytesIO())
    file = read(tmp_path, content.getvalue())
    assert rows(file) == [("101", "q1", 0.6), ("102", "q2", 1.0)]
    assert skills(file) == [("a", "b"), ()]
    assert file.responses.time.tolist() == [when.timestamp()] * 2


def test_json_keeps_numbers_as_written_and_takes_either_spelling_of_skills(tmp_path):
    content = (
        '{"learner":1.50,"item":12345678901234567890,"score":1,'
        '"skills":["a \\"b\\"",7],"skill":"c"}\n'
        '{"learner":7,"item":"q","correct":false,"skill":"c","other":{"x":[1]}}\n'
    )
    file = read(tmp_path, content)
    assert rows(file) == [("1.50", "12345678901234567890", 1.0), ("7", "q", 0.0)]
    assert skills(file) == [('a "b"', "7", "c"), ("c",)]


@given(
    cells=st.lists(st.tuples(*[st.text('ab7é,;"\n\t ', max_size=5)] * 3), max_size=8),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gap=st.sampled_from(["", "\n", " \n"]),
)
def test_what_the_csv_module_writes_is_read_back_with_its_lines(
    tmp_path_factory, cells, separator, quoting, gap
):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["learner", "item", "score"])
    for row in cells:
        text.write(gap)
        if "".join(row).strip():
            line = text.getvalue().count("\n") + 1
            expected.append((line, tuple(cell.strip() or None for cell in row)))
        writer.writerow(row)
    table = read_table(saved(tmp_path_factory.getbasetemp(), text.getvalue()), ["learner", "item"])
    assert list(zip(table.lines, table.cells.rows(), strict=True)) == expected


PIECES = ["learner", "item", "score", "time", "id", "skill", "q", "0", "1", "0.5", "Total", "1/2/3"]


@given(st.lists(st.sampled_from([*PIECES, *',,,,\n\n;"{}[: ', "^.*$", "*"]), max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    try:
        file = read(tmp_path_factory.getbasetemp(), "".join(pieces))
    except InputError:
        return
    assert all(0 <= score <= 1 for _, _, score in rows(file))
