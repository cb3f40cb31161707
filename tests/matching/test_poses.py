import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crossfix.gallery.mosaic import CELL, Sheet
from crossfix.geo import distance
from crossfix.matching import poses, windows

cameras = st.builds(
    poses.pose,
    heading=st.floats(0, 360),
    size=st.floats(6, 30),
    tilt=st.floats(0, 68),
    x=st.floats(-2e6, 2e6),
    y=st.floats(-2e6, 2e6),
)
sizes = st.tuples(st.integers(8, 900), st.integers(8, 900))


@given(st.floats(0, 360), st.floats(0, 60), st.floats(-0.6, 0.6), st.floats(-0.2, 0.5))
def test_the_homography_is_a_pinhole_camera(heading, tilt, right, down):
    turn, lean = np.radians([heading, tilt])
    ahead, side = np.array([[np.sin(turn), -np.cos(turn), 0], [np.cos(turn), np.sin(turn), 0]])
    axis = np.sin(lean) * ahead - [0, 0, np.cos(lean)]
    below = -np.cos(lean) * ahead - [0, 0, np.sin(lean)]
    eye = -axis * 20 * poses.USUAL_FOCAL
    ray = axis * poses.USUAL_FOCAL + right * side + down * below
    matrix = poses.homography(poses.pose(heading, 20, tilt))
    x, y, _ = poses.project(matrix, np.array([[right, down]]))
    assert [*x, *y] == pytest.approx((eye - ray * eye[2] / ray[2])[:2], abs=1e-3)


@given(cameras, sizes)
def test_an_outline_goes_round_the_centre_and_stops_before_the_horizon(camera, size):
    x, y = (poses.outline(camera, size) - camera[:2]).T
    assert (x * np.roll(y, -1) - y * np.roll(x, -1) > 0).all()
    assert np.isfinite([x, y]).all()


@given(cameras, sizes)
def test_a_picture_of_any_shape_is_laid_on_whole_cells_within_reach(camera, size):
    pixels, corner = poses.rectify(Image.new("RGB", size, "red"), camera, patch=2, reach=12)
    assert all(side % 2 == 0 and 0 < side <= 2 * 25 for side in pixels.shape[:2])
    assert np.abs(corner - camera[:2]).max() <= 12.5


@given(st.floats(-84, 84), st.floats(-179.9, 179.9))
def test_cells_are_true_to_scale_anywhere(lat, lon):
    sheet = Sheet.at(lat)
    cells = sheet.cells(lat, lon)
    assert sheet.degrees(cells) == pytest.approx((lat, lon), abs=1e-9)
    assert sheet.metres(lat) == pytest.approx(CELL, rel=0.06)
    for step in np.eye(2):
        away = distance(lat, lon, *sheet.degrees(cells + step))
        assert away == pytest.approx(sheet.metres(lat), rel=1e-3)


def test_the_fast_scan_ranks_codes_as_their_signs_do():
    random = np.random.default_rng(0)
    signs = random.choice([-1, 1], (500, windows.BITS))
    queries = (signs[:20] + random.normal(0, 3, (20, windows.BITS))).astype(np.float32)
    scores, numbers = windows.nearest(queries, np.packbits(signs > 0, 1, bitorder="little"), 3)
    assert numbers[:, 0].tolist() == list(range(20))
    assert scores[:, 0] == pytest.approx((queries * signs[:20]).sum(axis=1), abs=10)
