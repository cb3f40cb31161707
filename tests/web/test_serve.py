"""The real command, in a process of its own."""

import hashlib
import itertools
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from PIL import Image

from crossfix import Gallery
from crossfix.choices import THOROUGH_MODEL, TRIAGE_MODEL
from crossfix.errors import CrossfixError
from crossfix.triage import Triage
from crossfix.web import demo
from crossfix.web.jobs.inference import InferenceService
from crossfix.web.models import Photo, State, User
from crossfix.web.options import Options, claim_folder
from crossfix.web.server import check_database
from crossfix.web.settings import database

COMMAND = [sys.executable, "-m", "crossfix", "serve"]


def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def is_dead(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_program_can_serve(tmp_path):
    program = [sys.executable, "-c", "import crossfix; crossfix.serve('data', port=0)"]
    with subprocess.Popen(program, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line.split()[-1] for line in server.stdout if "/welcome/" in line)
            assert "password" in httpx.get(link, trust_env=False).text
        finally:
            server.terminate()


class Server:
    def __init__(self, data, *options, **environment):
        self.process = psutil.Popen(
            [*COMMAND, data, "--port", "0", *options],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
        )
        address = re.search(r"http://127\.0\.0\.1:\d+", self.process.stdout.readline())[0]
        self.web = httpx.Client(base_url=address, trust_env=False, timeout=60)

    def post(self, target, **data):
        return self.web.post(
            target, data=data | {"csrfmiddlewaretoken": self.web.cookies["csrftoken"]}
        )

    def set_up(self, **activation):
        self.web.get(link := self.process.stdout.readline().split()[-1])
        self.post(
            link, username="ada", new_password1="river-bank-42", new_password2="river-bank-42"
        )
        self.post("/activations/new/", incident="Storm", **activation)
        token = re.search(r"cfx_[\w-]+", self.post("/account/tokens/", name="t").text)[0]
        self.web.headers["Authorization"] = f"Bearer {token}"

    def upload(self, content):
        return self.web.post("/api/v1/activations/1/photos", files={"file": content})

    def triaged(self):
        photos = self.web.get("/api/v1/activations/1/photos").json()["photos"]
        return all(photo["state"] == "open" for photo in photos) and photos

    def worker(self, queue):
        def find():
            with suppress(psutil.NoSuchProcess):
                return [child for child in self.process.children() if queue in child.cmdline()]

        return until(find)[0]

    def hurry(self, queue, niceness):
        """Wait for a worker to lower its priority, and undo that: other tests would starve it."""
        worker = self.worker(queue)
        until(lambda: worker.nice() == min(self.process.nice() + niceness, 19))
        with suppress(psutil.AccessDenied):
            worker.nice(self.process.nice())


@pytest.fixture
def start(tmp_path):
    servers = []

    def launch(*options, **environment):
        servers.append(Server(tmp_path / "served", *options, **environment))
        return servers[-1]

    yield launch
    for server in servers:
        server.web.close()
        with server.process, suppress(psutil.NoSuchProcess):
            server.process.kill()


def test_a_kill_in_a_bulk_upload_loses_nothing_acknowledged(start, database_url, town, tmp_path):
    no_models = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "none")}
    server = start(CROSSFIX_DATABASE_URL=database_url("killed"), **no_models)
    server.set_up()
    workers = server.worker("urgent"), server.worker("slow")
    acknowledged, numbers = {}, itertools.count()

    def upload():
        with suppress(httpx.TransportError):
            while True:
                content = (town / "photos/0000.jpg").read_bytes() + b"%d" % next(numbers)
                acknowledged[server.upload(content).json()["id"]] = content

    with ThreadPoolExecutor(4) as pool:
        uploads = [pool.submit(upload) for _ in range(4)]
        try:
            until(lambda: len(acknowledged) >= 12 or any(upload.done() for upload in uploads))
        finally:
            server.process.kill()
    assert len(acknowledged) >= 12 and not any(upload.exception() for upload in uploads)
    until(lambda: all(map(is_dead, workers)))

    again = start("--no-second-look", CROSSFIX_DATABASE_URL=database_url("killed"), **no_models)
    again.hurry("urgent", 10)
    again.web.headers, again.web.cookies = server.web.headers, server.web.cookies
    kept = {photo["id"]: photo["sha256"] for photo in until(again.triaged)}
    assert len(again.process.children()) == 1
    for pk, content in acknowledged.items():
        assert kept[pk] == hashlib.sha256(content).hexdigest()
        assert again.web.get(f"/photos/{pk}/original").content == content
    assert all(again.web.get(f"/photos/{pk}/small.jpg").status_code == 200 for pk in kept)


def test_the_models_behind_a_worker_that_is_restarted(
    start, town, town_gallery, tiny_siglip, tiny_backbone, tmp_path, monkeypatch
):
    # A folder of a model's name comes before the hub.
    for name, stand_in in (TRIAGE_MODEL, tiny_siglip), (THOROUGH_MODEL, tiny_backbone()):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).symlink_to(stand_in)
    monkeypatch.chdir(tmp_path)
    gallery = shutil.copytree(town_gallery.store.folder, tmp_path / "gallery")
    Image.effect_mandelbrot((320, 240), (-1, 0, 0, 1), 50).save(doubtful := tmp_path / "none.jpg")
    # These convert both models here, where PyTorch is loaded already.
    Triage().assess(doubtful)
    expected = Gallery.open(gallery).locate(doubtful, thorough=True).best
    server = start(HF_HUB_OFFLINE="1")
    server.set_up(gallery=str(gallery))
    (first := server.worker("urgent")).kill()
    until(lambda: is_dead(first))
    server.hurry("urgent", 10)
    server.hurry("slow", 19)
    content = (town / "photos/0000.jpg").read_bytes()
    server.upload(content), server.upload(content + b"again")
    photo, repost = sorted(until(server.triaged), key=lambda photo: photo["id"])
    assert 0 <= photo["suggestions"]["relevant"] <= 1 and repost["repost_of"] == photo["id"]
    best = server.web.get(f"/api/v1/photos/{photo['id']}").json()["candidates"][0]
    assert best["lat"] == town_gallery.locate(content).best.position.lat

    address = f"/api/v1/photos/{server.upload(doubtful.read_bytes()).json()['id']}"
    until(lambda: server.web.get(address).json()["thorough"])
    best = server.web.get(address).json()["candidates"][0]
    assert best["confidence"] == pytest.approx(expected.confidence)

    data = tmp_path / "served"
    assert not any(
        path.stat().st_mode & 0o077 for path in (data, *data.rglob("*")) if path.name != ".lock"
    )
    assert server.web.get("/", headers={"Host": "elsewhere.example"}).status_code == 400
    second = subprocess.run([*COMMAND, data], capture_output=True, text=True)
    assert "being served already" in second.stderr
    reset = subprocess.run([*COMMAND, data, "--reset-password", "Ada"], capture_output=True)
    assert server.web.get(httpx.URL(reset.stdout.decode().strip()).path).status_code == 200


def test_behind_tls_cookies_are_secure_and_a_busy_port_is_named(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        options = [*COMMAND, tmp_path / "tls", "--port", port, "--url", "https://photos.example"]
        refused = subprocess.run(options, capture_output=True, text=True)
    assert "choose another --port" in refused.stderr and "Traceback" not in refused.stderr
    with subprocess.Popen(options, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert "https://photos.example/" in server.stdout.readline()
            address, host = f"http://127.0.0.1:{port}/login/", {"Host": "photos.example"}
            answer = httpx.get(address, headers=host, trust_env=False, timeout=60)
        finally:
            server.kill()
    assert "Secure" in answer.headers["Set-Cookie"] and answer.headers["Strict-Transport-Security"]


def test_photos_are_not_served_with_an_empty_database(app, use_database, database_url, settings):
    app.upload()
    check_database(settings.CROSSFIX)
    use_database(database_url("app"))  # which empties it
    with pytest.raises(CrossfixError, match="this database is empty"):
        check_database(settings.CROSSFIX)


@pytest.mark.parametrize(
    ("options", "is_on"),
    [("", True), ("--no-second-look", False), ("--demo", False), ("--demo --second-look", True)],
)
def test_the_second_look_is_on_by_default_except_in_the_demo(run, monkeypatch, options, is_on):
    monkeypatch.setattr("crossfix.web.server.run", lambda chosen: print(chosen.second_look))
    assert run("serve", *options.split())[:2] == (0, f"{is_on}\n")


def test_the_missing_postgres_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("crossfix.web.settings.find_spec", lambda name: None)
    with pytest.raises(CrossfixError, match=re.escape("pip install '.[postgres]' in the checkout")):
        database(Options(folder=tmp_path, database="postgres://localhost/crossfix"))


def test_real_and_synthetic_data_never_share_a_folder(tmp_path):
    claim_folder(tmp_path / "real", demo=False)
    claim_folder(tmp_path / "demo", demo=True)
    for name, is_demo, words in (
        ("real", True, "real data"),
        ("demo", False, "synthetic"),
        ("", False, "other files"),
    ):
        with pytest.raises(CrossfixError, match=words):
            claim_folder(tmp_path / name, demo=is_demo)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "--url too"),
        ({"url": "https://example.org/photos"}, "no path"),
        ({"tiles": "https://a; script-src */{z}/{x}/{y}"}, "tile URL"),
        ({"tiles": "https://example.org/map"}, "tile URL"),
        ({"database": "mysql://x"}, "PostgreSQL URL"),
        ({"database": "postgres://x", "demo": True}, "synthetic"),
    ],
)
def test_unsafe_or_mistaken_options_are_refused(options, words, tmp_path):
    with pytest.raises(CrossfixError, match=words):
        Options(folder=tmp_path, **options).check()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_demo_fills_an_activation_and_no_password(app, settings, monkeypatch):
    settings.CROSSFIX = settings.CROSSFIX.model_copy(update={"demo": True})
    app.activation.events.all().delete()
    app.activation.delete()
    monkeypatch.setattr(demo, "PLACES", 6)
    monkeypatch.setattr(demo, "InferenceService", lambda: InferenceService(app.triage))
    demo.fill(settings.CROSSFIX.folder)
    states = set(Photo.objects.values_list("state", flat=True))
    assert states == {State.OPEN, State.SUBMITTED, State.APPROVED}
    assert not any(
        user.has_usable_password() for user in User.objects.filter(username__startswith="demo")
    )
    app.activation = Photo.objects.first().activation
    [first, *_] = app.client("vera").get(app.url("feed.geojson", api=True)).json()["features"]
    assert first["properties"]["id"].startswith("synthetic-")
