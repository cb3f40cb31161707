"""Against a fake FeatureServer on loopback."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import stamina
from hypothesis import given
from hypothesis import strategies as st

from crossfix.archive.arcgis import safe_name
from crossfix.errors import ServiceError
from crossfix.http import Client, _backoff

ROOT = "/rest/services/Photos/FeatureServer"
DOMAIN = {"codedValues": [{"code": 7, "name": "Destroyed"}, {"code": 1, "name": "Grade A"}]}


class Fake(HTTPServer):
    """Seven features in pages of three. `replies` are sent in place of the next ones for a path."""

    def __init__(self, paging=True, nested=False, claimed=3):
        super().__init__(("127.0.0.1", 0), Handler)
        self.paging, self.nested, self.claimed = paging, nested, claimed
        self.url = f"http://127.0.0.1:{self.server_port}{ROOT}"
        self.seen, self.replies = [], {}

    def answer(self, path, query):
        if path == "":
            return {"layers": [{"id": 0}]}
        if path == "/0":
            abilities = {"supportsPagination": self.paging, "supportsQueryAttachments": True}
            return {
                "objectIdField": "OBJECTID",
                "maxRecordCount": self.claimed,
                "hasAttachments": True,
                "advancedQueryCapabilities": abilities,
                "fields": [{"name": "damage_score", "domain": DOMAIN}],
            }
        if path == "/0/query":
            return self.page(query)
        infos = [{"id": 9, "name": "../../a.jpg", "contentType": "image/jpeg", "size": 3}]
        if path == "/0/queryAttachments":  # cut short
            return {"attachmentGroups": [{"parentObjectId": 1, "attachmentInfos": infos}]}
        if path.endswith("/attachments"):
            return {"attachmentInfos": infos if path == "/0/2/attachments" else []}
        return path[2:5].encode()

    def page(self, query):
        ids = list(range(1, 8))
        if "returnIdsOnly" in query:
            return {"objectIds": ids}
        if "objectIds" in query:
            ids = [int(number) for number in query["objectIds"].split(",")]
        ids = ids[int(query.get("resultOffset", 0)) :]
        values = {"CreationDate": 1498791600000, "Vetted": 1, "Creator": "ann"}
        features = [
            {
                "attributes": {"OBJECTID": number, "damage_score": number, **values},
                "geometry": {"x": -95, "y": 30 + number / 10},
            }
            for number in ids[:3]
        ]
        flag = {"exceededTransferLimit": len(ids) > 3}
        return {"features": features, **({"properties": flag} if self.nested else flag)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path = url.path.removeprefix(ROOT)
        self.server.seen.append((path, self.headers["X-Esri-Authorization"]))
        planned = self.server.replies.get(path)
        status, headers, body = (
            planned.pop(0)
            if planned
            else (200, {}, self.server.answer(path, dict(parse_qsl(url.query))))
        )
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("ARCGIS_TOKEN", "s3cret")
    servers = []

    def start(**options):
        servers.append(Fake(**options))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return servers[-1]

    with stamina.set_testing(True, attempts=3):
        yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def error(code, message="No"):
    return 200, {}, {"error": {"code": code, "message": message}}


@pytest.mark.parametrize("options", [{}, {"nested": True}, {"paging": False}, {"claimed": 1000}])
def test_all_seven_arrive(serve, imported, options):
    archive = imported(serve(**options).url)
    assert archive.line.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert archive.damage[[0, 6]].tolist() == ["Affected", "Destroyed"]
    assert set(archive.date) == {"2017-06-30T03:00:00Z"}


@pytest.mark.parametrize("paging", [True, False])
def test_a_layer_over_the_limit_is_refused(serve, imported, monkeypatch, paging):
    monkeypatch.setattr("crossfix.archive.arcgis.MAX_FEATURES", 6)
    with pytest.raises(ServiceError, match="limit of 6 features"):
        imported(serve(paging=paging).url)


def test_busy_replies_and_an_empty_page_are_got_past(serve, imported):
    server = serve()
    server.replies["/0"] = [(503, {}, b""), error(429)]
    server.replies["/0/query"] = [(200, {}, {"features": [], "exceededTransferLimit": True})]
    assert imported(server.url + "/0").line.tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(498, "Bad token s3cret"), "ARCGIS_TOKEN"),
        (error(400), "400"),
        ((403, {}, b""), "403"),
        ((200, {}, b"<html>"), "JSON"),
        ((200, {}, {}), "feature layer"),
    ],
)
def test_an_error_is_never_an_empty_archive(serve, imported, tmp_path, caplog, reply, message):
    caplog.set_level(logging.DEBUG)
    server = serve()
    server.replies["/0/query"] = [reply]
    with pytest.raises(ServiceError, match=message) as caught:
        imported(server.url)
    assert "s3cret" not in str(caught.value) + caplog.text
    assert not list(tmp_path.iterdir())


def test_attachments_resume_and_stay_in_their_folder(serve, imported, tmp_path):
    server = serve()
    server.replies["/0/2/attachments/9"] = [(200, {}, b"x")]
    imported(server.url, attachments=tmp_path / "pictures")
    assert [path.name for path in tmp_path.rglob("*.jpg")] == ["1_9_a.jpg"]
    archive = imported(server.url, attachments=tmp_path / "pictures")
    assert [(tmp_path / image).read_bytes() for image in archive.image[:2]] == [b"/1/", b"/2/"]
    assert archive.image[0].startswith("pictures/")
    assert [path for path, _ in server.seen].count("/0/1/attachments/9") == 1


@given(st.text())
def test_any_attachment_name_is_a_plain_one(name):
    assert not set(safe_name(name)) & set("/\\:\0")
    assert 0 < len(safe_name(name)) <= 80


def test_the_token_goes_to_one_server_only(serve, imported):
    home, other = serve(), serve()
    home.replies["/0"] = [(302, {"Location": other.url + "/0"}, b"")]
    assert len(imported(home.url, other.url)) == 14
    assert {token for _, token in home.seen} == {"Bearer s3cret"}
    assert {token for _, token in other.seen} == {None}


def test_links_in_a_table_are_not_fetched(serve, imported, table, tmp_path):
    server = serve()
    link = server.url + "/0/1/attachments/9"
    archive = imported(table(image=[link + "?token=x"], DownloadURL=link), attachments=tmp_path)
    assert (archive.image[0], server.seen) == (link, [])


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("9999", 60), ("soon", True)])
def test_retry_after_is_honoured_up_to_a_cap(serve, header, wait):
    server = serve()
    server.replies[""] = [(429, {"Retry-After": header}, b"")] * 3
    with Client(server.url) as client, pytest.raises(ServiceError, match="429") as caught:
        client.request(server.url, {"key": "hidden"})
    assert (_backoff(caught.value), len(server.seen)) == (wait, 3)
    assert "hidden" not in str(caught.value)
