"""A made-up ground whose colours tell positions, and GeoTIFFs of it."""

import io

import numpy as np
import rasterio
from PIL import Image
from pyproj import Transformer
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from crossfix.geo import Position, east_north, offset

HERE = Position(lat=60.0, lon=11.9)  # far from the equator, and from its UTM zone's meridian
RGBA = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha]


def moved(east, north, origin=HERE):
    lat, lon = offset(origin.lat, origin.lon, east, north)
    return Position(lat=lat, lon=lon)


def ground(east, north):
    """Red tells metres east, green metres north, and a blue square of 20 m lies north-east."""
    square = (abs(east - 20) < 10) & (abs(north - 20) < 10)
    return np.stack([128 + east / 2, 128 + north / 2, 40 + 200 * square]).clip(1, 255)


def scene(crs="EPSG:32632", pixel=1.0, side=300, centre=HERE):
    """The bands and the georeferencing of a raster of that ground."""
    project = Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    x, y = project.transform(centre.lon, centre.lat)
    steps = (np.arange(side) + 0.5 - side / 2) * pixel
    lon, lat = project.transform(*np.meshgrid(x + steps, y - steps), direction="INVERSE")
    transform = Affine(pixel, 0, x - side / 2 * pixel, 0, -pixel, y + side / 2 * pixel)
    bands = ground(*east_north(lat, lon, centre)).round().astype(np.uint8)
    return bands, {"crs": crs, "transform": transform}


def write(path, bands, where, *, kinds=None, mask=None, palette=None, tags=None, **options):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **where, **options
    ) as file:
        if kinds:
            file.colorinterp = kinds
        file.write(bands)
        file.update_tags(**tags or {})
        if mask is not None:
            file.write_mask(mask)
        if palette:
            file.write_colormap(1, palette)
    return path


def pixels(tile):
    return np.asarray(Image.open(io.BytesIO(tile.read()))).astype(float)
