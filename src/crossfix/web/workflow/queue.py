"""Who works on which photo. A volunteer holds one at a time, for as long as its page is open."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from crossfix.errors import ConflictError
from crossfix.web.models import Activation, Photo, State, User
from crossfix.web.workflow.changes import Kind, change, turn

HOLD = timedelta(minutes=15)
FREE = {"holder": None, "held_until": None}


def waiting(activation: Activation, lane: str = "") -> QuerySet[Photo]:
    photos = activation.photos.filter(state=State.OPEN).order_by("rank", "pk")
    return photos.filter(lane=lane) if lane else photos


def take_next(activation: Activation, user: User, lane: str = "") -> Photo | None:
    """The photo that the user already holds, or else the first that is free and new to them."""
    with turn(activation.pk):
        for photo in user.held.all():
            if photo.activation_id == activation.pk and lane in ("", photo.lane):
                renew(photo, user)
                return photo
        free = waiting(activation, lane).filter(Q(holder=None) | Q(held_until__lte=timezone.now()))
        if found := free.exclude(passed_by=user).first():
            take(found, user)
        return found


def take(photo: Photo, user: User) -> None:
    with turn(photo.activation_id):
        photo.refresh_from_db()
        if renew(photo, user):
            return
        if photo.is_held:
            raise ConflictError(f"{photo.holder} is working on this photo: take another.")
        for earlier in user.held.all():
            if earlier.activation_id == photo.activation_id:
                change(earlier, Kind.PASSED, user, **FREE)
        change(photo, Kind.TAKEN, user, holder=user, held_until=timezone.now() + HOLD)


def renew(photo: Photo, user: User) -> bool:
    return bool(
        Photo.objects.filter(pk=photo.pk, holder=user).update(held_until=timezone.now() + HOLD)
    )
