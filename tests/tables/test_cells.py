from pathlib import Path

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from crossfix.tables import numbers, resolve


def test_numbers_as_people_write_them():
    assert numbers(pd.Series(["1,5", "−2", "+3.", "1E-3", ".5"])).tolist() == [
        1.5,
        -2,
        3,
        1e-3,
        0.5,
    ]
    assert numbers(pd.Series(["", "n/a", "inf", "1e999", "1,2,3", None])).isna().all()


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_numbers_are_exact(values):
    assert numbers(pd.Series([repr(value) for value in values], dtype=str)).tolist() == values


def test_paths_are_relative_to_the_table(tmp_path):
    table = Path("survey/t.csv")
    assert resolve(table, ".\\street\\a.jpg") == Path("survey/street/a.jpg")
    assert resolve(table, str(tmp_path / "a.jpg")) == tmp_path / "a.jpg"
    assert resolve(table, (tmp_path / "a b.jpg").as_uri()) == tmp_path / "a b.jpg"
