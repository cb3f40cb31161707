"""The one way that a photo changes: a conditional update, and an event, in one transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F

from crossfix.errors import ConflictError
from crossfix.web.models import Activation, Event, Lane, Photo, State, User

Kind = Event.Kind

_VETTED = (State.APPROVED, State.REJECTED)
_AWAITING = (State.SUBMITTED, State.SET_ASIDE)
# The states that each change can start from, and the state that it leads to.
STEPS: dict[Kind, tuple[tuple[State, ...], State | None]] = {
    Kind.TRIAGED: ((State.PROCESSING,), State.OPEN),
    Kind.SEARCHED: ((State.OPEN,), None),
    Kind.TAKEN: ((State.OPEN,), None),
    Kind.PASSED: ((State.OPEN,), None),
    Kind.HELP_ASKED: ((State.OPEN,), None),
    Kind.SUBMITTED: ((State.OPEN,), State.SUBMITTED),
    Kind.SET_ASIDE: ((State.OPEN,), State.SET_ASIDE),
    Kind.APPROVED: ((State.SUBMITTED,), State.APPROVED),
    Kind.RETURNED: (_AWAITING, State.OPEN),
    Kind.REJECTED: ((*_AWAITING, State.APPROVED), State.REJECTED),
    Kind.REOPENED: (_VETTED, None),
    Kind.REDACTED: (tuple(State), None),
}
_AFTER_CLOSING = (Kind.REDACTED, Kind.REJECTED)  # what is published can always be taken down


@contextmanager
def turn(activation: int, *, even_closed: bool = False) -> Iterator[int]:
    """A transaction in which nobody else changes the activation. Yields its next revision."""
    with transaction.atomic():
        row = Activation.objects.filter(pk=activation)
        row.update(revision=F("revision") + 1)
        revision, closed = row.values_list("revision", "closed").get()
        if closed and not even_closed:
            raise ConflictError("This activation is closed: an admin can resume it.")
        yield revision


def allowed(photo: Photo, kind: Kind) -> bool:
    return photo.state in STEPS[kind][0] and (not photo.activation.closed or kind in _AFTER_CLOSING)


def change(
    photo: Photo,
    kind: Kind,
    actor: User | None,
    details: Mapping[str, Any] | None = None,
    **fields: Any,
) -> None:
    """Set `fields`, unless the photo has changed since `photo.version`."""
    before, after = STEPS[kind]
    with turn(photo.activation_id, even_closed=kind in _AFTER_CLOSING) as revision:
        fields |= {"version": photo.version + 1, "revision": revision}
        fields |= {"state": after} if after else {}
        if "lane" in fields:
            priorities = Activation.objects.values_list("priorities").get(pk=photo.activation_id)
            is_priority = fields.get("lifeline", photo.lifeline) in priorities[0]
            fields["rank"] = rank(fields["lane"], is_priority)
        row = Photo.objects.filter(pk=photo.pk, version=photo.version, state__in=before)
        if not row.update(**fields):
            raise conflict(photo)
        photo.events.create(
            kind=kind, actor=actor, activation_id=photo.activation_id, details=details or {}
        )
    for name, value in fields.items():
        setattr(photo, name, value)


def conflict(photo: Photo) -> ConflictError:
    last = photo.events.select_related("actor").latest("pk")
    return ConflictError(
        f"Your change was not saved, because this photo has changed "
        f"({Kind(last.kind).label.lower()} by {last.actor or 'the machine'} at "
        f"{last.at:%H:%M:%S} UTC): reload it to see how it stands."
    )


def rank(lane: str, is_priority: bool) -> int:
    """Priority lifelines first, and then by lane. Doubtful photos come last in any case."""
    return 100 * (lane == Lane.DOUBTFUL) + 10 * (not is_priority) + Lane.values.index(lane)
