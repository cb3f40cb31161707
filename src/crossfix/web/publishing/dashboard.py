"""The map, its charts and the pages of records. They show approved records, and may be public."""

import io
import json
import math
import time
from functools import lru_cache
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from crossfix import Gallery, GalleryError, fema
from crossfix.geo.area import Box
from crossfix.web.accounts.access import published_photo, viewable
from crossfix.web.activations.galleries import open_gallery, with_map
from crossfix.web.forms import ParsedField, area_of, cleaned, one_of, parse_view
from crossfix.web.models import LIFELINES, Activation, Photo, State
from crossfix.web.pages import map_setup, site_url
from crossfix.web.publishing import summaries
from crossfix.web.publishing.summaries import Rows

_CARDS = 8  # records in one list
_COVERAGE_CELLS = 1500
_WHOLE_GALLERY = 20  # degrees: a wider view gets the coverage of the whole gallery
_NARROWEST_VIEW = 0.004  # degrees: closer views all get the finest cells


class _FilterForm(forms.Form):
    lifeline = one_of(LIFELINES)
    damage = one_of(fema.DAMAGE)
    hours = forms.IntegerField(required=False, min_value=1, max_value=10**6)
    box = ParsedField(parse_view, required=False)
    start = forms.IntegerField(required=False, min_value=0, max_value=2**31)


class _ViewForm(forms.Form):
    box = ParsedField(parse_view)


def dashboard(request: HttpRequest, pk: int) -> HttpResponse:
    activation = viewable(request, pk)
    filters, approved = cleaned(_FilterForm(request.GET)), _approved(activation)
    rows = _filtered(approved, filters)
    context = {
        "activation": activation,
        "filters": filters,
        "total": len(approved),
        "count": len(rows),
        # Each chart ignores its own filter, so that the other choices stay in view.
        "lifelines": _filtered(approved, filters | {"lifeline": ""}).counts("lifeline"),
        "damage": _filtered(approved, filters | {"damage": ""}).counts("damage"),
        "timeline": summaries.timeline(rows),
        "photos": _newest(rows),
        "map": map_setup(request, activation, summaries.extent(approved)),
        "site": site_url(request),
    }
    return render(request, "situation.html", context)


def clusters(request: HttpRequest, pk: int) -> HttpResponse:
    approved = _approved(viewable(request, pk))
    rows = _filtered(approved, cleaned(_FilterForm(request.GET)) | {"box": None})
    view = cleaned(_ViewForm(request.GET))["box"]
    return JsonResponse({"clusters": summaries.clusters(rows, view)})


def cards(request: HttpRequest, pk: int) -> HttpResponse:
    """List a cluster's records for its popup, a few at a time."""
    approved = _approved(viewable(request, pk))
    filters = cleaned(_FilterForm(request.GET))
    rows = _filtered(approved, filters)
    last_page = max(len(rows) - 1, 0) // _CARDS * _CARDS
    start = min(filters["start"] or 0, last_page)
    context = {"photos": _newest(rows, start), "count": len(rows), "start": start, "step": _CARDS}
    return render(request, "cards.html", context)


def record(request: HttpRequest, pk: int) -> HttpResponse:
    photo = published_photo(request, pk)
    if photo.state != State.APPROVED:
        raise Http404
    setup = map_setup(request, photo.activation, None) | {"pin": [photo.lat, photo.lon]}
    context = {"activation": photo.activation, "photo": photo, "map": setup}
    return render(request, "record.html", context)


def outline(request: HttpRequest, pk: int) -> HttpResponse:
    return HttpResponse(viewable(request, pk).outline or "null", "application/geo+json")


def coverage(request: HttpRequest, pk: int) -> HttpResponse:
    if not (name := viewable(request, pk).gallery):
        raise Http404
    view = cleaned(_FilterForm(request.GET))["box"]
    return HttpResponse(_coverage(open_gallery(name), _snapped(view)), "application/geo+json")


@lru_cache(maxsize=64)
def _coverage(gallery: Gallery, box: Box | None) -> str:
    area = area_of(box) if box else None
    return json.dumps(gallery.coverage(area, most_cells=_COVERAGE_CELLS).geojson())


def map_tile(request: HttpRequest, pk: int, z: int, x: int, y: int) -> HttpResponse:
    if not (gallery := with_map(viewable(request, pk).gallery)):
        raise Http404
    try:
        tile = _map_tile(gallery, z, x, y)
    except GalleryError:
        raise Http404 from None
    return HttpResponse(tile, "image/png", headers={"Cache-Control": "private, max-age=600"})


@lru_cache(maxsize=256)
def _map_tile(gallery: Gallery, zoom: int, column: int, row: int) -> bytes:
    gallery.map_tile(zoom, column, row).save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _snapped(view: Box | None) -> Box | None:
    """Widen a view to a grid, so that nearby views share one cached answer."""
    if view is None:
        return None
    span = max(view.east - view.west, view.north - view.south, _NARROWEST_VIEW)
    if span > _WHOLE_GALLERY:
        return None
    step = 2.0 ** math.floor(math.log2(span / 2))
    west, south, east, north = (edge // step * step for edge in view)
    return Box(west, south, east + step, north + step)


def _approved(activation: Activation) -> Rows:
    return summaries.rows_of(activation).where(state=State.APPROVED)


def _filtered(rows: Rows, filters: dict[str, Any]) -> Rows:
    rows = rows.where(**{name: filters[name] for name in ("lifeline", "damage") if filters[name]})
    if filters["hours"]:
        rows = rows.among(rows.columns["time"] >= time.time() - 3600 * filters["hours"])
    return summaries.inside(rows, filters["box"]) if filters["box"] else rows


def _newest(rows: Rows, start: int = 0) -> list[Photo]:
    ids = summaries.newest(rows, start, start + _CARDS)
    photos = Photo.objects.in_bulk(ids)
    return [photos[pk] for pk in ids if photos[pk].state == State.APPROVED]
