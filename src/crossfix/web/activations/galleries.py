"""Open an activation's gallery, and say what keeps it or the models from working."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from django.conf import settings

from crossfix import RIGHT_WITHIN, Area, CrossfixError, Gallery, GalleryError, ImageryType, Position
from crossfix.web.models import Activation, Outage

IMAGERY_TYPES: tuple[ImageryType, ...] = "street", "aerial"

_FAR_FROM_GALLERY = 25_000  # metres, which is more than a town's width


def open_gallery(name: str) -> Gallery:
    """Return a gallery, kept open until it is rebuilt. A name can start at the data folder."""
    if not name:
        raise GalleryError("This activation has no gallery: an admin can set one.")
    folder = settings.CROSSFIX.folder / name
    gallery = _open(folder)
    with suppress(GalleryError):  # if it has vanished, opening it again gives the clearer message
        if not gallery.changed():
            return gallery
    _open.cache_clear()
    return _open(folder)


def is_available(name: str) -> bool:
    try:
        open_gallery(name)
    except CrossfixError:
        return False
    return True


@lru_cache(maxsize=4)
def _open(folder: Path) -> Gallery:
    return Gallery.open(folder)


def with_map(name: str) -> Gallery | None:
    """Return a gallery if it can be opened and has a map."""
    with suppress(CrossfixError):
        if (gallery := open_gallery(name)).gazetteer:
            return gallery
    return None


def problems(activation: Activation) -> list[str]:
    """Return a sentence for each thing that keeps new photos from being triaged or searched."""
    if activation.closed:
        return []
    outages = Outage.objects.order_by("-service")
    if not settings.CROSSFIX.second_look:
        outages = outages.exclude(service=Outage.Service.SECOND_LOOK)
    found = [f"{Outage.Service(outage.service).label} {outage.cause}" for outage in outages]
    try:
        if not _has_imagery(open_gallery(activation.gallery), activation.area):
            raise GalleryError(
                "The gallery has no imagery in the area: an admin can change either."
            )
    except CrossfixError as error:
        found.insert(0, f"Nothing is searched, so photos are located by hand. {error}")
    return found


@lru_cache(maxsize=16)
def _has_imagery(gallery: Gallery, area: Area | None) -> bool:
    return area is None or not gallery.has_imagery or len(gallery.coverage(area).cells) > 0


def doubt_about(activation: Activation, position: Position) -> str:
    """Return why a position is unlikely to belong to the activation, or "" if it may well."""
    if area := activation.area:
        return "" if area.contains(position.lat, position.lon) else "Outside the activation’s area"
    try:
        gallery = open_gallery(activation.gallery)
    except CrossfixError:
        return ""
    if not gallery.has_imagery:
        return ""
    for within in RIGHT_WITHIN, _FAR_FROM_GALLERY:  # the narrow search is much the quicker
        if any(gallery.nearest(position, imagery, within) for imagery in IMAGERY_TYPES):
            return ""
    return f"Over {_FAR_FROM_GALLERY // 1000} km from any of the gallery’s imagery"
