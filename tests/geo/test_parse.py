from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix.errors import PositionError
from crossfix.geo import Position, parse_degrees, parse_distance, parse_position


@pytest.mark.parametrize(
    "text",
    [
        "45.424917, -75.695667",
        "45.424917 −75.695667",
        " (45.424917;-75.695667)\n",
        '"45.424917,-75.695667"',
        "４５．４２４９１７，－７５．６９５６６７",
        "45,424917 -75,695667",
        "45,424917, -75,695667",
        "45,424917,-75,695667",
        "45.424917° N, 75.695667° W",
        "75.695667w 45.424917n",
        "W75.695667 N45.424917",
        "45.424917N75.695667W",
        "45.424917 North, 75.695667 West",
        "N 45° 25.495' W 075° 41.740'",
        "N 45° 25.495’ W 075° 41.740’",
        "N 45º 25.495′ W 075º 41.740′",
        "45 25.495 -75 41.740",
        "45°25'29.7\"N 75°41'44.4\"W",
        "45°25’29,7”N, 75°41’44,4”W",
        "45 deg 25' 29.70\" N, 75 deg 41' 44.40\" W",
        "45:25:29.7 -75:41:44.4",
        "Lat: 45.424917, Long: -75.695667",
        '{"lng": -75.695667, "lat": 45.424917}',
        "POINT (-75.695667 45.424917)",
        "https://www.google.com/maps/@45.424917,-75.695667,3a,75y,90t",
        "https://www.google.com/maps/place/X/@45.4,-75.6,17z/data=!8m2!3d45.424917!4d-75.695667",
        "google.com/maps?q=45.424917%2C-75.695667&ll=1,2",
        "https://www.google.com/maps/search/45.424917,+-75.695667?entry=tts",
        "https://www.google.com/maps/@?api=1&map_action=pano&viewpoint=45.424917,-75.695667",
        "https://www.openstreetmap.org/#map=18/45.424917/-75.695667",
        "https://www.openstreetmap.org/?mlat=45.424917&mlon=-75.695667#map=9/45/-75",
        "https://www.bing.com/maps?cp=45.424917%7E-75.695667&lvl=16",
        "https://maps.apple.com/?q=Hill&ll=45.424917,-75.695667",
        "https://www.mapillary.com/app/?lat=45.424917&lng=-75.695667&z=17",
        "geo:45.424917,-75.695667;u=35",
        "geo:0,0?q=45.424917,-75.695667(Hill)",
    ],
)
def test_reads_a_position_as_pasted(text):
    assert str(parse_position(text)) == "45.424917, -75.695667"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a position"),
        ("Ottawa", "not a position"),
        ("45.42", "not a position"),
        ("45.4, -75.6, 30", "not a position"),
        ("nan, nan", "not a position"),
        ("45.4N 75.6S", "not a position"),
        ("45°75'N 10°5'E", "not a position"),
        ("45,4,75", "more than one way"),
        ("57983, 12", "latitude 57983 is impossible"),
        ("145.28, -38.02", "latitude before longitude"),
        ("18S UJ 2348 064", "USNG square"),
        ("99S UJ 2348 0647", "USNG square"),
        ("https://maps.app.goo.gl/abc", "short link"),
        ("https://www.google.com/maps/place/Ottawa", "No position"),
        ("https://yandex.com/maps/?ll=37.6,55.7", "No position"),
        ("geo:0,0?q=Ottawa", "No position"),
    ],
)
def test_refuses_with_the_cause(text, cause):
    with pytest.raises(PositionError, match=cause):
        parse_position(text)


MAPS = "https://www.google.com/maps"
EARLIER_PIN = "data=!4m5!3m4!1s0x1:0x2!8m2!3d26.6!4d-81.85"


@pytest.mark.parametrize(
    "link",
    [
        f"{MAPS}/place/Town/@26.64,-81.87,3a,75y,140h,90t/{EARLIER_PIN}",
        f"{MAPS}/dir/26.5,-81.9/26.7,-81.8/@26.64,-81.87,3a,75y,90t/data=!3m6!1e1",
        f"{MAPS}/dir/26.5,-81.9/26.64,-81.87/@26.57,-81.95,12z",
        f"{MAPS}/dir//26.64,+-81.87",
        f"{MAPS}/dir/Home/26.1,-81.1/'26.64,-81.87'/@26,-81,9z/data=!1m5!2m2!1d-81.9!2d26.5!1m0",
        f"{MAPS}/dir/A/B/@26.57,-81.95,12z/data=!2m2!1d-81.9!2d26.5!1m5!2m2!1d-81.87!2d26.64!3e0",
        f"{MAPS}/dir/?api=1&origin=26.5,-81.9&destination=26.64%2C-81.87",
        f"{MAPS}?saddr=26.5,-81.9&daddr=26.1,-81.1+to:26.64,-81.87&ll=26,-81",
        f"{MAPS}/search/26.64,-81.87/@26.5,-81.9,12z/{EARLIER_PIN}",
        f"{MAPS}/place/26%C2%B038'24.0%22N+81%C2%B052'12.0%22W/@26.5,-81.9,12z",
        f"{MAPS}/place/76RWJ4RH%2B2X/@26.5,-81.9,12z",
        "https://plus.codes/76RWJ4RH+2X",
        "https://www.openstreetmap.org/directions?route=26.5%2C-81.9%3B26.64%2C-81.87#map=9/26/-81",
        "https://www.openstreetmap.org/query?lat=26.64&lon=-81.87#map=12/26.5/-81.9",
        "https://www.openstreetmap.org/search?query=26.64%2C%20-81.87#map=12/26.5/-81.9",
        "https://www.bing.com/maps?rtp=pos.26.5_-81.9~pos.26.64_-81.87_Pier&cp=26~-81",
        "https://www.bing.com/maps?cp=26.64~-81.87&style=x",
        "https://maps.apple.com/directions?source=26.5,-81.9&destination=26.64,-81.87",
        "https://maps.apple.com/?q=Pier&ll=26.64,-81.87",
        "https://www.waze.com/live-map/directions?to=ll.26.64%2C-81.87&from=ll.26.5%2C-81.9",
    ],
)
def test_a_link_gives_the_point_that_was_meant(link, caplog):
    assert parse_position(link).distance_to(Position(lat=26.64, lon=-81.87)) < 10
    assert not caplog.text


@pytest.mark.parametrize(
    "link",
    [
        f"{MAPS}/@26.64,-81.87,12z",
        f"{MAPS}/search/10+20/@26.64,-81.87,900a,35y,45t",
        "https://www.openstreetmap.org/search?query=Pier#map=12/26.64/-81.87",
        "https://www.bing.com/maps?cp=26.64~-81.87",
    ],
)
def test_a_link_with_only_a_view_says_so(link, caplog):
    assert parse_position(link) == Position(lat=26.64, lon=-81.87)
    assert "centre of its view" in caplog.text


def test_a_route_to_a_name_is_not_answered_with_its_start_or_its_view():
    with pytest.raises(PositionError, match="No position"):
        parse_position(f"{MAPS}/dir/26.5,-81.9/Pier/@26.57,-81.95,12z")


@given(st.integers(0, 180 * 8000 - 1), st.integers(0, 360 * 8000 - 1))
def test_a_plus_code_gives_the_centre_of_its_cell(row, column):
    digits = "".join(
        "23456789CFGHJMPQRVWX"[index // 20**power % 20]
        for power in range(4, -1, -1)
        for index in (row, column)
    )
    position = parse_position(f"{digits[:8]}+{digits[8:]}".lower())
    assert position.lat == pytest.approx((row + 0.5) / 8000 - 90, abs=1e-9)
    assert position.lon == pytest.approx((column + 0.5) / 8000 - 180, abs=1e-9)


def test_long_and_short_plus_codes():
    assert str(parse_position("76RWJ4RH+2X2")) == "26.640013, -81.870109"
    for code in "J4RH+2X Fort Myers, Florida", "76RW0000+":
        with pytest.raises(PositionError, match="shortened plus code"):
            parse_position(code)


def test_the_sign_of_zero_degrees_is_kept():
    assert parse_position("51°30' -0°06'") == Position(lat=51.5, lon=-0.1)


@pytest.mark.parametrize(
    ("text", "centre"),
    [
        ("18S UJ 23483 06479", "18S UJ 23483 06479"),
        ("18suj2348306479", "18S UJ 23483 06479"),
        ("4Q GJ 07889 23448", "4Q GJ 07889 23448"),
    ],
)
def test_a_grid_square_reads_back(text, centre):
    assert parse_position(text).usng == centre


def test_a_coarse_grid_square_means_its_centre():
    assert parse_position("18S UJ 234 064").distance_to(parse_position("18SUJ2345006450")) < 1


@given(st.floats(-89, 89), st.floats(-180, 180))
def test_what_is_printed_can_be_pasted(lat, lon):
    position = Position(lat=lat, lon=lon)
    assert parse_position(str(position)).distance_to(position) < 0.1
    assert parse_position(position.usng).distance_to(position) < 0.8


@given(st.text("0123456789 .,;-°'\"NSEWUJ") | st.text())
def test_any_text_is_a_position_or_a_position_error(text):
    with suppress(PositionError):
        assert abs(parse_position(text).lat) <= 90


def test_a_cell_must_suit_its_axis():
    assert parse_degrees("75° 30′ W", "lon") == -75.5
    assert parse_degrees("−0,17", "lon") == -0.17
    with pytest.raises(PositionError, match="not a latitude"):
        parse_degrees("75° 30′ W", "lat")


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        ("2km", 2000),
        ("500 m", 500),
        ("1 mi", 1609.344),
        ("300ft", 91.44),
        ("25", 25),
        ("1,5 KM", 1500),
    ],
)
def test_reads_a_distance(text, metres):
    assert parse_distance(text) == pytest.approx(metres)


@pytest.mark.parametrize("text", ["", "0", "-5m", "inf", "nan", "2 blocks", "1,500 m", "9" * 400])
def test_refuses_a_distance(text):
    with pytest.raises(PositionError):
        parse_distance(text)
