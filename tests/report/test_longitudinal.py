import re
from xml.etree import ElementTree

import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame

from crossfix import Evaluation, write_report
from crossfix.archive.store import COLUMNS, read_archive, write_archive
from crossfix.errors import TableError
from crossfix.report.longitudinal.inputs import read_results

TEXAS = {"lat": 30.0, "lon": -97.0, "state": "TX"}
GUAM = {"lat": 13.47, "lon": 144.79, "state": "GU"}
PERTH = {"lat": -31.9, "lon": 115.9, "state": "WA"}
USUAL = TEXAS | {"year": 2020, "status": "approved", "line": 1}


def archive_of(folder, *rows):
    table = pd.DataFrame({"id": f"r{at}"} | USUAL | row for at, row in enumerate(rows))
    table = table.reindex(columns=COLUMNS).astype({"year": "Int64"}).astype("string").fillna("")
    write_archive(table, folder / "archive.csv")
    return folder / "archive.csv"


def numbers(report, name):
    return pd.read_csv(report.page.with_name(f"{name}.csv"), index_col=0, dtype={0: str})


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    private = {"tags": "Debris; Jane Roe; debris", "incident": "Jane Roe", "image": "Jane Roe.jpg"}
    archive = archive_of(
        folder,
        *[{"hazard": "Flood", "lifeline": "Ｈａｚｍａｔ"}] * 40,
        *[GUAM | private | {"year": 2022, "hazard": "Tropical Cyclone"}] * 40,
        {"year": 2022, "lifeline": "Jane Roe", "state": "tx."},
        PERTH | {"year": None},
        {"status": "rejected", "duplicate_of": "r0"},
        {"status": "rejected"},
        *[{"status": "pending"}] * 2,
        *[{"duplicate_of": "r0"}] * 3,
    )
    ranks = [1] * 36 + [7] * 4 + [None] * 30 + [3] * 10 + [1]
    photos = pd.DataFrame({"id": [f"r{at}" for at in range(81)], "rank": ranks})
    photos = photos.assign(system="fused", error_m=1.0, confidence=0.5, verdict="review")
    Evaluation(pd.concat([photos.assign(system="street", rank=2), photos]), 300).save(
        folder / "scores.csv"
    )
    return write_report(archive, folder / "out", results=folder / "scores.csv")


def test_every_record_is_accounted_for(report):
    assert report.records == 82
    assert report.left_out == {"duplicates": 4, "rejected": 1, "not yet vetted": 2}
    assert "Records in the archive</th><td>89<" in report.page.read_text()
    for name in "records-by-year", "records-by-hazard", "records-by-lifeline", "map":
        assert numbers(report, name)["count"].sum() == 82
    years = numbers(report, "records-by-year")["count"].to_dict()
    assert years == {"2020": 40, "2021": 0, "2022": 41, "No date": 1}
    mapped = numbers(report, "map").set_index("name")["count"]
    assert mapped[mapped > 0].to_dict() == {"Texas": 41, "Guam": 40, "Outside the map": 1}
    assert numbers(report, "records-by-tag")["count"].to_dict() == {"Debris": 40}


def test_yearly_shares_keep_the_unlabelled_in_the_total(report):
    shares = numbers(report, "lifelines-by-year").query("count > 0")
    assert shares["lifeline"].tolist() == ["Hazardous Materials", "Unlabelled", "Unlabelled"]
    assert shares["percent"].eq(100).all()
    assert shares["thin"].tolist() == [False, False, True]
    year = numbers(report, "concentration").loc["2022"]
    assert year[["leader", "count", "n", "effective_regions"]].tolist() == ["Guam", 40, 41, 1.05]


def test_recall_is_broken_down_and_the_weak_groups_are_named(report):
    recall = numbers(report, "recall-by-hazard")
    assert recall.loc["Flood", "percent"].tolist() == [90, 90, 100]
    assert recall.loc["Flood"].iloc[0][["n", "low", "high"]].tolist() == [40, 76.95, 96.04]
    assert recall.loc["Tropical Cyclone", "percent"].tolist() == [0, 25, 25]
    assert recall.loc["Other or Unknown", "thin"].all()
    assert numbers(report, "recall-by-system").loc["street", "percent"].tolist() == [0, *[100] * 3]
    weak = " ".join(caution.text for caution in report.cautions if caution.topic == "Weak results")
    assert "Tropical Cyclone (hazard)" in weak
    assert "Flood" not in weak


def test_the_page_stands_alone_and_names_nobody(report):
    page = report.page.read_text()
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))
    assert set(re.findall(r'href="([\w-]+\.\w+)"', page)) == {path.name for path in report.files}
    for path in report.page, *report.files:
        assert not re.search(rb"Jane|(?i:synthetic)", path.read_bytes())


def test_one_bare_record_gives_a_page_without_empty_sections(run, tmp_path):
    archive = archive_of(tmp_path, PERTH | {"status": "pending", "year": None})
    code, _, errors = run("report", archive, "-o", tmp_path / "out")
    assert (code, errors.count("\n")) == (1, 1)
    assert "--all" in errors
    assert not (tmp_path / "out").exists()

    assert run("report", archive, "-o", tmp_path / "out", "--all")[0] == 0
    page = (tmp_path / "out" / "index.html").read_text()
    assert re.findall("<h2>(.*)</h2>", page) == [
        "What the archive holds",
        "What a person should check",
    ]
    assert "--regions" in page


def test_other_regions_are_mapped_and_their_names_stay_text(tmp_path):
    name = "=<b>$\\x$ 東\x01"
    boxes = [shapely.box(115, -33, 117, -31), shapely.box(117, -33, 119, -31)]
    regions = GeoDataFrame({"name": [name, "East"]}, geometry=boxes, crs=4326)
    regions.to_file(tmp_path / "regions.geojson")
    archive = archive_of(tmp_path, PERTH | {"id": "synthetic-1"}, TEXAS)
    report = write_report(archive, tmp_path, regions=tmp_path / "regions.geojson", title="<i>")

    assert numbers(report, "map")["count"].tolist() == [1, 0, 1]
    assert numbers(report, "map")["name"].iloc[0] == f"'{name}"
    page = report.page.read_text()
    assert "=&lt;b&gt;$" in page
    assert "<i>" not in page
    assert "is synthetic" in page
    assert not (tmp_path / "maps-by-year.png").exists()
    texts = {
        path.stem: "".join(ElementTree.parse(path).getroot().itertext())
        for path in tmp_path.glob("*.svg")
    }
    assert name[:-1] in texts["concentration"]
    assert all("SYNTHETIC" in text for text in texts.values())


@pytest.fixture
def results(tmp_path):
    archive = read_archive(archive_of(tmp_path, {"hazard": "Flood", "lifeline": "Energy"}))

    def read(text, name="results.csv", system=None):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_results(tmp_path / name, archive, system)

    return read


def test_the_authors_columns_come_before_the_archives(results):
    read = results(
        "id,system,rank,Disaster_Type,Community_Lifelines,CreationDate\n"
        "r0,fused,1,Hurricane,,2018/02/02\n"
        "other,fused,,Others/Unknown,Food_Water_Shelter,\n"
    )
    assert read.photos[["year", "hazard", "lifeline"]].to_numpy().tolist() == [
        ["2018", "Tropical Cyclone", "Energy"],
        ["No date", "Other or Unknown", "Food, Hydration, Shelter"],
    ]


@pytest.mark.parametrize("typed", ["Café", "café.", "Ｃａｆé", "cafe\u0301"])
def test_a_system_is_one_however_it_is_typed(results, typed):
    read = results(f"system,rank\ncafé,1\n{typed},2\nv1.5,1\nv15,1\n", system=typed)
    assert read.photos["system"].tolist() == [read.system, read.system, "v1.5", "v15"]


def test_results_can_be_json(results):
    rows = '[{"id": "r0", "system": "street", "rank": 2}, {"system": "street", "rank": null}]'
    read = results(rows, "results.json")
    assert read.system == "street"
    assert read.photos["rank"].fillna(0).tolist() == [2, 0]
    assert read.photos["hazard"].tolist() == ["Flood", "Unlabelled"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("system,R@1\nfused,50\n", "only the summary"),
        ("photo,rank\na.jpg,1\n", "no column system"),
        ("system,rank\n", "no photos"),
        ("system,rank\nfused,first\n", "line 2, has 'first' for rank"),
        ("system,rank\nfused,0\n", "whole number from 1"),
        ("system;rank\nfused;1,000\n", "digits alone"),
        ("system,rank\nstreet,1\n", "choose from street"),
    ],
)
def test_unusable_results_are_refused(results, text, cause):
    with pytest.raises(TableError, match=cause):
        results(text, system="fused")
