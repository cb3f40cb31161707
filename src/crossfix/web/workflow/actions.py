"""The workspace's actions. Each names the version that was on screen, and gets where to go next."""

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from crossfix.errors import ConflictError
from crossfix.web import forms
from crossfix.web.accounts.access import Request
from crossfix.web.forms import cleaned
from crossfix.web.models import Activation, Photo, State
from crossfix.web.pages import find_photo
from crossfix.web.workflow import decisions as workflow
from crossfix.web.workflow import queue
from crossfix.web.workflow.changes import conflict


def take_next(request: Request, pk: int) -> HttpResponse:
    return redirect(_next_open(request, get_object_or_404(Activation, pk=pk)))


def take(request: Request, pk: int) -> HttpResponse:
    queue.take(photo := find_photo(pk), request.user)
    return redirect(photo.get_absolute_url() + _lane_query(request))


def hold(request: Request, pk: int) -> HttpResponse:
    if not queue.renew(photo := find_photo(pk), request.user):
        raise conflict(photo)
    return JsonResponse({})


def search(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.search_area(photo, request.user, **cleaned(forms.Drawn(request.POST)))
    return JsonResponse({"version": photo.version})


def submit(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.submit(photo, request.user, **cleaned(forms.Record(request.POST)))
    return _onward(request, photo, "is submitted")


def skip(request: Request, pk: int) -> HttpResponse:
    workflow.skip(photo := _as_seen(request, pk), request.user)
    return _onward(request, photo, "is back in the queue")


def ask_for_help(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.ask_for_help(photo, request.user, **cleaned(forms.Remark(request.POST)))
    return _onward(request, photo, "waits for help")


def set_aside(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.set_aside(photo, request.user, **cleaned(forms.Aside(request.POST)))
    return _onward(request, photo, "is set aside")


def approve(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.approve(photo, request.user, **cleaned(forms.Record(request.POST)))
    return _next_to_vet(request, photo, State.SUBMITTED, "is approved")


def send_back(request: Request, pk: int) -> HttpResponse:
    state = (photo := _as_seen(request, pk)).state
    workflow.send_back(photo, request.user, **cleaned(forms.Remark(request.POST)))
    return _next_to_vet(request, photo, state, "is returned")


def reject(request: Request, pk: int) -> HttpResponse:
    state = (photo := _as_seen(request, pk)).state
    workflow.reject(photo, request.user, **cleaned(forms.Rejection(request.POST)))
    return _next_to_vet(request, photo, state, "is rejected")


def reopen(request: Request, pk: int) -> HttpResponse:
    workflow.reopen(photo := _as_seen(request, pk), request.user)
    return JsonResponse({"next": photo.get_absolute_url()})


def redact(request: Request, pk: int) -> HttpResponse:
    photo = _as_seen(request, pk)
    workflow.redact(photo, request.user, **cleaned(forms.Redaction(request.POST)))
    return JsonResponse({"version": photo.version})


def _as_seen(request: Request, pk: int) -> Photo:
    photo = find_photo(pk)
    if photo.version != cleaned(forms.Versioned(request.POST))["version"]:
        raise conflict(photo)
    return photo


def _onward(request: Request, photo: Photo, outcome: str) -> HttpResponse:
    _announce(request, photo, outcome)
    try:
        return JsonResponse({"next": _next_open(request, photo.activation)})
    except ConflictError:  # closed in this instant, after the change was saved
        return JsonResponse({"next": reverse("queue", args=[photo.activation_id])})


def _next_open(request: Request, activation: Activation) -> str:
    lane = cleaned(forms.Listing(request.POST))["lane"]
    if photo := queue.take_next(activation, request.user, lane):
        return photo.get_absolute_url() + _lane_query(request)
    messages.info(request, "Nothing more is waiting for you here.")
    return reverse("queue", args=[activation.pk])


def _next_to_vet(request: Request, photo: Photo, state: str, outcome: str) -> HttpResponse:
    _announce(request, photo, outcome)
    alike = photo.activation.photos.filter(state=state).order_by("revision")
    if state != State.APPROVED and (following := alike.first()):
        return JsonResponse({"next": following.get_absolute_url()})
    return JsonResponse({"next": reverse("review", args=[photo.activation_id])})


def _announce(request: Request, photo: Photo, outcome: str) -> None:
    """The tag makes the message a link back, to look again or to undo."""
    messages.success(request, f"Photo {photo.pk} {outcome}.", extra_tags=str(photo.pk))


def _lane_query(request: Request) -> str:
    lane = cleaned(forms.Listing(request.POST))["lane"]
    return f"?lane={lane}" if lane else ""
