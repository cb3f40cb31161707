"""Downloads, from a stand-in for Overpass and Geofabrik on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest
import shapely
import stamina

from crossfix.errors import MapError, ServiceError
from crossfix.geo.area import Area
from crossfix.osm.download import download_map

SMALL = Area.box(west=-93.01, south=43.99, east=-92.98, north=44.01)
LARGE = Area.box(west=-93.5, south=43.5, east=-92.5, north=44.5)
REGIONS = {"country": (-120, 30, -70, 50), "state": (-97, 43, -90, 49), "other": (0, 0, 1, 1)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append(parse_qs(form)["data"][0])
        self.reply(200, self.server.content)

    def do_GET(self):
        server = self.server
        if self.path == "/index-v1.json":
            regions = [
                {
                    "geometry": shapely.geometry.mapping(shapely.box(*box)),
                    "properties": {"urls": {"pbf": f"{server.url}/{name}"}},
                }
                for name, box in REGIONS.items()
            ]
            return self.reply(200, json.dumps({"features": regions}).encode())
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        server.asked.append((self.path, first))
        if first == server.fails_at:
            return self.reply(404, b"")
        span = f"bytes {first}-{last}/{len(server.content)}"
        headers = {"Content-Range": span, "ETag": str(hash(server.content))}
        return self.reply(206, server.content[first : last + 1], headers)

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, stamina.set_testing(True):
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        server.content, server.fails_at = bytes(range(250)), None
        monkeypatch.setenv("CROSSFIX_OVERPASS_URL", server.url)
        monkeypatch.setenv("CROSSFIX_GEOFABRIK_URL", server.url)
        monkeypatch.setattr("crossfix.osm.download.PART_BYTES", 100)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_small_area_takes_one_query(server, tmp_path):
    server.content = b"<osm></osm>"
    for _ in range(2):
        assert download_map(SMALL, tmp_path).read_bytes() == server.content
    (query,) = server.asked
    assert "way[highway](43.990000,-93.010000,44.010000,-92.980000)" in query


@pytest.mark.parametrize("reply", [b"<osm><remark>timed out</remark></osm>", b"<osm><node"])
def test_a_partial_reply_is_not_kept(server, tmp_path, reply):
    server.content = reply
    with pytest.raises(ServiceError, match="only a part"):
        download_map(SMALL, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("changes", "starts"), [(False, [0, 200]), (True, [0, 0, 100, 200])])
def test_a_large_area_resumes_the_smallest_extract(server, tmp_path, changes, starts):
    server.fails_at = 200
    with pytest.raises(ServiceError):
        download_map(LARGE, tmp_path)
    server.fails_at, server.asked = None, []
    if changes:
        server.content = server.content[::-1]
    assert download_map(LARGE, tmp_path).read_bytes() == server.content
    assert server.asked == [("/state", start) for start in starts]


def test_an_area_that_no_extract_covers(server, tmp_path):
    with pytest.raises(MapError, match="No one Geofabrik extract"):
        download_map(Area.box(west=-130, south=40, east=-110, north=45), tmp_path)
