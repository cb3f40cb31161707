"""Blur, withhold or cover a picture, in every photo that shows it.

A blur cannot be carried over to a cropped or framed copy. The copy is therefore withheld until an
admin has decided about it.
"""

from typing import Any

from crossfix import ConflictError
from crossfix.web.activations import lifecycle
from crossfix.web.models import EventType, Photo, User
from crossfix.web.transactions import write_lock
from crossfix.web.workflow.changes import change


@write_lock()
def redact(photo: Photo, user: User, **wanted: Any) -> list[Photo]:
    """Set any of `blurs`, `withheld` and `graphic`, and return the copies that this has hidden.

    Raises:
        ConflictError: It would undo what a purge has made permanent.
    """
    photo.refresh_from_db()
    if "withheld" in wanted:
        wanted["hidden_as_copy"] = False
    fields = {name: value for name, value in wanted.items() if getattr(photo, name) != value}
    if not fields:
        return []
    blurs = fields.get("blurs", photo.blurs)
    if photo.erased:
        raise ConflictError("Nothing was changed: this image was purged, and cannot be restored.")
    if photo.activation.purged and any(region not in blurs for region in photo.blurs):
        raise ConflictError(
            "Nothing was changed: the purge has made the blurs permanent, so keep them all."
        )
    is_deciding_on_copy = "hidden_as_copy" in fields
    hides_more = bool(fields.get("withheld")) or any(region not in photo.blurs for region in blurs)
    stays_withheld = is_deciding_on_copy and "withheld" not in fields
    is_covering = hides_more or stays_withheld or fields.get("graphic")
    kind = EventType.REDACTED if is_covering else EventType.UNCOVERED
    change(photo, kind, user, "The copy stays withheld." if stays_withheld else "", **fields)
    if fields.keys() != {"graphic"}:
        lifecycle.purge_photo(photo)
    withhold = hides_more and not is_deciding_on_copy
    graphic = bool(fields.get("graphic"))
    return [copy for copy in photo.copies() if _cover(copy, photo, withhold, graphic)]


def share_covers(newcomer: Photo) -> None:
    """Hide a new copy as its group is hidden, and the group as the new copy already is."""
    copies = newcomer.copies()
    withhold, graphic = newcomer.is_redacted, newcomer.graphic
    for copy in copies:
        _cover(newcomer, copy, copy.is_redacted, copy.graphic)
        _cover(copy, newcomer, withhold, graphic)


def _cover(copy: Photo, hidden: Photo, withhold: bool, graphic: bool) -> bool:
    """Cover a copy of a hidden photo, and return whether it was newly withheld."""
    fields = {}
    if withhold and not (copy.withheld or copy.erased):
        fields = {"withheld": True, "hidden_as_copy": True}
    if graphic and not copy.graphic:
        fields["graphic"] = True
    if fields:
        remark = f"It shows the same picture as photo {hidden.pk}."
        change(copy, EventType.REDACTED, None, remark, **fields)
    return "withheld" in fields
