"""What volunteers and admins decide about a photo."""

from typing import Any

from django.db import transaction

from crossfix.errors import ConflictError, CrossfixError
from crossfix.geo import Position
from crossfix.web.activations import lifecycle
from crossfix.web.models import Job, Lane, Origin, Photo, State, User
from crossfix.web.workflow.changes import Kind, change, conflict
from crossfix.web.workflow.queue import FREE

NOT_LOCATABLE = "Not locatable"
ASIDE_REASONS = (NOT_LOCATABLE, "Not relevant", "Duplicate")
REJECT_REASONS = ("Inaccurate location", *ASIDE_REASONS, "Other")
FOR_ADMINS = (Kind.APPROVED, Kind.RETURNED, Kind.REJECTED, Kind.REOPENED, Kind.REDACTED)

_SAME_SPOT = 0.5  # metres
_NOWHERE = {"lat": None, "lon": None, "precision": "", "origin": ""}


def submit(photo: Photo, user: User, position: Position, **labels: Any) -> None:
    _check_holder(photo, user)
    record = _placed(photo, position) | labels
    took_first = _took_first(photo, position)
    change(photo, Kind.SUBMITTED, user, record, took_first=took_first, note="", **record | FREE)


def set_aside(photo: Photo, user: User, reason: str, remark: str = "") -> None:
    _check_holder(photo, user)
    note = _note(reason, remark)
    took_first = _took_first(photo, None) if reason == NOT_LOCATABLE else None
    fields = {"note": note, "took_first": took_first} | _NOWHERE | FREE
    change(photo, Kind.SET_ASIDE, user, {"note": note}, **fields)


@transaction.atomic
def ask_for_help(photo: Photo, user: User, remark: str) -> None:
    _check_holder(photo, user)
    change(photo, Kind.HELP_ASKED, user, {"note": remark}, lane=Lane.HELP, note=remark, **FREE)
    photo.passed_by.set([user])


@transaction.atomic
def skip(photo: Photo, user: User) -> None:
    _check_holder(photo, user)
    change(photo, Kind.PASSED, user, **FREE)
    photo.passed_by.add(user)


@transaction.atomic
def search_area(photo: Photo, user: User, area: dict[str, Any]) -> None:
    """Have the worker search again. A search that is still waiting is replaced."""
    if not photo.activation.gallery:
        raise CrossfixError("This activation has no gallery to search: ask an admin to set one.")
    _check_holder(photo, user)
    change(photo, Kind.SEARCHED, user)
    photo.jobs.filter(kind=Job.Kind.SEARCH_AREA).delete()
    photo.jobs.create(kind=Job.Kind.SEARCH_AREA, area=area)


def approve(photo: Photo, user: User, position: Position, **labels: Any) -> None:
    """The event lists whatever the admin corrected."""
    moved = not photo.position or position.distance_to(photo.position) > _SAME_SPOT
    record = (_placed(photo, position) if moved else {}) | labels
    corrected = {name: value for name, value in record.items() if getattr(photo, name) != value}
    change(photo, Kind.APPROVED, user, corrected, note="", **record)


@transaction.atomic
def send_back(photo: Photo, user: User, remark: str) -> None:
    change(photo, Kind.RETURNED, user, {"note": remark}, lane=Lane.RETURNED, note=remark)
    photo.passed_by.clear()


def reject(photo: Photo, user: User, reason: str, remark: str = "") -> None:
    note = _note(reason, remark)
    change(photo, Kind.REJECTED, user, {"note": note}, note=note)
    lifecycle.keep_purged(photo)


def reopen(photo: Photo, user: User) -> None:
    """Undo an approval or a rejection."""
    state = State.SUBMITTED if photo.position else State.SET_ASIDE
    change(photo, Kind.REOPENED, user, state=state, note="")


def redact(photo: Photo, user: User, **fields: Any) -> None:
    """Set `blurs`, `withheld` and `graphic`. A purge has made earlier ones permanent."""
    if photo.activation.purged:
        fields["withheld"] |= photo.withheld
        fields["blurs"] = photo.blurs + [box for box in fields["blurs"] if box not in photo.blurs]
    change(photo, Kind.REDACTED, user, fields, **fields)
    lifecycle.keep_purged(photo)


def accepted_candidate(photo: Photo, position: Position) -> dict[str, Any] | None:
    """The candidate at this position, from any of the photo's searches."""
    proposed = (one for search in photo.searches.order_by("-pk") for one in search.candidates)
    return next((one for one in proposed if _is_at(one, position)), None)


def _placed(photo: Photo, position: Position) -> dict[str, Any]:
    camera, origin = photo.camera_position, Origin.PERSON
    if accepted_candidate(photo, position):
        origin = Origin.MODEL
    elif camera and camera.distance_to(position) <= _SAME_SPOT:
        origin = Origin.CAMERA
    return {"lat": position.lat, "lon": position.lon, "origin": origin}


def _took_first(photo: Photo, position: Position | None) -> bool | None:
    first = photo.searches.filter(problem="", area__isnull=True).order_by("pk").first()
    return bool(position and _is_at(first.candidates[0], position)) if first else None


def _is_at(candidate: dict[str, Any], position: Position) -> bool:
    return Position(**candidate["position"]).distance_to(position) <= _SAME_SPOT


def _check_holder(photo: Photo, user: User) -> None:
    if photo.state != State.OPEN:
        raise conflict(photo)
    if photo.holder_id != user.pk:
        raise ConflictError("You are not holding this photo: reload it, and take it first.")


def _note(reason: str, remark: str) -> str:
    return f"{reason}: {remark}" if remark else reason
