"""An update loses nothing, and says where its sources disagree."""

import json

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

from crossfix import import_archive
from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError
from crossfix.tables import write_table

GUID = "5252e25e-0fd2-520c-bfd5-e89392d78ecf"
LABELS = {
    "date": "2022-09-29", "status": "rejected", "damage": "Major", "hazard": "Tornado",
    "lifeline": "Energy", "precision": "Exact", "tags": "Debris", "incident": "Ian",
    "removal_reason": "Duplicate", "image": "a.jpg",
}  # fmt: skip
KINDS = ["csv", "geojson", "gpkg", "parquet"]


def edit(path, change):
    """Open an archive as a spreadsheet or a GIS does, change it, and save it."""
    if path.suffix == ".csv":
        change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)
    elif path.suffix == ".parquet":
        change(gpd.read_parquet(path)).to_parquet(path)
    else:
        options = {"layer": "records"} if path.suffix == ".gpkg" else {}
        change(opened(path)).to_file(path, **options)


def opened(path):
    if path.suffix == ".geojson":
        return gpd.read_file(path, DATE_AS_STRING="YES")
    read = {".csv": pd.read_csv, ".parquet": gpd.read_parquet, ".gpkg": gpd.read_file}
    return read[path.suffix](path)


def conflicts(folder):
    return pd.read_csv(folder / "archive.conflicts.csv", dtype=str)


@pytest.mark.parametrize("named_as_source", [True, False])
@pytest.mark.parametrize(
    "later", [{}, dict.fromkeys(LABELS, ""), {"year": 2022, "damage": "99", "title": "Flooded"}]
)
def test_what_a_source_lacks_is_left_alone(table, imported, tmp_path, later, named_as_source):
    before = imported(table("full.csv", id=[1], **LABELS))
    sources = [tmp_path / "archive.csv"] if named_as_source else []
    after = imported(*sources, table("less.csv", id=[1], **later))
    pd.testing.assert_frame_equal(after.drop(columns="source"), before.drop(columns="source"))


def test_what_a_source_states_replaces_the_earlier_value_and_is_listed(table, imported, tmp_path):
    imported(table("one.csv", id=[1], **LABELS))
    after = imported(tmp_path / "archive.csv", table("two.csv", id=[1], status="approved"))
    assert after.loc[0, ["status", "removal_reason", "damage"]].tolist() == [
        "approved",
        "",
        "Major",
    ]
    assert conflicts(tmp_path).iloc[:, :8].to_numpy().tolist() == [
        ["1", "status", "approved", "two.csv", "2", "rejected", "one.csv", "2"]
    ]
    imported(tmp_path / "archive.csv", tmp_path / "two.csv")
    assert not (tmp_path / "archive.conflicts.csv").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_added_columns_and_corrected_labels_survive(table, imported, tmp_path, kind):
    source, path = table(id=[1, 2], **LABELS), tmp_path / f"archive.{kind}"
    imported(source, output=path.name)
    own = {"My Notes": ["é, checked", "no"], "Visits": [3, 4], "License": ["a", "b"]}
    edit(path, lambda rows: rows.assign(damage=["Minor", "Major"], tags=["", "Debris"], **own))
    newer = table("newer.csv", id=[1, 2, 3], **LABELS | {"damage": "Destroyed"})
    for sources in (path, newer), (newer,), (newer, path):
        after = imported(*sources, output=path.name)
        assert after.damage.tolist() == ["Minor", "Destroyed", "Destroyed"]
        assert after.tags.tolist() == ["", "Debris", "Debris"]
        assert opened(path)[list(own)].head(2).to_dict("list") == own
        assert "correction" in conflicts(tmp_path).note[0]


@pytest.mark.parametrize(
    ("kind", "record_id", "checksums"),
    [("geojson", "7", False), ("gpkg", GUID, False), ("gpkg", "7", True), ("parquet", GUID, True)],
)
def test_a_point_moved_in_a_gis_stays(table, imported, tmp_path, kind, record_id, checksums):
    source, path = table(id=[record_id]), tmp_path / f"archive.{kind}"
    imported(source, output=path.name)
    dropped = [] if checksums else ["checksum", "corrected"]
    moved = [shapely.Point(-81.9, 26.7)]
    edit(path, lambda rows: rows.set_geometry(moved, crs=4326).drop(columns=dropped))
    assert read_archive(path).lat.tolist() == [26.7]
    for update in source, source, table("moved.csv", id=[record_id], lat=26.7, lon=-81.9):
        after = imported(path, update, output=path.name)
        assert after[["lat", "lon", "state"]].to_numpy().tolist() == [[26.7, -81.9, "FL"]]
    assert opened(path).geometry.tolist() == moved


@pytest.mark.parametrize("kind", ["csv", "gpkg"])
@pytest.mark.parametrize("checksums", [True, False])
def test_a_position_corrected_in_its_columns_stays(table, imported, tmp_path, kind, checksums):
    source, path = table(id=[7]), tmp_path / f"archive.{kind}"
    imported(source, output=path.name)
    dropped = [] if checksums else ["checksum", "corrected"]
    edit(path, lambda rows: rows.assign(lat=26.7, lon=-81.9).drop(columns=dropped))
    after = imported(path, source, output=path.name)
    assert after[["lat", "lon", "state"]].to_numpy().tolist() == [[26.7, -81.9, "FL"]]


def test_an_id_that_a_program_saved_as_a_float_is_the_same_id(table, imported, tmp_path):
    imported(table(id=["7"], status="pending"))
    after = imported(tmp_path / "archive.csv", table(id=["7.0"], status="approved"))
    assert after[["id", "status"]].to_numpy().tolist() == [["7", "approved"]]


def test_points_drawn_in_a_gis_become_pending_records(table, imported, tmp_path):
    source, path = table(id=[7]), tmp_path / "archive.geojson"
    imported(source, output=path.name)
    collection = json.loads(path.read_text())
    for lat in 26.7, 26.8:
        point = {"type": "Point", "coordinates": [-81.9, lat]}
        collection["features"].append({"type": "Feature", "properties": {}, "geometry": point})
    path.write_text(json.dumps(collection))
    after = imported(path, source, output=path.name)
    assert after[["lat", "state", "status", "duplicate_of"]][1:].to_numpy().tolist() == [
        [26.7, "FL", "pending", ""],
        [26.8, "FL", "pending", ""],
    ]


def test_a_users_layer_is_kept_and_is_no_record(table, imported, tmp_path, caplog):
    source, path = table(id=[7]), tmp_path / "archive.gpkg"
    imported(source, output=path.name)
    shelters = gpd.GeoDataFrame({"beds": [40]}, geometry=[shapely.Point(-95, 30)], crs=4326)
    shelters.to_file(path, layer="shelters")
    for _ in range(2):
        assert len(imported(path, table("new.csv", id=[8]), output=path.name)) == 2
        assert sorted(pyogrio.list_layers(path)[:, 0]) == ["records", "shelters"]
        assert gpd.read_file(path, layer="shelters").equals(shelters)
    assert len(imported(path)) == 2
    assert "'shelters'" in caplog.text


def test_duplicate_marks_that_a_person_changed_stay(table, imported, tmp_path):
    source, path = table(id=[1, 1, 2], lat=[30, 30, 31], lon=-95), tmp_path / "archive.csv"
    assert imported(source).duplicate_of.tolist() == ["", "1", ""]
    edit(path, lambda rows: rows.assign(duplicate_of=["", "", "1"]))
    for _ in range(2):
        assert imported(path, source).duplicate_of.tolist() == ["", "", "1"]


def test_a_date_that_an_update_would_lose_stops_it(table, imported, tmp_path):
    source, path = table(id=[7]), tmp_path / "archive.csv"
    imported(source)
    edit(path, lambda rows: rows.assign(date="01/02/2024"))
    with pytest.raises(ArchiveError, match="id 7"):
        imported(path, source)
    assert "01/02/2024" in path.read_text()


def test_conflicting_labels_are_reported_with_their_rows(table, run, tmp_path):
    first = table("a.csv", date=["2022-09-29"], damage="Destroyed", status="approved")
    second = table("b.csv", id=["", 5, 5], lat=[29.76, 30, 30], lon=-95.37, status="approved",
                   date="2022-09-29", damage=["No Damage", "Minor", "Major"])  # fmt: skip
    code, out, err = run("archive", "import", first, second, "-o", tmp_path / "archive.csv")
    assert code == 0
    assert "conflicting values: 2" in out
    assert "'No Damage' in b.csv, line 2, but 'Destroyed' in a.csv, line 2" in err
    assert conflicts(tmp_path).loc[1, ["line", "other_line"]].tolist() == ["3", "4"]


def test_the_real_milton_points_have_159_conflicts(shared, tmp_path):
    source = shared / "archive" / "milton_points.csv"
    assert import_archive(source, tmp_path / "archive.csv").conflicts == 159


def test_a_moved_id_is_reported_but_two_teams_numbers_are_not(table, tmp_path):
    first = table("a.csv", id=[7, 8], lat=[30, 31], lon=-95, date="2022-09-29")
    second = table("b.csv", id=[7, 8], lat=[30.001, 35], lon=-95, date="2022-10-01")
    funnel = import_archive([first, second], tmp_path / "archive.csv")
    assert (funnel.written, funnel.moved, funnel.conflicts) == (4, 1, 0)
    assert conflicts(tmp_path).note.tolist() == [
        "The id may have moved by 111 m: both records stay."
    ]


@pytest.mark.parametrize("kind", [*KINDS, "kml", "json"])
def test_the_output_of_locate_gives_pending_records_at_most(imported, tmp_path, kind):
    located = pd.DataFrame(
        [
            ("a.jpg", 1, 30.0, -95.0, 0.9, "likely"),
            ("a.jpg", 2, 30.1, -95.0, 0.4, "review"),
            ("b.jpg", 1, 30.2, -95.0, 0.4, "review"),
            ("c.jpg", 1, 30.3, -95.0, 0.0, "no_match"),
            ("d.jpg", 1, None, None, 0.0, "no_match"),
        ],
        columns=["photo", "rank", "lat", "lon", "confidence", "verdict"],
    ).assign(camera_lat=31.0, camera_lon=-96.0, post="p", basis="street", note="")
    write_table(located, path := tmp_path / f"located.{kind}")
    archive = imported(path)
    assert archive[["image", "lat", "status"]].to_numpy().tolist() == [
        ["a.jpg", 30.0, "pending"],
        ["b.jpg", 30.2, "pending"],
    ]
    reasons = pd.read_csv(tmp_path / "archive.refused.csv").reason
    assert reasons.str.contains("no match").tolist() == [False, True, True]
    edit(tmp_path / "archive.csv", lambda rows: rows.assign(status="approved"))
    assert imported(tmp_path / "archive.csv", path).status.eq("approved").all()
