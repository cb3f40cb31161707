"""Write stored.tar.xz, recorded.json and interface.json with release f7db190 and synthetic data.

    git worktree add ../release f7db190
    PYTHONPATH=../release/src python tests/release/make.py ../release

It uses that release's internals, so it does not run on later code. The files that it wrote are a
promise to users: when a test of them fails, mend the product and leave them as they are.
"""

import inspect
import json
import os
import re
import runpy
import shutil
import sys
import tarfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx
import numpy as np
import pandas as pd
from contents import (
    PASSWORD,
    TOKEN,
    archive_records,
    best_place,
    gallery_contents,
    sign_in,
    web_contents,
)
from PIL import Image

import crossfix
from crossfix import Gallery, Position
from crossfix.demo.dataset import ORIGIN, write_town
from crossfix.gallery import codebook
from crossfix.geo import offset
from crossfix.images.panorama import perspective
from crossfix.tables import write_table
from crossfix.training import networks
from crossfix.training.settings import PRESETS
from crossfix.triage import Assessment
from crossfix.triage.fingerprint import fingerprint, read_photo
from crossfix.triage.prompts import Kind

HERE = Path(__file__).resolve().parent
PLACES = 16
EXPORT = """\
ParentGlobalId,X,Y,CreationDate,Incident,Vetted,Precise_Location,Community_Lifelines,damage_score,photo_categories,image
synthetic-1,-81.4,28.5,2022-09-29T14:05:00,Synthetic_Hurricane,1,Exact_Location,Transportation,3,"Highway_Road,Debris",../pictures/photo-1.jpg
synthetic-2,29.85,-95.45,2017-08-27T09:00:00,Synthetic_Flood,1,Street_Level,Energy,1,Electricity,
synthetic-3,-66.04,18.23,2020-01-07T12:00:00,Synthetic_Earthquake,2,City_Level,Health_Medical,0,,
synthetic-4,-121.7,39.75,2018-11-09T18:30:00,Synthetic_Wildfire_Cañón,,,,,,
synthetic-5,-81.4,28.5,2022-09-29T14:05:00,Synthetic_Hurricane,1,Exact_Location,Transportation,3,Debris,../pictures/photo-1.jpg
007,-100.3,25.7,,Synthetic_Tornado,1,County_Level,Other,4,,
"""


class FixedTriage:
    """Makes real fingerprints and fixed suggestions, which spares a 1.5 GB model."""

    identity = "fixed"

    def __init__(self, *_):
        pass

    def assess(self, photo):
        labels = {"hazard": "Flood", "lifeline": "Transportation", "damage": "Minor"}
        return Assessment(
            relevant=0.9, kind=Kind.PHOTO, fingerprint=fingerprint(read_photo(photo)), **labels
        )


def write_pictures(town):
    """Shrink the town's pictures, and lay its places out in pairs that lie 200 m apart."""
    write_town(town, places=PLACES, seed=3)
    Path("pictures").mkdir()
    for place in range(PLACES):
        for name, folder, side in ("photo", "photos", 192), ("tile", "aerial", 96):
            picture = Image.open(town / folder / f"{place:04}.jpg")
            picture.thumbnail((side, side))
            picture.save(f"pictures/{name}-{place}.jpg", quality=80)
    panorama = Image.open(town / "street/0000.jpg")
    panorama.resize((640, 320)).save("pictures/panorama.jpg", quality=70)
    perspective(panorama, yaw=90, fov=70, size=(224, 168)).save("pictures/view.jpg")
    for place in 1, 2, PLACES - 1:
        whole = Image.open(f"pictures/photo-{place}.jpg")
        whole.crop((8, 6, 186, 140)).save(f"pictures/repost-{place}.jpg", quality=70)

    places = np.arange(PLACES)
    lat, lon = offset(*ORIGIN, 200 * (places // 2), 30 * (places % 2))
    rows = pd.DataFrame({"lat": lat.round(7), "lon": lon.round(7), "licence": "CC0"})
    street = rows.assign(
        image=[f"photo-{place}.jpg" for place in places],
        heading=20 * places,
        credit=["Synthetic town", "Zoë’s synthetic camera"] * (PLACES // 2),
        date=[f"{2010 + place}-05-01" for place in places],
    )
    street.loc[0, "image"] = "panorama.jpg"
    aerial = rows.assign(image=[f"tile-{place}.jpg" for place in places], credit="Synthetic air")
    triplets = rows[["lat", "lon"]].assign(
        id=places,
        photo=[f"photo-{place}.jpg" for place in places],
        street=[f"photo-{place}.jpg" for place in places],
        aerial=aerial["image"],
        split=["train"] * 12 + ["val"] * 4,
    )
    tables = {
        "street": street[:4],
        "aerial": aerial[:5],  # the last tile has no street image
        "flat": street[1:-1],
        "sparse-aerial": aerial[:-2:2],
        "more": street[-1:],
        "triplets": triplets,
    }
    for name, table in tables.items():
        table.assign(source=table.get("image")).to_csv(f"pictures/{name}.csv", index=False)


def record_gallery(name, street, aerial, photos):
    gallery, tables = Gallery.open(name), {"street": street, "aerial": aerial}
    return {
        "tables": tables,
        "contents": gallery_contents(gallery, tables),
        "places": {photo: best_place(gallery, photo) for photo in photos},
    }


def write_galleries():
    imagery = {"street": "pictures/street.csv", "aerial": "pictures/aerial.csv"}
    flat = {"street": "pictures/flat.csv", "aerial": "pictures/sparse-aerial.csv"}
    Gallery.build("default", **imagery)
    Gallery.build("paper", **imagery, recipe="paper")
    outcomes = iter(np.arange(20) < hits for hits in (0, 12))  # a clear win, so that it is kept
    with (
        patch("crossfix.training.adapt._FEWEST_IMAGES", 12),
        patch("crossfix.training.adapt._hits", lambda *_: next(outcomes)),
    ):
        assert Gallery.build("adapted", **flat).adapt().kept
    reposts = ["pictures/repost-1.jpg", "pictures/repost-2.jpg"]
    return {
        "default": record_gallery("default", **imagery, photos=[*reposts, "pictures/view.jpg"]),
        "paper": record_gallery("paper", **imagery, photos=reposts[1:]),
        "adapted": record_gallery("adapted", **flat, photos=reposts),
    }


def coarse(function):
    """Make a function round its array to five significant bits, so that it compresses well."""

    def rounded(*arguments):
        fraction, exponent = np.frexp(function(*arguments))
        return np.ldexp((fraction * 32).round() / 32, exponent)

    return rounded


def write_model(scratch):
    """Its aerial head learns the training pairs by heart, which shows whether it is in use."""
    faster = {key: replace(preset, aerial_rate=0.01) for key, preset in PRESETS.items()}
    with patch.dict(PRESETS, faster):
        crossfix.train("pictures/triplets.csv", "model", epochs=80, batch=12)
    Path("model/loss.png").unlink()  # Nothing reads it, and it is large.
    photos = [f"pictures/photo-{place}.jpg" for place in range(4)]
    trained, untrained = (
        Gallery.build(scratch / f"with-{model}", aerial="pictures/aerial.csv", model=model)
        for model in ("model", None)
    )
    places = {photo: best_place(trained, photo) for photo in photos}
    tiles = [place["aerial"] for place in places.values()]
    assert tiles == [f"tile-{place}.jpg" for place in range(4)], tiles
    assert places != {photo: best_place(untrained, photo) for photo in photos}
    return {"training": trained.info().training, "places": places}


def write_archives():
    Path("archives").mkdir()
    Path("archives/export.csv").write_text(EXPORT, encoding="utf-8")
    names = [f"archives/archive.{suffix}" for suffix in ("parquet", "csv", "geojson", "gpkg")]
    for name in names:
        crossfix.import_archive("archives/export.csv", name)
    return {name: archive_records(name) for name in names}


def write_triage_files():
    photos = [f"pictures/photo-{place}.jpg" for place in range(1, 4)]
    with patch("crossfix.api.triage.Triage", FixedTriage):
        table = crossfix.triage_photos(photos)
    names = [f"triage.{suffix}" for suffix in ("csv", "json", "parquet")]
    for name in names:
        write_table(table, Path(name))
    return {"files": names, "photos": photos}


def write_web_folder():
    from django.core.management import call_command
    from django.core.wsgi import get_wsgi_application
    from django.db import connection

    from crossfix.web import folder, settings
    from crossfix.web.options import Options

    with patch("secrets.token_urlsafe", lambda _: "synthetic-key-that-guards-nothing"):
        folder.claim(data := Path("web").absolute(), demo=False)
    settings.configure(Options(folder=data))
    call_command("migrate", verbosity=0)
    shutil.copytree("default", data / "gallery")
    people = fill_web_database()
    client = httpx.Client(
        transport=httpx.WSGITransport(get_wsgi_application()), base_url="http://127.0.0.1"
    )
    sign_in(client, "ada")
    activations = [web_contents(client, 1, range(1, 9)), web_contents(client, 2, [9, 10])]
    assert all(activations[0]["originals"])
    connection.cursor().execute("DELETE FROM django_session")
    connection.cursor().execute("VACUUM")
    connection.close()
    shutil.rmtree(data / "gallery")  # the tests put the same one back
    return {"people": people, "activations": activations}


def fill_web_database():
    """Photos 1 to 8 are in an open activation, 9 and 10 in a purged one, and 11 awaits its job."""
    from crossfix.web.machine import Machine

    from crossfix.geo.area import Area
    from crossfix.web import accounts, forms, intake, jobs, lifecycle, queue, workflow
    from crossfix.web.models import Photo, Role

    roles = {"ada": "admin", "ana": "volunteer", "vera": "viewer", "otto": "volunteer"}
    ada, ana, _, otto = users = [
        accounts.add(None, name, Role[role.upper()]) for name, role in roles.items()
    ]
    for user in users:
        user.set_password(PASSWORD)
        user.save()
    accounts.set_access(ada, otto, Role.VOLUNTEER, is_active=False)
    with patch("secrets.token_urlsafe", lambda _: TOKEN.removeprefix("cfx_")):
        accounts.new_token(ada, "scripts")

    here = Position(lat=27.0003, lon=-85.0)
    area = forms.outline_of(Area.box(west=-85.01, south=26.99, east=-84.99, north=27.01))
    about = {"hazard": "Flood", "outline": area, "priorities": ["Energy"], "public": True}
    flood = lifecycle.activate(ada, incident="Synthetic Flood", gallery="gallery", **about)
    storm = lifecycle.activate(ada, incident="Synthetic Storm")

    def upload(activation, name, **details):
        intake.receive(activation, ana, Path("pictures", name).read_bytes(), name, **details)

    for number in range(1, 11):
        upload(
            flood if number < 9 else storm,
            f"photo-{number}.jpg",
            caption=f"Synthetic photo {number}, “Cañón” <street>",
            source=f"https://example.org/posts/{number}",
            taken=datetime(2024, 10, number, 12, tzinfo=UTC),
        )
    jobs.run_all(Machine(FixedTriage()))
    photos = {photo.pk: photo for photo in Photo.objects.all()}

    def taken(number):
        queue.take(photos[number], ana)
        return photos[number]

    labels = {"precision": "Street", "lifeline": "Energy", "damage": "Major", "tags": ["Debris"]}
    for number in 1, 2, 3, 4, 5, 9, 10:
        workflow.submit(taken(number), ana, here, **labels)
    for number in 1, 2, 3, 9:
        workflow.approve(photos[number], ada, here, damage="Minor")
    workflow.redact(photos[2], ada, blurs=[[0, 0.2, 0.5, 0.7]], withheld=False, graphic=False)
    workflow.redact(photos[3], ada, blurs=[], withheld=True, graphic=True)
    workflow.reject(photos[4], ada, "Inaccurate location", "The sign differs.")
    workflow.set_aside(taken(6), ana, workflow.NOT_LOCATABLE, "Only water.")
    workflow.ask_for_help(taken(7), ana, "Which corner?")
    lifecycle.close(storm, ada)
    lifecycle.purge(storm, ada)
    upload(flood, "repost-1.jpg")
    return roles | {"otto": "switched off"}


def documented_interface(release):
    """List the commands, options and Python names in the release's docs, but for `adapt`."""
    reference = runpy.run_path(release / "docs/reference.py")
    commands = {}
    for name, command in reference["commands"]().items():
        words = [word for option in command.params for word in option.opts + option.secondary_opts]
        commands[name.removeprefix("crossfix ")] = " ".join(w for w in words if w.startswith("-"))
    del commands["gallery adapt"]

    pages = [release / "README.md", *sorted(release.glob("docs/*.md"))]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    names = set(re.findall(r"`(crossfix(?:\.\w+){2,})", text))
    names |= {".".join(pair) for pair in re.findall(r"from (crossfix\S*) import (\w+)", text)}
    names |= {
        f"crossfix.geo.area.Area.{name}" for name in ("parse", "box", "around", "from_geojson")
    }
    names |= {f"crossfix.triage.reposts.Reposts.{name}" for name in ("add", "original_of")}
    names.add("crossfix.triage.Triage.assess")
    for section in (release / "docs/python.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        owner = f"crossfix.{section.split()[0]}"
        attributes = re.findall(r"`(\w+)`", "".join(re.findall("^Attributes: .*", section, re.M)))
        methods = re.findall(r"^- `(\w+)\(", section, re.M)
        names |= {owner, *(f"{owner}.{member}" for member in attributes + methods)}
    names.remove("crossfix.Gallery.adapt")
    return {"commands": commands, "python": {name: parameters(name) for name in sorted(names)}}


def parameters(name):
    """Give a function's named parameters, with a * before those that are keyword-only."""
    owner, _, member = name.rpartition(".")
    function = getattr(resolve_name(owner), member, None)
    if not inspect.isroutine(function):
        return ""
    return " ".join(
        f"*{parameter.name}" if parameter.kind == parameter.KEYWORD_ONLY else parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )


def main(release, scratch):
    os.environ["CROSSFIX_CACHE"] = str(scratch / "cache")
    (scratch / "stored").mkdir()
    os.chdir(scratch / "stored")
    write_pictures(scratch / "town")
    # Features and heads are narrower than usual, to keep the files small. Validation is replaced so
    # that the last epoch counts as the best and both heads are kept.
    with (
        patch.object(codebook, "rotated", coarse(codebook.rotated)),
        patch.object(networks, "_array", coarse(networks._array)),
        patch.object(codebook, "DIMENSIONS", 32),
        patch.object(networks, "_HEAD_WIDTH", 8),
        patch("crossfix.training.trainer.Trainer._validate", lambda self, _: len(self.history)),
    ):
        recorded = {"galleries": write_galleries(), "model": write_model(scratch)}
    recorded |= {"archives": write_archives(), "triage": write_triage_files()}
    recorded |= {"web": write_web_folder()}

    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as bundle:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            for private in scratch, Path.home(), release:
                assert f"{private}/".encode() not in path.read_bytes(), f"{path} names {private}"
            bundle.add(path)
    for name, values in ("recorded", recorded), ("interface", documented_interface(release)):
        text = json.dumps(values, indent=1, ensure_ascii=False)
        (HERE / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
