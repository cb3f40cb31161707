"""An activation's own changes: opening, editing, closing, resuming and purging."""

from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from crossfix.errors import ConflictError
from crossfix.web.models import Activation, Job, Lane, Photo, State, User
from crossfix.web.publishing import pictures
from crossfix.web.workflow.changes import Kind, rank


@transaction.atomic
def activate(user: User, **fields: Any) -> Activation:
    activation = Activation.objects.create(**fields)
    activation.events.create(kind=Kind.ACTIVATED, actor=user, details=_summary(fields))
    return activation


@transaction.atomic
def edit(activation: Activation, user: User, **fields: Any) -> None:
    """New priorities reorder the queue, and a new gallery or area has it searched again."""
    fields = {name: value for name, value in fields.items() if getattr(activation, name) != value}
    _change(activation, Kind.EDITED, user, _summary(fields), **fields)
    waiting = activation.photos.filter(state=State.OPEN)
    if "priorities" in fields:
        first = {"lifeline__in": activation.priorities}
        for lane in Lane.values:
            waiting.filter(lane=lane, **first).update(rank=rank(lane, True))
            waiting.filter(lane=lane).exclude(**first).update(rank=rank(lane, False))
    if activation.gallery and fields.keys() & {"gallery", "outline"}:
        kind = Job.Kind.SEARCH_AGAIN
        photos = waiting.exclude(jobs__kind=kind).order_by("rank").values_list("pk", flat=True)
        Job.objects.bulk_create(Job(photo_id=photo, kind=kind) for photo in photos)


def close(activation: Activation, user: User) -> None:
    _change(activation, Kind.CLOSED, user, {}, closed=timezone.now())


def resume(activation: Activation, user: User) -> None:
    if activation.purged:
        raise ConflictError("The originals are purged, so this cannot resume: start a new one.")
    _change(activation, Kind.RESUMED, user, {}, closed=None)


def purge(activation: Activation, user: User) -> None:
    """Leave only what is published. Doing it again finishes a purge that was cut short."""
    if not activation.closed:
        raise ConflictError("This activation is still open: close it first.")
    with transaction.atomic():
        _change(activation, Kind.PURGED, user, {}, purged=timezone.now())
        activation.photos.update(camera_lat=None, camera_lon=None, file_name="")
        Job.objects.filter(photo__activation=activation).delete()
    pictures.purge_all(activation)
    _erase_fingerprints(activation.photos.all())


def keep_purged(photo: Photo) -> None:
    """What is blurred, withheld or rejected after a purge goes the same way, at once."""
    if photo.activation.purged:
        pictures.purge(photo)
        _erase_fingerprints(Photo.objects.filter(pk=photo.pk))


def _erase_fingerprints(photos: QuerySet[Photo]) -> None:
    """Each holds a small unblurred copy, which stays in a database until that is rewritten."""
    photos.exclude(state=State.APPROVED, withheld=False, blurs=[]).update(fingerprint=None)
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute(f"VACUUM FULL {Photo._meta.db_table}")


@transaction.atomic
def _change(
    activation: Activation, kind: Kind, user: User, details: dict[str, Any], **fields: Any
) -> None:
    fields["version"] = activation.version + 1
    if not Activation.objects.filter(pk=activation.pk, version=activation.version).update(**fields):
        raise ConflictError(
            "Your change was not saved, because another admin changed this activation first: "
            "reload the page."
        )
    activation.events.create(kind=kind, actor=user, details=details)
    for name, value in fields.items():
        setattr(activation, name, value)


def _summary(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: bool(value) if name == "outline" else value for name, value in fields.items()}
