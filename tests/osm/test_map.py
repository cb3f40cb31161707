import re
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crossfix.clues.search import search_for
from crossfix.errors import MapError
from crossfix.geo import Position
from crossfix.osm import mercator
from crossfix.osm.build import build_map
from crossfix.osm.draw import draw_map, tile_box
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.names import key_of
from crossfix.osm.places import place_name


def built(*sources):
    build_map(sources, sources[0].with_name("map.sqlite"))
    return Gazetteer(sources[0].with_name("map.sqlite"))


def found_at(gazetteer, caption):
    return search_for(gazetteer, [caption]).spots(1)[0].position


@pytest.mark.parametrize(
    "spellings",
    [
        ("14th Street Northwest", "fourteenth st. N.W.", "14 ST NW", "14th St North West"),
        ("Saint Mary's Lane", "st marys ln", "St. Mary’s Lane"),
        ("The Café & Bar", "cafe and bar"),
        ("I 10", "IH-10", "Interstate 10", "i10"),
    ],
)
def test_spellings_of_one_name_share_a_key(spellings):
    assert len(set(map(key_of, spellings))) == 1


@given(st.floats(-80, 80), st.floats(-179, 179))
def test_the_projection_round_trips_and_keeps_short_distances(lat, lon):
    position = Position(lat=lat, lon=lon)
    x, y = mercator.point_of(position)
    assert mercator.position_of(x, y).distance_to(position) < 0.01
    step = mercator.position_of(x + 60, y + 80).distance_to(position)
    assert step == pytest.approx(100 * mercator.metres_per_unit(y), rel=0.01)


@pytest.mark.parametrize(
    ("east", "north", "vague", "name"),
    [
        (402, 210, 0, "14th St NW at U St NW, Ashford"),
        (470, 200, 0, "U St NW near 14th St NW, Ashford"),
        (470, 200, 900, "U St NW, Ashford"),
        (20_000, 0, 0, "Main St, Brookvale"),
        (20_000, 0, np.inf, "Brookvale"),
        (1010, 1300, 0, "Near Otter Creek, Ashford"),
        (9000, 9000, 0, ""),
    ],
)
def test_place_names(gazetteer, map_town, east, north, vague, name):
    assert place_name(gazetteer, map_town.at(east, north), vague=vague) == name


def test_the_picture_shows_each_thing_where_it_is(gazetteer, map_town):
    west, south = mercator.point_of(map_town.at(0, -50))
    side = 800 / mercator.metres_per_unit(south)
    picture = draw_map(gazetteer, (west, south, west + side, south + side), (400, 400))
    land, water, park, building = (
        picture.getpixel((east // 2, 375 - north // 2))
        for east, north in [(700, 300), (470, 70), (240, 440), (30, 30)]
    )
    assert len({land, water, park, building}) == 4
    assert water[2] == max(water)
    assert park[1] == max(park)
    assert (np.asarray(picture)[:380].max(axis=2) < 120).sum() > 100  # the lettering


@pytest.mark.parametrize("zoom", [0, 9, 14, 22])
def test_tiles_of_every_zoom(gazetteer, zoom):
    x, y = mercator.point_of(Position(lat=44, lon=-93))
    column, row = (int((0.5 + value / mercator.HALF_WORLD / 2) * 2**zoom) for value in (x, -y))
    west, south, east, north = box = tile_box(zoom, column, row)
    assert west <= x <= east
    assert south <= y <= north
    assert draw_map(gazetteer, box, (256, 256), credit=False).size == (256, 256)


def test_an_unsorted_extract_with_missing_nodes(map_town, tmp_path):
    text = map_town.write(tmp_path / "a.osm").read_text(encoding="utf-8")
    nodes, ways = re.search(r"(<node.*</node>)(<way.*</way>)", text).groups()
    ways = ways.replace('<nd ref="2"/>', '<nd ref="2"/><nd ref="9999"/>')
    (tmp_path / "a.osm").write_text(f'<osm version="0.6">{ways}{nodes}</osm>', encoding="utf-8")
    assert found_at(built(tmp_path / "a.osm"), "12th and U").distance_to(map_town.at(0, 200)) < 20


def test_a_countys_streets_and_addresses(map_town, tmp_path):
    def shape(*points):
        degrees = [(p.lon, p.lat) for p in (map_town.at(*point) for point in points)]
        return shapely.LineString(degrees) if len(points) > 1 else shapely.Point(degrees)

    streets = {
        "PREDIR": ["N", None],
        "ST_NAME": ["OSPREY", "3RD"],
        "ST_TYPE": ["AVE", "ST"],
        "L_FROM_ADD": [100, None],
        "L_TO_ADD": [500, None],
        "geometry": [shape((0, 0), (0, 400)), shape((-300, 300), (300, 300))],
    }
    gpd.GeoDataFrame(streets, crs=4326).to_crs(26915).to_file(tmp_path / "streets.gpkg")
    homes = {"ADDRESS": ["77 Heron Ct, Unit 2"], "geometry": [shape((900, 900))]}
    gpd.GeoDataFrame(homes, crs=4326).to_file(tmp_path / "homes.geojson")
    county = built(tmp_path / "streets.gpkg", tmp_path / "homes.geojson")
    for caption, point in {
        "North Osprey Avenue at Third": (0, 300),
        "200 Osprey Ave": (0, 100),
        "77 Heron Court": (900, 900),
    }.items():
        assert found_at(county, caption).distance_to(map_town.at(*point)) < 25
    assert place_name(county, map_town.at(0, 290)) == "N Osprey Ave at 3rd St"
    assert "OpenStreetMap" not in county.credit


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.osm.pbf", b"\0\0\0\x0d\n\tOSMHeader", "not a whole"),
        ("cut.osm", b'<osm version="0.6"><node id="1" lat="1"', "not a whole"),
        ("empty.osm", b'<osm version="0.6"></osm>', "names no street"),
        ("bare.geojson", b'{"type": "Point", "coordinates": [1, 2]}', "no shapes with names"),
        ("absent.osm", None, "does not exist"),
    ],
)
def test_a_bad_source_leaves_the_old_map(map_town, tmp_path, name, content, message):
    before = built(map_town.write(tmp_path / "good.osm")).path.read_bytes()
    if content:
        (tmp_path / name).write_bytes(content)
    files = set(tmp_path.iterdir())
    with pytest.raises(MapError, match=message):
        built(tmp_path / name)
    assert (tmp_path / "map.sqlite").read_bytes() == before
    assert set(tmp_path.iterdir()) == files


def test_a_damaged_or_later_map_is_refused(tmp_path):
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    with closing(sqlite3.connect(tmp_path / "later")) as database:
        database.execute("PRAGMA user_version = 99")
    for name in "damaged", "later", "absent":
        with pytest.raises(MapError, match="add the map again"):
            Gazetteer(tmp_path / name)
