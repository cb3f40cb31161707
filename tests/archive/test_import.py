import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from crossfix.archive.store import read_archive
from crossfix.errors import ArchiveError, TableError

GUID = "5252e25e-0fd2-520c-bfd5-e89392d78ecf"


@pytest.mark.parametrize("kind", ["geojson", "csv", "xlsx"])
def test_the_real_rows_give_the_expected_reading(shared, tmp_path, imported, kind):
    original = source = shared / "archive" / "records.geojson"
    rows = pd.DataFrame(row["properties"] for row in json.loads(source.read_text())["features"])
    if kind != "geojson":
        source = tmp_path / f"records.{kind}"
        (rows.to_csv if kind == "csv" else rows.to_excel)(source, index=False)
    archive = imported(source)
    expected = pd.read_csv(shared / "archive" / "expected.csv", keep_default_na=False)
    for name in ("state", "year", "status", "lifeline"):
        assert archive[name].tolist() == expected[name].tolist()
    assert np.allclose(archive[["lat", "lon"]], expected[["lat", "lon"]], atol=1e-6, rtol=0)
    for repair, case in [("swapped", "X/Y swapped"), ("shifted", "columns shifted")]:
        assert archive.repairs.str.contains(repair).equals(expected.case.str.contains(case))
    assert archive.duplicate_of.eq("").all()
    assert archive.image[:24].str.contains(r"\d+_\d+_\w+\.\w+$").all()
    assert imported(source, original).id.equals(archive.id)
    written = "".join(path.read_text() for path in tmp_path.glob("archive*.csv")).lower()
    assert not [word for word in ("volunteer", "admin_", "made-up") if word in written]


@pytest.mark.parametrize("kind", ["parquet", "geojson", "gpkg"])
def test_every_format_reads_back_the_same(table, imported, tmp_path, kind):
    source = table(id=["007", "=1+1", "é"], date=["2024-01-01T12:30:00", "", "2020"])
    archive = imported(source, output=f"archive.{kind}")
    pd.testing.assert_frame_equal(archive, imported(source))
    assert archive.id.tolist() == ["007", "=1+1", "é"]
    read = gpd.read_parquet if kind == "parquet" else gpd.read_file
    assert read(tmp_path / f"archive.{kind}").geometry.x.tolist() == [-95.37] * 3


def test_an_archive_survives_a_spreadsheet(table, imported, tmp_path):
    archive = imported(table(date=["2024-01-02 12:30", ""], tags=["Debris,Oil_Gas_Fuel", ""]))
    saved = pd.read_csv(tmp_path / "archive.csv")
    saved.to_excel(tmp_path / "saved.xlsx", index=False)
    saved.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    for name in ("saved.xlsx", "saved.csv"):
        pd.testing.assert_frame_equal(read_archive(tmp_path / name), archive)
    saved.assign(format=2).to_csv(tmp_path / "later.csv")
    with pytest.raises(ArchiveError, match="upgrade"):
        read_archive(tmp_path / "later.csv")
    pd.concat([saved, saved[["lat", "format"]].sum().to_frame().T]).to_csv(tmp_path / "total.csv")
    with pytest.raises(ArchiveError, match="line 4, has no valid position"):
        read_archive(tmp_path / "total.csv")
    with pytest.raises(ArchiveError, match="archive import"):
        read_archive(tmp_path / "rows.csv")


def test_rows_are_repaired_or_refused_one_by_one(table, run, tmp_path):
    lat = [29.76, -95.37, -80.2, -24.8, -77.85, 57983, 0, "", "Ann Smith"]
    lon = [-95.37, 29.76, 25.8, 33.5, 166.67, -95, 0, "", -95]
    code, out, _ = run("archive", "import", table(lat=lat, lon=lon), "-o", tmp_path / "a.csv")
    archive, refused = read_archive(tmp_path / "a.csv"), pd.read_csv(tmp_path / "a.refused.csv")
    assert code == 0
    assert archive.lat.tolist() == [29.76, 29.76, 25.8, -24.8, -77.85]
    assert archive.repairs.ne("").tolist() == [False, True, True, False, False]
    assert refused.line.tolist() == [7, 8, 10]
    assert "57983" in refused.reason[0]
    assert "smith" not in refused.to_csv().lower()
    assert [line.split()[-1] for line in out.splitlines()[:4]] == ["8", "3", "0", "5"]


def test_a_row_of_totals_is_no_record(table, imported):
    assert imported(table(id=["a", "Total"])).id.tolist() == ["a"]


def test_a_stray_of_a_local_table_is_swapped(table, imported):
    archive = imported(table(lat=[51.5, 51.51, 51.52, -0.1, 40], lon=[-0.1, -0.1, -0.1, 51.5, 3]))
    assert archive.lat.tolist() == [51.5, 51.51, 51.52, 51.5, 40]


def test_other_regions_with_a_shore(table, imported, tmp_path):
    boxes = [shapely.box(33, -25, 34, -24), shapely.box(34.01, -25, 35, -24)]
    regions = gpd.GeoDataFrame({"NAME_1": ["West", "East"]}, geometry=boxes, crs=4326)
    regions.to_crs(3857).to_file(tmp_path / "regions.gpkg")
    source = table(lat=[-24.5, -24.5, 33.5, -24.5], lon=[33.5, 34.007, -24.5, 35.02])
    archive = imported(source, regions=tmp_path / "regions.gpkg")
    assert archive.state.tolist() == ["West", "East", "West", ""]
    assert archive.snapped_m.tolist() == ["", "304", "", ""]


def test_ordinary_names_on_several_sheets(imported, tmp_path):
    row = {"Latitude": 29.76, "Longitude": -95.37, "Date": 45292, "Status": "Verified"}
    row |= {"Hazard type": "hurricane", "Lifeline": "Hazmat", "Damage": "major", "Email": "a@b.c"}
    with pd.ExcelWriter(tmp_path / "team.xlsx") as book:
        pd.DataFrame({"About": ["x"]}).to_excel(book, sheet_name="notes")
        pd.DataFrame([row]).to_excel(book, sheet_name="one", index=False, startrow=2)
        pd.DataFrame([row | {"Date": 1498791600000}]).to_excel(book, sheet_name="two")
    archive = imported(tmp_path / "team.xlsx")
    assert archive.date.str[:10].tolist() == ["2024-01-01", "2017-06-30"]
    assert archive.loc[0, ["status", "hazard", "lifeline", "damage", "line"]].tolist() == [
        "approved", "Tropical Cyclone", "Hazardous Materials", "Major", 4,
    ]  # fmt: skip


def test_a_position_in_one_cell(table, imported):
    archive = imported(table(position=["POINT (-95.37 29.76)", "29.5 N, 95.5 W", "downtown"]))
    assert archive[["lat", "lon"]].to_numpy().tolist() == [[29.76, -95.37], [29.5, -95.5]]


def test_an_ambiguous_date_keeps_only_its_year(table, imported, caplog):
    source = table(date=["01/02/2024"])
    assert imported(source).loc[0, ["year", "date"]].tolist() == [2024, ""]
    assert "--day-first" in caplog.text
    assert imported(source, day_first=True).date[0] == "2024-02-01T00:00:00Z"


def test_meanings_can_be_overridden(table, imported, tmp_path, caplog):
    source = table(Vetted=[2, 7], grade=["1.0", "x"], Incident=["CrowdsourcedPhoto_Alaska_362", ""])
    meanings = tmp_path / "meanings.csv"
    meanings.write_text(
        "field,value,meaning\nstatus,2,approved\ncolumn,Grade,damage\ndamage,1,destroyed\n"
        "incident,CrowdsourcedPhoto_Alaska_362,flood\n"
    )
    archive = imported(source, meanings=meanings)
    assert archive[["status", "damage", "hazard"]].to_numpy().tolist() == [
        ["approved", "Destroyed", "Flood"],
        ["pending", "", "Other or Unknown"],
    ]
    assert "'7'" in caplog.text
    meanings.write_text("field,value,meaning\nstatus,2,maybe\n")
    with pytest.raises(TableError, match="line 2"):
        imported(source, meanings=meanings)


def test_repeated_imports_give_each_record_once(table, imported, tmp_path):
    one = table("one.csv", id=[1, 2, 2], lat=[30, 31, 31], lon=-95)
    other = table("other.csv", id=[1], lat=[32], lon=-95)
    first = imported(one, other)
    assert first.id.tolist() == ["1", "2", "2~2", "1~2"]
    assert first.duplicate_of.tolist() == ["", "", "2", ""]
    for sources in [(one, other), (one, one, other), (other, tmp_path / "archive.csv")]:
        pd.testing.assert_frame_equal(imported(*sources), first)


def test_a_later_export_updates_a_record(table, imported, tmp_path):
    imported(table(ParentGlobalId=[GUID], Vetted=[""], image=["a.jpg"]))
    newer = table(GlobalID=["{" + GUID.upper() + "}"], Vetted=[1])
    archive = imported(newer, tmp_path / "archive.csv")
    assert archive[["id", "status", "image"]].to_numpy().tolist() == [[GUID, "approved", "a.jpg"]]


def test_an_earlier_output_is_never_lost(table, imported, tmp_path):
    one, other = table("one.csv", id=["a"]), table("other.csv", id=["b"])
    before = imported(one)
    with pytest.raises(ArchiveError, match="--replace"):
        imported(other)
    with pytest.raises(ArchiveError, match="another output name"):
        imported(one, output="one.csv", replace=True)
    with pytest.raises(ArchiveError, match=r"No row .* line 2: The position 0, 0"):
        imported(table(lat=[0], lon=[0]), replace=True)
    with pytest.raises(TableError, match="does not exist"):
        imported(other, tmp_path / "gone.geojson", replace=True)
    pd.testing.assert_frame_equal(read_archive(tmp_path / "archive.csv"), before)
    assert imported(other, replace=True).id.tolist() == ["b"]


def test_an_import_that_failed_halfway_gives_each_record_once_when_run_again(
    table, imported, tmp_path
):
    imported(table("one.csv", id=["a"]))
    sources = tmp_path / "archive.csv", table("two.csv", id=["b"]), tmp_path / "three.csv"
    with pytest.raises(TableError):
        imported(*sources)
    table("three.csv", id=["c"])
    assert imported(*sources).id.tolist() == ["a", "b", "c"]


def test_the_same_picture_is_marked_and_the_approved_one_stays(table, imported, tmp_path):
    for seed in (0, 1):
        noise = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
        picture = Image.fromarray(noise).resize((640, 480))
        picture.save(tmp_path / f"{seed}.png")
    picture.resize((400, 300)).save(tmp_path / "small.jpg", quality=85)
    images = ["1.png", "small.jpg", "0.png", "gone.jpg", "gone.jpg"]
    source = table(id=list("abcde"), image=images, status=["rejected"] + ["approved"] * 4)
    archive = imported(source, output="deep/archive.csv")
    assert archive.duplicate_of.tolist() == ["b", "", "", "", ""]
    assert archive.image[0] == "../1.png"
    (tmp_path / "small.jpg").unlink()
    assert imported(tmp_path / "deep/archive.csv").duplicate_by[0] == "image"


def test_thinning_is_asked_for_and_does_not_chain(table, imported):
    lat = [30, 30.00007, 30.00014, 31]  # steps of 8 m
    source = table(id=list("abcd"), lat=lat, lon=-95, image=["x/1.jpg", "2.jpg", "3.jpg", "1.jpg"])
    assert imported(source).duplicate_of.eq("").all()
    thinned = imported(source, thin="10m")
    assert thinned.duplicate_of.tolist() == ["", "a", "", "a"]
    assert thinned.duplicate_by.tolist() == ["", "position", "", "file name"]


def test_the_most_explicit_text_names_the_hazard(table, imported):
    cases = [
        ("CrowdsourcedPhoto_20220927_Ian_363", "flooded street", "Tropical Cyclone"),
        ("20220101_Tornado_xxx", "hurricane", "Tornado"),
        ("20220809_HI_Fire_379", "", "Wildfire"),
        ("Fiona Fire", "", "Wildfire"),
        ("Winter Storm Ian", "", "Extreme Weather"),
        ("Florida Louisiana Indiana", "Floridian", "Other or Unknown"),
        ("Santa Maria", "Photo by Ian at the fire station", "Other or Unknown"),
        ("", "Flooding from #HurricaneIan", "Tropical Cyclone"),
        ("", "High water after Ian", "Tropical Cyclone"),
        ("", "Flooded house on Hurricane Road", "Flood"),
        ("", "See https://example.org/tornado", "Other or Unknown"),
    ]
    incident, description, expected = zip(*cases, strict=True)
    archive = imported(table(incident=incident, description=description, year=2022))
    assert tuple(archive.hazard) == expected
    assert archive.hazard_evidence[0] == "incident: ian"
    assert archive.hazard_evidence.eq("").equals(archive.hazard.eq("Other or Unknown"))


def test_name_is_a_title_and_impact_a_lifeline_only_in_their_years(table, imported):
    archive = imported(
        table(Name="Flood", Share_Vetted=1, year=[2019, 2020, 2026], Community_Impact="Other")
    )
    assert archive.hazard.eq("Flood").tolist() == [True, False, False]
    assert archive.lifeline.tolist() == ["", "", "Other"]
