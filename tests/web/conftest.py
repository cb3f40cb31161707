"""The app on both databases. Tests commit for real, so that threads see each other's changes."""

import html
import io
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from django.conf import settings as django_settings
from django.core.management import call_command
from django.db import connections
from django.test import Client
from PIL import ExifTags, Image
from shapely import Point

from crossfix import Area, Candidate, GalleryError, Position, Result, Verdict
from crossfix.web import settings as web_settings
from crossfix.web.options import Options, claim_folder

# Models cannot be imported before this. Each test then gets a data folder of its own.
with tempfile.TemporaryDirectory() as scratch:
    claim_folder(Path(scratch), demo=False)
    web_settings.configure(Options(folder=Path(scratch)))
django_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

from crossfix.web.activations import lifecycle  # noqa: E402
from crossfix.web.jobs import runner  # noqa: E402
from crossfix.web.jobs.inference import InferenceService  # noqa: E402
from crossfix.web.models import JobType, Role, User  # noqa: E402
from crossfix.web.workflow import (  # noqa: E402
    decisions,
    intake,
    queue,
)

HERE = Position(lat=26.45, lon=-81.95)
PASSWORD = "river-bank-42"
ROLES = {"vera": Role.VIEWER, "ana": Role.VOLUNTEER, "ben": Role.VOLUNTEER}
ROLES |= {"ada": Role.ADMIN, "abe": Role.ADMIN}


@pytest.fixture(scope="session")
def postgres():
    """Makes an empty database in a server of the tests' own, and gives its URL."""
    psycopg = pytest.importorskip("psycopg")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or next(reversed(installed), None)):
        pytest.skip("needs PostgreSQL")
    tools, data = Path(initdb).resolve().parent, tempfile.mkdtemp()  # on PATH it may be a link
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    if owner:
        shutil.chown(data, **owner)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def tool(name, *arguments):
        command = [tools / name, *map(str, arguments)]
        subprocess.run(command, check=True, cwd=data, stdout=subprocess.DEVNULL, **owner)

    @cache
    def create(name):
        server = f"postgres://test@127.0.0.1:{port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    tool("initdb", "-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
    flags = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
    tool("pg_ctl", "-D", data, "-l", f"{data}/log", "-o", flags, "-w", "start")
    yield create
    tool("pg_ctl", "-D", data, "-m", "immediate", "-w", "stop")
    shutil.rmtree(data)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """Gives the URL for a database's name: none for SQLite."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else lambda name: ""


@pytest.fixture(scope="session")
def use_database(tmp_path_factory):
    sqlite_folder, migrated = tmp_path_factory.mktemp("sqlite"), set()

    def use(url):
        connections["default"].close()
        del connections["default"]
        wanted = web_settings.database(Options(folder=sqlite_folder, database=url))
        connections.settings.update(connections.configure_settings({"default": wanted}))
        if url not in migrated:
            call_command("migrate", verbosity=0)
            migrated.add(url)
        database = connections["default"]
        tables = set(database.introspection.table_names()) - {"django_migrations"}
        database.ops.execute_sql_flush([f'DELETE FROM "{table}"' for table in tables])

    return use


@pytest.fixture
def app(database_url, use_database, django_db_blocker, settings, tmp_path):
    settings.CROSSFIX = Options(folder=tmp_path / "data", second_look=False)
    claim_folder(settings.CROSSFIX.folder, demo=False)
    with django_db_blocker.unblock():
        use_database(database_url("app"))
        yield App()
        connections.close_all()


class FakeTriage:
    """Says what the test wants, with a real fingerprint."""

    def __init__(self):
        self.says = {"hazard": "Flood", "lifeline": "Transportation", "damage": "Minor"}
        self.says |= {"relevant": 0.9, "kind": "photo"}

    def assess(self, photo):
        from crossfix.triage import Assessment
        from crossfix.triage.fingerprint import fingerprint, read_photo

        return Assessment(**self.says, fingerprint=fingerprint(read_photo(photo)))


class App:
    """An activation without a gallery, five people, and short ways to get photos into a state."""

    here, password = HERE, PASSWORD

    def __init__(self):
        for name, role in ROLES.items():
            user = User(username=name, role=role)
            user.set_password(PASSWORD)
            user.save()
            setattr(self, name, user)
        self.activation = lifecycle.activate(self.ada, incident="Test Flood")
        self.triage, self._seeds = FakeTriage(), itertools.count()
        self.service = InferenceService(self.triage)

    def jpeg(self, **options):
        """A new picture of noise each time."""
        pixels = np.random.default_rng(next(self._seeds)).integers(0, 256, (24, 32, 3), np.uint8)
        picture = Image.fromarray(pixels).resize((160, 120), Image.Resampling.BICUBIC)
        picture.save(file := io.BytesIO(), "JPEG", **options)
        return file.getvalue()

    def picture(self, seed=0, size=(320, 240), gps=None):
        """The same seed gives the same picture, so that another size makes a repost of it."""
        pixels = np.random.default_rng([seed, 1]).integers(0, 256, (18, 24, 3), np.uint8)
        tags = Image.Exif()
        if gps:
            tags[ExifTags.IFD.GPSInfo] = {1: "N", 2: (gps.lat, 0, 0), 3: "W", 4: (-gps.lon, 0, 0)}
        picture = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
        picture.save(file := io.BytesIO(), "JPEG", exif=tags)
        return file.getvalue()

    def client(self, name=None, **options):
        client = Client(**options)
        if name:
            client.force_login(getattr(self, name), "django.contrib.auth.backends.ModelBackend")
        return client

    def edit(self, **fields):
        self.activation.refresh_from_db()
        lifecycle.edit(self.activation, self.ada, **fields)

    def work(self, kinds=JobType.values):
        runner.run_all(self.service, kinds)

    def set_area(self, text):
        self.edit(outline=json.dumps(Area.parse(text).geojson))

    def upload(self, content=None, **about):
        content = content or self.jpeg()
        return intake.receive(self.activation, self.ana, content, "a.jpg", **about).photo

    def opened(self, content=None, **about):
        photo = self.upload(content, **about)
        self.work()
        photo.refresh_from_db()
        return photo

    def held(self, content=None, **about):
        queue.take(photo := self.opened(content, **about), self.ana)
        return photo

    def submitted(self, content=None, position=HERE, source="", taken=None, **labels):
        photo = self.held(content, source=source, taken=taken)
        decisions.submit(photo, self.ana, position, **{"precision": "Street"} | labels)
        return photo

    def approved(self, content=None, position=HERE, **labels):
        decisions.approve(photo := self.submitted(content, position, **labels), self.ada, position)
        return photo

    def act(self, who, action, photo, **data):
        """What the workspace sends, with the version that `photo` has."""
        data = {"version": photo.version} | data
        headers = {"Accept": "application/json"}
        return self.client(who).post(f"/photos/{photo.pk}/{action}/", data, headers=headers)

    def status(self, photo, who="ana"):
        return self.client(who).get(f"/photos/{photo.pk}/candidates/").json()

    def history(self, photo, who="ada"):
        return html.unescape(self.client(who).get(f"/photos/{photo.pk}/history/").text)

    def purge(self):
        self.activation.refresh_from_db()
        lifecycle.close(self.activation, self.ada)
        lifecycle.purge(self.activation, self.ada)

    def url(self, tail="", api=False):
        prefix = "/api/v1" if api else ""
        return f"{prefix}/activations/{self.activation.pk}/{tail}"


@pytest.fixture
def at_once():
    """Runs each function in a thread, all released together, and gives their results."""
    from concurrent.futures import ThreadPoolExecutor
    from threading import Barrier

    def run(*functions):
        barrier = Barrier(len(functions))

        def call(function):
            barrier.wait()
            try:
                return function()
            finally:
                connections.close_all()

        with ThreadPoolExecutor(len(functions)) as pool:
            return list(pool.map(call, functions))

    return run


@pytest.fixture
def town_app(app, town_gallery):
    app.edit(gallery=str(town_gallery.store.folder))
    return app


class ScriptedGallery:
    """Stands in for a gallery round HERE, and gives the candidates that the test has chosen."""

    gazetteer, has_imagery = None, True

    def __init__(self):
        self.answer, self.second_answer = (Verdict.REVIEW, HERE), (Verdict.LIKELY, HERE)
        self.radius_m = 20
        self.areas, self.is_missing, self.during_second_look = [], False, lambda: None

    def open(self, folder):
        if self.is_missing:
            raise GalleryError(f"{folder.name} is not a gallery.")
        return self

    def locate(self, photo, *, caption, area, top, thorough=False):
        if not len(self.coverage(area).cells):
            raise GalleryError("The gallery has no imagery in that area: choose a wider one.")
        self.areas.append(area)
        if thorough:
            self.during_second_look()
        verdict, *positions = self.second_answer if thorough else self.answer
        chance = {Verdict.LIKELY: 0.9, Verdict.REVIEW: 0.4, Verdict.NO_MATCH: 0.05}[verdict]
        found = [
            Candidate(rank, position, chance / rank, verdict, radius_m=self.radius_m)
            for rank, position in enumerate(positions, start=1)
        ]
        notes = ["The photo matched mirrored."] if thorough else []
        return Result("photo", found, thorough=thorough, notes=notes)

    def coverage(self, area, most_cells=None):
        is_covered = area is None or area.shape.distance(Point(HERE.lon, HERE.lat)) < 0.5
        empty = {"type": "FeatureCollection", "features": []}
        return SimpleNamespace(cells=[HERE] if is_covered else [], geojson=lambda: empty)

    def nearest(self, position, kind, within=50):
        return within > 1000 and position.distance_to(HERE) < within

    def changed(self):
        return False


@pytest.fixture
def gallery(app, monkeypatch):
    """Gives the activation a scripted gallery, which needs no model."""
    scripted = ScriptedGallery()
    monkeypatch.setattr("crossfix.web.activations.galleries._open", scripted.open)
    app.edit(gallery="scripted")
    return scripted


@pytest.fixture
def second_look(app, settings):
    settings.CROSSFIX = settings.CROSSFIX.model_copy(update={"second_look": True})


@pytest.fixture
def fake_judge(monkeypatch, settings, app):
    """Sets a judge that agrees with everything, in words that are not to be read as HTML."""
    import crossfix
    from crossfix.reasoning.indicators import load_indicators
    from crossfix.reasoning.judge import Finding, Opinion

    class Judge:
        model = identity = "agreeable"
        prompt_version, indicators, jobs = "1", load_indicators(), 1

        def ask(self, case):
            findings = (
                Finding(indicator, 2, True, "<b>alike</b>", 2) for indicator in self.indicators
            )
            return Opinion(self.model, self.prompt_version, tuple(findings), belief=1)

    settings.CROSSFIX = settings.CROSSFIX.model_copy(update={"judge": "agreeable"})
    monkeypatch.setattr(crossfix, "open_judge", lambda *_, **__: Judge(), raising=False)
