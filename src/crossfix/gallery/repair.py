"""Find what is damaged in a gallery, so that a build can make it again."""

from collections.abc import Collection, Iterable

from crossfix.errors import GalleryError
from crossfix.gallery.ground import Ground
from crossfix.gallery.index import GROUND
from crossfix.gallery.store import Reference, Store
from crossfix.gallery.vectors import Vectors
from crossfix.work import log, parallel_map

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_LOST_SECTOR = bytes(512)  # no JPEG that a gallery writes holds so many zeros in a row


def discard_damage(store: Store, keys: Collection[str]) -> bool:
    """Delete damaged copies and features, and tell whether the index must be written again."""
    store.delete_withdrawn_files()

    def discard_if_damaged(key: str) -> bool:
        path = store.image_path(key)
        if path.exists() and _is_whole_jpeg(path.read_bytes()):
            return False
        path.unlink(missing_ok=True)
        return True

    if lost := sum(parallel_map(discard_if_damaged, list(keys), "Checking copies")):
        log.warning("Copies of images that are missing or damaged: %d.", lost)
    if is_damaged := store.drop_damaged_features() > 0 or not _index_is_whole(store):
        log.warning("The index of %s is missing or damaged: making it again.", store.folder)
    return is_damaged


def require_copies(store: Store, references: Iterable[Reference]) -> None:
    """Raise `GalleryError` if an image has lost its copy, and name the first few that have."""
    lost = [image.source for image in references if not store.image_path(image.key).exists()]
    if lost:
        raise GalleryError(
            f"{store.folder} has lost its copies of {len(lost):,} images, such as "
            f"{', '.join(lost[:5])}: build it again from their source, or withdraw them with "
            "'crossfix gallery remove'."
        )


def _is_whole_jpeg(data: bytes) -> bool:
    return data.startswith(_JPEG_START) and data.endswith(_JPEG_END) and _LOST_SECTOR not in data


def _index_is_whole(store: Store) -> bool:
    try:
        for saved in filter(None, store.bundles("street", "aerial")):
            Vectors(store, saved, check_all=True)
        if ground := Ground.of(store, *store.bundles(GROUND)):
            _ = ground.codes
    except GalleryError:
        return False
    return True
