"""Download the OpenStreetMap data of an area: from Overpass if it is small, else from Geofabrik."""

import hashlib
import os
import re
from logging import getLogger
from pathlib import Path

import httpx
import shapely

from crossfix.errors import MapError, OutputError, ServiceError
from crossfix.files import replacing
from crossfix.geo.area import Area
from crossfix.http import Busy, Client, Oversized
from crossfix.work import progress

log = getLogger(__name__)

LARGEST_QUERY_KM2 = 50  # of the area's box. A city centre of this size is a few hundred MB of XML.
PART_BYTES = 16_000_000  # An interrupted download loses at most this much.

_QUERY_SECONDS = 180
_LARGEST_REPLY = 500_000_000
_SELECTIONS = (
    "node[name]", "node[amenity]", "node[shop]", 'node["addr:housenumber"]', "way[name]",
    "way[highway]", "way[building]", "way[waterway]", "way[railway]", "way[natural]",
    "way[leisure]", "way[landuse]", "way[amenity]", "relation[type=multipolygon]",
    'relation[boundary=administrative][admin_level~"^(8|9|10)$"]',
)  # fmt: skip


def download_map(area: Area, folder: Path) -> Path:
    """Download an extract that covers the area into `folder`, or resume doing so.

    Raises:
        MapError: No single extract covers the area.
        ServiceError: The service cannot be reached, or refuses.
    """
    west, south, east, north = area.bounds
    is_small = east <= 180 and (
        Area.box(west=west, south=south, east=east, north=north).km2 <= LARGEST_QUERY_KM2
    )
    if is_small:
        return _from_overpass(f"{south:.6f},{west:.6f},{north:.6f},{east:.6f}", folder)
    try:
        return _in_parts(_smallest_extract(area), folder)
    except OSError as error:
        raise OutputError(f"{folder} cannot be written ({error}): check the disk.") from error


def _from_overpass(box: str, folder: Path) -> Path:
    path = folder / f"{_digest(box)}.osm"
    if path.exists():
        return path
    url = os.environ.get("CROSSFIX_OVERPASS_URL", "https://overpass-api.de/api/interpreter")
    selections = "".join(f"{selection}({box});" for selection in _SELECTIONS)
    query = f"[out:xml][timeout:{_QUERY_SECONDS}];({selections});(._;>;);out;"
    log.info("Downloading the map from Overpass.")
    with Client(url, timeout=_QUERY_SECONDS + 30, attempts=3, max_bytes=_LARGEST_REPLY) as client:
        reply = client.request(url, data={"data": query}, check=_check_whole)
    with replacing(path) as scratch:
        scratch.write_bytes(reply.content)
    return path


def _check_whole(reply: httpx.Response) -> None:
    """Overpass reports a timeout with status 200, a part of the data, and a remark at the end."""
    end = reply.content[-2000:]
    if reply.is_success and (b"<remark>" in end or b"</osm>" not in end):
        raise Busy(
            "Overpass sent only a part of the map: try again later, or give --map an extract "
            "from download.geofabrik.de."
        )


def _smallest_extract(area: Area) -> str:
    """Find the address of the smallest Geofabrik region that holds the area."""
    base = os.environ.get("CROSSFIX_GEOFABRIK_URL", "https://download.geofabrik.de").rstrip("/")
    with Client(base) as client:
        reply = client.request(f"{base}/index-v1.json")
    try:
        regions = [
            (shapely.geometry.shape(region["geometry"]), region["properties"]["urls"]["pbf"])
            for region in reply.json()["features"]
            if region.get("geometry") and "pbf" in region["properties"].get("urls", {})
        ]
    except ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError:
        raise ServiceError(f"{base} sent no list of regions: try again later.") from None
    # A box round a coastal town reaches out to sea, where a region's outline does not.
    covering = [
        (outline.area, str(url))
        for outline, url in regions
        if outline.envelope.intersects(area.shape)
        and (shapely.make_valid(outline) & area.shape).area >= 0.99 * area.shape.area
    ]
    if not covering:
        raise MapError("No one Geofabrik extract covers the area: give --map your own extracts.")
    return min(covering)[1]


def _in_parts(url: str, folder: Path) -> Path:
    """Download a file in ranges, and keep those of an earlier attempt if it is still that file."""
    with Client(url) as client:
        try:
            first = client.request(url, headers=_range(0, 1))
        except Oversized:
            raise ServiceError(f"{url} cannot be fetched in parts: download it yourself.") from None
        size, version = _identity(first)
        path = folder / f"{_digest(f'{url} {size} {version}')}.osm.pbf"
        folder.mkdir(parents=True, exist_ok=True)
        if first.status_code != httpx.codes.PARTIAL_CONTENT:
            path.write_bytes(first.content)
            return path
        log.info("Downloading the map from %s (%.0f MB).", url, size / 1e6)
        with path.open("ab") as file:
            starts = range(file.tell(), size, PART_BYTES)
            for start in progress(starts, len(starts), "Map"):
                length = min(PART_BYTES, size - start)
                part = client.request(url, headers=_range(start, length))
                if _identity(part) != (size, version) or len(part.content) != length:
                    raise ServiceError(f"{url} changed during the download: run the build again.")
                file.write(part.content)
                file.flush()
    return path


def _range(start: int, length: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}


def _identity(reply: httpx.Response) -> tuple[int, str]:
    """Give the size and the version of the whole file that a reply is a part of."""
    total = re.search(r"/(\d+)$", reply.headers.get("Content-Range", ""))
    version = reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
    return int(total[1]) if total else len(reply.content), version


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
