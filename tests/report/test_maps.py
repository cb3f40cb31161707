import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from crossfix.geo.regions import us_states
from crossfix.report.longitudinal.choropleth import ClassBreaks, MapLayout
from crossfix.report.longitudinal.geography import effective_number

counts = st.lists(st.integers(0, 5000), min_size=1, max_size=80).filter(any)


@given(counts)
def test_zero_has_its_own_class_and_no_other_is_empty(values):
    classes = ClassBreaks.by_quantiles(values)
    found = classes.classify(sorted(values))
    assert (found == 0).tolist() == [value == 0 for value in sorted(values)]
    assert (np.diff(found) >= 0).all()
    assert set(found) - {0} == set(range(1, len(classes.labels)))
    assert classes == ClassBreaks.by_quantiles([*values, 0, 0, 0])


def test_distinct_counts_share_the_classes_evenly():
    classes = ClassBreaks.by_quantiles(range(13))
    assert classes.labels == ["0", "1–2", "3–4", "5–6", "7–8", "9–10", "11 or more"]
    assert ClassBreaks.by_quantiles([1, 1, 1, 9]).labels == ["0", "1", "2 or more"]


def test_the_papers_counts_are_cut_at_their_quantiles(shared):
    values = pd.read_csv(shared / "paper" / "state_year_counts.csv")["obs_count"]
    classes, positive = ClassBreaks.by_quantiles(values), values[values > 0]
    assert len(classes.starts) == 6
    assert (classes.classify(values) == 0).sum() == (values == 0).sum()
    for sixth, start in enumerate(classes.starts[1:], start=1):
        assert (positive < start - 1).mean() < sixth / 6 <= (positive < start).mean()


@given(counts, st.integers(1, 50))
def test_the_effective_number_lies_between_one_and_the_groups_with_records(values, k):
    assert 1 <= effective_number(values) <= np.count_nonzero(values) + 1e-9
    assert effective_number(values * k) == pytest.approx(k * effective_number(values))
    assert effective_number([max(values)] * k) == pytest.approx(k)


def area(path):
    return sum(shapely.Polygon(ring).area for ring in path.to_polygons())


def test_every_state_and_territory_is_visible_and_areas_are_true():
    layout = MapLayout.from_regions(us_states(), united_states=True)
    assert len(layout.outlines) == 56
    assert min(map(area, layout.outlines.values())) > 0.00003
    ratio = area(layout.outlines["MT"]) / area(layout.outlines["AL"])
    assert ratio == pytest.approx(380_800 / 134_000, rel=0.03)


@pytest.mark.parametrize(
    "boxes",
    [
        [(176, -20, 180, -16), (-180, -20, -178, -16)],
        [(-120, 50, -110, 60), (20, -5, 30, 5), (140, -35, 150, -25)],
    ],
)
def test_other_regions_keep_their_areas_across_the_antimeridian_and_the_world(boxes):
    shapes = [shapely.box(*box).segmentize(1) for box in boxes]
    regions = GeoDataFrame({"code": list("abc")[: len(boxes)]}, geometry=shapes, crs=4326)
    drawn = np.array(
        [*map(area, MapLayout.from_regions(regions, united_states=False).outlines.values())]
    )
    true = np.array([Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in shapes])
    assert drawn / drawn.sum() == pytest.approx(true / true.sum(), rel=0.02)
