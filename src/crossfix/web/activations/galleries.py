"""The galleries of activations, kept open until they are rebuilt."""

from functools import lru_cache
from pathlib import Path

from django.conf import settings

from crossfix.api.gallery import Gallery
from crossfix.gallery.store import DATABASE


def open_gallery(name: str) -> Gallery:
    """A relative name starts from the data folder."""
    folder = settings.CROSSFIX.folder / name
    database = folder / DATABASE
    return _open(folder, database.stat().st_mtime_ns if database.is_file() else 0)


@lru_cache(maxsize=4)
def _open(folder: Path, changed: int) -> Gallery:
    return Gallery.open(folder)
