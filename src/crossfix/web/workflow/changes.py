"""The one way to change a photo: check its state, update it, and record the event."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F

from crossfix import ConflictError
from crossfix.web.models import Activation, Event, EventType, Lane, Photo, State, User, queue_rank
from crossfix.web.transactions import write_lock

CLOSED = "This activation is closed: an admin can resume it."
# The history keeps the old and the new value of these fields.
_LOGGED = {
    "lat", "lon", "origin", "precision", "lifeline", "damage", "hazard", "tags", "caption",
    "source", "taken", "graphic", "withheld", "blurs", "repost_of_id", "lane",
}  # fmt: skip


@dataclass(frozen=True)
class _Transition:
    sources: tuple[State, ...]  # the states that the change can start from
    target: State | None = None
    outdates_pages: bool = True  # whether a decision from a page opened before it is refused
    when_closed: bool = False  # what is published can always be taken down


_OPEN = (State.OPEN,)
_AWAITING_REVIEW = (State.SUBMITTED, State.SET_ASIDE)
_AT_ANY_TIME = _Transition(tuple(State), outdates_pages=False, when_closed=True)
_TRANSITIONS = {
    EventType.RESENT: _Transition((State.PROCESSING, State.OPEN)),
    EventType.TRIAGED: _Transition((State.PROCESSING,), State.OPEN),
    EventType.SEARCHED: _Transition(_OPEN, outdates_pages=False),
    EventType.TAKEN: _Transition(_OPEN),
    EventType.PASSED: _Transition(_OPEN),
    EventType.HELP_ASKED: _Transition(_OPEN),
    EventType.SUBMITTED: _Transition(_OPEN, State.SUBMITTED),
    EventType.SET_ASIDE: _Transition(_OPEN, State.SET_ASIDE),
    EventType.WITHDRAWN: _Transition(_AWAITING_REVIEW, State.OPEN),
    EventType.APPROVED: _Transition((State.SUBMITTED,), State.APPROVED),
    EventType.RETURNED: _Transition(_AWAITING_REVIEW, State.OPEN),
    EventType.REJECTED: _Transition(
        (*_AWAITING_REVIEW, State.APPROVED), State.REJECTED, when_closed=True
    ),
    EventType.REOPENED: _Transition((State.APPROVED, State.REJECTED)),
    EventType.REDACTED: _AT_ANY_TIME,
    EventType.UNCOVERED: _AT_ANY_TIME,
    EventType.REGROUPED: _AT_ANY_TIME,
}


@contextmanager
def new_revision(activation_id: int, *, when_closed: bool = False) -> Iterator[int]:
    """Take the write lock for a change to an activation's photos, and yield its next revision."""
    with write_lock():
        row = Activation.objects.filter(pk=activation_id)
        if not row.update(revision=F("revision") + 1):
            raise ConflictError("This activation was deleted: choose another.")
        revision, closed = row.values_list("revision", "closed").get()
        if closed and not when_closed:
            raise ConflictError(CLOSED)
        yield revision


def allowed(photo: Photo, kind: EventType) -> bool:
    transition = _TRANSITIONS[kind]
    is_open = transition.when_closed or not photo.activation.closed
    return is_open and photo.state in transition.sources


def change(
    photo: Photo, kind: EventType, actor: User | None, remark: str = "", **fields: Any
) -> None:
    """Set fields of a photo, and record in its history which of them changed.

    Raises:
        ConflictError: The photo's state does not allow this change, the photo has changed since
            it was read, or its activation is closed.
    """
    transition = _TRANSITIONS[kind]
    with new_revision(photo.activation_id, when_closed=transition.when_closed) as revision:
        row = Photo.objects.filter(pk=photo.pk)
        stored = row.defer("fingerprint").get()
        is_outdated = transition.outdates_pages and stored.version != photo.version
        if is_outdated or stored.state not in transition.sources:
            raise conflict(photo, actor)
        changed = _changed(stored, fields)
        details = {name: _as_json(fields[name]) for name in changed}
        photo.events.create(
            kind=kind,
            actor=actor,
            activation_id=photo.activation_id,
            details=details | ({"note": remark} if remark else {}),
            before={name: _as_json(getattr(stored, name)) for name in changed},
        )
        fields["revision"] = revision
        if transition.outdates_pages:
            fields["version"] = stored.version + 1
        if transition.target:
            fields["state"] = transition.target
        if "lane" in fields:
            priorities = Activation.objects.values_list("priorities").get(pk=photo.activation_id)[0]
            is_priority = fields.get("lifeline", stored.lifeline) in priorities
            fields["rank"] = queue_rank(fields["lane"], is_priority=is_priority)
        row.update(**fields)
    for name, value in fields.items():
        setattr(photo, name, value)


def lane_for(photo: Photo) -> str:
    """Return the lane that triage and the latest search give, unless a person left a note."""
    if photo.lane in (Lane.RETURNED, Lane.HELP):
        return photo.lane
    if photo.seems_off_topic or photo.repost_of_id:
        return Lane.DOUBTFUL
    search = photo.current_search()
    return search.verdict if search and search.verdict else Lane.UNSEARCHED


def last_step(photo: Photo) -> Event:
    """Return the latest of the photo's events that outdates a page."""
    minor = [kind for kind, transition in _TRANSITIONS.items() if not transition.outdates_pages]
    return photo.events.exclude(kind__in=minor).select_related("actor").latest("pk")


def describe(event: Event, reader: User | None) -> str:
    """Return words such as "submitted by you at 14:05:09 UTC"."""
    actor = "you" if reader and event.actor == reader else event.actor or "the app"
    return f"{EventType(event.kind).label.lower()} by {actor} at {event.at:%H:%M:%S} UTC"


def conflict(photo: Photo, user: User | None) -> ConflictError:
    """Return the error for a change that comes too late. The earlier one may be the user's own."""
    event = last_step(photo)
    step = describe(event, user)
    if user and event.actor == user:
        return ConflictError(
            f"Your earlier change is saved ({step}): reload the page before you make another."
        )
    return ConflictError(
        f"Your change was not saved, because this photo has changed ({step}): reload it to see "
        "how it stands."
    )


def _changed(photo: Photo, fields: dict[str, Any]) -> list[str]:
    """Return the logged fields that get a new value. Latitude and longitude go together."""
    changed = {name for name in fields.keys() & _LOGGED if getattr(photo, name) != fields[name]}
    if changed & {"lat", "lon"}:
        changed |= {"lat", "lon"}
    return sorted(changed)


def _as_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value
