"""The page on which a photo is located, labelled and vetted, and what it asks the server."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string

from crossfix.errors import GalleryError
from crossfix.gallery.imagery import VIEW_FOV
from crossfix.gallery.store import ImageryType as Imagery
from crossfix.web import forms
from crossfix.web.accounts.access import Request
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, Job, Photo, Role
from crossfix.web.pages import find_photo, map_setup
from crossfix.web.publishing.downloads import may_see, source_link
from crossfix.web.workflow import decisions as workflow
from crossfix.web.workflow.changes import Kind, allowed

_HISTORY = 50
_IMAGERY: tuple[Imagery, ...] = "street", "aerial"


def photo_page(request: Request, pk: int) -> HttpResponse:
    photo = find_photo(pk)
    is_admin, camera = request.user.role == Role.ADMIN, photo.camera_position
    can = {kind.value: is_admin and allowed(photo, kind) for kind in workflow.FOR_ADMINS}
    can["taken"] = allowed(photo, Kind.TAKEN) and not photo.is_held
    can["submitted"] = allowed(photo, Kind.SUBMITTED) and photo.holder_id == request.user.pk
    context = {
        "activation": photo.activation,
        "photo": photo,
        "can": can,
        "visible": may_see(request, photo),
        "source": source_link(request, photo),
        "position": forms.position_text(photo.position),
        "lane": forms.cleaned(forms.Listing(request.GET))["lane"],
        "events": photo.events.select_related("actor").order_by("-pk")[:_HISTORY],
        "workflow": workflow,
        "setup": {
            "map": map_setup(request, photo.activation, None),
            "search": _search(photo),
            "camera": asdict(camera) if camera else None,
            "blurs": photo.blurs,
            "fov": VIEW_FOV,
        },
    }
    return render(request, "workspace.html", context)


def latest_search(request: Request, pk: int) -> HttpResponse:
    return JsonResponse(_search(find_photo(pk)))


def spot(request: Request, pk: int) -> HttpResponse:
    """A typed or dragged position, with the gallery's imagery that is nearest to it."""
    activation = get_object_or_404(Activation, pk=pk)
    position = forms.cleaned(forms.Spot(request.GET))["position"]
    area = activation.area
    answer = asdict(position) | {
        "usng": position.usng,
        "outside": bool(area and not area.contains(position.lat, position.lon)),
    }
    with suppress(GalleryError):  # the pin needs no gallery, and the map says what is wrong
        for kind in _IMAGERY if activation.gallery else ():
            gallery = open_gallery(activation.gallery)
            image = candidates.stored_image(gallery.nearest(position, kind), gallery)
            answer[kind] = candidates.shown_image(image, activation)
    return JsonResponse(answer)


def _search(photo: Photo) -> dict[str, Any]:
    """The latest candidates. A search that failed leaves the earlier ones in view."""
    waiting = set(photo.jobs.values_list("kind", flat=True))  # first, or an answer could be missed
    searches = photo.searches.order_by("-pk")
    last = searches.first()
    found = searches.filter(problem="").first() if last and last.problem else last
    return {
        "id": found and found.pk,
        "searching": bool(waiting & {Job.Kind.SEARCH_AREA, Job.Kind.TRIAGE}),
        "judging": Job.Kind.JUDGE in waiting and bool(settings.CROSSFIX.judge),
        "problem": last.problem if last else "",
        "area": found and found.area,
        "candidates": candidates.shown(found, photo.activation) if found else [],
        "evidence": [_evidence(one) for one in found.candidates] if found else [],
    }


def _evidence(candidate: dict[str, Any]) -> str:
    if not (opinion := candidate["opinion"]):
        return ""
    return render_to_string("opinion.html", {"candidate": candidate, "opinion": opinion})
