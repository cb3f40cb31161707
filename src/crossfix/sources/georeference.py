"""Open a raster on disk without leaving the disk, and find where on the earth it lies.

Left to itself, GDAL follows a file's references with any driver, and so to any address. Here it
gets only drivers that read pixels from the file itself. Sidecars are read for the georeference
alone, and a virtual mosaic is opened only after each file that it names has been checked.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from numpy.typing import ArrayLike
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine, GCPTransformer

from crossfix.errors import ImageError
from crossfix.geo.sphere import Floats

_SELF_CONTAINED = [
    "GTiff", "JP2OpenJPEG", "JP2KAK", "JP2ECW", "JP2MrSID", "ECW", "MrSID", "JPEG", "PNG", "WEBP",
    "GIF", "BMP", "PNM", "HFA", "NITF", "GPKG", "MBTiles", "BSB", "RMF",
]  # fmt: skip
_WITH_HEADER = ["ENVI", "EHdr"]  # raw pixels, which a .hdr file beside them describes
# GDAL picks the driver of a mosaic's parts itself, and mistakes these formats for no other.
_IN_MOSAICS = ["GTiff", "JP2OpenJPEG", "JPEG", "PNG", "WEBP", "HFA"]
_MAX_VRT_BYTES = 50_000_000

# With these settings, GDAL sees no file but the one that it is given.
NO_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": False}
# It looks for each sidecar by name, since listing a large folder for every file would be slow.
_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}

# A raster that is placed by its sidecars is opened again without them, from any thread.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)


@dataclass(frozen=True)
class Georeference:
    """The relation between a raster's pixels and the coordinates of a projection."""

    crs: CRS
    mapping: Affine | list[GroundControlPoint]
    nodata: float | None = None  # as a sidecar may declare it

    def to_pixels(self, x: Floats, y: Floats) -> Floats:
        """The column and row of each point, stacked on the last axis but one."""
        if isinstance(self.mapping, Affine):
            matrix = np.reshape(~self.mapping, (3, 3))[:2]
            ones = np.ones_like(x)
            points = np.stack([x, y, ones], axis=-2)
            return np.asarray(matrix @ points)
        if not x.size:
            return np.stack([x, y], axis=-2)
        with GCPTransformer(self.mapping) as transformer:
            rows, columns = transformer.rowcol(x.ravel(), y.ravel(), op=np.positive)
        across, down = np.reshape(columns, x.shape), np.reshape(rows, x.shape)
        return np.stack([across, down], axis=-2)

    def from_pixels(self, columns: ArrayLike, rows: ArrayLike) -> tuple[Floats, Floats]:
        """The x and y of the upper left corners of pixels."""
        x, y = rasterio.transform.xy(self.mapping, rows, columns, offset="ul")
        return np.asarray(x), np.asarray(y)


def is_georeferenced(path: Path) -> bool:
    """Whether a file is a virtual mosaic, or a raster with a transform or control points."""
    if _is_vrt(path):
        return True
    with suppress(RasterioError, CRSError, UnicodeError), _open_with_sidecars(path) as file:
        return bool(file.count and (not file.transform.is_identity or file.gcps[0]))
    return False


def read_georeference(path: Path) -> tuple[str, Georeference | None]:
    """The driver that reads a file, and its georeference, from inside it or from its sidecars."""
    if _is_vrt(path):
        _check_vrt(path)
        with open_raster(path, "VRT") as file:
            return "VRT", affine_georeference(file)
    with _open_with_sidecars(path) as file:
        points, points_crs = file.gcps
        has_transform = not (file.transform.is_identity or file.transform.is_degenerate)
        mapping = file.transform if has_transform else points
        crs = (file.crs if has_transform else points_crs) or _read_prj(path)
        if not (crs and (has_transform or _span_an_area(points))):
            return file.driver, None
        return file.driver, Georeference(crs, mapping, file.nodata)


def affine_georeference(file: rasterio.DatasetReader) -> Georeference | None:
    """The coordinate system and transform of an open raster, if it has both."""
    if not file.crs or file.transform.is_identity or file.transform.is_degenerate:
        return None
    return Georeference(file.crs, file.transform)


@contextmanager
def open_raster(path: Path, driver: str) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for its pixels, with the driver that `read_georeference` has named."""
    settings = NO_SIDECARS
    if driver in _WITH_HEADER:
        settings = NO_SIDECARS | _SIDECARS
        for suffix in ".ovr", ".OVR", ".msk", ".MSK":
            if (sidecar := path.with_name(path.name + suffix)).exists():
                raise ImageError(
                    f"{path.name} takes pixels from another file: move {sidecar.name} away."
                )
    with rasterio.Env(**settings), _open(path, [driver]) as file:
        yield file


def check_overviews(file: rasterio.DatasetReader, name: str) -> None:
    """Refuse a raster that would have GDAL open another file when it is read at a small scale."""
    if any(key.upper() == "OVERVIEW_FILE" for key in file.tags(ns="OVERVIEWS")):
        raise ImageError(
            f"{name} takes its overviews from another file: save it as a COG, with gdal_translate "
            "for example."
        )


@contextmanager
def _open_with_sidecars(path: Path) -> Iterator[rasterio.DatasetReader]:
    """Only the header may be read: asking for pixels, masks or overviews would follow sidecars."""
    with rasterio.Env(**_SIDECARS), _open(path, _SELF_CONTAINED + _WITH_HEADER) as file:
        yield file


def _open(path: Path, drivers: list[str]) -> rasterio.DatasetReader:
    if not path.is_file():  # GDAL has names of its own for remote files, such as /vsicurl/
        raise RasterioError(f"{path} is no file")
    return rasterio.DatasetReader(str(path.absolute()), driver=drivers)


def _read_prj(path: Path) -> CRS | None:
    """The coordinate system that a GIS writes beside a world file, which GDAL does not read."""
    for sidecar in path.with_suffix(".prj"), path.with_suffix(".PRJ"):
        if sidecar.is_file():
            return CRS.from_wkt(sidecar.read_text("utf-8-sig", errors="replace"))
    return None


def _span_an_area(points: list[GroundControlPoint]) -> bool:
    """Whether there are three control points that are not in one line."""
    corners = np.array([(point.col, point.row, 1) for point in points]).reshape(-1, 3)
    return len(points) >= 3 and np.linalg.matrix_rank(corners) == 3


def _is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def _check_vrt(path: Path) -> None:
    """Refuse all but a plain mosaic of self-contained rasters on disk, as gdalbuildvrt writes."""
    refusal = ImageError(
        f"{path.name} is not a plain mosaic of rasters on this computer: give the rasters "
        "themselves, or convert it with gdal_translate."
    )
    try:
        content = path.read_bytes() if path.stat().st_size <= _MAX_VRT_BYTES else b""
        elements = list(ElementTree.fromstring(content).iter())
    except (OSError, ElementTree.ParseError) as error:
        raise RasterioError(f"{path} is no XML file") from error
    if b"<!" in content.replace(b"<!--", b""):  # GDAL would read entities and CDATA differently
        raise refusal
    for element in elements:
        # GDAL ignores case, and takes an attribute for an element of the same name.
        tag = element.tag.lower().rpartition("}")[2]
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        if {"subclass", "sourcefilename"} & {*attributes} or tag in ("subclass", "relativetovrt"):
            raise refusal
        if tag == "sourcefilename":
            source = Path(element.text or "")
            if attributes.get("relativetovrt") == "1":
                source = path.parent / source
            # With a colon, GDAL may take a name for an address although such a file exists.
            if ":" in (element.text or "")[2:]:
                raise refusal
            try:
                with rasterio.Env(**NO_SIDECARS), _open(source, _IN_MOSAICS) as file:
                    check_overviews(file, source.name)
            except RasterioError:
                raise refusal from None
