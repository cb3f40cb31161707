import pandas as pd
import pytest
from PIL import Image

from crossfix import make_triplets
from crossfix.archive.store import write_archive
from crossfix.errors import ArchiveError, OutputError, ServiceError
from crossfix.sources.triplets import read_triplets

from .fakes import Photo, noise
from .scenery import moved, scene, write


@pytest.fixture
def archive(tmp_path):
    """Writes an archive of records, each given by its metres east and what is special about it."""

    def make(**records):
        usual = {"status": "approved", "date": "2022-09-30T10:00:00Z", "year": 2022}
        usual |= {"hazard": "Flood", "lifeline": "Energy", "image": "a.jpg"}
        rows = [
            usual | {"id": name, "lat": moved(east, 0).lat, "lon": moved(east, 0).lon} | special
            for name, (east, special) in records.items()
        ]
        exif = Image.Exif()
        exif[315] = "Ana"
        Image.new("RGB", (60, 40), "red").save(tmp_path / "a.jpg", exif=exif)
        write_archive(pd.DataFrame(rows), tmp_path / "archive.csv")
        return tmp_path / "archive.csv"

    return make


def photo(east, **details):
    return Photo(moved(east, 0).lat, moved(east, 0).lon, **details)


def test_every_record_is_paired_or_explained(services, archive, run, tmp_path):
    services.photos = [
        photo(1, date="2023-01-01", panorama=True),
        photo(2, date="2020-01-01"),
        photo(15, date="2019-01-01", panorama=True, heading=90),
        photo(500, status=404),
        photo(510, date="2024-01-01"),
        photo(1060),
    ]
    path = archive(
        before=(0, {"precision": "Exact"}),
        twin=(0, {}),
        later=(500, {"date": ""}),
        far=(1000, {}),
        pending=(0, {"status": "pending"}),
        again=(0, {"duplicate_of": "before"}),
        vague=(0, {"precision": "City"}),
        bare=(0, {"image": ""}),
        linked=(0, {"image": f"{services.url}/assets/0"}),
        lost=(0, {"image": "gone.jpg"}),
    )
    sources = "--street", "mapillary", "--aerial", f"{services.template}?key=s3cret"
    command = "archive", "triplets", path, *sources, "--licence", "Open", "-o", tmp_path / "out"
    code, printed, _ = run(*command)
    assert (code, printed.split()[:4]) == (0, ["Records", "10", "Paired", "3"])

    rows = read_triplets(tmp_path / "out").set_index("id")
    assert list(rows.index) == ["before", "twin", "later", "far"]
    assert list(rows.street_date) == ["2019-01-01", "2019-01-01", "2024-01-01", ""]
    wanted = ["heading", "year", "hazard", "lifeline", "street_credit", "aerial_licence"]
    assert list(rows.loc["before", wanted]) == [
        90,
        "2022",
        "Flood",
        "Energy",
        "ana, Mapillary",
        "Open",
    ]
    assert rows.aerial.nunique() == 3
    assert not Image.open(rows.photo.iloc[0]).getexif()
    unpaired = pd.read_csv(tmp_path / "out/unpaired.csv").set_index("id")
    assert unpaired.reason.to_dict() == {
        "far": "no street imagery",
        "pending": "not approved",
        "again": "duplicate",
        "vague": "not precisely placed",
        "bare": "no photo",
        "linked": "no photo",
        "lost": "unreadable photo",
    }
    assert list(unpaired.index[unpaired.in_triplets == "yes"]) == ["far"]
    assert not services.asked("/assets")
    files = {file: file.read_bytes() for file in tmp_path.glob("out/**/*") if file.is_file()}
    assert not any(b"s3cret" in content for content in files.values())

    services.seen = []
    rows.street["later"].unlink()
    assert run(*command)[0] == 0
    assert set(services.asked(("/thumbs", "/tiles"))) == {"/thumbs/3", "/thumbs/4"}
    assert files == {file: file.read_bytes() for file in files}


def test_imagery_on_disk_is_chosen_by_each_records_date(archive, tmp_path):
    (rasters := tmp_path / "rasters").mkdir()
    for name in "20180101.tif", "20210101.tif":
        write(rasters / name, *scene())
    (street := tmp_path / "street").mkdir()
    (street / f"{moved(10, 0)}.jpg").write_bytes(noise(0))
    path = archive(
        a=(0, {}), b=(5, {"date": "2019-05-05"}), c=(9, {"date": "2017-05-05"}), d=(900, {})
    )
    pairing = make_triplets(path, tmp_path / "out", street=street, aerial=rasters)
    rows = read_triplets(pairing.table)
    assert list(rows.aerial_date) == ["2021-01-01", "2018-01-01", "2021-01-01"]
    assert list(rows.street_distance_m.astype(float)) == pytest.approx([10, 5, 1], abs=0.2)
    assert pairing.reasons == {"no street imagery": 1, "no aerial imagery": 1}
    assert make_triplets(path, tmp_path / "out", aerial=street).complete == 3


def test_a_picture_that_always_fails_does_not_stop_a_second_run(services, archive, tmp_path):
    services.photos, path = [photo(0), photo(500, status=403)], archive(a=(0, {}), b=(500, {}))
    for _ in range(2):
        pairing = make_triplets(path, tmp_path / "out", street="mapillary")
        assert (pairing.complete, pairing.reasons) == (1, {"unreadable street imagery": 1})


def test_nothing_to_pair_is_an_error_with_its_cause(services, archive, tmp_path):
    path, out = archive(a=(0, {})), tmp_path / "out"
    with pytest.raises(OutputError, match="new folder"):
        make_triplets(path, tmp_path, street="panoramax")
    with pytest.raises(ArchiveError, match=r"unpaired\.csv"):
        make_triplets(path, out, street="panoramax", aerial="naip")
    services.photos = [photo(east, status=403) for east in range(5)]
    with pytest.raises(ServiceError, match="403"):
        make_triplets(path, out, street="panoramax", aerial=services.template)
    with pytest.raises(ArchiveError, match=r"unpaired\.csv"):
        make_triplets(archive(a=(0, {"image": ""})), out, street="panoramax")
    assert not (out / "triplets.csv").exists()
