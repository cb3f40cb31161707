"""What volunteers and admins decide about a photo, and the drafts that they keep meanwhile."""

from datetime import UTC, datetime
from typing import Any

from crossfix import Area, ConflictError, Position
from crossfix.web.activations import galleries, lifecycle
from crossfix.web.jobs.candidates import StoredCandidate, position_of, search_area
from crossfix.web.models import (
    Draft,
    EventType,
    JobType,
    Lane,
    Origin,
    Photo,
    Role,
    State,
    User,
)
from crossfix.web.transactions import write_lock
from crossfix.web.workflow import queue, redaction
from crossfix.web.workflow.changes import allowed, change, conflict, lane_for

NOT_LOCATABLE = "Not locatable"
ASIDE_REASONS = (NOT_LOCATABLE, "Not relevant", "Duplicate")
REJECT_REASONS = ("Inaccurate location", *ASIDE_REASONS, "Other")

_SAME_SPOT = 0.5  # metres, which covers the rounding of a position to six decimals
_NO_POSITION = {"lat": None, "lon": None, "precision": "", "origin": ""}


@write_lock()
def submit(
    photo: Photo, user: User, position: Position, search_id: int | None = None, **record: Any
) -> None:
    """Send a located photo for review. `search_id` names the search that was on the screen."""
    queue.check_holder(photo, user)
    fields = _apply_record(photo, user, position, record) | _acceptance(photo, position, search_id)
    change(photo, EventType.SUBMITTED, user, note="", sent_by=user, **fields, **queue.RELEASED)


@write_lock()
def set_aside(
    photo: Photo, user: User, reason: str, remark: str = "", search_id: int | None = None
) -> None:
    queue.check_holder(photo, user)
    note = _note(reason, remark)
    fields = {"note": note, "sent_by": user, "took_first": None} | _NO_POSITION | queue.RELEASED
    if reason == NOT_LOCATABLE:
        fields |= _acceptance(photo, None, search_id)
    change(photo, EventType.SET_ASIDE, user, note, **fields)


@write_lock()
def withdraw(photo: Photo, user: User) -> None:
    """Take back one's own submission or setting aside, until an admin has decided on it."""
    if photo.sent_by_id != user.pk:
        raise conflict(photo, user)
    fields: dict[str, Any] = {
        "note": "",
        "sent_by": None,
        "took_first": None,
        "lane": lane_for(photo),
    }
    change(photo, EventType.WITHDRAWN, user, **fields)
    queue.take(photo, user)


@write_lock()
def ask_for_help(photo: Photo, user: User, remark: str) -> None:
    queue.check_holder(photo, user)
    fields = {"lane": Lane.HELP, "note": remark} | queue.RELEASED
    change(photo, EventType.HELP_ASKED, user, remark, **fields)
    photo.passed_by.set([user])


@write_lock()
def skip(photo: Photo, user: User) -> None:
    queue.check_holder(photo, user)
    change(photo, EventType.PASSED, user, **queue.RELEASED)
    photo.passed_by.add(user)


@write_lock()
def search_again(photo: Photo, user: User, area: Area) -> None:
    """Have the worker search in a drawn area. A search that is still waiting is replaced."""
    queue.check_holder(photo, user)
    galleries.open_gallery(photo.activation.gallery)
    search_area(photo.activation, area.geojson)  # refuses one that lies outside the activation's
    change(photo, EventType.SEARCHED, user, "In an area drawn on the map.")
    photo.jobs.filter(kind=JobType.SEARCH_AREA).delete()
    photo.jobs.create(kind=JobType.SEARCH_AREA, area=area.geojson)


@write_lock()
def approve(photo: Photo, user: User, position: Position, **record: Any) -> None:
    fields = _apply_record(photo, user, position, record)
    change(photo, EventType.APPROVED, user, note="", sent_by=None, **fields)


@write_lock()
def send_back(
    photo: Photo, user: User, remark: str, position: Position | None = None, **record: Any
) -> None:
    """Return a photo to the queue. With a position, the admin's corrections are saved too."""
    fields = _apply_record(photo, user, position, record) if position else {}
    fields |= {"lane": Lane.RETURNED, "note": remark, "sent_by": None}
    change(photo, EventType.RETURNED, user, remark, **fields)
    photo.passed_by.clear()


@write_lock()
def reject(photo: Photo, user: User, reason: str, remark: str = "") -> None:
    note = _note(reason, remark)
    change(photo, EventType.REJECTED, user, note, note=note, sent_by=None)
    lifecycle.purge_photo(photo)


def reopen(photo: Photo, user: User) -> None:
    """Undo an approval or a rejection. A photo that was set aside gets its reason back."""
    if photo.activation.purged:
        raise ConflictError("Nothing was changed: a purged activation's photos cannot be reopened.")
    if photo.position:
        change(photo, EventType.REOPENED, user, state=State.SUBMITTED, note="")
        return
    event = photo.events.filter(kind=EventType.SET_ASIDE).order_by("pk").last()
    note = event.details["note"] if event else ""
    change(photo, EventType.REOPENED, user, state=State.SET_ASIDE, note=note)


def can_edit(photo: Photo, user: User) -> bool:
    """Return whether the user can fill the record in, as its holder or as an admin in review."""
    if allowed(photo, EventType.SUBMITTED):
        return bool(photo.holder_id == user.pk)
    return allowed(photo, EventType.APPROVED) and user.role == Role.ADMIN


def form_values(photo: Photo) -> dict[str, Any]:
    """Return the photo's record as the workspace's form shows it."""
    position = photo.position
    names = "origin", "precision", "lifeline", "damage", "hazard", "caption", "source"
    return {name: getattr(photo, name) for name in names} | {
        "position": f"{position.lat:.7f}, {position.lon:.7f}" if position else "",
        "tags": sorted(photo.tags),
        "taken": _to_the_minute(photo.taken),
    }


@write_lock()
def save_draft(photo: Photo, user: User, values: dict[str, Any]) -> None:
    """Keep the values that differ from the photo's. In the queue, they replace any other draft."""
    if not can_edit(photo, user):
        raise conflict(photo, user)
    stored = form_values(photo)
    differing = {name: value for name, value in values.items() if value != stored[name]}
    drafts = photo.drafts.all() if photo.state == State.OPEN else photo.drafts.filter(author=user)
    drafts.delete()
    if differing:
        photo.drafts.create(author=user, values=differing)


def draft_for(photo: Photo, user: User) -> Draft | None:
    """Return the draft to show: anybody's in the queue, and only the admin's own in review."""
    drafts = photo.drafts.select_related("author").order_by("saved")
    if photo.state == State.OPEN:
        return drafts.last()
    return drafts.filter(author=user).last() if can_edit(photo, user) else None


def has_moved(photo: Photo, position: Position) -> bool:
    return not _is_same_spot(photo.position, position)


def candidate_at(photo: Photo, position: Position) -> StoredCandidate | None:
    """Return the candidate at this position, from the latest of the searches that has one."""
    for search in photo.searches.order_by("-pk"):
        for candidate in search.candidates:
            if _is_same_spot(position_of(candidate), position):
                return dict(candidate)
    return None


def _apply_record(
    photo: Photo, user: User, position: Position, record: dict[str, Any]
) -> dict[str, Any]:
    """Set the graphic mark and delete the drafts. Return the other fields of the record."""
    fields = dict(record)
    if (graphic := fields.pop("graphic", photo.graphic)) != photo.graphic:
        version = photo.version
        redaction.redact(photo, user, graphic=graphic)
        photo.version = version  # the decision is still checked against what its caller had read
    photo.drafts.all().delete()
    if "taken" in fields and _to_the_minute(fields["taken"]) == _to_the_minute(photo.taken):
        del fields["taken"]  # the form shows no seconds
    if "tags" in fields and sorted(fields["tags"]) == sorted(photo.tags):
        del fields["tags"]
    claimed = fields.pop("origin", "")
    if has_moved(photo, position):
        fields |= {"lat": position.lat, "lon": position.lon}
    if has_moved(photo, position) or claimed not in ("", photo.origin):
        fields["origin"] = _origin(photo, position, claimed)
    return fields


def _origin(photo: Photo, position: Position, claimed: str) -> Origin:
    """Return where a position came from. The page's claim counts if the position bears it out."""
    if claimed in ("", Origin.CAMERA) and _is_same_spot(photo.camera_position, position):
        return Origin.CAMERA
    if claimed in ("", Origin.MODEL) and candidate_at(photo, position):
        return Origin.MODEL
    return Origin.PERSON


def _acceptance(photo: Photo, position: Position | None, search_id: int | None) -> dict[str, Any]:
    """Compare a decision with the last search of the whole area that the volunteer has seen."""
    searches = photo.searches.filter(problem="", area__isnull=True).order_by("pk")
    search = (searches.filter(pk__lte=search_id) if search_id else searches).last()
    if search is None or not search.candidates:
        return {"took_first": None}
    took_first = _is_same_spot(position, position_of(search.candidates[0]))
    return {"took_first": took_first, "verdict": search.verdict}


def _is_same_spot(position: Position | None, other: Position) -> bool:
    return position is not None and position.distance_to(other) <= _SAME_SPOT


def _to_the_minute(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M}" if time else ""


def _note(reason: str, remark: str) -> str:
    return f"{reason}: {remark}" if remark else reason
