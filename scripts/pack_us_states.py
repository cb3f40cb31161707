"""Pack the Census Bureau's state outlines into the file that crossfix ships.

python scripts/pack_us_states.py cb_2016_us_state_500k.shp

The source is the Bureau's 2016 cartographic boundary file at 1:500,000, which is in the public
domain. Every vertex is kept. Coordinates are rounded to whole millionths of a degree, about
10 cm, because Parquet stores the small steps between integers compactly.
"""

import sys

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from crossfix.geo.regions import STATES_FILE, STATES_SCALE

states = gpd.read_file(sys.argv[1]).sort_values("STUSPS")
_, vertices, offsets = shapely.to_ragged_array(states.geometry)
columns = {"code": states["STUSPS"].tolist(), "name": states["NAME"].tolist()}
for axis, degrees in zip(("lon", "lat"), vertices.T, strict=True):
    nested = pa.array(np.round(degrees * STATES_SCALE).astype(np.int32))
    for starts in offsets:  # Vertices make rings, rings make polygons, and polygons make a state.
        nested = pa.ListArray.from_arrays(starts, nested)
    columns[axis] = nested
pq.write_table(
    pa.table(columns),
    STATES_FILE,
    use_dictionary=False,
    column_encoding={axis + ".list.element" * 3: "DELTA_BINARY_PACKED" for axis in ("lon", "lat")},
    compression="zstd",
    compression_level=19,
)
