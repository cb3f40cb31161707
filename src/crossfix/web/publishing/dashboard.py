"""The map and dashboard. They show approved records only, and may be public."""

import json
import math
import time
from functools import lru_cache
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from crossfix.api.gallery import Gallery
from crossfix.geo.area import Box
from crossfix.web import forms
from crossfix.web.accounts.access import viewable
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.models import Photo, State
from crossfix.web.pages import map_setup, site
from crossfix.web.publishing import ledger, summaries
from crossfix.web.publishing.downloads import published
from crossfix.web.publishing.ledger import Rows

_CARDS = 8
_COVERAGE_CELLS = 1500
_WHOLE_GALLERY = 20  # degrees: a wider view gets the coverage of all of it


def dashboard(request: HttpRequest, pk: int) -> HttpResponse:
    activation = viewable(request, pk)
    asked = forms.cleaned(forms.Filters(request.GET))
    approved = ledger.rows_of(activation).where(state=State.APPROVED)
    rows = _chosen(approved, asked)
    context = {
        "activation": activation,
        "asked": asked,
        "total": len(approved),
        "count": len(rows),
        # Each chart ignores its own filter, so that the other choices stay in view.
        "lifelines": _chosen(approved, asked | {"lifeline": ""}).counts("lifeline"),
        "damage": _chosen(approved, asked | {"damage": ""}).counts("damage"),
        "timeline": summaries.timeline(rows),
        "photos": _latest(rows),
        "map": map_setup(request, activation, summaries.extent(approved)),
        "site": site(request),
    }
    return render(request, "situation.html", context)


def clusters(request: HttpRequest, pk: int) -> HttpResponse:
    rows = ledger.rows_of(viewable(request, pk)).where(state=State.APPROVED)
    rows = _chosen(rows, forms.cleaned(forms.Filters(request.GET)) | {"box": None})
    view = forms.cleaned(forms.View(request.GET))["box"]
    return JsonResponse({"clusters": summaries.clusters(rows, view)})


def cards(request: HttpRequest, pk: int) -> HttpResponse:
    activation = viewable(request, pk)
    rows = ledger.rows_of(activation).where(state=State.APPROVED)
    rows = _chosen(rows, forms.cleaned(forms.Filters(request.GET)))
    return render(request, "cards.html", {"photos": _latest(rows), "count": len(rows)})


def record(request: HttpRequest, pk: int) -> HttpResponse:
    photo = published(request, pk)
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
    view = forms.cleaned(forms.Filters(request.GET))["box"]
    return HttpResponse(_coverage(open_gallery(name), _snapped(view)), "application/geo+json")


@lru_cache(maxsize=64)
def _coverage(gallery: Gallery, box: Box | None) -> str:
    area = forms.area_of(box) if box else None
    return json.dumps(gallery.coverage(area, most_cells=_COVERAGE_CELLS).geojson())


def _snapped(view: Box | None) -> Box | None:
    """Widened to a grid, so that nearby views share one answer."""
    span = max(view.east - view.west, view.north - view.south, 0.004) if view else math.inf
    if view is None or span > _WHOLE_GALLERY:
        return None
    step = 2.0 ** math.floor(math.log2(span / 2))
    west, south, east, north = (edge // step * step for edge in view)
    return Box(west, south, east + step, north + step)


def _chosen(rows: Rows, asked: dict[str, Any]) -> Rows:
    rows = rows.where(**{name: asked[name] for name in ("lifeline", "damage") if asked[name]})
    if asked["hours"]:
        rows = rows.among(rows.columns["time"] >= time.time() - 3600 * asked["hours"])
    return summaries.inside(rows, asked["box"]) if asked["box"] else rows


def _latest(rows: Rows) -> list[Photo]:
    found = Photo.objects.in_bulk(ids := summaries.latest(rows, _CARDS))
    return [found[pk] for pk in ids if found[pk].state == State.APPROVED]
