"""Hand photos out. A volunteer holds one at a time, for as long as its page is open."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from crossfix import ConflictError
from crossfix.web.models import Activation, EventType, Photo, State, User
from crossfix.web.workflow.changes import change, conflict, new_revision

HOLD = timedelta(minutes=15)
RELEASED: dict[str, Any] = {"holder": None, "held_until": None}


def waiting(activation: Activation, lane: str = "") -> QuerySet[Photo]:
    photos = activation.photos.filter(state=State.OPEN).order_by("rank", "pk")
    return photos.filter(lane=lane) if lane else photos


def take_next(activation: Activation, user: User, lane: str = "") -> Photo | None:
    """Return the photo that the user holds, or else take the first that is free and new to them."""
    with new_revision(activation.pk):
        for held in user.held.all():
            if held.activation_id == activation.pk and lane in ("", held.lane):
                renew(held, user)
                return held
        free = waiting(activation, lane).filter(Q(holder=None) | Q(held_until__lte=timezone.now()))
        if photo := free.exclude(passed_by=user).first():
            take(photo, user)
        return photo


def take(photo: Photo, user: User) -> None:
    """Give the photo to the user, and put back any other that they hold in this activation."""
    with new_revision(photo.activation_id):
        photo.refresh_from_db()
        if renew(photo, user):
            return
        if photo.is_held:
            raise ConflictError(f"{photo.holder} is working on this photo: take another.")
        for held in user.held.all():
            if held.activation_id == photo.activation_id:
                change(held, EventType.PASSED, user, **RELEASED)
        change(photo, EventType.TAKEN, user, holder=user, held_until=timezone.now() + HOLD)


def renew(photo: Photo, user: User) -> bool:
    """Extend the user's hold on the photo, and return whether they had one."""
    held = Photo.objects.filter(pk=photo.pk, holder=user)
    return bool(held.update(held_until=timezone.now() + HOLD))


def check_holder(photo: Photo, user: User) -> None:
    if photo.state != State.OPEN:
        raise conflict(photo, user)
    if photo.holder_id != user.pk:
        raise ConflictError("You are not holding this photo: reload it, and take it first.")
