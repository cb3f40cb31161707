"""The page on which a photo is located, labelled and vetted, and the data that it asks for."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string

from crossfix import RIGHT_WITHIN, VIEW_FOV, CrossfixError, Position
from crossfix.web.accounts.access import Request, may_see_image, may_see_source
from crossfix.web.activations.galleries import IMAGERY_TYPES, doubt_about, open_gallery
from crossfix.web.forms import cleaned
from crossfix.web.jobs import candidates
from crossfix.web.models import Activation, EventType, JobType, Lane, Photo, Role, State
from crossfix.web.pages import find_photo, map_setup
from crossfix.web.workflow import decisions, forms
from crossfix.web.workflow.changes import allowed, describe, last_step
from crossfix.web.workflow.history import history

_FOR_ADMINS = (
    EventType.APPROVED, EventType.RETURNED, EventType.REJECTED, EventType.REOPENED,
    EventType.REDACTED,
)  # fmt: skip


def photo_page(request: Request, pk: int) -> HttpResponse:
    photo, user = find_photo(pk), request.user
    values, draft = decisions.form_values(photo), decisions.draft_for(photo, user)
    if not may_see_source(request, photo):
        values["source"] = ""
    noted = EventType.HELP_ASKED, EventType.RETURNED, EventType.SET_ASIDE, EventType.REJECTED
    notes = photo.events.filter(kind__in=noted, details__note=photo.note).order_by("pk")
    submissions = photo.events.filter(kind=EventType.SUBMITTED).count()
    camera = photo.camera_position
    context = {
        "activation": photo.activation,
        "photo": photo,
        "can": _permissions(request, photo),
        "visible": may_see_image(request, photo),
        "values": values,
        "draft": draft,
        "note_event": notes.last() if photo.note else None,
        "copies": photo.copies(),
        "lane": cleaned(forms.ListForm(request.GET))["lane"],
        "decisions": decisions,
        "setup": {
            "map": map_setup(request, photo.activation, None),
            "status": _status(request, photo),
            "draft": draft.values if draft else {},
            "isOwnDraft": bool(draft and draft.author == user),
            "colleaguesDraft": draft.pk if draft and draft.author != user else None,
            # The browser keeps unsent changes under this name, which is new after each submission.
            "draftKey": f"draft {user.pk} {photo.key} {photo.state} {submissions}",
            "camera": asdict(camera) if camera else None,
            "fov": VIEW_FOV,
            "rightWithin": RIGHT_WITHIN,
        },
    }
    return render(request, "workspace.html", context)


def status(request: Request, pk: int) -> HttpResponse:
    return JsonResponse(_status(request, find_photo(pk)))


def history_part(request: Request, pk: int) -> HttpResponse:
    photo = find_photo(pk)
    entries = history(photo, with_links=may_see_source(request, photo))
    return render(request, "history.html", {"entries": entries})


def spot(request: Request, pk: int) -> HttpResponse:
    """Read a typed or dragged position, and give the gallery's imagery that is nearest to it."""
    activation = get_object_or_404(Activation, pk=pk)
    position = cleaned(forms.PositionForm(request.GET))["position"]
    doubt = doubt_about(activation, position)
    answer = asdict(position) | {
        "usng": position.usng,
        "outside": doubt,
        "swapped": _swapped(activation, position) if doubt else None,
    }
    with suppress(CrossfixError):  # the pin needs no gallery, and the page says what is wrong
        gallery = open_gallery(activation.gallery)
        for imagery in IMAGERY_TYPES:
            image = candidates.store_image(gallery.nearest(position, imagery), gallery)
            answer[imagery] = candidates.image_for_page(image, activation)
    return JsonResponse(answer)


def _swapped(activation: Activation, position: Position) -> dict[str, float] | None:
    """Return the position with latitude and longitude exchanged, if that fits the activation."""
    if abs(position.lon) > 90:
        return None
    swapped = Position(lat=position.lon, lon=position.lat)
    return None if doubt_about(activation, swapped) else asdict(swapped)


def _permissions(request: Request, photo: Photo) -> dict[str, bool]:
    """Return which changes the page offers, under the names of their events."""
    user, is_admin = request.user, request.user.role == Role.ADMIN
    can = {kind.value: is_admin and allowed(photo, kind) for kind in _FOR_ADMINS}
    can["edited"] = decisions.can_edit(photo, user)
    can["submitted"] = can["edited"] and photo.state == State.OPEN
    can["taken"] = allowed(photo, EventType.TAKEN) and not (photo.is_held or can["submitted"])
    can["withdrawn"] = allowed(photo, EventType.WITHDRAWN) and photo.sent_by_id == user.pk
    can["regrouped"] = is_admin or can["edited"]
    return can


def _status(request: Request, photo: Photo) -> dict[str, Any]:
    """Return all that can change while the page is open: the photo, its image and its search."""
    is_open = photo.state == State.OPEN
    return _search_status(photo) | {
        "version": photo.version,
        "lastStep": describe(last_step(photo), request.user),
        "lane": {"name": photo.lane, "label": Lane(photo.lane).label} if is_open else None,
        "image": {
            "url": photo.image_url("large") if may_see_image(request, photo) else "",
            "key": photo.redaction_key,
            "blurs": photo.blurs,
            "withheld": photo.withheld,
            "graphic": photo.graphic,
        },
    }


def _search_status(photo: Photo) -> dict[str, Any]:
    # The jobs are read first. Otherwise one could finish in between, and its answer be missed.
    due = photo.jobs.filter(not_before=None) if not photo.activation.closed else []
    jobs = {job.kind for job in due}
    search, latest = photo.current_search(), photo.searches.only("problem").order_by("pk").last()
    is_searching = JobType.SEARCH_AREA in jobs or JobType.TRIAGE in jobs
    if latest is None:
        problem = "" if is_searching else "Nothing was searched."
    else:
        problem = f"Nothing was searched. {latest.problem}" if latest.problem else ""
    found = search.candidates if search else []
    return {
        "id": search.pk if search else None,
        "searching": is_searching,
        "secondLook": JobType.SECOND_LOOK in jobs and settings.CROSSFIX.second_look,
        "judging": JobType.JUDGE in jobs and bool(settings.CROSSFIX.judge),
        "problem": problem,
        "area": search.area if search else None,
        "notes": search.notes if search else [],
        "thorough": bool(search and search.thorough),
        "candidates": candidates.for_page(search, photo.activation) if search else [],
        "evidence": [_evidence(candidate) for candidate in found],
    }


def _evidence(candidate: candidates.StoredCandidate) -> str:
    if not (opinion := candidate["opinion"]):
        return ""
    return render_to_string("opinion.html", {"candidate": candidate, "opinion": opinion})
