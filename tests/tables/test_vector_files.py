"""Every layer and feature of a vector file is read or named, by every reader."""

import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

from crossfix import import_archive
from crossfix.archive.store import read_archive
from crossfix.errors import TableError
from crossfix.geo.area import Area
from crossfix.geo.regions import read_regions
from crossfix.tables import positions, read_table

pytestmark = pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")

LATS = [26.64, 26.641, 26.642]
POINTS = [shapely.Point(-81.87, lat) for lat in LATS]
REQUIRED = ["image", "lat", "lon"]


def features(shapes=POINTS, **columns):
    images = [f"{number}.jpg" for number in range(len(shapes))]
    return gpd.GeoDataFrame({"image": images, **columns}, geometry=shapes, crs=4326)


def kml(geometries):
    """Give placemarks at the top, in a folder, and in a folder of the same name inside that."""
    top, outer, inner = (
        f'<Placemark><name>P{number}</name><ExtendedData><Data name="image"><value>{number}.jpg'
        f"</value></Data></ExtendedData>{geometry}</Placemark>"
        for number, geometry in enumerate(geometries)
    )
    return (
        f'<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2"><Document>{top}'
        f'<Folder id="a"><name>A</name>{outer}<Folder><name>A</name>{inner}</Folder></Folder>'
        "<Folder/></Document></kml>"
    )


def write(kind, folder):
    path = folder / f"survey.{kind}"
    placemarks = kml(f"<Point><coordinates>-81.87,{lat},0</coordinates></Point>" for lat in LATS)
    if kind == "kml":
        path.write_text(placemarks)
    elif kind == "kmz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", placemarks)
    elif kind == "zip":
        features()[:1].to_crs(26917).to_file(folder / "a.shp")
        features()[1:].to_file(folder / "b.shp")
        with zipfile.ZipFile(path, "w") as archive:
            for file in sorted(folder.glob("[ab].*")):
                archive.write(file, f"deep/{file.stem} 1/{file.name}")
                archive.writestr(f"__MACOSX/._{file.name}", "")
    elif kind == "gpkg":
        features()[:1].to_crs(3857).to_file(path, layer="day1")
        features()[1:].to_file(path, layer="day2")
    elif kind == "parquet":
        features(lat=1.0, lon=2.0).to_crs(3857).to_parquet(path)
    elif kind == "geojson":
        features([shapely.MultiPoint([point]) for point in POINTS]).to_crs(3857).to_file(path)
    elif kind == "gdb":
        features().to_file(path, driver="OpenFileGDB")
    else:
        features().to_file(path, **({"SPATIAL_INDEX": "NO"} if kind == "fgb" else {}))
    return path


@pytest.mark.parametrize(
    "kind", ["kml", "kmz", "zip", "gpkg", "parquet", "geojson", "geojsonl", "fgb", "gml", "gdb"]
)
def test_the_geometry_of_every_layer_is_the_position(tmp_path, caplog, kind):
    table = read_table(path := write(kind, tmp_path), required=REQUIRED)
    assert not caplog.text
    assert table.index.is_unique
    import_archive(path, tmp_path / "archive.csv")
    for rows in table.assign(**positions(table)), read_archive(tmp_path / "archive.csv"):
        assert rows["image"].tolist() == ["0.jpg", "1.jpg", "2.jpg"]
        assert rows["lat"].tolist() == pytest.approx(LATS, abs=1e-5)
        assert rows["lon"].tolist() == pytest.approx([-81.87] * 3, abs=1e-5)


def test_names_that_a_shapefile_cut_are_completed(tmp_path):
    columns = {
        "CreationDate": "2022-09-29", "Share_Vetted": [2, 0, 1], "damage_score": 3,
        "Community_Lifelines": "Energy", "Community_Impact": "Debris", "compass_angle": 90,
        "Precise_Location": "City_Level", "Removal_Reason": "Duplicate",
    }  # fmt: skip
    features(**columns).to_file(tmp_path / "cut.shp")
    features(**columns).to_file(tmp_path / "whole.gpkg")
    import_archive(tmp_path / "cut.shp", tmp_path / "cut.csv")
    import_archive(tmp_path / "whole.gpkg", tmp_path / "whole.csv")
    cut, whole = (read_archive(tmp_path / name) for name in ("cut.csv", "whole.csv"))
    pd.testing.assert_frame_equal(cut.drop(columns="source"), whole.drop(columns="source"))
    assert cut.status.tolist() == ["rejected", "pending", "approved"]
    assert read_table(tmp_path / "cut.shp")["heading"].tolist() == ["90"] * 3


def test_every_feature_of_untidy_geojson_is_accounted_for(tmp_path):
    point = {"type": "point", "coordinates": [-81.87, 26.64]}
    odd = [
        {"type": "FEATURE", "properties": {"id": 2**60 + 1}, "geometry": point},
        {"properties": None, "geometry": point, "id": "b"},
        {"type": "Feature", "properties": {"at": {"lat": 27, "lng": -82}}, "geometry": None},
        {"type": "Feature", "geometry": {"type": "MultiPoint", "coordinates": [[1, 2], [3, 4]]}},
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": []}},
        None,
    ]
    path = tmp_path / "odd.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": odd}), "utf-8-sig")
    funnel = import_archive(path, tmp_path / "archive.csv")
    archive, refused = read_archive(funnel.output), pd.read_csv(funnel.refused_list)
    assert archive.id[:2].tolist() == [str(2**60 + 1), "b"]
    assert archive.lat.tolist() == [26.64, 26.64, 27]
    assert refused.line.tolist() == [4, 5, 6]
    assert "MultiPoint" in refused.reason[0]
    assert "MultiPoint" in positions(read_table(path)).problem[4]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_kml_keeps_its_data_fields_and_time_zones(tmp_path, encoding):
    point = (
        "<MultiGeometry><Point><coordinates> -81.87, 26.64 </coordinates></Point></MultiGeometry>"
    )
    (path := tmp_path / "a.kml").write_text(
        f'<?xml version="1.0" encoding="{encoding}"?><kml><Folder xsi:undeclared="1">'
        '<Placemark id="p"><name>Flooded café</name><TimeStamp><when>2022-09-29T14:00:00-04:00'
        '</when></TimeStamp><ExtendedData><SchemaData><SimpleData name="ID">5</SimpleData>'
        f"</SchemaData></ExtendedData>{point}</Placemark>"
        '<Placemark><ExtendedData><Data name="ID"><value>q</value></Data>'
        '<Data name="date"><value>2022-01-13</value></Data>'
        f"</ExtendedData>{point}</Placemark><Placemark/></Folder></kml>",
        encoding,
    )
    funnel = import_archive(path, tmp_path / "archive.csv")
    assert funnel.refused == 1
    assert read_archive(funnel.output)[["id", "date", "hazard"]].to_numpy().tolist() == [
        ["5", "2022-09-29T18:00:00Z", "Flood"],
        ["q", "2022-01-13T00:00:00Z", "Other or Unknown"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_shapefile_that_names_no_encoding(tmp_path, encoding):
    features(note="Café").to_file(tmp_path / "a.shp", encoding=encoding)
    (tmp_path / "a.cpg").unlink()
    assert set(read_table(tmp_path / "a.shp")["note"]) == {"Café"}


def test_a_curved_outline_is_an_area(tmp_path):
    circle = "CURVEPOLYGON(CIRCULARSTRING(0 0,1 1,2 0,1 -1,0 0))"
    (tmp_path / "a.csv").write_text(f'WKT,name\n"{circle}",a\n')
    _, table = pyogrio.read_arrow(tmp_path / "a.csv")
    options = {"geometry_name": "wkb_geometry", "geometry_type": "Unknown", "crs": "EPSG:4326"}
    pyogrio.write_arrow(table, tmp_path / "a.gpkg", **options)
    assert Area.parse(tmp_path / "a.gpkg").shape.area == pytest.approx(3.14, abs=0.01)


def test_layers_and_files_that_are_not_read_are_named(tmp_path, caplog):
    path = write("gpkg", tmp_path)
    features().drop(columns="image").to_file(path, layer="shelters")
    assert len(read_table(path, required=REQUIRED)) == 3
    assert "'shelters'" in caplog.text
    with zipfile.ZipFile(path := write("zip", tmp_path), "a") as archive:
        archive.writestr("broken.shp", "no shapes")
    assert len(read_table(path)) == 3
    assert "broken.shp" in caplog.text


def test_an_area_and_regions_cover_every_folder_and_layer(tmp_path, caplog):
    zones = [point.buffer(0.0004, quad_segs=1) for point in POINTS]
    rings = (" ".join(f"{x},{y}" for x, y in zone.exterior.coords) for zone in zones)
    (tmp_path / "zones.kml").write_text(
        kml(
            f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates>"
            "</LinearRing></outerBoundaryIs></Polygon>"
            for ring in rings
        )
    )
    features(zones)[:1].to_file(tmp_path / "zones.gpkg", layer="one")
    features(zones)[1:].to_crs(3857).to_file(tmp_path / "zones.gpkg", layer="two")
    features().to_file(tmp_path / "zones.gpkg", layer="pins")
    for path in tmp_path / "zones.kml", tmp_path / "zones.gpkg":
        assert Area.parse(path).contains(LATS, -81.87).all()
        assert len(read_regions(path)) == 3
    assert caplog.text.count("'pins'") == 2


@pytest.mark.parametrize("kind", ["geojson", "gpkg", "shp", "kml", "kmz", "zip"])
def test_a_damaged_file_is_refused_as_what_it_claims_to_be(tmp_path, kind):
    (path := tmp_path / f"bad.{kind}").write_text("lat,lon\n1,2\n")
    with pytest.raises(TableError, match=f"not a readable .{kind} file"):
        read_table(path)


def test_text_under_any_other_name_is_still_text(tmp_path):
    (path := tmp_path / "points.dat").write_text("lat;lon\n1;2\n")
    assert read_table(path).to_dict("records") == [{"lat": "1", "lon": "2"}]


def test_a_local_file_causes_no_request(tmp_path, monkeypatch, caplog):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.geojson"
        layer = '<OGRVRTDataSource><OGRVRTLayer name="a"><SrcDataSource>{}</SrcDataSource>'
        layer += "</OGRVRTLayer></OGRVRTDataSource>"
        crs = {"type": "link", "properties": {"href": url, "type": "proj4"}}
        files = {
            "plain.vrt": layer.format(url),
            "remote.gpkg": layer.format(f"/vsicurl/{url}"),
            "service.xml": f"<OGRWFSDataSource><URL>{url}</URL></OGRWFSDataSource>",
            "crs.geojson": json.dumps({"type": "Point", "coordinates": [1, 2], "crs": crs}),
            "link.kml": f"<kml><NetworkLink><Link><href>{url}</href></Link></NetworkLink></kml>",
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(TableError):
                read_table(tmp_path / name, required=REQUIRED)
        server.shutdown()
    assert requests == []
    assert "NetworkLink" in caplog.text
