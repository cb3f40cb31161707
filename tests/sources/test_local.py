import pytest
from PIL import ExifTags, Image

from crossfix.errors import TableError
from crossfix.geo import Position
from crossfix.sources.local import local_pictures


def test_a_folder_gives_positions_from_names_and_tags(tmp_path, caplog):
    image, exif = Image.new("RGB", (64, 48)), Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {
        1: "S",
        2: (38.0, 1.0, 30.0),
        3: "E",
        4: (145.0, 15.0, 0.0),
        17: 90.0,
    }
    image.save(tmp_path / "41.5, -87.25.JPG")
    image.save(tmp_path / "tagged.jpg", exif=exif)
    image.save(tmp_path / "unknown.jpg")
    named, tagged = local_pictures(tmp_path)
    assert named.position == Position(lat=41.5, lon=-87.25)
    assert (tagged.position.lat, tagged.position.lon, tagged.heading) == pytest.approx(
        (-38.025, 145.25, 90)
    )
    assert "unknown.jpg skipped" in caplog.text


def test_bad_rows_are_named_and_the_others_load(tmp_path, caplog):
    (table := tmp_path / "street.csv").write_text(
        "Image;Latitude;Longitude;Heading;Credit\n"
        "a.jpg;51,52;-0,17;-90;Ana\nb.jpg;57983;-0,17;;\nc.jpg;-0,171;51,521;NE;\n"
        "d.jpg;51,522;-0,172;;\ne.jpg;51,523;-0,173;10°;\n"
    )
    pictures = local_pictures(table)
    assert [(one.source, one.position.lat, one.heading) for one in pictures] == [
        ("a.jpg", 51.52, 270),
        ("c.jpg", 51.521, None),
        ("d.jpg", 51.522, None),
        ("e.jpg", 51.523, 10),
    ]
    assert pictures[0].credit == "Ana"
    assert "line 3, skipped" in caplog.text
    assert "line 4, repaired" in caplog.text
    assert "'NE' is no number" in caplog.text


def test_a_source_without_pictures_is_an_error(tmp_path):
    with pytest.raises(TableError, match="no picture with a position"):
        local_pictures(tmp_path)


def test_every_file_of_a_folder_is_used_or_named(tmp_path, caplog):
    Image.new("RGB", (64, 48)).save(tmp_path / "a.jpg")
    (tmp_path / "a.xmp").write_text('<a exif:GPSLatitude="26,30N" exif:GPSLongitude="81,45W"/>')
    (tmp_path / "Thumbs.db").touch()
    (tmp_path / "1.5, 2.5.mp4").write_bytes(b"\0\0\0\x10ftypmp42\0\0\0\0")
    (tmp_path / "notes.txt").write_text("North side")
    [picture] = local_pictures(tmp_path)
    assert picture.position == Position(lat=26.5, lon=-81.75)
    assert [line.split(" skipped")[0] for line in caplog.messages] == ["1.5, 2.5.mp4", "notes.txt"]
