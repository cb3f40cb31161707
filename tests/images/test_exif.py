import io

import pytest
from PIL import Image
from PIL.ExifTags import IFD
from PIL.TiffImagePlugin import IFDRational

from crossfix.images.exif import camera_heading, camera_position

UNKNOWN = IFDRational(0, 0)


def photo(gps, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(IFD.GPSInfo).update(gps)
    Image.new("RGB", (40, 40)).save(file, "JPEG", exif=exif, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("north", "east", "expected"),
    [("S", "E", "-38.025312, 145.289050"), ("N", "W", "38.025312, -145.289050")],
)
def test_hemispheres_give_the_sign(north, east, expected):
    gps = {1: north, 2: (38, 1, 31.1232), 3: east, 4: (145, 17, 20.58)}
    assert str(camera_position(photo(gps))) == expected


def test_decimal_minutes_need_no_seconds():
    gps = {1: "N", 2: (38, 30, UNKNOWN), 3: "E", 4: (0, 0, 0)}
    assert str(camera_position(photo(gps))) == "38.500000, 0.000000"


@pytest.mark.parametrize("angle", [(0, 0, 0), (UNKNOWN,) * 3, (500, 0, 0)])
def test_tags_without_a_fix_are_no_position(angle):
    assert camera_position(photo({1: "N", 2: angle, 3: "E", 4: angle})) is None


def test_no_tags():
    assert camera_position(photo({})) is None
    assert camera_heading(photo({})) is None


@pytest.mark.parametrize(("tag", "expected"), [(271.5, 271.5), (360, 0), (UNKNOWN, None)])
def test_heading(tag, expected):
    assert camera_heading(photo({17: tag})) == expected


@pytest.mark.parametrize(
    "xmp", [b'<a GPano:PoseHeadingDegrees="12.5"/>', b"<GPano:PoseHeadingDegrees>12.5</"]
)
def test_a_panoramas_pose_comes_before_the_compass(xmp):
    assert camera_heading(photo({17: 90.0}, xmp=xmp)) == 12.5
