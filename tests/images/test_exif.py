import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD
from PIL.TiffImagePlugin import IFDRational

from crossfix.images.exif import camera_position, read_metadata

UNKNOWN = IFDRational(0, 0)


def camera_heading(source):
    return read_metadata(source).heading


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


def packet(properties):
    return b"<x:xmpmeta><rdf:Description " + properties.encode() + b"/></x:xmpmeta>"


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize(
    "properties",
    [
        'exif:GPSLatitude="26,38.4N" exif:GPSLongitude="81,52.2W"',
        "exif:GPSLatitude='26,38,24N' exif:GPSLongitude='81,52,12W'",
        'exif:GPSLatitude="26.64" exif:GPSLongitude="-81.87"',
        'exif:GPSLatitude="26.64" exif:GPSLongitude="81.87" exif:GPSLongitudeRef="W"',
        'xmlns:e="http://ns.adobe.com/exif/1.0/" e:GPSLatitude="26.64N" e:GPSLongitude="81.87W"',
        "><exif:GPSLatitude>26,38.4N</exif:GPSLatitude><exif:GPSLongitude>\n81,52.2W</a><a",
        'drone-dji:GpsLatitude="+26.64" drone-dji:GpsLongtitude="-81.87"',
    ],
)
def test_xmp_gives_the_position(kind, properties):
    Image.new("RGB", (40, 40)).save(file := io.BytesIO(), kind, xmp=packet(properties))
    assert str(camera_position(file.getvalue())) == "26.640000, -81.870000"


@pytest.mark.parametrize(
    ("properties", "compass", "expected"),
    [
        ('drone-dji:FlightYawDegree="+10" drone-dji:GimbalYawDegree="-110.50"', {17: 10.0}, 249.5),
        ('drone-parrot:CameraYawDegree="30.5"', {}, 30.5),
        ('exif:GPSImgDirection="2495/10"', {}, 249.5),
        ('exif:GPSImgDirection="1/0"', {}, None),
    ],
)
def test_xmp_gives_the_heading(properties, compass, expected):
    assert camera_heading(photo(compass, xmp=packet(properties))) == expected


@pytest.mark.parametrize("name", ["a.xmp", "a.XMP", "a.jpg.xmp"])
def test_a_sidecar_corrects_the_cameras_tags(tmp_path, name):
    (tmp_path / "a.jpg").write_bytes(photo({1: "N", 2: (1, 0, 0), 3: "E", 4: (2, 0, 0), 17: 90.0}))
    place = 'exif:GPSLatitude="0,30S" exif:GPSLongitude="3,0E"'
    (tmp_path / name).write_bytes(packet(f'{place} photoshop:DateCreated="2022-09-28T14:00"'))
    tags = read_metadata(tmp_path / "a.jpg")
    assert (str(tags.position), tags.heading, tags.date) == (
        "-0.500000, 3.000000",
        90,
        "2022-09-28",
    )


@given(st.text(alphabet="0123456789.,/-+NSEW einf", max_size=12))
def test_no_text_in_a_tag_is_an_error(text):
    names = "GPSLatitude", "GPSLongitude", "GPSImgDirection", "DateTimeOriginal"
    tags = read_metadata(photo({}, xmp=packet(" ".join(f'exif:{n}="{text}"' for n in names))))
    assert tags.heading is None or 0 <= tags.heading <= 360
