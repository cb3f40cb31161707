"""Records in the first schema, with the faults that it allowed, are mended by the migrations."""

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from crossfix.web.models import JobType, Lane, Photo, Token


def migrate(name=None):
    executor = MigrationExecutor(connection)
    target = [("web", name)] if name else executor.loader.graph.leaf_nodes("web")
    return executor.migrate(target).apps


def test_old_leaks_are_closed_and_old_records_gain_their_new_fields(app):
    old = migrate("0001_initial").get_model
    try:
        activations = old("web", "Activation").objects
        flood = activations.create(incident="Flood", gallery="gallery", revision=50)
        purged = activations.create(incident="Old", closed=timezone.now(), purged=timezone.now())

        def add(digest, activation=flood, state="approved", **fields):
            fields |= {"uploader_id": app.ana.pk, "revision": 1, "state": state}
            return old("web", "Photo").objects.create(
                activation=activation, digest=digest, **fields
            )

        blurred = add("blurred", blurs=[[0, 0, 1, 1]], graphic=True)
        add("copy of a copy", repost_of=add("copy", repost_of=blurred))
        add("unrelated"), add("gone", purged, "rejected"), add("kept", purged)
        add("unsearched", state="open", lane="no_match").searches.create(problem="No gallery.")
        add("not found", state="open", lane="no_match", verdict="no_match").searches.create()
        add("sent", state="submitted").events.create(kind="submitted", actor_id=app.ben.pk)
        old("web", "User").objects.filter(pk=app.vera.pk).update(is_active=False)
        for user in app.vera, app.ana:
            old("web", "Token").objects.create(user_id=user.pk, digest=user.username)
    finally:
        migrate()

    def named(**filters):
        return set(Photo.objects.filter(**filters).values_list("digest", flat=True))

    copies = {"copy", "copy of a copy"}
    assert named(withheld=True, hidden_as_copy=True, graphic=True, revision__gt=50) == copies
    assert named(withheld=True) == named(repost_of=blurred.pk) == copies
    assert named(erased=True) == {"gone"} and named(sent_by=app.ben) == {"sent"}
    assert named(lane=Lane.UNSEARCHED) == named(jobs__kind=JobType.SEARCH_AGAIN) == {"unsearched"}
    assert named(jobs__kind=JobType.SECOND_LOOK) == {"not found"}
    assert [token.user for token in Token.objects.all()] == [app.ana]
