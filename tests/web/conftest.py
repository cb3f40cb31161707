"""The app on both databases. Tests commit for real, so that threads see each other's changes."""

import io
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from django.conf import settings as django_settings
from django.core.management import call_command
from django.db import connections
from django.test import Client
from PIL import Image

from crossfix.geo import Position
from crossfix.web import folder
from crossfix.web import settings as web_settings
from crossfix.web.options import Options

# Models cannot be imported before this. Each test then gets a data folder of its own.
with tempfile.TemporaryDirectory() as scratch:
    folder.claim(Path(scratch), demo=False)
    web_settings.configure(Options(folder=Path(scratch)))
django_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

from crossfix.web.activations import lifecycle  # noqa: E402
from crossfix.web.jobs import runner as jobs  # noqa: E402
from crossfix.web.jobs.inference import Machine  # noqa: E402
from crossfix.web.models import Role, User  # noqa: E402
from crossfix.web.workflow import decisions as workflow  # noqa: E402
from crossfix.web.workflow import intake, queue  # noqa: E402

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
    settings.CROSSFIX = Options(folder=tmp_path / "data")
    folder.claim(settings.CROSSFIX.folder, demo=False)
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
        self.machine = Machine(self.triage)

    def jpeg(self, **options):
        """A new picture of noise each time."""
        pixels = np.random.default_rng(next(self._seeds)).integers(0, 256, (24, 32, 3), np.uint8)
        picture = Image.fromarray(pixels).resize((160, 120), Image.Resampling.BICUBIC)
        picture.save(file := io.BytesIO(), "JPEG", **options)
        return file.getvalue()

    def client(self, name=None, **options):
        client = Client(**options)
        if name:
            client.force_login(getattr(self, name), "django.contrib.auth.backends.ModelBackend")
        return client

    def edit(self, **fields):
        self.activation.refresh_from_db()
        lifecycle.edit(self.activation, self.ada, **fields)

    def work(self):
        jobs.run_all(self.machine)

    def upload(self, content=None, **about):
        return intake.receive(self.activation, self.ana, content or self.jpeg(), "a.jpg", **about)[
            0
        ]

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
        workflow.submit(photo, self.ana, position, **{"precision": "Street"} | labels)
        return photo

    def approved(self, content=None, position=HERE, **labels):
        workflow.approve(photo := self.submitted(content, position, **labels), self.ada, position)
        return photo

    def act(self, who, action, photo, **data):
        """What the workspace sends, with the version that `photo` has."""
        data = {"version": photo.version} | data
        headers = {"Accept": "application/json"}
        return self.client(who).post(f"/photos/{photo.pk}/{action}/", data, headers=headers)

    def url(self, tail="", api=False):
        return f"{'/api/v1' * api}/activations/{self.activation.pk}/{tail}"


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
            findings = (Finding(one, 2, True, "<b>alike</b>", 2) for one in self.indicators)
            return Opinion(self.model, self.prompt_version, tuple(findings), belief=1)

    settings.CROSSFIX = settings.CROSSFIX.model_copy(update={"judge": "agreeable"})
    monkeypatch.setattr(crossfix, "open_judge", lambda *_, **__: Judge(), raising=False)
