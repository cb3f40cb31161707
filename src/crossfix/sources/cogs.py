"""Cloud-optimised GeoTIFFs on the web, read by ranges.

GDAL gets their bytes through our own client. So it never sees a key, and cannot take a failed
request for a damaged or empty file.
"""

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import rasterio

from crossfix.errors import ImageError, ServiceError
from crossfix.geo.sphere import Floats
from crossfix.http import Client, Oversized, address, origin
from crossfix.images.exif import parse_day
from crossfix.sources.downloads import Cache, Downloads, fingerprint
from crossfix.sources.georeference import NO_SIDECARS, Georeference, affine_georeference
from crossfix.sources.picture import Picture
from crossfix.sources.rasters import Raster
from crossfix.sources.tiles import bytes_per_tile, checked_jpeg, mosaic, named_day, online_tile

Chunk = tuple[str, int]  # a file's name or address, and a number

CHUNK = 2**18  # bytes in a request
_MAX_SIDE_WITHOUT_OVERVIEWS = 4096  # pixels
_NAME = "remote.tif"

# rasterio adds each opener to a table of GDAL's that has no lock of its own. This lock is released
# while a thread waits for a server.
_in_gdal = threading.Lock()


class Ranges:
    """Downloads chunks of files by range requests, and remembers each file's size."""

    def __init__(self, base: str, name: str) -> None:
        self._client, self._name = Client(base, name=name, max_bytes=CHUNK), name
        self.sizes: dict[str, int] = {}

    def fetch(self, chunk: Chunk, url: str) -> bytes:
        file, start = chunk[0], chunk[1] * CHUNK
        headers = {"Range": f"bytes={start}-{start + CHUNK - 1}", "Accept-Encoding": "identity"}
        try:
            reply = self._client.request(url, headers=headers)
        except Oversized:
            raise ServiceError(
                f"{self._name} cannot send parts of a file: download it, and give its path."
            ) from None
        total = reply.headers.get("Content-Range", "").rpartition("/")[2]
        size = self.sizes.setdefault(file, int(total) if total.isdecimal() else len(reply.content))
        if len(reply.content) != min(CHUNK, size - start) or total not in ("", str(size)):
            raise ServiceError(f"{self._name} sent the wrong part of a file: try again later.")
        if not start and reply.content[:2] not in (b"II", b"MM"):
            del self.sizes[file]
            raise ServiceError(
                f"{self._name} sent something that is no GeoTIFF: give the address of a COG, or a "
                "tile template with {z}, {x} and {y}."
            )
        return reply.content


class RemoteRaster(Raster):
    """A GeoTIFF whose bytes are fetched as they are needed. It has no sidecars."""

    def __init__(
        self, file: str, name: str, fetch: Callable[[Chunk], bytes], ranges: Ranges
    ) -> None:
        self._file, self._fetch, self._ranges = file, fetch, ranges
        super().__init__(Path(name))

    def _read_georeference(self) -> Georeference | None:
        with self._dataset() as file:
            return affine_georeference(file)

    @contextmanager
    def _dataset(self) -> Iterator[rasterio.DatasetReader]:
        self._fetch((self._file, 0))
        size, failures = self._ranges.sizes[self._file], list[BaseException]()

        def chunk(number: int) -> bytes:
            _in_gdal.release()
            try:
                return b"" if failures else self._fetch((self._file, number))
            except BaseException as error:  # GDAL would swallow it, so it is raised afterwards
                failures.append(error)
                return b""
            finally:
                _in_gdal.acquire()

        def opener(path: str, mode: str = "rb") -> _Reader:
            if path != _NAME:
                raise FileNotFoundError(path)
            return _Reader(chunk, size)

        try:
            with (
                rasterio.Env(**NO_SIDECARS),
                _in_gdal,
                rasterio.open(_NAME, driver="GTiff", opener=opener) as file,
            ):
                yield file
        finally:
            if failures:
                raise failures[0] from None


class _Reader(io.RawIOBase):
    """A file-like view of chunks, for GDAL."""

    def __init__(self, chunk: Callable[[int], bytes], size: int) -> None:
        self._chunk, self._size, self._at = chunk, size, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start, end = self._at, self._size if size < 0 else min(self._at + size, self._size)
        content = b"".join(
            self._chunk(number)[max(start - number * CHUNK, 0) : end - number * CHUNK]
            for number in range(start // CHUNK, -(-end // CHUNK))
        )
        self._at += len(content)
        return content


class Cog:
    """A `Cutter` for one file at the user's address. Only its header is read at first."""

    def __init__(self, url: str, metres: float) -> None:
        self._url, self._metres = url, metres
        self._ranges = Ranges(url, origin(url))
        fetch = Cache(Downloads(partial(self._ranges.fetch, url=url), []))
        name = f"The file at {address(url).host}"
        with warnings.catch_warnings(action="ignore"):  # rasterio warns of what Raster refuses
            self._raster = RemoteRaster(_NAME, name, fetch, self._ranges)
        self.extent = [self._raster.extent]
        with self._raster.open() as file:
            self._block = max(file.block_shapes[0])
            if max(file.shape) > _MAX_SIDE_WITHOUT_OVERVIEWS and not file.overviews(1):
                raise ImageError(f"{name} has no overviews: download it, and give its path.")

    def tiles(self, centres: Floats, before: Sequence[str]) -> dict[int, Picture]:
        raster, frames = self._raster, self._raster.frames(*centres.T)
        on = (frames[..., 2] >= 0) & (frames[..., 2] <= (raster.width, raster.height))
        if not len(at := np.flatnonzero(on.all(axis=1))):
            return {}
        pixel = 1 / np.hypot(*frames[at[0], :, 0])  # metres
        density = self._ranges.sizes[_NAME] / raster.width / raster.height
        block = self._block * max(pixel, self._metres / 768)
        tile = partial(
            online_tile,
            metres=self._metres,
            scene=f"cog {fingerprint(self._url)} {self._ranges.sizes[_NAME]}",
            source=origin(self._url),
            date=named_day(self._url) or parse_day(raster.date),
            size=bytes_per_tile(centres[at], self._metres, block, density * self._block**2),
            credit=raster.credit,
        )
        return {
            index: tile(partial(self._cut, *centre), centre)
            for index, centre in zip(at.tolist(), centres[at].tolist(), strict=True)
        }

    def _cut(self, lat: float, lon: float) -> bytes:
        return checked_jpeg(mosaic([self._raster], lat, lon, self._metres))
