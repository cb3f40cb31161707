import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from crossfix.geo import Position, distance, east_north, from_xyz, offset, to_xyz

lats, lons, metres = st.floats(-90, 90), st.floats(-180, 180), st.floats(-1e6, 1e6)


@given(lats, lons, lats, lons)
def test_distance_is_close_to_the_ellipsoid(lat1, lon1, lat2, lon2):
    expected = Geod(ellps="WGS84").inv(lon1, lat1, lon2, lat2)[2]
    assert distance(lat1, lon1, lat2, lon2) == pytest.approx(expected, rel=0.006, abs=0.01)


@given(lats, lons)
def test_xyz_reads_back(lat, lon):
    assert distance(lat, lon, *from_xyz(to_xyz(lat, lon))) < 1e-6


@given(lats, lons, metres, metres)
def test_east_north_undoes_offset(lat, lon, east, north):
    there = offset(lat, lon, east, north)
    assert east_north(*there, Position(lat=lat, lon=lon)) == pytest.approx((east, north), abs=1e-3)
    assert distance(lat, lon, *there) == pytest.approx(np.hypot(east, north), abs=1e-3)


def test_walking_east_over_the_antimeridian():
    assert offset(0, 179.9995, 111.195, 0) == pytest.approx((0, -179.9995))
    assert distance(0, 176, 0, -178) == pytest.approx(6 * 111_195, rel=1e-5)


def test_arrays_broadcast():
    assert distance(np.zeros((2, 1)), 0, np.ones(3), 0) == pytest.approx(np.full((2, 3), 111_195))
    assert offset(0, 0, 0, np.array([0, 111_195]))[0] == pytest.approx([0, 1], abs=1e-5)
