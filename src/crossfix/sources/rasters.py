"""Rasters in any projection and with any bands, read as north-up squares of RGBA."""

import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import ArrayLike, NDArray
from pyproj import Transformer
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, RasterioError
from rasterio.windows import Window

from crossfix.errors import ImageError
from crossfix.geo import offset
from crossfix.geo.area import Box
from crossfix.geo.sphere import Floats
from crossfix.sources.georeference import (
    Georeference,
    check_overviews,
    open_raster,
    read_georeference,
)

Pixels = NDArray[np.uint8]  # (height, width, 4), all zero where there is no data

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-:]?[01]\d[-:]?[0-3]\d)?(?!\d)")
_SURVEY_SIDE = 512  # the bands are judged from a copy of this many pixels a side


class Raster:
    """A georeferenced file. Making it reads the header alone, and each read opens the file anew."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explaining_errors():
            georeference = self._read_georeference()
        if georeference is None:
            raise ImageError(
                f"{path.name} has no coordinate system or position: add them with gdal_translate, "
                "or put its world file and .prj file beside it."
            )
        self._georeference = georeference
        with self.open() as file:
            self.width, self.height, tags = file.width, file.height, file.tags()
            self._project = _from_degrees(georeference.crs.to_wkt())
            x, y = georeference.from_pixels([0, file.width] * 2, [0, 0, file.height, file.height])
            self._meridian = np.mean(x) if georeference.crs.is_geographic else None
            box = min(x), min(y), max(x), max(y)
            self.west, self.south, east, self.north = self._project.transform_bounds(
                *box, direction="INVERSE"
            )
        if not (-90 <= self.south < self.north <= 90 and math.isfinite(east - self.west)):
            raise ImageError(f"{path.name} lies off the earth: correct its coordinate system.")
        self.east = east if east > self.west else east + 360  # across the antimeridian
        self.extent = Box(self.west, self.south, self.east, self.north)
        self.credit: str = tags.get("TIFFTAG_COPYRIGHT", "").strip()
        dates = _DATE.findall(tags.get("TIFFTAG_DATETIME", "")) or _DATE.findall(path.stem)
        self.date = re.sub(r"\D", "", dates[-1]) if dates else ""

    def frames(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """At each position, the 2×3 matrix from (metres east, metres north, 1) to (column, row).

        Over the extent of a tile, every projection is close enough to linear.
        """
        lats, lons = offset(np.expand_dims(lat, -1), np.expand_dims(lon, -1), [1, 0, 0], [0, 1, 0])
        x, y = self._project.transform(lons, lats)
        if self._meridian is not None:
            x = (x - self._meridian + 180) % 360 + self._meridian - 180
        frames = self._georeference.to_pixels(x, y)
        frames[..., :2] -= frames[..., 2:]
        return frames

    def square(self, lat: float, lon: float, metres: float, side: int) -> Pixels:
        """Read the ground around a position, north up and `side` pixels square."""
        size, edge = metres / side, metres / 2
        to_metres = np.array([[size, 0, -edge], [0, -size, edge], [0, 0, 1]])
        frame = self.frames(lat, lon) @ to_metres
        corners = frame @ [[0, side, 0, side], [0, 0, side, side], [1, 1, 1, 1]]
        low = np.maximum(np.floor(corners.min(axis=1)) - 2, 0)
        span = np.minimum(np.ceil(corners.max(axis=1)) + 2, [self.width, self.height]) - low
        if span.min() <= 0:
            return np.zeros((side, side, 4), np.uint8)
        pixels = self.read(Window(*low, *span), np.hypot(*frame[:, :2].T))
        frame[:, 2] -= low
        frame *= (pixels.shape[1::-1] / span)[:, None]
        frame[:, 2] += frame[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        blended = cv2.warpAffine(pixels, frame, (side, side), flags=flags)
        return np.asarray(cv2.cvtColor(blended, cv2.COLOR_mRGBA2RGBA))  # no dark seam at an edge

    def read(self, window: Window | None, shrink: ArrayLike) -> Pixels:
        """Read a window, or the whole raster, made smaller by `shrink` across and down."""
        bands, valid = self._bands(window, shrink)
        if bands.dtype != np.uint8:
            black, white = self._levels
            bands = ((np.where(valid, bands, black) - black) * (255 / (white - black))).clip(0, 255)
        pixels = np.full((*valid.shape, 4), 255, np.uint8)
        pixels[..., :3] = np.moveaxis(bands, 0, -1)
        pixels *= valid[..., None]
        return pixels

    def _bands(
        self, window: Window | None, shrink: ArrayLike
    ) -> tuple[NDArray[np.number], NDArray[np.bool_]]:
        """Read one or three bands of colour, and a mask of where they hold data."""
        size = (window.width, window.height) if window else (self.width, self.height)
        width, height = np.ceil(size / np.maximum(shrink, 1)).astype(int)
        part = {"window": window, "out_shape": (height, width)}
        alpha = self._alpha  # asked first, because it opens the file too
        with self.open() as file:
            colours = file.colorinterp
            numbers = [1, 2, 3] if file.count >= 3 else [1]
            if set(_RGB) <= set(colours):
                numbers = [colours.index(colour) + 1 for colour in _RGB]
            bands = file.read(numbers, **part)
            valid = np.isfinite(bands).all(axis=0)
            if MaskFlags.alpha not in file.mask_flag_enums[0]:
                valid &= file.read_masks(numbers, **part).any(axis=0)
            if file.nodata is None and self._georeference.nodata is not None:
                valid &= (bands != self._georeference.nodata).any(axis=0)
            if alpha:
                valid &= file.read(alpha, **part) > 0
            if colours[0] == ColorInterp.palette:
                palette = np.array(list(file.colormap(1).values()), np.uint8)
                bands = palette.T[:3].take(bands[0], axis=1, mode="clip")
        return bands, valid & bands.any(axis=0)  # pure black is a border that nobody declared

    @cached_property
    def _alpha(self) -> int | None:
        """The band of transparency. NAIP calls its infrared alpha, but that is seldom opaque."""
        with self.open() as file:
            if ColorInterp.alpha not in file.colorinterp:
                return None
            number: int = file.colorinterp.index(ColorInterp.alpha) + 1
            values = file.read(number, out_shape=tuple(np.minimum(file.shape, _SURVEY_SIDE)))
        opaque = np.isin(values, (1, 255, 65535))
        return number if 2 * opaque.sum() >= np.count_nonzero(values) else None

    @cached_property
    def _levels(self) -> tuple[float, float]:
        """The values shown as black and white: the same for every tile and every band."""
        bands, valid = self._bands(None, (self.width / _SURVEY_SIDE, self.height / _SURVEY_SIDE))
        values = bands[:, valid].astype(float)
        black, white = np.percentile(values, (0.5, 99.5)) if values.size else (0, 1)
        return float(black), float(white if white > black else black + 1)

    @contextmanager
    def open(self) -> Iterator[rasterio.DatasetReader]:
        """Open the file. Failures, in the block too, become ImageError."""
        with self._explaining_errors(), self._dataset() as file:
            check_overviews(file, self.path.name)
            yield file

    def _read_georeference(self) -> Georeference | None:
        self._driver, georeference = read_georeference(self.path)
        return georeference

    def _dataset(self) -> AbstractContextManager[rasterio.DatasetReader]:
        return open_raster(self.path, self._driver)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (CRSError, ProjError) as error:
            raise ImageError(
                f"{self.path.name} has a coordinate system that is not tied to the earth: "
                "give it one with an EPSG code."
            ) from error
        except (RasterioError, CPLE_BaseError, UnicodeError) as error:
            raise ImageError(
                f"{self.path.name} is missing, damaged or no raster that can be read: check the "
                "path, or convert it to a GeoTIFF."
            ) from error


@cache
def _from_degrees(crs: str) -> Transformer:
    return Transformer.from_crs("EPSG:4326", crs, always_xy=True)
