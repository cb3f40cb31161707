import time
from datetime import datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossfix.tables.dates import dates, iso


def read(*cells, **options):
    return iso(dates(pd.Series(cells, dtype=str), **options)["date"]).str[:16].tolist()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland"])
def test_the_time_zone_of_the_computer_does_not_matter(monkeypatch, zone):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = read("45292", "1498791600000", "1 Jan 2024", "2023-12-31T23:00-01:00")
    time.tzset()
    assert found == ["2024-01-01T00:00", "2017-06-30T03:00", *["2024-01-01T00:00"] * 2]


def test_day_and_month_are_told_apart_only_by_proof():
    assert read("01/02/2024", "03/03/2024") == ["", "2024-03-03T00:00"]
    assert read("01/02/2024", "13/02/2024")[0] == "2024-02-01T00:00"
    assert read("01/02/2024", "02/13/2024")[0] == "2024-01-02T00:00"
    assert read("01/02/2024", "02/13/2024", "13/02/2024")[0] == ""
    assert read("01/02/2024", "2024.01.02", day_first=True) == [
        "2024-02-01T00:00",
        "2024-01-02T00:00",
    ]


def test_missing_parts_are_not_made_up():
    found = dates(pd.Series(["May 2020", "2020", "May 3", "2024-02-30", "0", ""]))
    assert found.date.isna().all()
    assert found.year.fillna(0).tolist() == [2020, 2020, 0, 0, 0, 0]


@settings(max_examples=25)
@given(st.datetimes(datetime(1980, 1, 1), datetime(2090, 1, 1)))
def test_every_spelling_gives_the_same_time(moment):
    forms = ["%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M", "%Y:%m:%d %H:%M:%S", "%b %d, %Y %I:%M %p"]
    assert set(read(*map(moment.strftime, forms))) == {moment.strftime(forms[0])}


@settings(max_examples=25)
@given(st.lists(st.text("0123456789-/.:+ TZeMay", max_size=22), min_size=20, max_size=20))
def test_any_text_gives_a_year_or_a_problem(cells):
    found = dates(pd.Series(cells, dtype=str))
    blank = [not cell.strip() for cell in cells]
    assert (found.year.notna() | found.problem.ne("") | pd.Series(blank)).all()


@settings(max_examples=25)
@given(st.integers(-48, 56))
def test_an_offset_from_gmt_has_the_sign_that_people_mean(quarters):
    sign, (hours, minutes) = "-" if quarters < 0 else "+", divmod(abs(quarters) * 15, 60)
    cells = [
        f"Thu Sep 29 2022 14:00:00 GMT{sign}{hours:02}{minutes:02} (Some Daylight Time)",
        f"2022-09-29 14:00 UTC{sign}{hours}:{minutes:02}",
        f"2022-09-29T14:00:00UTC{sign}{hours + minutes / 60:g}",
        f"29 Sep 2022 2:00 PM (utc {sign}{hours:02}:{minutes:02})",
        f"2022/09/29 14:00 CEST (GMT{sign}{hours}{minutes:02})",
    ]
    expected = datetime(2022, 9, 29, 14) - timedelta(minutes=15 * quarters)
    assert set(read(*cells)) == {expected.isoformat()[:16]}


@pytest.fixture
def in_2026(monkeypatch):
    monkeypatch.setattr("crossfix.tables.dates._latest", lambda: datetime(2026, 6, 1))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["22-09-29", "22-10-01"], ["2022-09-29", "2022-10-01"]),
        (["29/09/22", "01/10/22"], ["2022-09-29", "2022-10-01"]),
        (["15/09/22", "12-OCT-22"], ["2022-09-15", "2022-10-12"]),
        (["09-29-22", "12-25-68"], ["2022-09-29", "1968-12-25"]),
        (["22-09-21", "29 Sep 30"], ["", ""]),
        (["12/31/26", "29 Sep 2030"], ["", "2030-09-29"]),
    ],
)
def test_a_two_digit_year_is_never_in_the_future(in_2026, cells, expected):
    assert [time[:10] for time in read(*cells)] == expected


def test_the_option_settles_a_short_date(in_2026):
    assert read("22-09-21", day_first=True) == ["2021-09-22T00:00"]
