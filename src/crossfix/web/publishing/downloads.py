"""Pictures, the feed and the exports."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from django.core.exceptions import PermissionDenied
from django.http import (
    FileResponse,
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    StreamingHttpResponse,
)
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from crossfix.web.accounts import access
from crossfix.web.accounts.access import ANYONE, role_of, viewable
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.models import Activation, Photo, Role, State
from crossfix.web.pages import find_photo, site
from crossfix.web.publishing import exports, pictures, records

_TYPES = {
    "geojson": "application/geo+json",
    "csv": "text/csv; charset=utf-8",
    "gpkg": "application/geopackage+sqlite3",
    "kml": "application/vnd.google-earth.kml+xml",
}


def published(request: HttpRequest, pk: int) -> Photo:
    """Strangers cannot tell a photo that is not published from one that does not exist."""
    photo = Photo.objects.select_related("activation").filter(pk=pk).first()
    is_public = photo and photo.activation.public and photo.state == State.APPROVED
    access.require(request, ANYONE if is_public else Role.VIEWER)
    if photo is None:
        raise Http404
    return photo


def may_see(request: HttpRequest, photo: Photo) -> bool:
    """A withheld image is for admins, and for volunteers while it has to be located."""
    if photo.is_shown or photo.activation.purged:
        return photo.is_shown
    is_for_volunteers = not photo.withheld or photo.state == State.OPEN
    return role_of(request) >= (Role.VOLUNTEER if is_for_volunteers else Role.ADMIN)


def source_link(request: HttpRequest, photo: Photo) -> str:
    """It leads to what an admin has hidden, so volunteers get it only to locate the photo."""
    is_needed = role_of(request) == Role.ADMIN or photo.state == State.OPEN
    return photo.source if is_needed else photo.public_source


def picture(request: HttpRequest, pk: int, size: str) -> HttpResponseBase:
    photo = published(request, pk)
    if not (size in pictures.SIDES and may_see(request, photo)):
        raise Http404
    _existing(pictures.path(photo, size))
    state = photo.key, photo.blurs
    return _if_changed(request, state, lambda: pictures.shown(photo, size), "image/jpeg")


def original(request: HttpRequest, pk: int) -> HttpResponseBase:
    photo = find_photo(pk)
    return FileResponse(
        _existing(pictures.path(photo, pictures.ORIGINAL)).open("rb"),
        as_attachment=True,
        filename=photo.file_name,
        content_type="application/octet-stream",
    )


def gallery_image(request: HttpRequest, pk: int, key: str) -> HttpResponseBase:
    if not (name := get_object_or_404(Activation, pk=pk).gallery):
        raise Http404
    file = _existing(open_gallery(name).store.image_path(key[:64]))
    return FileResponse(file.open("rb"), headers={"Cache-Control": "private, max-age=86400"})


def feed(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Some maps cannot send a header, so a viewer's token may stand in the address."""
    if "token" in request.GET:
        access.sign_in_with(request, request.GET["token"])
        if role_of(request) != Role.VIEWER:
            raise PermissionDenied("Addresses get logged: put only a viewer's token in one.")
    activation = viewable(request, pk)
    state = activation.key, activation.version, activation.revision
    response = _if_changed(
        request, state, lambda: records.geojson(activation, site(request)), _TYPES["geojson"]
    )
    response["Access-Control-Allow-Origin"] = "*"  # which browsers never combine with cookies
    return response


def export(request: HttpRequest, pk: int, extension: str) -> HttpResponseBase:
    activation = viewable(request, pk)
    if extension not in _TYPES:
        raise Http404
    if extension == "geojson":
        content = records.geojson(activation, site(request))
    else:
        content = exports.table(activation, site(request), extension)
    return _download(HttpResponse(content, _TYPES[extension]), activation, f"records.{extension}")


def archive(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = HttpResponse(exports.archive(activation), "application/vnd.apache.parquet")
    return _download(response, activation, "archive.parquet")


def triplets(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = StreamingHttpResponse(exports.triplets(activation), "application/zip")
    return _download(response, activation, "triplets.zip")


def history(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = HttpResponse(exports.history(activation), _TYPES["csv"])
    return _download(response, activation, "history.csv")


def _if_changed(
    request: HttpRequest, state: object, content: Callable[[], bytes], kind: str
) -> HttpResponseBase:
    """Browsers must ask before each reuse, so a new blur or a withdrawal holds at once."""
    tag = f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:32]}"'
    response = get_conditional_response(request, etag=tag) or HttpResponse(content(), kind)
    response["ETag"], response["Cache-Control"] = tag, "private, no-cache"
    return response


def _download(response: HttpResponseBase, activation: Activation, name: str) -> HttpResponseBase:
    name = f"{slugify(activation.incident) or 'activation'}-{name}"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def _existing(file: Path) -> Path:
    if not file.is_file():
        raise Http404
    return file
