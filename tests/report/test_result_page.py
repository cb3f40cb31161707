import io
import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

from crossfix.gallery.store import Reference
from crossfix.geo import Position, offset, parse_position
from crossfix.locate.results import Candidate, Match, Result, Verdict
from crossfix.osm import mercator
from crossfix.report.candidate_map import HEIGHT, MARKER_RADIUS, WIDTH, candidate_map
from crossfix.report.result_page import write_result_page

HOME = Position(lat=51.5, lon=-0.12)
DATE_LINE = Position(lat=-16.8, lon=179.9999)
STREET = Reference("street", "key", HOME.lat, HOME.lon, None, "a.jpg", "Ada", "CC BY 4.0")
NO_COVERAGE = np.empty((0, 2))


def moved(east: float, north: float, origin: Position = HOME) -> Position:
    lat, lon = offset(origin.lat, origin.lon, east, north)
    return Position(lat=float(lat), lon=float(lon))


def result_at(*positions: Position, **changes: Any) -> Result:
    """A result with a portrait photo, and `changes` made to each candidate."""
    Image.new("RGB", (300, 400), "red").save(jpeg := io.BytesIO(), "JPEG")
    matches = [Match((0.25, 0.5), (0.75, 0.1))]
    candidates = [
        replace(Candidate(rank, at, 0.8, Verdict.LIKELY, 90, STREET, matches=matches), **changes)
        for rank, at in enumerate(positions, 1)
    ]
    return Result("photo.jpg", candidates, preview=jpeg.getvalue())


def page_of(folder: Path, *results: Result, **options: Any) -> str:
    write_result_page(
        results,
        folder / "result.html",
        coverage=np.array([[HOME.lat, HOME.lon]]),
        reference_image=lambda _: Image.new("RGB", (960, 480), "blue"),
        aerial_image=lambda one: Image.new("RGBA", (64, 64), "green"),
        **options,
    )
    return (folder / "result.html").read_text(encoding="utf-8")


def test_users_text_stays_text(tmp_path: Path) -> None:
    text = '"><b id="x">{{ 7 * 7 }}</style>'
    street = replace(STREET, source=text, credit=text, licence=text)
    result = replace(result_at(HOME, reference=street), photo=text)
    page = page_of(tmp_path, result, title=text, note=text, skipped=[text])
    assert "<b id=" not in page
    assert unescape(page).count(text) == 8


def test_a_name_that_is_not_unicode_is_still_shown(tmp_path: Path) -> None:
    assert "caf?.jpg" in page_of(tmp_path, replace(result_at(HOME), photo="caf\udce9.jpg"))


def test_only_links_lead_outside_and_they_open_the_position(tmp_path: Path) -> None:
    page = page_of(tmp_path, result_at(HOME))
    links = re.findall(r'<a rel="noreferrer"[^>]* href="(https://[^"]+)"', page)
    assert [parse_position(unescape(link)) for link in links] == [HOME] * 3
    assert page.count("://") == 3
    assert set(re.findall(r"url\((\w+)", page)) == {"data"}
    assert "default-src 'none'" in page


def test_each_picture_is_embedded_once(tmp_path: Path) -> None:
    result = result_at(HOME, moved(90, 0), aerial=replace(STREET, kind="aerial"))
    assert page_of(tmp_path, result, result).count("data:image/jpeg") == 3


def test_a_match_has_the_same_mark_at_its_spot_in_each_picture(tmp_path: Path) -> None:
    marks = re.findall(r'stroke="(#\w+)" d="M(\d+ \d+)([^"]+)"', page_of(tmp_path, result_at(HOME)))
    colours, spots, shapes = zip(*marks, strict=True)
    assert spots == ("90 240", "360 24")
    assert len(set(colours)) == len(set(shapes)) == 1


@pytest.mark.parametrize(("confidence", "text"), [(1, ">99%"), (0.5, "50%"), (0.004, "<1%")])
def test_confidence_never_claims_certainty(tmp_path: Path, confidence: float, text: str) -> None:
    page = page_of(tmp_path, result_at(HOME, confidence=confidence))
    assert f"<h3>{text} chance" in unescape(page)


def test_candidates_of_a_photo_not_found_are_folded_away(tmp_path: Path) -> None:
    page = page_of(tmp_path, result_at(HOME, verdict=Verdict.NO_MATCH))
    assert page.index("Not found") < page.index("1 weak candidate") < page.index("<article")


def test_a_candidate_may_have_aerial_imagery_only(tmp_path: Path) -> None:
    aerial = replace(STREET, kind="aerial")
    page = page_of(tmp_path, result_at(HOME, reference=None, aerial=aerial, heading=None))
    assert re.findall(r"<figcaption>(\w+)<", page) == ["Photo", "Aerial"]
    assert "Aerial image: a.jpg · Ada · CC BY 4.0" in page


def test_camera_gps_is_mapped_only_when_near(tmp_path: Path) -> None:
    near = page_of(tmp_path, replace(result_at(HOME), camera_position=moved(300, 0)))
    far = page_of(tmp_path, replace(result_at(HOME), camera_position=moved(0, 12_300)))
    assert "300 m from candidate 1." in near and 'class="gps"' in near
    assert "12.3 km from candidate 1, off the map" in far and 'class="gps"' not in far


@pytest.mark.parametrize("origin", [HOME, DATE_LINE])
@pytest.mark.parametrize("span", [200, 10_000])
def test_map_is_north_up_and_true_to_its_scale_bar(origin: Position, span: float) -> None:
    result = result_at(origin, moved(span, 0, origin), moved(0, span, origin))
    corners = np.array([(c.position.lat, c.position.lon) for c in result.candidates])
    drawn = candidate_map(result, corners)
    first, east, north = spots = np.array([marker.spot for marker in drawn.markers])
    units = span * drawn.frame.scale_length / drawn.frame.scale_metres
    assert units > WIDTH / 2
    assert east - first == pytest.approx([units, 0], abs=1)
    assert north - first == pytest.approx([0, -units], abs=1)
    assert all(min(math.dist(spot, dot) for dot in drawn.coverage) < 1 for spot in spots)


def test_crowded_markers_move_apart_and_stay_on_the_map() -> None:
    result = result_at(*(moved(30 * n, 0) for n in range(9)), moved(10_000, 9_000))
    markers = candidate_map(result, NO_COVERAGE).markers
    labels = [marker.label for marker in markers]
    assert markers[0].label == markers[0].spot
    assert min(math.dist(*pair) for pair in combinations(labels, 2)) > 2 * MARKER_RADIUS
    assert all(0 < x < WIDTH and 0 < y < HEIGHT for x, y in labels)


def test_coverage_is_thinned_on_a_wide_map_and_kept_on_a_close_one() -> None:
    coverage = np.random.default_rng(0).uniform(-0.05, 0.05, (1_000_000, 2))
    coverage += HOME.lat, HOME.lon
    assert 1000 < len(candidate_map(result_at(HOME, moved(5000, 0)), coverage).coverage) < 4000
    assert len(candidate_map(result_at(HOME), coverage).coverage) > 250


def test_no_heavy_library_is_imported() -> None:
    code = "import sys, crossfix.report.result_page; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "cv2", "matplotlib", "torch"} & set(loaded)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_offline_on_a_phone(tmp_path: Path) -> None:
    from playwright.sync_api import expect, sync_playwright

    page_of(tmp_path, replace(result_at(HOME, moved(90, 0)), photo="long" * 40))
    address = (tmp_path / "result.html").as_uri()
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[*quiet, "--no-first-run", "--disable-quic"],
        )
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(address)

        first, second = page.locator("#photo-1-1"), page.locator("#photo-1-2")
        expect(first.locator(".marks:visible")).to_have_count(2)
        first.get_by_label("Show 1 matching spot").uncheck()
        expect(first.locator(".marks:visible")).to_have_count(0)

        expect(second).to_be_hidden()
        page.locator('.map a[href="#photo-1-2"] text').click()
        expect(second).to_be_in_viewport()

        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert complaints == []


def test_notes_the_frame_and_a_second_look_are_shown(tmp_path: Path) -> None:
    result = replace(result_at(HOME), notes=["It is <mirrored>."], seconds=75.5, thorough=True)
    page, plain = page_of(tmp_path, result), page_of(tmp_path, result_at(HOME))
    for text in "It is &lt;mirrored&gt;.", "Frame at 1:15.5", "Second look":
        assert text in page and text not in plain


def test_the_drawn_map_has_the_frame_of_the_markers() -> None:
    layout = candidate_map(result_at(HOME, moved(90_000, 200_000)), NO_COVERAGE)
    west, south, east, north = layout.frame.box
    for marker in layout.markers:
        x, y = mercator.point_of(marker.candidate.position)
        expected = WIDTH * (x - west) / (east - west), HEIGHT * (north - y) / (north - south)
        assert marker.spot == pytest.approx(expected, abs=0.1)
    assert len(layout.markers) == 2
