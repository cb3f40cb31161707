"""Files that leave the app: approved records, and after an activation its archive and triplets."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from django.conf import settings

import crossfix
from crossfix.api.gallery import Gallery
from crossfix.errors import ArchiveError, GalleryError
from crossfix.gallery.store import ImageryType, Reference
from crossfix.tables import write_table
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Photo, State
from crossfix.web.publishing import ledger, pictures, records, summaries
from crossfix.web.workflow import decisions as workflow

_STATUS = {State.APPROVED: "approved", State.REJECTED: "rejected"}
_FOR_TRAINING = ("Exact", "Street")
_LABELS = ("incident", "hazard", "lifeline", "damage", "precision", "tags")


def table(activation: Activation, site: str, extension: str) -> bytes:
    features = json.loads(records.geojson(activation, site))["features"]
    rows = [feature["properties"] for feature in features]
    return _file(pd.DataFrame(rows, columns=list(records.COLUMNS)), extension)


def archive(activation: Activation) -> bytes:
    """Every photo that has a position, for `crossfix report`. It holds no free text."""
    rows = []
    for photo in activation.photos.exclude(lat=None).order_by("pk").iterator():
        row = records.record(photo, "")
        rows.append(
            {name: row[name] for name in ("id", "lat", "lon", *_LABELS)}
            | {"date": row["time"], "status": _STATUS.get(State(photo.state), "pending")}
            | {"removal_reason": photo.note.split(":")[0] * (photo.state == State.REJECTED)}
        )
    if not rows:
        raise ArchiveError("No photo has a position yet, so there is nothing to archive.")
    with _scratch() as folder:
        write_table(pd.DataFrame(rows), source := folder / f"activation-{activation.pk}.csv")
        crossfix.import_archive(source, output := folder / "archive.parquet")
        return output.read_bytes()


def history(activation: Activation) -> bytes:
    """Who did what. It names volunteers, so it is for admins."""
    events = activation.events.order_by("pk")
    columns = "at", "actor__username", "kind", "photo", "details"
    rows = [
        (records.iso(at), actor or "", kind, photo or "", json.dumps(details, ensure_ascii=False))
        for at, actor, kind, photo, details in events.values_list(*columns).iterator()
    ]
    return _file(pd.DataFrame(rows, columns=["time", "actor", "kind", "photo", "details"]), "csv")


def triplets(activation: Activation) -> Iterator[bytes]:
    """A ZIP file for `crossfix train`, made as it is sent."""
    if not activation.gallery:
        raise GalleryError("Triplets need street or aerial imagery: give the activation a gallery.")
    return _zipped(_triplet_files(activation, open_gallery(activation.gallery)))


def _triplet_files(activation: Activation, gallery: Gallery) -> Iterator[tuple[str, bytes]]:
    photos = activation.photos.filter(
        state=State.APPROVED, withheld=False, precision__in=_FOR_TRAINING
    ).exclude(repost_of__activation=activation, repost_of__state=State.APPROVED)
    rows, sent = [], set()
    for photo in photos.order_by("pk").iterator():
        if not (images := _imagery(photo, gallery)):
            continue
        record = records.record(photo, "")
        row = {name: record[name] for name in ("id", "lat", "lon", *_LABELS, "position_from")}
        row |= {"photo": f"photos/{row['id']}.jpg", "year": photo.time.year, "street": ""}
        yield row["photo"], pictures.shown(photo, "large")
        for kind, image in images.items():
            row[kind] = name = f"{kind}/{image.key}.jpg"
            row |= {f"{kind}_{one}": getattr(image, one) for one in ("source", "credit", "licence")}
            row |= {"heading": image.heading} if kind == "street" else {}
            if name not in sent:
                sent.add(name)
                yield name, gallery.store.image_path(image.key).read_bytes()
        rows.append(row)
    frame = pd.DataFrame(rows, columns=None if rows else ["id", "photo", "street", "lat", "lon"])
    yield "triplets.csv", _file(frame, "csv")
    accepted = summaries.acceptance(ledger.rows_of(activation))
    yield "first-candidate.csv", _file(pd.DataFrame(accepted), "csv")


def _imagery(photo: Photo, gallery: Gallery) -> dict[ImageryType, Reference]:
    """The accepted candidate's images where the gallery still has them, or else the nearest."""
    assert photo.position
    accepted = workflow.accepted_candidate(photo, photo.position) or {}
    fields: dict[ImageryType, str] = {"street": "reference", "aerial": "aerial"}
    images = {}
    for kind, field in fields.items():
        image = candidates.restored_image(accepted.get(field))
        if not (image and gallery.store.image_path(image.key).exists()):
            image = gallery.nearest(photo.position, kind)
        if image:
            images[kind] = image
    return images


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)

    def take(self) -> bytes:
        data, self.written = bytes(self.written), bytearray()
        return data


def _zipped(files: Iterator[tuple[str, bytes]]) -> Iterator[bytes]:
    with zipfile.ZipFile(pipe := _Pipe(), "w") as bundle:
        for name, content in files:
            bundle.writestr(name, content)
            yield pipe.take()
    yield pipe.take()


def _file(frame: pd.DataFrame, extension: str) -> bytes:
    with _scratch() as folder:
        write_table(frame, path := folder / f"records.{extension}", formats=[f".{extension}"])
        return path.read_bytes()


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix=".export", dir=settings.CROSSFIX.folder) as name:
        yield Path(name)
