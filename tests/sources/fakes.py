"""Loopback stand-ins for the imagery services, with the quirks that the real ones are known for.

    with Services([Photo(lat=26.6, lon=-81.9, content=jpeg)], latency=0.1) as services:
        os.environ.update(services.environment)

One server plays Mapillary, Panoramax, Planetary Computer and a tile server, and a second one holds
their files. It needs no pytest. Its attributes can be changed while it runs.
"""

import io
import json
import math
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from PIL import Image

TOKEN = "MLY|123|s3cret"


@dataclass
class Photo:
    lat: float
    lon: float
    date: str | None = "2021-06-01"
    heading: float | None = 0.0
    panorama: bool | None = False
    content: bytes | Path | None = None  # None: a small JPEG of its own
    creator: str | None = "ana"
    computed: bool = True  # whether Mapillary has corrected its position and heading
    status: int = 200  # of its file


@dataclass
class Scene:
    """A NAIP item."""

    content: bytes  # a GeoTIFF
    bbox: tuple[float, float, float, float]
    date: str = "2021-06-01"


def encoded(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, kind)
    return file.getvalue()


def noise(seed, side=40):
    return encoded(np.random.default_rng(seed).integers(0, 256, (side, side, 3)), "JPEG")


def painted(ground):
    """Makes map tiles from `ground(lat, lon)`, which gives bands first."""

    def tile(z, x, y):
        across, down = np.meshgrid(*(at + (np.arange(256) + 0.5) / 256 for at in (x, y)))
        lat = np.degrees(np.arctan(np.sinh(math.pi * (1 - 2 * down / 2**z))))
        return encoded(np.moveaxis(ground(lat, across / 2**z * 360 - 180), 0, -1).round())

    return tile


class Services:
    """A photo's or scene's id is its index in the list. `tile(z, x, y)` gives bytes or a status."""

    def __init__(self, photos=(), *, scenes=(), tile=None, latency=0.0):
        self.photos, self.scenes, self.latency = list(photos), list(scenes), latency
        self.tile = tile or (lambda z, x, y: noise([z, x, y], 256))
        self.files = {}  # further ones by name, served by ranges under /files/
        self.dense = math.inf  # images in a box over which Mapillary asks for less
        self.page = 100  # NAIP items
        self.generation = 0  # raise it, and all links and tokens given so far have expired
        self.ranges = True
        self.interfere = lambda path: None  # may give (status, body) in place of the reply
        self.seen = []  # (path, query, Authorization header)
        self.proxied = False  # whether a request came as it would to a proxy
        self._servers = [_Server(self), _Server(self)]
        self.url, self.files_url = (f"http://127.0.0.1:{s.server_port}" for s in self._servers)
        self.template = self.url + "/tiles/{z}/{x}/{y}"
        self.environment = {"MAPILLARY_TOKEN": TOKEN} | {
            f"CROSSFIX_{name}_URL": self.url
            for name in ("MAPILLARY", "PANORAMAX", "NAIP", "OAM", "NOAA")
        }

    def __enter__(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def asked(self, start):
        return [path for path, *_ in self.seen if path.startswith(start)]

    def answer(self, path, query, headers, body):
        self.seen.append((path, query, headers.get("Authorization")))
        time.sleep(self.latency)
        if instead := self.interfere(path):
            return instead
        match path.strip("/").split("/"):
            case ["images"]:
                return _unauthorised(headers) or self._mapillary_search(query)
            case [number] if number.isdecimal():
                return _unauthorised(headers) or (200, self._mapillary(int(number), query))
            case ["api", "search"]:
                return self._panoramax_search(query)
            case ["api", "stac", "v1", "search"]:
                return self._naip_search(json.loads(body))
            case ["api", "sas", "v1", "token", "naip"]:
                expiry = datetime.fromtimestamp(time.time() + 3600, UTC)
                token = f"st=x&sig=s3cret{self.generation}"
                return 200, {"token": token, "msft:expiry": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"}
            case ["thumbs", _] if query.get("oe") != str(self.generation):
                return 403, b"URL signature expired"
            case ["thumbs" | "assets", number]:
                photo = self.photos[int(number)]
                content = photo.content or noise(int(number))
                return photo.status, content.read_bytes() if isinstance(content, Path) else content
            case ["naip", _] if query.get("sig") != f"s3cret{self.generation}":
                return 403, b"<Error><Code>AuthenticationFailed</Code></Error>"
            case ["naip", number]:
                return self._part(self.scenes[int(number)].content, headers)
            case ["files", *_, name] if name in self.files:
                return self._part(self.files[name], headers)
            case ["tiles", *_, z, x, y]:
                tile = self.tile(int(z), int(x), int(y))
                return (tile, b"<html>No tile</html>") if isinstance(tile, int) else (200, tile)
        return 404, b"<html>Not found</html>"

    def _in(self, bbox):
        west, south, east, north = map(float, bbox.split(","))
        return [
            number
            for number, photo in enumerate(self.photos)
            if west <= photo.lon <= east and south <= photo.lat <= north
        ]

    def _mapillary_search(self, query):
        west, south, east, north = map(float, query["bbox"].split(","))
        if (east - west) * (north - south) >= 0.01:
            return 500, mapillary_error(1, "Bounding box area is too large. Maximum is 0.010")
        end = query.get("end_captured_at", "9")[:10]
        found = [at for at in self._in(query["bbox"]) if (self.photos[at].date or "9") <= end]
        if len(found) > self.dense:
            return 500, mapillary_error(1, "Please reduce the amount of data you're asking for")
        limit = min(int(query.get("limit", 2000)), 2000)
        return 200, {"data": [self._mapillary(number, query) for number in found[:limit]]}

    def _mapillary(self, number, query):
        photo, link = self.photos[number], f"{self.files_url}/thumbs/{number}?oe={self.generation}"
        taken = photo.date and datetime.fromisoformat(f"{photo.date}T12:00Z").timestamp() * 1000
        record = {
            "id": str(number),
            "captured_at": taken and int(taken),
            "is_pano": photo.panorama,
            "creator": photo.creator and {"id": "7", "username": photo.creator},
            "geometry": _point(photo, 3e-5 * photo.computed),
            "compass_angle": 33.0 if photo.computed and photo.heading else photo.heading,
            "computed_geometry": _point(photo) if photo.computed else None,
            "computed_compass_angle": photo.heading if photo.computed else None,
        } | {f"thumb_{size}_url": link for size in (256, 1024, 2048, "original")}
        asked = ["id", *query.get("fields", "").split(",")]
        return _present({name: record.get(name) for name in asked})

    def _panoramax_search(self, query):
        if not 1 <= (limit := int(query.get("limit", 10))) <= 10_000:
            return 400, {"message": "Parameter limit must be between 1 and 10000"}
        features = [self._panoramax(number) for number in self._in(query["bbox"])[:limit]]
        return 200, {"features": features, "links": []}

    def _panoramax(self, number):
        photo = self.photos[number]
        properties = {
            "datetime": f"{photo.date or '1970-01-01'}T12:00:00+00:00",
            "view:azimuth": photo.heading,
            "license": "etalab-2.0",
            "geovisio:producer": photo.creator,
            "pers:interior_orientation": {"field_of_view": 360} if photo.panorama else None,
        }
        return {
            "id": str(number),
            "geometry": _point(photo),
            "properties": _present(properties),
            "assets": {"sd": {"href": f"{self.files_url}/assets/{number}"}},
            "links": [{"rel": "next", "href": f"{self.url}/the/next/photo"}],
        }

    def _naip_search(self, body):
        west, south, east, north = body["bbox"]
        items = [
            self._naip(number)
            for number, (left, bottom, right, top) in enumerate(one.bbox for one in self.scenes)
            if left <= east and right >= west and bottom <= north and top >= south
        ]
        items.sort(key=lambda item: item["properties"]["datetime"], reverse=True)
        start = body.get("token", 0)
        end = start + min(self.page, body["limit"])
        link = {"rel": "next", "method": "POST", "href": f"{self.url}/api/stac/v1/search"}
        links = [link | {"body": body | {"token": end}}] if end < len(items) else []
        return 200, {"features": items[start:end], "links": links}

    def _naip(self, number):
        scene = self.scenes[number]
        (west, south, east, north), year = scene.bbox, scene.date[:4]
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        return {
            "id": f"scene{number}",
            "bbox": scene.bbox,
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {
                "datetime": f"{scene.date}T16:00:00Z",
                "gsd": 0.6,
                "naip:year": int(year) if number % 2 else year,
            },
            "assets": {"image": {"href": f"{self.files_url}/naip/{number}"}},
        }

    def _part(self, content, headers):
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", headers.get("Range", ""))
        if not (asked and self.ranges):
            return 200, content
        first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
        where = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return 206, content[first : last + 1], where


def mapillary_error(code, message):
    return {"error": {"message": message, "type": "MLYApiException", "code": code}}


def _unauthorised(headers):
    if (given := headers.get("Authorization")) != f"OAuth {TOKEN}":
        return 500, mapillary_error(190, f"Invalid OAuth access token: {given}")
    return None


def _point(photo, off=0):
    return {"type": "Point", "coordinates": [photo.lon + off, photo.lat]}


def _present(record):
    return {name: value for name, value in record.items() if value is not None}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, services):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.services = services


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        query = dict(parse_qsl(url.query))
        self.server.services.proxied |= bool(url.netloc)
        status, body, *more = self.server.services.answer(url.path, query, self.headers, sent)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in dict(*more, **{"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def handle(self):
        with suppress(ConnectionError):  # a client may hang up on a reply that is too long
            super().handle()

    def log_message(self, *_):
        pass
