import math

import numpy as np
import pytest

from crossfix.errors import PositionError
from crossfix.geo import Position


@pytest.mark.parametrize(("lat", "lon"), [(90.1, 0), (0, -181), (math.nan, 0), (0, math.inf)])
def test_an_impossible_position_is_refused(lat, lon):
    with pytest.raises(PositionError, match="impossible"):
        Position(lat=lat, lon=lon)


def test_numpy_values_become_plain_floats():
    assert repr(Position(lat=np.float32(1.5), lon=np.int64(2))) == "Position(lat=1.5, lon=2.0)"


def test_usng_is_truncated_and_keeps_leading_zeros():
    from pyproj import Transformer

    lat, lon = Transformer.from_crs(32618, 4326).transform(323483.9, 4306479.9)
    assert Position(lat=lat, lon=lon).usng == "18S UJ 23483 06479"
