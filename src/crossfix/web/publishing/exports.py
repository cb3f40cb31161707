"""Write the files that leave the app: approved records, the archive, the history and triplets."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from django.conf import settings

import crossfix
from crossfix import ArchiveError, Gallery, GalleryError, ImageryType, Reference
from crossfix.tables import write_table
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Photo, State
from crossfix.web.publishing import pictures, records, summaries
from crossfix.web.workflow import decisions

_STATUS: dict[str, str] = {State.APPROVED: "approved", State.REJECTED: "rejected"}
_VETTING_ORDER: dict[str, int] = {State.APPROVED: 0, State.REJECTED: 2}  # others lie between
_PRECISE_ENOUGH = ("Exact", "Street")  # for training
_SHARED_COLUMNS = (
    "id",
    "lat",
    "lon",
    "incident",
    "hazard",
    "lifeline",
    "damage",
    "precision",
    "tags",
)


def table(activation: Activation, site: str, extension: str) -> bytes:
    """Return the approved records as a file of the format that the extension names."""
    features = json.loads(records.geojson(activation, site))["features"]
    rows = [feature["properties"] for feature in features]
    return _file(pd.DataFrame(rows, columns=list(records.COLUMNS)), extension)


def archive(activation: Activation) -> bytes:
    """Return every photo that has a position, for `crossfix report`. It holds no free text."""
    import geopandas as gpd

    photos = list(activation.photos.exclude(lat=None).defer("fingerprint").order_by("pk"))
    if not photos:
        raise ArchiveError("No photo has a position yet, so there is nothing to archive.")
    rows = pd.DataFrame(map(_archive_row, photos))
    originals, time_from = _original_ids(photos), rows.set_index("id")["time_from"]
    with _scratch_folder() as folder:
        source, output = folder / f"activation-{activation.pk}.csv", folder / "archive.parquet"
        write_table(rows, source)
        crossfix.import_archive(source, output)
        imported = gpd.read_parquet(output)
    imported["duplicate_of"] = [originals.get(record_id, "") for record_id in imported["id"]]
    imported["duplicate_by"] = ["image" if original else "" for original in imported.duplicate_of]
    imported["time_from"] = imported["id"].map(time_from)
    file = io.BytesIO()
    imported.to_parquet(file, index=False)
    return file.getvalue()


def _archive_row(photo: Photo) -> dict[str, Any]:
    record = records.record(photo, "")
    return {name: record[name] for name in (*_SHARED_COLUMNS, "time_from")} | {
        "date": record["time"],
        "status": _STATUS.get(photo.state, "pending"),
        "removal_reason": photo.note.split(":")[0] if photo.state == State.REJECTED else "",
    }


def _original_ids(photos: list[Photo]) -> dict[str, str]:
    """Return, for the record of each repost, the id of the record that it repeats.

    That is the original if it is an approved record of another activation, and otherwise the copy
    that stands for the picture here. A picture is thus counted once, and never left out.
    """
    chosen, originals = _one_per_picture(photos), {}
    for photo in photos:
        original = chosen[photo.repost_of_id or photo.pk]
        if photo.repost_of_id and original.repost_of_id:
            elsewhere = Photo.objects.filter(pk=photo.repost_of_id, state=State.APPROVED)
            original = elsewhere.first() or original
        if original != photo:
            originals[records.record_id(photo)] = records.record_id(original)
    return originals


def _one_per_picture(photos: Iterable[Photo]) -> dict[int, Photo]:
    """Choose the best vetted copy of each picture, and of those the original or the earliest."""

    def preference(photo: Photo) -> tuple[int, bool, int]:
        return _VETTING_ORDER.get(photo.state, 1), photo.repost_of_id is not None, photo.pk

    chosen: dict[int, Photo] = {}
    for photo in sorted(photos, key=preference):
        chosen.setdefault(photo.repost_of_id or photo.pk, photo)
    return chosen


def history(activation: Activation) -> bytes:
    """Return who did what, as CSV. It names volunteers, so it is for admins."""
    events = activation.events.order_by("pk")
    stored = events.values_list("at", "actor__username", "kind", "photo", "details", "before")
    rows = [
        (records.iso(at), actor or "", kind, photo or "", _json(details), _json(before))
        for at, actor, kind, photo, details, before in stored.iterator()
    ]
    columns = ["time", "actor", "kind", "photo", "details", "before"]
    return _file(pd.DataFrame(rows, columns=columns), "csv")


def triplets(activation: Activation) -> Iterator[bytes]:
    """Return a ZIP file for `crossfix train`, in pieces that are made as they are sent."""
    if not activation.gallery:
        raise GalleryError("Triplets need street or aerial imagery: give the activation a gallery.")
    return _zipped(_triplet_files(activation, open_gallery(activation.gallery)))


def _triplet_files(activation: Activation, gallery: Gallery) -> Iterator[tuple[str, bytes]]:
    usable = activation.photos.filter(
        state=State.APPROVED, withheld=False, precision__in=_PRECISE_ENOUGH
    )
    rows, written = [], set()
    for photo in _one_per_picture(usable.defer("fingerprint")).values():
        photo.refresh_from_db()  # a long download must not miss a blur that is made meanwhile
        if not (photo.is_shown and (images := _imagery(photo, gallery))):
            continue
        record = records.record(photo, "")
        row = {name: record[name] for name in (*_SHARED_COLUMNS, "position_from", "time_from")}
        row |= {"photo": f"photos/{row['id']}.jpg", "year": photo.time.year, "street": ""}
        yield row["photo"], pictures.shown(photo, "large")
        for imagery, image in images.items():
            row[imagery] = name = f"{imagery}/{image.key}.jpg"
            for term in "source", "credit", "licence":
                row[f"{imagery}_{term}"] = getattr(image, term)
            if imagery == "street":
                row["heading"] = image.heading
            if name not in written:
                written.add(name)
                yield name, gallery.image_path(image.key).read_bytes()
        rows.append(row)
    frame = pd.DataFrame(rows, columns=None if rows else ["id", "photo", "street", "lat", "lon"])
    yield "triplets.csv", _file(frame, "csv")
    accepted = summaries.acceptance(summaries.rows_of(activation))
    yield "first-candidate.csv", _file(pd.DataFrame(accepted), "csv")


def _imagery(photo: Photo, gallery: Gallery) -> dict[ImageryType, Reference]:
    """Return the accepted candidate's images if the gallery still has them, or else the nearest."""
    assert photo.position
    accepted = decisions.candidate_at(photo, photo.position) or {}
    fields: dict[ImageryType, str] = {"street": "reference", "aerial": "aerial"}
    images = {}
    for imagery, field in fields.items():
        stored = accepted.get(field)
        if stored and gallery.image_path(stored["key"]).exists():
            images[imagery] = candidates.reference_of(stored)
        elif nearest := gallery.nearest(photo.position, imagery):
            images[imagery] = nearest
    return images


class _Pipe(io.RawIOBase):
    """A file that cannot seek, from which a ZIP file's bytes are taken as they are written."""

    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)

    def take(self) -> bytes:
        data, self.written = bytes(self.written), bytearray()
        return data


def _zipped(files: Iterator[tuple[str, bytes]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as bundle:
        for name, content in files:
            bundle.writestr(name, content)
            yield pipe.take()
    yield pipe.take()


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, ensure_ascii=False)


def _file(frame: pd.DataFrame, extension: str) -> bytes:
    with _scratch_folder() as folder:
        path = folder / f"records.{extension}"
        write_table(frame, path, formats=[f".{extension}"])
        return path.read_bytes()


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Make a temporary folder inside the data folder, which only its owner can read."""
    with TemporaryDirectory(prefix=".export", dir=settings.CROSSFIX.folder) as name:
        yield Path(name)
