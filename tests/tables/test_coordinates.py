import numpy as np
import pandas as pd
import pytest

from crossfix.tables import positions

LONDON = [("51.50", "-0.17"), ("51.51", "-0.16"), ("51.49", "-0.18")]


def read(*rows):
    return positions(pd.DataFrame(rows, columns=["lat", "lon"], index=range(2, len(rows) + 2)))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("57983", "-0.17"), "latitude 57983 is impossible"),
        (("51.5", ""), "longitude is empty"),
        (("51.5", "(0.17)"), "not a longitude"),
        (("0", "0.0"), "0, 0"),
        (("unknown", "-0.17"), "not a latitude"),
        (("120", "-0.17"), "latitude 120 is impossible"),
    ],
)
def test_a_bad_row_is_refused_and_the_others_load(row, cause):
    result = read(*LONDON, row)
    assert cause in result.loc[5, "problem"]
    assert result[["lat", "lon"]].notna().sum(axis=1).tolist() == [2, 2, 2, 0]


def test_degrees_and_minutes():
    row = read(("N 45° 25.495’", "W 075º 41.740'")).iloc[0]
    assert (row.lat, row.lon) == pytest.approx((45.424917, -75.695667), abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([*LONDON, ("-0.17", "51.5")], (51.5, -0.17)),
        ([*LONDON[:2], ("-0.17", "51.5")], (51.5, -0.17)),
        ([("145.28", "-38.02")], (-38.02, 145.28)),
        ([("75.5 W", "45.5 N")], (45.5, -75.5)),
    ],
)
def test_an_evident_swap_is_repaired(rows, expected):
    result = read(*rows)
    assert result.iloc[-1].tolist() == [*expected, "", "Latitude and longitude were swapped."]
    assert result["repair"].iloc[:-1].eq("").all()


def test_swapped_columns_are_repaired_in_every_row():
    result = read(("-118", "34"), ("-95", "30"), ("-105", "40"), ("-82", "28"), ("-74", "41"))
    assert result["lat"].tolist() == [34, 30, 40, 28, 41]


def test_a_distant_row_is_left_alone():
    assert read(*LONDON, ("40.7", "-74.0"))["repair"].eq("").all()


def test_a_worldwide_table_is_left_alone():
    points = np.random.default_rng(0).uniform(-80, 80, (500, 2))
    assert np.array_equal(read(*points.astype(str).tolist())[["lat", "lon"]], points)


def test_regions_decide_before_the_other_rows():
    def inside(lat, lon):
        return (lat.between(13, 14) & lon.between(144, 145)) | (lat.eq(-0.15) & lon.eq(51.5))

    rows = [*LONDON, *LONDON, ("144.8", "13.5"), ("-0.15", "51.5"), ("-77", "4"), ("120", "4")]
    found = positions(pd.DataFrame(rows, columns=["lat", "lon"]), inside)
    assert found["lat"].iloc[6:].fillna(0).tolist() == [13.5, -0.15, 4, 0]


def test_a_third_of_a_local_table_may_be_swapped():
    assert read(*LONDON * 2, *[row[::-1] for row in LONDON])["lat"].gt(51).all()


def test_no_rows():
    assert read().shape == (0, 4)
