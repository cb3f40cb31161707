"""The web data folder of release f7db190, served by today's command."""

import io
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

WAITING_PHOTO = 11  # a repost of photo 1, whose job the release had not run yet


@pytest.fixture(scope="module")
def address(tmp_path_factory, tiny_siglip):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(Path(__file__).with_name("stored.tar.xz"), folder, filter="data")
    shutil.copytree(folder / "default", folder / "web/gallery")
    # A folder with the triage model's name is used instead of the hub's model.
    shutil.copytree(tiny_siglip, folder / "google/siglip2-base-patch16-224")
    command = [sys.executable, "-m", "crossfix", "serve", "web", "--port", "0", "--no-second-look"]
    environment = os.environ | {"CROSSFIX_DATABASE_URL": ""}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture
def connect(address):
    clients = []

    def new_client(**options):
        clients.append(httpx.Client(base_url=address, trust_env=False, timeout=120, **options))
        return clients[-1]

    yield new_client
    for client in clients:
        client.close()


@pytest.fixture
def sign_in(connect, contents):
    return lambda name: contents.sign_in(connect(), name)


@pytest.fixture
def admin(sign_in):
    return sign_in("ada")


def test_an_api_token_still_works(connect, contents):
    for token, status in (contents.TOKEN, 200), (f"{contents.TOKEN}x", 401):
        client = connect(headers={"Authorization": f"Bearer {token}"})
        assert client.get("/api/v1/activations/1/history.csv").status_code == status


def test_every_photo_record_and_history_entry_is_kept(admin, recorded, contents, known_parts):
    for expected in recorded["web"]["activations"]:
        photos = [photo["id"] for photo in expected["photos"]]
        found = contents.web_contents(admin, expected["activation"]["id"], photos)
        later_events = found["history"][len(expected["history"]) :]
        assert {event["photo"] for event in later_events} <= {str(WAITING_PHOTO)}
        del found["history"][len(expected["history"]) :]
        assert known_parts(found, expected) == expected


def test_people_keep_their_passwords_and_roles(sign_in, recorded):
    needs = {
        "viewer": "activations",
        "volunteer": "activations/1/photos",
        "admin": "activations/1/history.csv",
    }
    for name, role in recorded["web"]["people"].items():
        client = sign_in(name)
        allowed = [level for level in needs if client.get(f"/api/v1/{needs[level]}").is_success]
        assert ["switched off", *allowed][-1] == role, name


def test_the_pages_answer(sign_in, recorded):
    client = sign_in("ada")
    pages = ["/", "/account/", "/records/1/", *(f"/photos/{photo}/" for photo in range(1, 11))]
    for page in "", "queue/", "review/", "settings/", "demobilize/":
        pages += [f"/activations/1/{page}", f"/activations/2/{page}"]
    pages += [f"/photos/{photo}/candidates/" for photo in range(1, 9)]
    pages += ["/api/v1/activations/1/archive.parquet", "/api/v1/activations/1/triplets.zip"]
    assert [page for page in pages if not client.get(page, follow_redirects=True).is_success] == []
    people = client.get("/people/").text
    assert all(name in people for name in recorded["web"]["people"])


def test_what_was_blurred_withheld_or_purged_stays_so(connect, admin):
    public = connect()
    shown = [photo for photo in range(1, 11) if public.get(f"/photos/{photo}/large.jpg").is_success]
    assert shown == [1, 2]
    assert admin.get("/photos/9/large.jpg").is_success
    assert admin.get("/photos/10/large.jpg").status_code == 404

    def detail(answer, columns):
        pixels = np.asarray(Image.open(io.BytesIO(answer.content)).convert("L"), float)
        return np.abs(np.diff(pixels[35:95, columns])).mean()

    published, original = public.get("/photos/2/large.jpg"), admin.get("/photos/2/original")
    blurred, clear = slice(5, 90), slice(110, 190)
    assert detail(published, blurred) < 0.3 * detail(original, blurred)
    assert detail(published, clear) > 0.8 * detail(original, clear)


def test_a_waiting_job_is_run_with_the_old_fingerprints_and_gallery(admin):
    deadline = time.monotonic() + 300
    while (photo := admin.get(f"/api/v1/photos/{WAITING_PHOTO}").json())["state"] == "processing":
        assert time.monotonic() < deadline
        time.sleep(0.5)
    assert photo["repost_of"] == 1
    assert photo["candidates"][0]["street"]["source"] == "photo-1.jpg"
