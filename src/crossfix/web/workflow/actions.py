"""The views behind the workspace's buttons.

Each request names the version of the photo that was on the screen. It is carried out once, and its
answer says which page comes next.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from crossfix import ConflictError, CrossfixError
from crossfix.web.accounts.access import Request, View, is_navigation
from crossfix.web.activations.galleries import doubt_about
from crossfix.web.forms import VersionForm, cleaned
from crossfix.web.models import Activation, Photo, Role, State
from crossfix.web.pages import find_photo
from crossfix.web.transactions import once
from crossfix.web.workflow import decisions, forms, queue, redaction, reposts
from crossfix.web.workflow.changes import CLOSED, conflict

_NOTHING_WAITS = "Nothing more is waiting for you here."


@dataclass(frozen=True)
class _Outcome:
    next: str = ""  # the address to go to, if the page is to be left
    message: str = ""
    linked_photo: int | None = None  # the message links to it, to look again or to undo


def _action(decide: Callable[[Request, Photo], _Outcome]) -> View:
    """Make a view that checks the photo's version and then runs `decide` on it once."""

    def view(request: Request, pk: int) -> HttpResponse:
        def run() -> dict[str, Any]:
            photo = find_photo(pk)
            if photo.version != cleaned(VersionForm(request.POST))["version"]:
                raise conflict(photo, request.user)
            return asdict(decide(request, photo))

        outcome = _Outcome(**once(request, run))
        if outcome.message:
            messages.success(request, outcome.message, extra_tags=str(outcome.linked_photo or ""))
        if is_navigation(request):  # the form was sent before the page's script had loaded
            return redirect(outcome.next or reverse("photo", args=[pk]))
        return JsonResponse({"next": outcome.next} if outcome.next else {})

    return view


def take_next(request: Request, pk: int) -> HttpResponse:
    activation = get_object_or_404(Activation, pk=pk)
    if address := _next_to_locate(request, activation):
        return redirect(address)
    messages.info(request, _NOTHING_WAITS)
    return redirect("queue", pk)


def take(request: Request, pk: int) -> HttpResponse:
    photo = find_photo(pk)
    queue.take(photo, request.user)
    return redirect(_workspace_url(request, photo))


def hold(request: Request, pk: int) -> HttpResponse:
    photo = find_photo(pk)
    if not queue.renew(photo, request.user):
        raise conflict(photo, request.user)
    return JsonResponse({})


@_action
def draft(request: Request, photo: Photo) -> _Outcome:
    if photo.activation.closed:
        raise ConflictError(CLOSED)
    _keep_work(request, photo)
    return _Outcome()


@_action
def search(request: Request, photo: Photo) -> _Outcome:
    decisions.search_again(photo, request.user, **cleaned(forms.DrawnAreaForm(request.POST)))
    return _Outcome()


@_action
def submit(request: Request, photo: Photo) -> _Outcome:
    queue.check_holder(photo, request.user)
    search_id = _page_state(request)["search_id"]
    decisions.submit(photo, request.user, search_id=search_id, **_record(request, photo))
    return _go_on_locating(request, photo, "is submitted")


@_action
def skip(request: Request, photo: Photo) -> _Outcome:
    _keep_work(request, photo)
    decisions.skip(photo, request.user)
    return _go_on_locating(request, photo, "is back in the queue")


@_action
def ask_for_help(request: Request, photo: Photo) -> _Outcome:
    _keep_work(request, photo)
    decisions.ask_for_help(photo, request.user, **cleaned(forms.RemarkForm(request.POST)))
    return _go_on_locating(request, photo, "waits for help")


@_action
def set_aside(request: Request, photo: Photo) -> _Outcome:
    _keep_work(request, photo)
    search_id, reason = _page_state(request)["search_id"], cleaned(forms.SetAsideForm(request.POST))
    decisions.set_aside(photo, request.user, search_id=search_id, **reason)
    return _go_on_locating(request, photo, "is set aside")


@_action
def withdraw(request: Request, photo: Photo) -> _Outcome:
    decisions.withdraw(photo, request.user)
    return _Outcome(photo.get_absolute_url(), f"Photo {photo.pk} is withdrawn, and yours again.")


@_action
def approve(request: Request, photo: Photo) -> _Outcome:
    decisions.approve(photo, request.user, **_record(request, photo))
    return _go_on_reviewing(photo, State.SUBMITTED, "is approved")


@_action
def send_back(request: Request, photo: Photo) -> _Outcome:
    """Return a photo with the admin's corrections. Unfinished ones go along as a draft."""
    state, remark = photo.state, cleaned(forms.RemarkForm(request.POST))["remark"]
    try:
        record = _record(request, photo)
    except CrossfixError:
        record = {}
        _keep_work(request, photo)
    decisions.send_back(photo, request.user, remark, **record)
    return _go_on_reviewing(photo, state, "is returned")


@_action
def reject(request: Request, photo: Photo) -> _Outcome:
    state = photo.state
    _keep_work(request, photo)
    decisions.reject(photo, request.user, **cleaned(forms.RejectForm(request.POST)))
    return _go_on_reviewing(photo, state, "is rejected")


@_action
def reopen(request: Request, photo: Photo) -> _Outcome:
    decisions.reopen(photo, request.user)
    return _Outcome(photo.get_absolute_url())


@_action
def redact(request: Request, photo: Photo) -> _Outcome:
    if _page_state(request)["seen_redaction"] not in ("", photo.redaction_key):
        raise ConflictError(
            "Your change was not saved, because the image's blurs or its withholding have "
            "changed meanwhile: reload the page to see them."
        )
    wanted = cleaned(forms.RedactionForm(request.POST))
    hidden = redaction.redact(photo, request.user, graphic=_graphic(request, photo), **wanted)
    address = _workspace_url(request, photo)
    if not hidden:
        return _Outcome(address, "The image is saved.")
    copies = "Its copy is" if len(hidden) == 1 else f"Its {len(hidden)} copies are"
    message = f"The image is saved. {copies} hidden until an admin has checked the same."
    return _Outcome(address, message, hidden[0].pk)


@_action
def make_original(request: Request, photo: Photo) -> _Outcome:
    _check_may_regroup(request, photo)
    reposts.make_original(photo, request.user)
    return _Outcome(_workspace_url(request, photo), "This copy is now the original.")


@_action
def not_a_repost(request: Request, photo: Photo) -> _Outcome:
    _check_may_regroup(request, photo)
    reposts.leave_group(photo, request.user)
    return _Outcome(_workspace_url(request, photo), "The repost mark is removed.")


def _check_may_regroup(request: Request, photo: Photo) -> None:
    if request.user.role != Role.ADMIN and not decisions.can_edit(photo, request.user):
        raise PermissionDenied("Only an admin or the photo's holder can do that: take it first.")


def _page_state(request: Request) -> dict[str, Any]:
    return cleaned(forms.PageStateForm(request.POST))


def _graphic(request: Request, photo: Photo) -> bool:
    """Return whether the photo is to be graphic. A page cannot lift a mark that it never showed."""
    page = _page_state(request)
    return bool(page["graphic"] or (photo.graphic and page["seen_graphic"] is False))


def _record(request: Request, photo: Photo) -> dict[str, Any]:
    """Return the checked record. A position that is far from the activation must be confirmed."""
    record = cleaned(forms.RecordForm(request.POST))
    position = record["position"]
    needs_check = decisions.has_moved(photo, position) or photo.state == State.OPEN
    doubt = doubt_about(photo.activation, position) if needs_check else ""
    if doubt and not _page_state(request)["position_confirmed"]:
        raise CrossfixError(f"{doubt}: correct the position, or confirm it.")
    for name in "source", "taken":
        if name not in request.POST:
            del record[name]
    return record | {"graphic": _graphic(request, photo)}


def _keep_work(request: Request, photo: Photo) -> None:
    """Save the form as a draft if the page sent it. A tick for Graphic takes effect at once."""
    if "position" in request.POST:
        decisions.save_draft(photo, request.user, cleaned(forms.DraftForm(request.POST)))
    if _page_state(request)["graphic"] and decisions.can_edit(photo, request.user):
        redaction.redact(photo, request.user, graphic=True)


def _go_on_locating(request: Request, photo: Photo, what_happened: str) -> _Outcome:
    message = f"Photo {photo.pk} {what_happened}."
    if address := _next_to_locate(request, photo.activation):
        return _Outcome(address, message, photo.pk)
    queue_url = reverse("queue", args=[photo.activation_id])
    return _Outcome(queue_url, f"{_NOTHING_WAITS} {message}", photo.pk)


def _next_to_locate(request: Request, activation: Activation) -> str:
    photo = queue.take_next(activation, request.user, _page_state(request)["lane"])
    return _workspace_url(request, photo) if photo else ""


def _go_on_reviewing(photo: Photo, state: str, what_happened: str) -> _Outcome:
    """Lead to the oldest photo that is in the state that this one was in."""
    address = reverse("review", args=[photo.activation_id])
    alike = photo.activation.photos.filter(state=state).order_by("revision")
    if state != State.APPROVED and (following := alike.first()):
        address = following.get_absolute_url()
    return _Outcome(address, f"Photo {photo.pk} {what_happened}.", photo.pk)


def _workspace_url(request: Request, photo: Photo) -> str:
    """Return the photo's address, which keeps the volunteer in the lane that they chose."""
    lane = _page_state(request)["lane"]
    return photo.get_absolute_url() + (f"?lane={lane}" if lane else "")
