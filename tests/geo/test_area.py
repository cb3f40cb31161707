import json
import math

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crossfix.errors import CrossfixError, PositionError
from crossfix.geo import Position, offset
from crossfix.geo.area import Area

CENTRE = Position(lat=26.64, lon=-81.87)


def polygon(*points):
    return {"type": "Polygon", "coordinates": [[*points, points[0]]]}


def test_a_box_across_the_antimeridian_is_six_degrees_wide():
    area = Area.parse("176,-19,-178,-16")
    assert area.bounds == (176, -19, 182, -16)
    assert area.contains(-17, [177, -179, 0, -177]).tolist() == [True, True, False, False]
    assert area.km2 == pytest.approx(Area.parse("[10, -19, 16, -16]").km2)
    assert sum(shapely.box(*box).area for box in area.boxes(0.7)) == pytest.approx(18)


@pytest.mark.parametrize(
    "text",
    [
        "26.64,-81.87,2km",
        "26.64, -81.87 within 2km",
        "26.64 -81.87 2000 m",
        "26°38′24″N 81°52′12″W, radius 2 km",
        "26,64 -81,87 within 2,0km",
        f"{CENTRE.usng} 2km",
        "https://www.google.com/maps/@26.64,-81.87,15z within 2km",
    ],
)
def test_a_position_and_radius(text):
    area = Area.parse(text)
    assert area.km2 == pytest.approx(4 * math.pi, rel=0.001)
    assert area.contains(*offset(26.64, -81.87, [1990, 2010], 0)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("26.6,-81.9,26.7,-81.8", "longitude first, as in -81.9,26.6,-81.8,26.7"),
        ("34,-118.3,34.1,-118.2", "longitude first"),
        ("-81.8,26.6,-81.9,26.7", "in the order west"),
        ("-81.9,26.7,-81.8,26.6", "in the order west"),
        ("-81.87,26.64,2km", "latitude first"),
        ("26.64,-81.87", "add 'within 2km'"),
        ("26.64,-81.87,2", "not an area"),
        ("26.64,-81.87,5000km", "up to 1000 km"),
        ("fort myers", "not an area"),
        ("", "not an area"),
        ("x" * 5000, "not an area"),
        ("missing/area.geojson", "does not exist"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(PositionError, match=message):
        Area.parse(text)


def test_a_file_in_any_projection(tmp_path):
    circle = Area.parse(str(CENTRE), within="1km")
    gpd.GeoSeries([circle.shape], crs=4326).to_crs(26917).to_file(tmp_path / "area.gpkg")
    assert Area.parse(str(tmp_path / "area.gpkg")).bounds == pytest.approx(circle.bounds)

    gpd.GeoSeries([shapely.Point(-81.87, 26.64)], crs=4326).to_file(tmp_path / "point.geojson")
    assert Area.parse(tmp_path / "point.geojson", 1000).km2 == pytest.approx(circle.km2)
    with pytest.raises(CrossfixError, match="has no polygon"):
        Area.parse(tmp_path / "point.geojson")


def test_geojson_as_maps_draw_it():
    fiji = Area.parse("176,-19,-178,-16")
    for east in 182, -178:
        drawn = polygon([176, -19], [east, -19], [east, -16], [176, -16])
        features = [{"type": "Feature", "geometry": one} for one in (drawn, drawn, None)]
        area = Area.from_geojson({"type": "FeatureCollection", "features": features})
        assert area.shape.equals(fiji.shape)
    assert Area.from_geojson(json.loads(json.dumps(fiji.geojson))) == fiji
    assert Area.from_geojson(polygon([0, 0], [2, 2], [2, 0], [0, 2])).shape.area == 2


@pytest.mark.parametrize(
    "geojson",
    [
        "area.geojson",
        {},
        {"features": 3},
        {"type": "Point", "coordinates": [1, 2]},
        polygon([0, 0], [1, math.nan], [1, 1]),
        polygon([26, -118], [27, -118], [27, -117]),
        polygon([0, 0], [1, 1], [2, 2]),
        polygon(*np.random.default_rng(0).random((5000, 2)).tolist()),
    ],
)
def test_bad_geojson_is_refused(geojson):
    with pytest.raises(PositionError):
        Area.from_geojson(geojson)


@settings(max_examples=20)
@given(st.floats(-80, 80), st.sampled_from([-180, 179.99, 0, -81.87]), st.floats(10, 5000))
def test_boxes_cover_a_circle_once(lat, lon, metres):
    area = Area.around(Position(lat=lat, lon=lon), metres)
    boxes = [shapely.box(*box) for box in area.boxes(0.09)]
    assert area.km2 == pytest.approx(math.pi * metres**2 / 1e6, rel=0.001)
    assert max(box.area for box in boxes) < 0.01
    assert (area.shape - shapely.union_all(boxes)).area < 1e-12
    assert shapely.union_all(boxes).area == pytest.approx(sum(box.area for box in boxes))
