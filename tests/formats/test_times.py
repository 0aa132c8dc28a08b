from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctm_stream.errors import InputError
from tests.formats.files import read

WHEN = datetime(2025, 3, 14, 13, 5, tzinfo=UTC).timestamp()
MIDNIGHT = datetime(2025, 3, 14, tzinfo=UTC).timestamp()


def times(folder, *cells, **options):
    lines = "".join(f"a\tq\t1\t{cell}\n" for cell in cells)
    file = read(folder, "learner\titem\tscore\ttime\n" + lines, **options)
    return file.responses.time[file.position.argsort()].tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("1741957500", "1741957500,0", "1741957500000", "1741957500000000", "20250314130500"),
        *("2025-03-14T13:05:00Z", "2025-03-14 13:05:00", "2025-03-14t13:05z", "20250314T130500Z"),
        *("2025-03-14T18:35:00.000+05:30", "2025-03-14 08:05:00-05", "2025-03-14 13:05:00 UTC"),
        *("2025-03-14T13:05:00.000Z", "2025-03-14T13:05:00.0", "2025-03-14 13:05:00Z"),
        *("2025/3/14 13:05", "2025年3月14日 13:05", "14/03/2025 13:05", "14.03.25 13:05"),
        *("3/14/25 1:05 PM", "14-Mar-25 13:05", "14 March 2025  1:05\u202fpm"),
        *("March 14th, 2025 at 1:05 p.m.", "Friday, 14 March 2025, 1:05 PM"),
        *("Fri, 14 Mar 2025 14:05:00 +0100", "Fri Mar 14 2025 14:05:00 GMT+0100 (CET)"),
    ],
)
def test_spellings_of_one_moment(tmp_path, cell):
    assert times(tmp_path, cell) == [WHEN]


def test_spellings_may_be_mixed(tmp_path):
    found = times(tmp_path, "1741957500", "2025-03-14", "3/14/2025 12:00 AM", "2025-03-14 13:05:00")
    assert found == [WHEN, MIDNIGHT, MIDNIGHT, WHEN]
    assert times(tmp_path, "2025-03-14 13:05:00", "2025-03-14T13:05:00") == [WHEN, WHEN]


def test_one_date_settles_the_order_of_the_column(tmp_path):
    assert times(tmp_path, "04/03/2025", "14/03/2025")[0] == MIDNIGHT - 10 * 86_400
    assert times(tmp_path, "03/04/2025", "03/14/2025")[0] == MIDNIGHT - 10 * 86_400


@pytest.mark.parametrize(
    ("cell", "style", "expected"),
    [
        ("04/03/2025", "dmy", MIDNIGHT - 10 * 86_400),
        ("03/04/2025", "mdy", MIDNIGHT - 10 * 86_400),
        ("25/03/14", "ymd", MIDNIGHT),
        ("20250314", "ymd", MIDNIGHT),
        ("20250314", "seconds", 20_250_314),
        ("45730.545138889", "serial", WHEN),
        ("45730", "seconds", 45_730),
    ],
)
def test_a_time_with_two_meanings_needs_the_option(tmp_path, cell, style, expected):
    with pytest.raises(InputError, match=f"line 2: '{cell}' .* --dates {style}"):
        times(tmp_path, cell)
    assert times(tmp_path, cell, dates=style) == [expected]


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-02-30 10:00:00", "2025-03-14 25:00", "2025-03-14 13:05 PM", "13:05", "soon"),
        *("2025-03-14 13:05 EST", "2025-03-14 13:05:00+99:00", "03/14/2025", "1e300", "inf"),
        *("9999-12-31", "14 Marsh 2025"),
    ],
)
def test_an_impossible_time_is_refused_with_its_line(tmp_path, cell):
    with pytest.raises(InputError, match="line 4: "):
        times(tmp_path, "14/03/2025", "15/03/2025", cell)


def test_thousands_are_not_taken_for_a_fraction(tmp_path):
    with pytest.raises(InputError, match=r"line 3: '1,200' .* thousands"):
        times(tmp_path, "900", "1,200")


def test_a_zone_applies_only_to_times_that_name_none(tmp_path):
    cells = "2025-03-14 09:05:00", "14 Mar 2025 9:05", "2025-03-14T13:05:00Z", "1741957500"
    assert times(tmp_path, *cells, timezone="America/New_York") == [WHEN] * 4
    with pytest.raises(InputError, match=r"line 2: .* clocks skipped"):
        times(tmp_path, "2025-03-09 02:30:00", timezone="America/New_York")
    with pytest.raises(InputError, match="no time zone called 'Mars'"):
        times(tmp_path, "1", timezone="Mars")


def test_dates_and_times_in_two_columns(tmp_path):
    header = "learner,item,score,date,time\n"
    assert read(tmp_path, header + "a,q,1,14/03/2025,1:05 PM\n").responses.time.tolist() == [WHEN]
    with pytest.raises(InputError, match=r"line 2: '12.50' .* how long the answer took"):
        read(tmp_path, header + "a,q,1,14/03/2025,12.50\n")


@given(st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)), min_size=1, max_size=9))
def test_times_are_to_the_bit_what_python_makes_of_them(tmp_path_factory, moments):
    expected = [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    for spelling in ("%Y-%m-%dT%H:%M:%S.%fZ", "%d %b %Y %I:%M:%S.%f %p"):
        cells = [moment.strftime(spelling) for moment in moments]
        assert times(tmp_path_factory.getbasetemp(), *cells) == expected
