import json
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crossfix.errors import OutputError
from crossfix.files import GIS_FORMATS, check_format
from crossfix.tables import read_table, write_table

FRAME = pd.DataFrame({"photo": [Path("=é.jpg"), None], "lat": [51.5, None], "lon": [-0.17, 2.5]})
RECORDS = [{"photo": "=é.jpg", "lat": 51.5, "lon": -0.17}, {"photo": None, "lat": None, "lon": 2.5}]


def test_csv_guards_text_but_not_numbers(tmp_path):
    write_table(FRAME, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8") == "photo,lat,lon\n'=é.jpg,51.5,-0.17\n,,2.5\n"


@given(st.lists(st.text("=+-@'\",;\n 1aé日").map(str.strip), min_size=1))
def test_text_survives_a_csv(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_table(pd.DataFrame({"id": range(len(cells)), "text": cells}), path)
    assert read_table(path, required=["id", "text"])["text"].tolist() == cells


def test_json_and_parquet(tmp_path):
    write_table(FRAME, tmp_path / "t.json")
    write_table(FRAME, tmp_path / "new" / "t.parquet")
    assert json.loads((tmp_path / "t.json").read_bytes()) == RECORDS
    assert read_table(tmp_path / "new" / "t.parquet")["photo"].tolist() == ["=é.jpg", ""]


def test_geojson_puts_longitude_first(tmp_path):
    write_table(FRAME, tmp_path / "t.GeoJSON")
    features = json.loads((tmp_path / "t.GeoJSON").read_bytes())["features"]
    point = {"type": "Point", "coordinates": [-0.17, 51.5]}
    assert [feature["geometry"] for feature in features] == [point, None]
    assert [feature["properties"] for feature in features] == RECORDS


def test_a_failure_keeps_the_old_file(tmp_path):
    path = tmp_path / "t.geojson"
    path.write_text("old")
    with pytest.raises(OutputError, match="needs positions"):
        write_table(FRAME[["photo"]], path)
    with pytest.raises(OutputError, match="cannot be written"):
        write_table(FRAME, path / "t.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unknown_extension_lists_the_known():
    with pytest.raises(OutputError, match=r"\.csv, \.html"):
        check_format(Path("t.docx"), [".csv", ".html"])


@pytest.mark.parametrize("extension", GIS_FORMATS)
@pytest.mark.parametrize("empty", [None, ""])
def test_a_row_without_a_position_is_a_feature_without_geometry(tmp_path, extension, empty):
    frame = FRAME.assign(lat=[51.5, empty], rank=[1, 2])
    write_table(frame, path := tmp_path / f"t{extension}")
    features = gpd.read_file(path)
    assert features.geometry.tolist() == [shapely.Point(-0.17, 51.5), None]
    assert features["rank"].astype(int).tolist() == [1, 2]
    assert features["photo"][0] == "=é.jpg"
    write_table(frame[1:], path)
    assert gpd.read_file(path).geometry.tolist() == [None]
