"""Twenty users on a real `crossfix serve`, with few and with many synthetic records.

    python benchmarks/web_load.py [--records 300 30000] [--users 20] [--seconds 30]

Users read and write without pausing, while the worker has a backlog. Each run ends with kill -9 in
the middle of a bulk upload, and then everything that was acknowledged is looked for.
"""

import argparse
import hashlib
import itertools
import multiprocessing
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from crossfix import Gallery, fema
from crossfix.demo.dataset import write_town

A, API = "/activations/1", "/api/v1/activations/1"
CSRF = "c" * 32
BACKLOG = 60  # photos that wait for the worker at the start, besides those that users upload
SERIAL = itertools.count()


def new_photo(town):
    content = random.choice(sorted((town / "photos").iterdir())).read_bytes()
    return content + b"%d %d" % (os.getpid(), next(SERIAL))


def seed(data, town, records, users):
    """Copies of one located photo, 70% of them approved. Gives each user's session and token."""
    from crossfix.web import server
    from crossfix.web.options import Options

    server._prepare(Options(folder=data))
    server._migrate()
    from django.test import Client

    from crossfix.web.accounts import people
    from crossfix.web.activations import lifecycle
    from crossfix.web.jobs import runner
    from crossfix.web.jobs.inference import InferenceService
    from crossfix.web.models import Activation, Event, Lane, Photo, Role, Search
    from crossfix.web.publishing import pictures
    from crossfix.web.workflow import intake

    admins = [people.add(None, f"user{at}", Role.ADMIN) for at in range(users)]
    activation = lifecycle.activate(admins[0], incident="Load", gallery=str(town / "gallery"))
    first = intake.receive(activation, admins[0], new_photo(town), "a.jpg").photo
    (service := InferenceService()).load_triage()
    runner.run_all(service, runner.URGENT)
    search, rng, now = first.searches.get(), random.Random(0), datetime.now(UTC)
    fingerprint = Photo.objects.get().fingerprint
    photos = Photo.objects.bulk_create(
        Photo(
            activation=activation, uploader=admins[0], digest=f"{at:064x}", revision=at + 9,
            state=rng.choices(["approved", "open", "submitted"], [7, 2, 1])[0],
            lane=rng.choice(Lane.values), rank=rng.randrange(16), precision="Street",
            lat=rng.gauss(27, 0.05), lon=rng.gauss(-85, 0.05), origin="model",
            taken=now - timedelta(hours=rng.uniform(0, 200)), fingerprint=fingerprint,
            lifeline=rng.choice(list(fema.LIFELINES)), damage=rng.choice(fema.DAMAGE),
        )
        for at in range(records)
    )  # fmt: skip
    Activation.objects.update(revision=records + 9)
    waiting = [photo for photo in photos if photo.state != "approved"]
    Search.objects.bulk_create(
        (Search(photo=photo, crop=search.crop, candidates=search.candidates) for photo in waiting),
        500,
    )
    Event.objects.bulk_create(
        Event(kind="uploaded", activation=activation, photo=p) for p in photos
    )
    pictures.path(photos[0], "small").parent.mkdir(exist_ok=True)
    for photo in photos:
        os.link(pictures.path(first, "small"), pictures.path(photo, "small"))
    for _ in range(BACKLOG):
        intake.receive(activation, admins[0], new_photo(town), "a.jpg")
    keys = []
    for person in admins:
        (client := Client()).force_login(person, "django.contrib.auth.backends.ModelBackend")
        keys.append((client.cookies["sessionid"].value, people.new_token(person, "load")))
    return keys


@contextmanager
def serving(data):
    command = [sys.executable, "-m", "crossfix", "serve", data, "--port", "0"]
    command.append("--no-second-look")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stdout.readline())[0]
        finally:
            server.kill()


class Run:
    def __init__(self, town):
        self.town, self.times, self.errors = town, defaultdict(list), []
        self.uploads, self.decisions, self.conflicts = {}, [], 0

    def call(self, web, name, target, **sent):
        began = time.perf_counter()
        answer = web.request("POST" if sent else "GET", target, **sent)
        self.times[name].append(time.perf_counter() - began)
        self.conflicts += answer.status_code == 409
        if answer.status_code >= 400 and answer.status_code != 409:
            self.errors.append(f"{answer.status_code} {target}")
        return answer

    def upload(self, web):
        content = new_photo(self.town)
        answer = self.call(web, "upload", f"{API}/photos", files={"file": content})
        if answer.is_success:
            self.uploads[answer.json()["id"]] = hashlib.sha256(content).hexdigest()

    def decide(self, web, address, action, event):
        page = self.call(web, "workspace", address).text
        version = re.search(r'name="version" value="(\d+)"', page)[1]
        form = {"version": version, "position": "27, -85", "precision": "Street"}
        if self.call(web, action, f"{address}{action}/", data=form).status_code == 200:
            self.decisions.append((int(address.split("/")[2]), event))

    def work(self, web, until):
        while time.monotonic() < until:
            self.call(web, "home", "/")
            self.call(web, "dashboard", f"{A}/")
            self.call(web, "dashboard, filtered", f"{A}/?lifeline=Energy&hours=72")
            self.call(web, "map", f"{A}/clusters/?box=-85.3,26.8,-84.7,27.2")
            self.call(web, "queue", f"{A}/queue/")
            self.call(web, "demobilize", f"{A}/demobilize/")
            self.call(web, "API list", f"{API}/photos?after=100")
            self.upload(web)
            following = self.call(web, "next photo", f"{A}/next/", data={"lane": ""})
            if (address := following.headers["Location"]).startswith("/photos/"):
                self.call(web, "thumbnail", f"{address}small.jpg")
                self.decide(web, address, "submit", "submitted")
            listed = re.findall(r'id="open-(\d+)"', self.call(web, "review", f"{A}/review/").text)
            if listed:
                self.decide(web, f"/photos/{random.choice(listed)}/", "approve", "approved")

    def upload_until_killed(self, web):
        with suppress(httpx.TransportError):
            while True:
                self.upload(web)


def client(address, session, token):
    headers = {"Authorization": f"Bearer {token}", "X-CSRFToken": CSRF}
    cookies = {"sessionid": session, "csrftoken": CSRF}
    return httpx.Client(
        base_url=address, headers=headers, cookies=cookies, timeout=60, trust_env=False
    )


def ask(data, query):
    with closing(sqlite3.connect(data / "crossfix.sqlite")) as database:
        return database.execute(query).fetchall()


def measure(data, town, records, users, seconds):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        keys = apart.submit(seed, data, town, records, users).result()
    run = Run(town)
    with ThreadPoolExecutor(users) as pool, serving(data) as address:
        webs = [client(address, *key) for key in keys]
        webs[0].get(f"{A}/")
        while ask(data, "SELECT count(*) FROM web_job")[0][0] == BACKLOG:
            time.sleep(0.2)  # until the worker has its models
        until = time.monotonic() + seconds
        list(pool.map(lambda web: run.work(web, until), webs))
        medians = {name: 1000 * statistics.median(times) for name, times in run.times.items()}
        requests, before = sum(map(len, run.times.values())), len(run.uploads)
        for web in webs[:4]:
            pool.submit(run.upload_until_killed, web)
        while len(run.uploads) < before + 20 and not run.errors:
            time.sleep(0.01)
    backlog = ask(data, "SELECT count(*) FROM web_job")[0][0]
    with serving(data) as address:
        web = client(address, *keys[0])
        lost = sum(
            hashlib.sha256(web.get(f"/photos/{pk}/original").content).hexdigest() != digest
            for pk, digest in run.uploads.items()
        )
    events = ask(
        data, "SELECT photo_id, kind FROM web_event WHERE kind IN ('submitted','approved')"
    )
    lost += len(set(run.decisions) - set(events))
    print(
        f"{records:,} records: {requests:,} requests, {len(run.errors)} errors, "
        f"{len(run.uploads) + len(run.decisions):,} writes acknowledged, {lost} lost, "
        f"{len(events) - len(set(events))} applied twice, {run.conflicts} refused as conflicts, "
        f"{backlog} jobs still waiting",
        *run.errors[:5],
        sep="\n",
    )
    return medians


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs=2, default=[300, 30_000])
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=30)
    given = parser.parse_args()
    os.environ.pop("CROSSFIX_DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        write_town(town := Path(scratch, "town"), places=8)
        Gallery.build(town / "gallery", street=town / "street.csv")
        few, many = (
            measure(Path(scratch, f"data{at}"), town, records, given.users, given.seconds)
            for at, records in enumerate(given.records)
        )
    print(f"\n{'Median, ms':22}{given.records[0]:>9,}{given.records[1]:>9,}{'ratio':>7}")
    for name in (name for name in few if name in many):
        print(f"{name:22}{few[name]:9.0f}{many[name]:9.0f}{many[name] / few[name]:7.2f}")


if __name__ == "__main__":
    main()
