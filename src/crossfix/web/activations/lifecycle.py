"""Start, edit, close, resume, purge and delete an activation."""

from typing import Any

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from crossfix import ConflictError
from crossfix.web.models import (
    Activation,
    Draft,
    Event,
    EventType,
    Job,
    JobType,
    Lane,
    Photo,
    State,
    User,
    queue_rank,
)
from crossfix.web.publishing import pictures
from crossfix.web.transactions import write_lock


@write_lock()
def activate(user: User, **fields: Any) -> Activation:
    if Activation.objects.filter(incident=fields["incident"], closed=None).exists():
        raise ConflictError(
            f"{fields['incident']} is active already: open it under Activations, or choose "
            "another name."
        )
    activation = Activation.objects.create(**fields)
    activation.events.create(kind=EventType.ACTIVATED, actor=user, details=_summary(fields))
    return activation


@write_lock()
def edit(activation: Activation, user: User, **fields: Any) -> None:
    """Save settings. New priorities reorder the queue, and a new gallery or area is searched."""
    fields = {name: value for name, value in fields.items() if getattr(activation, name) != value}
    _change(activation, EventType.EDITED, user, _summary(fields), **fields)
    waiting = activation.photos.filter(state=State.OPEN)
    if "priorities" in fields:
        priority = {"lifeline__in": activation.priorities}
        for lane in Lane.values:
            in_lane = waiting.filter(lane=lane)
            in_lane.filter(**priority).update(rank=queue_rank(lane, is_priority=True))
            in_lane.exclude(**priority).update(rank=queue_rank(lane, is_priority=False))
    if fields.keys() & {"gallery", "outline"}:
        outdated = JobType.SEARCH_AGAIN, JobType.SECOND_LOOK, JobType.JUDGE
        Job.objects.filter(photo__activation=activation, kind__in=outdated).delete()
        photos = waiting.order_by("rank").values_list("pk", flat=True)
        Job.objects.bulk_create(Job(photo_id=pk, kind=JobType.SEARCH_AGAIN) for pk in photos)


def close(activation: Activation, user: User) -> None:
    _change(activation, EventType.CLOSED, user, {}, closed=timezone.now())


def resume(activation: Activation, user: User) -> None:
    if activation.purged:
        raise ConflictError("The originals are purged, so this cannot resume: start a new one.")
    _change(activation, EventType.RESUMED, user, {}, closed=None)


@write_lock()
def delete(activation: Activation, user: User) -> None:
    """Delete an activation that has no photos."""
    if activation.photos.exists():
        raise ConflictError(
            "This activation has photos, so it cannot be deleted: close it instead."
        )
    Event.objects.create(
        kind=EventType.DELETED, actor=user, details={"incident": activation.incident}
    )
    activation.events.update(activation=None)
    activation.delete()


def purge(activation: Activation, user: User) -> None:
    """Delete all but what is published. Doing it again finishes a purge that was cut short."""
    with write_lock():
        activation.refresh_from_db()
        if not activation.closed:
            raise ConflictError("This activation is still open: close it first.")
        if not activation.purged:
            _change(activation, EventType.PURGED, user, {}, purged=timezone.now())
        activation.photos.update(camera_lat=None, camera_lon=None, file_name="")
        Job.objects.filter(photo__activation=activation).delete()
        Draft.objects.filter(photo__activation=activation).delete()
        _mark_erased(activation, activation.photos.all())
    pictures.purge_all(activation)
    _rewrite_database()


def purge_photo(photo: Photo) -> None:
    """In a purged activation, delete what has just been hidden, once the change is committed."""
    if photo.activation.purged:
        _mark_erased(photo.activation, Photo.objects.filter(pk=photo.pk))
        transaction.on_commit(lambda: pictures.purge(photo))
        transaction.on_commit(_rewrite_database)


def _mark_erased(activation: Activation, photos: QuerySet[Photo]) -> None:
    """Mark the images that are not published, and drop fingerprints, which hold a small copy."""
    photos.exclude(state=State.APPROVED, withheld=False).update(erased=True)
    photos.exclude(erased=False, blurs=[]).update(fingerprint=None)
    # These wait for no admin any more. A new revision each tells the counts and the API so.
    row = Activation.objects.filter(pk=activation.pk)
    for pk in photos.filter(erased=True, hidden_as_copy=True).values_list("pk", flat=True):
        row.update(revision=F("revision") + 1)
        revision = row.values_list("revision", flat=True).get()
        Photo.objects.filter(pk=pk).update(hidden_as_copy=False, revision=revision)


def _rewrite_database() -> None:
    """Deleted values stay in a database's files until it is rewritten."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute(f"VACUUM FULL {Photo._meta.db_table}, {Draft._meta.db_table}")


@write_lock()
def _change(
    activation: Activation, kind: EventType, user: User, details: dict[str, Any], **fields: Any
) -> None:
    fields["version"] = activation.version + 1
    if not Activation.objects.filter(pk=activation.pk, version=activation.version).update(**fields):
        raise ConflictError(
            "Your change was not saved, because this activation was changed after the page was "
            "opened: reload the page."
        )
    activation.events.create(kind=kind, actor=user, details=details)
    for name, value in fields.items():
        setattr(activation, name, value)


def _summary(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields for the history, which says only whether there is an outline."""
    return {name: bool(value) if name == "outline" else value for name, value in fields.items()}
