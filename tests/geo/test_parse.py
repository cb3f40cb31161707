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
