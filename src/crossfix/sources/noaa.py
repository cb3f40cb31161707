"""NOAA's emergency response imagery, listed by event from its public bucket."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import shapely

from crossfix.errors import ServiceError
from crossfix.geo.area import Box
from crossfix.http import origin, shown
from crossfix.images.exif import parse_day
from crossfix.sources.cogs import Chunk, RemoteRaster
from crossfix.sources.downloads import Cache, Downloads
from crossfix.sources.scenes import Scene, SceneCutter
from crossfix.sources.tiles import METRES_PER_DEGREE
from crossfix.work import log

# A file of a colour flight. Its name gives the day and its north-west corner.
_FILE = re.compile(r"(.*_RGB)/(\d{8})[a-z]*C(\d{7}[we])(\d{6}[ns])\.tif", re.IGNORECASE)
_THIRD_PARTY = re.compile(r"maxar|20230809a", re.IGNORECASE)  # Maxar's, for non-commercial use only
_MAX_PAGES = 500  # of 1,000 files


class Noaa(SceneCutter):
    """A `Cutter` for the flights over one event, or for one flight named as EVENT/FLIGHT."""

    name = "NOAA"

    def __init__(self, event: str, metres: float) -> None:
        base = os.environ.get("CROSSFIX_NOAA_URL", "https://noaa-eri-pds.s3.amazonaws.com")
        super().__init__(base, metres)
        event, _, flight = event.strip("/ ").partition("/")
        prefix = f"{self._event(event)}/{flight}"
        flights = defaultdict(list)
        for file in filter(None, map(_FILE.fullmatch, self._list("Key", prefix=prefix))):
            flights[file[1]].append(file)
        for name in list(filter(_THIRD_PARTY.search, flights)):
            log.warning("%s skipped: it is Maxar's, and not for every use.", name)
            del flights[name]
        if not flights:
            raise ServiceError(
                f"NOAA has no open GeoTIFFs under {prefix}: check the flight's name, or give the "
                "flight's tile template from storms.ngs.noaa.gov."
            )
        self._all = [scene for files in flights.values() for scene in self._flight(files)]
        self._tree = shapely.STRtree([scene.outline for scene in self._all])
        self.extent = [Box(*shapely.bounds(scene.outline).tolist()) for scene in self._all]

    def _scenes(self, box: list[float]) -> list[Scene]:
        west, south, east, north = box
        return [self._all[at] for at in self._tree.query(shapely.box(west, south, east, north))]

    def _event(self, asked: str) -> str:
        """Find the one event whose name is the given one, or else holds all of its words."""
        events = [
            name.rstrip("/") for name in self._list("CommonPrefixes/{*}Prefix", delimiter="/")
        ]
        words = _words(asked)
        fitting = [event for event in events if _words(event) == words]
        fitting = fitting or [event for event in events if words and words <= _words(event)]
        if len(fitting) == 1:
            return fitting[0]
        offered = fitting or get_close_matches(asked, events, 5, 0.4) or sorted(events)[-10:]
        raise ServiceError(
            f"noaa:{asked} names no single event of NOAA's: give one such as "
            f"{', '.join(f'noaa:{event}' for event in offered)}."
        )

    def _flight(self, files: list[re.Match[str]]) -> Iterator[Scene]:
        """Describe a flight's files, which are all as large as the first one's header says."""
        urls = [f"{self._base}/{quote(file[0])}" for file in files]
        fetch = Cache(Downloads[Chunk](self._fetch, []))
        first = RemoteRaster(urls[0], files[0][0], fetch, self._ranges)
        wide, tall = first.east - first.west, first.north - first.south
        for file, url in zip(files, urls, strict=True):
            west, north = _degrees(file[3]), _degrees(file[4])
            yield Scene(
                date=parse_day(file[2]),
                id=file[0],
                href=url,
                page=f"{shown(self._base)}/{quote(file[1])}",
                pixel=tall * METRES_PER_DEGREE / first.height,
                outline=shapely.box(west, north - tall, west + wide, north),
                credit="NOAA National Geodetic Survey",
                licence="Public domain",
            )

    def _list(self, element: str, **query: str) -> Iterator[str]:
        """Yield the text of the elements of one name on every page of a listing of the bucket."""
        query["list-type"] = "2"
        for _ in range(_MAX_PAGES):
            reply = self._client.request(f"{self._base}/?{urlencode(query)}")
            try:
                page = ElementTree.fromstring(reply.content)
            except ElementTree.ParseError:
                break
            if not page.tag.endswith("ListBucketResult"):
                break
            yield from (found.text or "" for found in page.iterfind(f".//{{*}}{element}"))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token
        raise ServiceError(f"{origin(self._base)} gave no whole list of files: try again later.")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower()))


def _degrees(text: str) -> float:
    """Read degrees, minutes, seconds and a compass letter, such as 0852700w."""
    size = int(text[:-5]) + int(text[-5:-3]) / 60 + int(text[-3:-1]) / 3600
    return -size if text[-1].lower() in "ws" else size
