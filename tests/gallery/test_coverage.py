from datetime import date

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crossfix.gallery.coverage import Coverage
from crossfix.report.coverage_map import text_map

COLUMNS = [("is_street", bool), ("lat", float), ("lon", float), ("date", "M8[D]")]


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(0, 3), st.integers(4, 300))
def test_each_image_is_counted_in_a_cell_that_holds_it(lat, lon, spread, most):
    north, east = np.random.default_rng(0).normal(0, spread, (2, 200))
    rows = [(at % 2, lat + north[at], (lon + east[at] + 180) % 360 - 180, "") for at in range(200)]
    images = np.array(rows, COLUMNS)
    coverage = Coverage.of(images, most)
    assert len(coverage.cells) <= most
    assert coverage.street.images.sum() == coverage.aerial.images.sum() == 100
    cells = shapely.union_all(shapely.box(*coverage.cells.T)).buffer(1e-9)
    assert shapely.intersects_xy(cells, images["lon"], images["lat"]).all()
    assert "#" in "".join(text_map(coverage, coverage.street, date(2027, 1, 1)))


def test_a_cell_has_the_date_of_its_newest_image():
    images = np.array([(1, 5, 5, day) for day in ("2020-02-01", "", "2024-03-01")], COLUMNS)
    [cell] = Coverage.of(images).geojson()["features"]
    assert cell["properties"] == {
        "street": 3,
        "street_newest": "2024-03-01",
        "aerial": 0,
        "aerial_newest": None,
    }


def test_a_map_across_the_antimeridian_is_narrow():
    images = np.array([(1, -17, 179.99, "2026-06-01"), (1, -17, -179.99, "2000-01-01")], COLUMNS)
    coverage = Coverage.of(images)
    _, row, rule = text_map(coverage, coverage.street, date(2027, 1, 1))
    assert row.index("0") < row.index("+")
    assert rule.endswith(" 2.1 km wide")
