"""Bring the records of format 1 under the rules of format 2."""

import secrets
from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import F, Q


def end_access_of_inactive_users(apps: Any, _: object) -> None:
    for user in apps.get_model("web", "User").objects.filter(is_active=False):
        user.session_salt, user.link_salt = secrets.token_hex(16), secrets.token_hex(16)
        user.save()
        user.tokens.all().delete()


def fill_from_history(apps: Any, _: object) -> None:
    """Note who can withdraw a photo, what a purge has erased, and what each redaction replaced."""
    photos, events = (apps.get_model("web", name).objects for name in ("Photo", "Event"))
    for photo in photos.filter(state__in=["submitted", "set_aside"]).only("state"):
        steps = photo.events.filter(kind__in=["submitted", "set_aside", "reopened"])
        last = steps.order_by("pk").last()
        if last and last.kind == photo.state:
            photos.filter(pk=photo.pk).update(sent_by=last.actor_id)
    purged = photos.exclude(activation__purged=None)
    purged.exclude(state="approved", withheld=False).update(erased=True)
    redactions: dict[int, dict[str, Any]] = {}
    for event in events.filter(kind="redacted").order_by("pk"):
        event.before = redactions.get(event.photo_id, {})
        event.save()
        redactions[event.photo_id] = event.before | event.details


def hide_copies_of_hidden_photos(apps: Any, _: object) -> None:
    """Point each repost at its group's first photo, and hide the group as any member is hidden."""
    photos = apps.get_model("web", "Photo").objects
    parents = dict(photos.exclude(repost_of=None).values_list("pk", "repost_of"))
    groups = defaultdict(list)
    for pk in parents:
        original, visited = pk, set()
        while original in parents and original not in visited:
            visited.add(original)
            original = parents[original]
        groups[original].append(pk)
    for original, reposts in groups.items():
        group = list(photos.filter(Q(pk=original) | Q(pk__in=reposts)).defer("fingerprint"))
        is_hidden = any(photo.withheld or photo.blurs for photo in group)
        is_graphic = any(photo.graphic for photo in group)
        for photo in group:
            fields: dict[str, Any] = {}
            if is_hidden and not (photo.withheld or photo.blurs or photo.erased):
                fields |= {"withheld": True, "hidden_as_copy": True}
            if is_graphic and not photo.graphic:
                fields["graphic"] = True
            if fields:
                details = fields | {"note": "Another copy of its picture is hidden."}
                photo.events.create(kind="redacted", activation=photo.activation, details=details)
            if photo.repost_of_id != (wanted := None if photo.pk == original else original):
                fields["repost_of"] = wanted
            if fields:
                _update(apps, photo, **fields)


def search_what_was_never_searched(apps: Any, _: object) -> None:
    """Format 1 called a photo "not found" even if its gallery was missing."""
    photos = apps.get_model("web", "Photo").objects.filter(state="open", lane="no_match")
    for photo in photos.exclude(searches__problem="").defer("fingerprint"):
        _update(apps, photo, lane="unsearched")
        if photo.activation.gallery and not photo.activation.purged:
            photo.jobs.get_or_create(kind=3)  # search again


def queue_second_looks(apps: Any, _: object) -> None:
    photos = apps.get_model("web", "Photo").objects.filter(state="open", activation__purged=None)
    for photo in photos.filter(verdict__in=["review", "no_match"]).only("pk"):
        photo.jobs.create(kind=5)  # a second look


def _update(apps: Any, photo: Any, **fields: Any) -> None:
    """Change a photo under a new revision, so that API clients and the feed's readers notice."""
    activation = apps.get_model("web", "Activation").objects.filter(pk=photo.activation_id)
    activation.update(revision=F("revision") + 1)
    revision = activation.values_list("revision", flat=True).get()
    type(photo).objects.filter(pk=photo.pk).update(revision=revision, **fields)


class Migration(migrations.Migration):
    dependencies = (("web", "0002_drafts_copies_and_receipts"),)
    operations = (
        migrations.RunPython(end_access_of_inactive_users, migrations.RunPython.noop),
        migrations.RunPython(fill_from_history, migrations.RunPython.noop),
        migrations.RunPython(hide_copies_of_hidden_photos, migrations.RunPython.noop),
        migrations.RunPython(search_what_was_never_searched, migrations.RunPython.noop),
        migrations.RunPython(queue_second_looks, migrations.RunPython.noop),
    )
