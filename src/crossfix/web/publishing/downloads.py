"""The views that send images, the feed and the exports."""

import hashlib
import io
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
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Role, Search
from crossfix.web.pages import find_photo, site_url
from crossfix.web.publishing import exports, pictures, records

_MEDIA_TYPES = {
    "geojson": "application/geo+json",
    "csv": "text/csv; charset=utf-8",
    "gpkg": "application/geopackage+sqlite3",
    "kml": "application/vnd.google-earth.kml+xml",
}


def picture(request: HttpRequest, pk: int, size: str) -> HttpResponseBase:
    """Send a photo with its blurs. Browsers must not keep it, because Back would reuse it."""
    photo = access.published_photo(request, pk)
    if not (size in pictures.SIDES and access.may_see_image(request, photo)):
        raise Http404
    _existing(pictures.path(photo, size))
    headers = {"Cache-Control": "private, no-cache, no-store"}
    return HttpResponse(pictures.shown(photo, size), "image/jpeg", headers=headers)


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
    file = _existing(open_gallery(name).image_path(key[:64]))
    return FileResponse(file.open("rb"), headers={"Cache-Control": "private, max-age=86400"})


def aerial_view(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Draw the gallery's imagery as the camera of a search's candidate from the air saw it."""
    search = get_object_or_404(Search, pk=pk)
    ranked = {str(stored["rank"]): stored for stored in search.candidates if "footprint" in stored}
    if not (stored := ranked.get(request.GET.get("rank", ""))):
        raise Http404
    views = open_gallery(search.photo.activation.gallery).aerial_views(candidates.from_air(stored))
    if not (view := dict(zip("01", views, strict=False)).get(request.GET.get("view", ""))):
        raise Http404
    view.image.save(file := io.BytesIO(), "JPEG", quality=85)
    headers = {"Content-Type": "image/jpeg", "Cache-Control": "private, max-age=3600"}
    return HttpResponse(file.getvalue(), headers=headers)


def feed(request: HttpRequest, pk: int) -> HttpResponseBase:
    """Send the live GeoJSON. Some maps cannot send a header, so the address may hold a token."""
    if "token" in request.GET:
        access.sign_in_with_token(request, request.GET["token"])
        if access.role_of(request) != Role.VIEWER:
            raise PermissionDenied("Addresses get logged: put only a viewer's token in one.")
    activation = access.viewable(request, pk)
    state = f"{activation.key} {activation.version} {activation.revision}"
    etag = f'"{hashlib.sha256(state.encode()).hexdigest()[:32]}"'
    response = get_conditional_response(request, etag=etag) or HttpResponse(
        records.geojson(activation, site_url(request)), _MEDIA_TYPES["geojson"]
    )
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    response["Access-Control-Allow-Origin"] = "*"  # which browsers never combine with cookies
    return response


def export(request: HttpRequest, pk: int, extension: str) -> HttpResponseBase:
    activation = access.viewable(request, pk)
    if extension not in _MEDIA_TYPES:
        raise Http404
    if extension == "geojson":
        content = records.geojson(activation, site_url(request))
    else:
        content = exports.table(activation, site_url(request), extension)
    response = HttpResponse(content, _MEDIA_TYPES[extension])
    return _as_download(response, activation, f"records.{extension}")


def archive(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = HttpResponse(exports.archive(activation), "application/vnd.apache.parquet")
    return _as_download(response, activation, "archive.parquet")


def triplets(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = StreamingHttpResponse(exports.triplets(activation), "application/zip")
    return _as_download(response, activation, "triplets.zip")


def history(request: HttpRequest, pk: int) -> HttpResponseBase:
    activation = get_object_or_404(Activation, pk=pk)
    response = HttpResponse(exports.history(activation), _MEDIA_TYPES["csv"])
    return _as_download(response, activation, "history.csv")


def _as_download(response: HttpResponseBase, activation: Activation, name: str) -> HttpResponseBase:
    name = f"{slugify(activation.incident) or 'activation'}-{name}"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def _existing(file: Path) -> Path:
    if not file.is_file():
        raise Http404
    return file
