"""Keep the copies of one picture in a group, whose best copy is the original."""

from crossfix import ConflictError
from crossfix.web.models import EventType, Lane, Photo, State, User
from crossfix.web.publishing import pictures
from crossfix.web.transactions import write_lock
from crossfix.web.workflow import redaction
from crossfix.web.workflow.changes import change, lane_for


def original_for(photo: Photo, match_id: int | None) -> int | None:
    """Return the id of the original that a photo repeats, given the copy that triage found."""
    if match_id is None:
        return None
    original = Photo.objects.values_list("repost_of", flat=True).get(pk=match_id) or match_id
    return None if original == photo.pk else int(original)


@write_lock()
def join_group(photo: Photo) -> None:
    """Hide a new repost as its group is hidden, and make it the original if it is the best copy.

    The original stays if it is from another activation, since that is what shows a recycled
    picture, and also once a person has worked on any of the copies.
    """
    redaction.share_covers(photo)
    original = Photo.objects.get(pk=photo.repost_of_id)
    if original.activation_id != photo.activation_id or any(map(_is_worked_on, photo.copies())):
        return
    if _quality(photo) > _quality(original):
        make_original(photo, None)


@write_lock()
def make_original(photo: Photo, user: User | None) -> None:
    _check_is_repost(photo)
    for copy in photo.copies():
        _mark(copy, photo.pk, user)
    _mark(photo, None, user, "This copy is the original.")


@write_lock()
def leave_group(photo: Photo, user: User) -> None:
    """Remove a wrong repost mark. An image that was hidden as a copy still waits for an admin."""
    _check_is_repost(photo)
    _mark(photo, None, user, "It is a different picture.")


def _check_is_repost(photo: Photo) -> None:
    if not photo.repost_of_id:
        raise ConflictError("This photo is not marked as a repost any more: reload the page.")


def _mark(photo: Photo, original_id: int | None, user: User | None, remark: str = "") -> None:
    photo.repost_of_id = original_id
    lane = {"lane": lane_for(photo)} if photo.state == State.OPEN else {}
    change(photo, EventType.REGROUPED, user, remark, repost_of_id=original_id, **lane)


def _quality(photo: Photo) -> tuple[bool, int]:
    """GPS counts first: sharing strips it, while a screenshot can be larger than its source."""
    return photo.camera_position is not None, pictures.pixel_count(photo)


def _is_worked_on(photo: Photo) -> bool:
    return (
        photo.state not in (State.PROCESSING, State.OPEN)
        or photo.is_held
        or photo.lane in (Lane.RETURNED, Lane.HELP)
        or photo.drafts.exists()
        or photo.events.filter(kind=EventType.REGROUPED, actor__isnull=False).exists()
    )
