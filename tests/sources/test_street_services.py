import itertools
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from crossfix.errors import CrossfixError, ImageError, ServiceError
from crossfix.geo import distance
from crossfix.geo.area import Area
from crossfix.http import Refused
from crossfix.sources import listing, mapillary, panoramax
from crossfix.sources.choose import street_pictures
from crossfix.sources.downloads import checked_link
from crossfix.sources.listing import ImageRecord, thin_out
from crossfix.sources.picture import Gap, ImageryFilter

from .fakes import TOKEN, Photo, mapillary_error, noise
from .scenery import HERE, moved

AREA = Area.around(HERE, 500)
both = pytest.mark.parametrize("source", ["mapillary", "panoramax"])


def photo(east, north=0, **details):
    at = moved(east, north)
    return Photo(at.lat, at.lon, **details)


def listed(source="mapillary", area=AREA, **wanted):
    """The pictures by their number."""
    pictures = street_pictures(source, ImageryFilter(area=area, **wanted))
    assert len({one.download for one in pictures}) == len(pictures)
    return {int(one.download.split()[-1]): one for one in pictures}


def outcome(picture):
    try:
        return picture.read()
    except CrossfixError as error:
        return type(error)


@both
def test_details_travel_and_any_may_be_missing(services, source):
    services.photos = [
        photo(0, heading=87.5, panorama=True),
        photo(50, heading=200, computed=False),
        photo(100, date=None, heading=None, panorama=None, creator=None),
        photo(450, 450),
    ]
    found = listed(source)
    assert set(found) == {0, 1, 2}
    assert not services.asked(("/thumbs", "/assets"))
    assert [found[n].position for n in range(3)] == [moved(east, 0) for east in (0, 50, 100)]
    assert [found[n].heading for n in range(3)] == [87.5, 200, None]
    assert (found[0].panorama, found[1].panorama) == (True, False)
    assert (found[0].date, found[2].date) == ("2021-06-01", "")
    assert (found[0].credit, found[2].credit) == (f"ana, {source.title()}", source.title())
    assert found[0].licence == {"mapillary": "CC BY-SA 4.0", "panoramax": "etalab-2.0"}[source]
    assert (found[1].download, found[1].read()) == (f"{source} 1", noise(1))
    assert found[1].source.endswith(("pKey=1", "pic=1"))


@pytest.mark.parametrize(
    ("source", "dense"), [("mapillary", 999), ("mapillary", 15), ("panoramax", 999)]
)
def test_full_and_dense_boxes_are_split(services, monkeypatch, source, dense):
    for module in mapillary, panoramax:
        monkeypatch.setattr(module, "LIMIT", 20)
    services.photos = [photo(*at) for at in itertools.product(range(-100, 100, 20), repeat=2)]
    services.dense = dense
    assert set(listed(source)) == set(range(100))


def test_a_large_area_across_the_antimeridian(services):
    services.photos = [Photo(-17, lon) for lon in (179.85, 180, -179.9, -179.7, 0)]
    assert set(listed(area=Area.parse("179.8,-17.1,-179.8,-16.9"))) == {0, 1, 2}
    assert len(services.seen) <= 24


@both
def test_before_and_spacing(services, source):
    services.photos = [
        photo(0, date="2019-01-01", panorama=True),
        photo(3, date="2021-01-01"),
        photo(100, date="2019-01-01", heading=350),
        photo(103, date="2021-01-01", heading=10),
        photo(101, date="2018-01-01", heading=180),
        photo(200, date=None),
    ]
    assert set(listed(source)) == {0, 3, 4, 5}
    assert set(listed(source, before=date(2021, 1, 1))) == {0, 2, 4}
    assert len(listed(source, spacing=0)) == 6


@given(
    st.lists(
        st.tuples(
            st.floats(0, 3e-4),
            st.sampled_from([None, 0, 30, 180, 350]),
            st.booleans(),
            st.sampled_from(["", "2019-01-01", "2021-01-01"]),
        ),
        max_size=15,
    )
)
def test_each_dropped_image_has_a_stand_in_and_no_kept_one_has(rows):
    shots = [ImageRecord(str(number), 0, *row) for number, row in enumerate(rows)]

    def stands_in(one, other, reach):
        known = None not in (one.heading, other.heading)
        alike = abs((one.heading - other.heading + 180) % 360 - 180) < 45 if known else False
        near = distance(0, one.lon, 0, other.lon) < reach
        return near and (one.panorama or alike or one.heading == other.heading)

    kept = thin_out(shots, 10)
    assert kept == thin_out(shots[::-1], 10)
    assert all(any(stands_in(one, shot, 10) for one in kept) for shot in shots)
    assert not any(stands_in(*pair, 9.8) for pair in itertools.combinations(kept, 2))


def test_the_token_is_needed_checked_once_and_kept_secret(services, monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    services.photos = [photo(0)]
    picture = listed(scratch=tmp_path)[0]
    picture.read()
    assert {token for path, _, token in services.seen if "thumbs" in path} == {None}
    services.interfere = lambda _: (200, mapillary_error(1, f"Cannot serve {TOKEN}"))
    with pytest.raises(ServiceError, match="Cannot serve") as quoted:
        listed()
    stored = "".join(path.read_text() for path in tmp_path.iterdir())
    logged = str([vars(record) for record in caplog.records])
    assert "s3cret" not in f"{stored}{logged}{picture}{quoted.value}"

    services.seen, services.interfere = [], lambda _: None
    for token in "MLY|wrong", "":
        monkeypatch.setenv("MAPILLARY_TOKEN", token)
        with pytest.raises(ServiceError, match="MAPILLARY_TOKEN"):
            listed(area=Area.around(HERE, 50))
    assert len(services.seen) == 1


def test_throttling_is_waited_out_and_an_expired_link_renewed(services):
    services.photos, replies = [photo(0)], [(403, mapillary_error(4, "Request limit reached"))]
    services.interfere = lambda _: replies and replies.pop()
    picture = listed()[0]
    services.interfere = lambda path: setattr(services, "generation", 1) if "th" in path else None
    assert picture.read() == noise(0)
    assert len(services.asked("/thumbs")) == 2


@both
@pytest.mark.parametrize(
    "reply", [(200, b"<html>Log in</html>"), (200, {}), (403, b""), (503, b"")]
)
def test_an_error_is_not_an_empty_area(services, source, reply):
    services.interfere = lambda _: reply
    with pytest.raises(ServiceError):
        listed(source)


def test_a_service_that_never_relents_is_given_up(services):
    services.dense = -1
    with pytest.raises(ServiceError, match="two metres"):
        listed(area=Area.around(HERE, 20))
    assert len(services.seen) < 100


@both
def test_one_failure_is_skipped_and_a_general_one_stops(services, source):
    services.photos = [photo(20 * n, status=code) for n, code in enumerate([403, 404, 200, 500])]
    services.photos.append(photo(99, content=b"<html>"))
    found = listed(source)
    assert [outcome(found[n]) for n in range(5)] == [ImageError, Gap, noise(2), *[ImageError] * 2]

    fresh = listed(source)
    services.interfere = lambda path: path.startswith(("/thumbs", "/assets")) and (403, b"")
    with pytest.raises(ServiceError, match="403"):
        found[2].read()
    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(outcome, fresh.values())) == {Refused}


def test_a_stopped_listing_resumes(services, tmp_path):
    services.photos, area = [photo(0), photo(9000, heading=None)], Area.around(HERE, 10_000)
    whole, searches = listed(area=area), len(services.seen)
    services.seen, services.interfere = [], lambda _: len(services.seen) > 9 and (400, b"")
    with pytest.raises(ServiceError):
        listed(area=area, scratch=tmp_path)
    services.seen, services.interfere = [], lambda _: None
    assert listed(area=area, scratch=tmp_path).keys() == whole.keys() == {0, 1}
    assert len(services.seen) == searches - 9
    assert not listed(area=area, scratch=tmp_path, before=date(2000, 1, 1))


def test_a_panoramax_instance_by_its_address(services):
    services.photos = [photo(0)]
    assert listed(f"{services.url}/api/")[0].read() == noise(0)
    with pytest.raises(ServiceError, match="not followed"):
        checked_link(services.url, "https://panoramax.invalid")


def test_mistakes_and_limits(services, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listing, "MAX_PICTURES", 1)
    (tmp_path / "panoramax").mkdir()
    services.photos = [photo(0), photo(99)]
    for source, area, message in [
        ("mapillary", None, "--area"),
        ("mapillary", Area.parse("-120,25,-70,49"), "km²"),
        ("naip", AREA, "--aerial"),
        ("google", AREA, "terms forbid"),
        ("panoramax", AREA, "both a service and a path"),
        ("panoramax:", AREA, "larger --spacing"),
    ]:
        with pytest.raises(CrossfixError, match=message):
            listed(source, area)


def test_pictures_on_disk_are_filtered_and_thinned_only_if_asked(tmp_path, caplog):
    rows = [(0, "2019-03-01"), (2, "1 March 2020"), (50, "2023-03-01"), (99, ""), (900, "")]
    lines = [f"{east}.jpg,{moved(east, 0)},{day}" for east, day in rows]
    (table := tmp_path / "street.csv").write_text("\n".join(["image,lat,lon,date", *lines]))

    def names(source=table, **wanted):
        return [one.source for one in street_pictures(source, ImageryFilter(**wanted))]

    assert len(names()) == 5
    assert names(area=AREA, before=date(2022, 1, 1), spacing=10) == ["2.jpg", "99.jpg"]
    assert "1 pictures have no date" in caplog.text

    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = "2023:03:01 10:00:00"
    Image.new("RGB", (40, 40)).save(tmp_path / "60.0, 11.9.jpg", exif=exif)
    assert street_pictures(tmp_path, ImageryFilter())[0].date == "2023-03-01"
    with pytest.raises(CrossfixError, match="no picture from before 2023-03-01"):
        names(tmp_path, before=date(2023, 3, 1))
