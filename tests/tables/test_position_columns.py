"""The ways in which a table can give a position, for the archive and for the other commands."""

import pandas as pd
import pytest
import shapely

from crossfix import import_archive
from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, PositionError
from crossfix.tables import positions, read_table, write_table

MERCATOR = {"x": -9113726.71, "y": 3078566.05}
POINT = shapely.Point(-81.87, 26.64)


@pytest.fixture
def source(tmp_path):
    def write(*rows, kind="csv"):
        write_table(pd.DataFrame(rows), path := tmp_path / f"rows.{kind}")
        return path

    return write


def read(path):
    return positions(read_table(path, required=["lat", "lon"]))


@pytest.mark.parametrize(
    "row",
    [
        {"lat": 26.64, "lat_ref": "N", "lon": 81.87, "lon_ref": "W"},
        {"GPSLatitude": "26 38 24", "GPSLongitude": "81 52 12", "GPSLongitudeRef": "West"},
        {"Latitude": 26.64, "N/S": "n", "Longitude": -81.87, "E/W": "w"},
        {"lat": 26.64, "lon": -81.87, "lon_ref": "WGS84", "wind_direction": "E"},
        {"Location.lat": 26.64, "Location.lon": -81.87},
        {"decimalLatitude": 26.64, "decimalLongitude": -81.87},
        {"X": -81.87, "Y": 26.64, "county_lat": 1, "county_lon": 2},
        MERCATOR | {"crs": "EPSG:3857"},
        {"Easting": 413400.6, "Northing": 2946857.3, "epsg": 32617},
        {"WKT": "SRID=4326;POINT Z (-81.87 26.64 3)"},
        {"geom": "SRID=3857;POINT({x} {y})".format(**MERCATOR)},
        {"geom": shapely.to_wkb(shapely.set_srid(POINT, 4326), hex=True, include_srid=True)},
        {"geometry": "MULTIPOINT ((-81.87 26.64))"},
        {"geometry": shapely.to_geojson(POINT)},
        {"coordinates": "[-81.87, 26.64]"},
        {"coordinates": "[26.64, -81.87]"},
        {"lon_lat": "-81.87, 26.64"},
        {"position": "76RWJ4RH+2X"},
    ],
)
def test_a_position_however_it_is_given(source, tmp_path, row):
    path = source(row)
    import_archive(path, tmp_path / "archive.csv")
    for found in read(path), read_archive(tmp_path / "archive.csv"):
        assert found[["lat", "lon"]].iloc[0].tolist() == pytest.approx([26.64, -81.87], abs=1e-4)


@pytest.mark.parametrize("kind", ["json", "parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"location": {"lat": 26.64, "lng": -81.87}},
        {"geometry": {"type": "Point", "coordinates": [-81.87, 26.64]}},
    ],
)
def test_a_nested_position(source, kind, row):
    found = read(source(row, kind=kind))
    assert found[["lat", "lon"]].to_numpy().tolist() == [[26.64, -81.87]]


def test_a_hemisphere_that_contradicts_the_sign_or_is_unknown_refuses_the_row(source):
    cells = [(8, "E"), (8, "W"), (8, ""), (-8, "E"), (8, "O")]
    found = read(source(*({"lat": 50, "lon": lon, "lon_ref": ref} for lon, ref in cells)))
    assert found.lon.fillna(0).tolist() == [8, -8, 8, 0, 0]


def test_a_pair_that_reads_both_ways_is_settled_by_the_columns_name(source):
    assert "lon_lat or lat_lon" in read(source({"coordinates": "[7, 50.5]"})).problem.item()
    assert read(source({"lon_lat": "[7, 50.5]"})).lat.item() == 50.5
    assert read(source({"lat_lon": "[7, 50.5]"})).lat.item() == 7


def test_projected_coordinates_need_their_projection(source, tmp_path):
    path, output = source(MERCATOR), tmp_path / "archive.csv"
    assert "projected" in read(path).problem.item()
    with pytest.raises(ArchiveError, match=r"projected.*--crs"):
        import_archive(path, output)
    with pytest.raises(PositionError, match="not a known projection"):
        import_archive(path, output, crs="Mercator!")
    degrees = source({"lat": 26.7, "lon": -81.9}, kind="json")
    import_archive([path, degrees], output, crs="EPSG:3857")
    assert read_archive(output).lat.tolist() == pytest.approx([26.64, 26.7])
