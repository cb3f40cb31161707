"""Read what crossfix stores as plain values, through public interfaces only.

make.py runs these functions on the release and records the results. The tests run them again on
today's code and compare.
"""

import csv
import hashlib
import io
import json

import numpy as np
import pandas as pd

from crossfix import Position
from crossfix.archive.store import read_archive

PASSWORD = "synthetic-password"
TOKEN = "cfx_synthetic-token"

_INFO = (
    "recipe", "model", "revision", "training", "street_images", "views", "aerial_tiles", "oldest",
    "newest", "radius_m",
)  # fmt: skip
_IMAGE = "lat", "lon", "heading", "source", "credit", "licence", "date"


def gallery_contents(gallery, tables):
    """Describe a gallery, and its image at each row of `tables`, which maps kinds to CSV files."""
    info, images = gallery.info(), []
    for kind, table in tables.items():
        for row in pd.read_csv(table).itertuples():
            image = gallery.nearest(Position(lat=row.lat, lon=row.lon), kind)
            picture = gallery.picture(image)
            images.append(
                {name: getattr(image, name) for name in _IMAGE}
                | {"panorama": gallery.is_panorama(image), "size": list(picture.size)}
                | {"colour": np.asarray(picture).mean(axis=(0, 1)).round().tolist()}
            )
    described = {name: str(getattr(info, name)) for name in _INFO}
    return described | {"credits": sorted(info.credits), "images": images}


def best_place(gallery, photo):
    """Give the first candidate's position and images. Confidences may be fitted anew."""
    best = gallery.locate(photo).best
    return {
        "position": {"lat": best.position.lat, "lon": best.position.lon},
        "street": best.reference and best.reference.source,
        "yaw": best.yaw,
        "aerial": best.aerial and best.aerial.source,
    }


def archive_records(path):
    return json.loads(read_archive(path).to_json(orient="records"))


def sign_in(client, name):
    client.get("/login/")
    form = {"username": name, "password": PASSWORD}
    client.post("/login/", data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    return client


def web_contents(client, activation, photos):
    """Fetch an activation and the given photos with the HTTP client of a signed-in admin."""

    def get(address):
        return client.get(address).raise_for_status()

    def rows(name):
        text = get(f"/api/v1/activations/{activation}/{name}").content.decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text)))

    def original(photo):
        answer = client.get(f"/photos/{photo}/original")
        return hashlib.sha256(answer.content).hexdigest() if answer.is_success else None

    listed = get("/api/v1/activations").json()["activations"]
    records = rows("records.csv")
    for record in records:  # its links hold the server's address, which changes
        record |= {name: bool(record[name]) for name in ("image", "page")}
    return {
        "activation": next(entry for entry in listed if entry["id"] == activation),
        "photos": [get(f"/api/v1/photos/{photo}").json() for photo in photos],
        "originals": [original(photo) for photo in photos],
        "records": records,
        "history": [row | {"details": json.loads(row["details"])} for row in rows("history.csv")],
    }
