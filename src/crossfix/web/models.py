"""The database's tables. Photos are changed only through `workflow.changes`."""

import hashlib
import json
import uuid
from datetime import datetime
from functools import lru_cache
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from crossfix import Area, Position, fema

LIFELINES = (*fema.LIFELINES, fema.OTHER_LIFELINE)


class Role(models.IntegerChoices):
    """A role includes every role before it."""

    VIEWER = 1
    VOLUNTEER = 2
    ADMIN = 3


class State(models.TextChoices):
    PROCESSING = "processing"
    OPEN = "open", "In the queue"
    SUBMITTED = "submitted"
    SET_ASIDE = "set_aside", "Set aside"
    APPROVED = "approved"
    REJECTED = "rejected"


class Lane(models.TextChoices):
    """A lane says why an open photo needs a person."""

    RETURNED = "returned"
    HELP = "help", "Help wanted"
    REVIEW = "review", "Needs review"
    NO_MATCH = "no_match", "Not found"
    UNSEARCHED = "unsearched", "Not searched"
    LIKELY = "likely"
    DOUBTFUL = "doubtful", "Off topic or repost"


_URGENCY: dict[str, int] = {
    Lane.RETURNED: 0,
    Lane.HELP: 1,
    Lane.REVIEW: 2,
    Lane.NO_MATCH: 3,
    Lane.UNSEARCHED: 3,
    Lane.LIKELY: 4,
    Lane.DOUBTFUL: 105,  # after all others, whatever the lifeline
}


def queue_rank(lane: str, *, is_priority: bool) -> int:
    """Return a photo's place in the queue, which goes by priority lifeline and then by lane."""
    return _URGENCY[lane] + (0 if is_priority else 10)


class Origin(models.TextChoices):
    """An origin says where a photo's position came from."""

    MODEL = "model", "The model’s candidate"
    CAMERA = "camera", "The camera’s GPS"
    PERSON = "person", "Placed by a person"


class User(AbstractBaseUser):
    username = models.CharField(
        "name",
        max_length=40,
        unique=True,
        validators=[RegexValidator(r"\A[\w.@+-]+\Z", "Use letters, digits and . @ + - _ only.")],
    )
    role = models.IntegerField(choices=Role.choices, default=Role.VOLUNTEER)
    is_active = models.BooleanField(default=True)
    version = models.IntegerField(default=1)  # counts the changes to the two fields above
    # A new salt ends the user's sessions, or invalidates their password link, for good.
    session_salt = models.CharField(max_length=32, blank=True)
    link_salt = models.CharField(max_length=32, blank=True)

    held: models.Manager[Photo]
    tokens: models.Manager[Token]

    USERNAME_FIELD = "username"
    objects: ClassVar[BaseUserManager[User]] = BaseUserManager()

    @classmethod
    def normalize_username(cls, username: str) -> str:
        return super().normalize_username(username).strip().lower()

    def get_session_auth_hash(self) -> str:
        return super().get_session_auth_hash() + self.session_salt


class Token(models.Model):
    """A token gives a program its user's role. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=60)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()


class Activation(models.Model):
    """An activation is one disaster's campaign."""

    key = models.UUIDField(default=uuid.uuid4, unique=True)
    incident = models.CharField(max_length=120)
    hazard = models.CharField(max_length=40, blank=True)
    outline = models.TextField(blank=True)  # GeoJSON, as text so that pages need not parse it
    priorities = models.JSONField(default=list, blank=True)
    gallery = models.CharField(max_length=500, blank=True)
    public = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)
    closed = models.DateTimeField(null=True)
    purged = models.DateTimeField(null=True)
    version = models.IntegerField(default=1)  # counts the changes to the fields above
    revision = models.BigIntegerField(default=0)  # counts the changes to its photos

    photos: models.Manager[Photo]
    events: models.Manager[Event]

    @property
    def area(self) -> Area | None:
        return _area(self.outline) if self.outline else None


@lru_cache(maxsize=16)
def _area(outline: str) -> Area:
    return Area.from_geojson(json.loads(outline))


class Photo(models.Model):
    """A photo is one uploaded file, with all that people and models have decided about it."""

    key = models.UUIDField(default=uuid.uuid4)  # its id in exports
    activation = models.ForeignKey(Activation, models.PROTECT, "photos", db_index=False)
    digest = models.CharField(max_length=64)  # SHA-256 of the uploaded file
    file_name = models.CharField(max_length=255)
    uploader = models.ForeignKey(User, models.PROTECT, "+", db_index=False)
    uploaded = models.DateTimeField(default=timezone.now)
    source = models.CharField(max_length=2000, blank=True)
    caption = models.TextField(blank=True)
    taken = models.DateTimeField(null=True)
    camera_lat = models.FloatField(null=True)
    camera_lon = models.FloatField(null=True)

    state = models.CharField(max_length=12, choices=State.choices, default=State.PROCESSING)
    version = models.IntegerField(default=1)  # counts the changes that outdate an open page
    revision = models.BigIntegerField()  # the activation's, at this photo's last change
    note = models.TextField(blank=True)  # why it was returned, set aside or rejected
    lane = models.CharField(max_length=12, choices=Lane.choices, blank=True)
    rank = models.IntegerField(default=0)
    holder = models.ForeignKey(User, models.PROTECT, "held", null=True)
    held_until = models.DateTimeField(null=True)
    passed_by = models.ManyToManyField(User, related_name="+")
    # Who submitted it or set it aside, for as long as they can withdraw that.
    sent_by = models.ForeignKey(User, models.PROTECT, "sent", null=True, db_index=False)

    suggestions = models.JSONField(default=dict)
    fingerprint = models.BinaryField(null=True)
    # Every repost of a picture names the same original, which is itself no repost.
    repost_of = models.ForeignKey("self", models.PROTECT, "+", null=True)
    verdict = models.CharField(max_length=12, blank=True)  # of the search of the whole area
    took_first = models.BooleanField(null=True)  # whether the volunteer took its first candidate

    lat = models.FloatField(null=True)
    lon = models.FloatField(null=True)
    precision = models.CharField(max_length=20, blank=True)
    origin = models.CharField(max_length=8, choices=Origin.choices, blank=True)
    lifeline = models.CharField(max_length=40, blank=True)
    damage = models.CharField(max_length=20, blank=True)
    hazard = models.CharField(max_length=40, blank=True)
    tags = models.JSONField(default=list)

    graphic = models.BooleanField(default=False)
    withheld = models.BooleanField(default=False)
    blurs = models.JSONField(default=list)  # left, top, right and bottom, as fractions
    # It was withheld because another copy of its picture is hidden, and no admin has decided yet.
    hidden_as_copy = models.BooleanField(default=False)
    erased = models.BooleanField(default=False)  # whether a purge has deleted its image

    activation_id: int
    holder_id: int | None
    sent_by_id: int | None
    repost_of_id: int | None
    drafts: models.Manager[Draft]
    events: models.Manager[Event]
    jobs: models.Manager[Job]
    searches: models.Manager[Search]

    class Meta:
        constraints = (models.UniqueConstraint(fields=["activation", "digest"], name="one_file"),)
        indexes = (
            models.Index(fields=["activation", "revision"], name="changes"),
            models.Index(fields=["activation", "state", "revision"], name="changes_by_state"),
            models.Index(fields=["activation", "state", "rank", "id"], name="queue"),
            models.Index(fields=["activation", "state", "lane", "rank", "id"], name="lanes"),
            models.Index(fields=["sent_by", "activation", "revision"], name="sent"),
        )

    def get_absolute_url(self) -> str:
        return reverse("photo", args=[self.pk])

    @property
    def position(self) -> Position | None:
        return _position(self.lat, self.lon)

    @property
    def camera_position(self) -> Position | None:
        return _position(self.camera_lat, self.camera_lon)

    @property
    def time(self) -> datetime:
        return self.taken or self.uploaded

    @property
    def is_held(self) -> bool:
        return self.held_until is not None and self.held_until > timezone.now()

    @property
    def seems_off_topic(self) -> bool:
        return bool(self.suggestions.get("kind", "photo") != "photo")

    @property
    def is_shown(self) -> bool:
        """Whether its image is published, which is also whether it outlasts a purge."""
        return self.state == State.APPROVED and not self.withheld

    @property
    def is_redacted(self) -> bool:
        return self.withheld or bool(self.blurs)

    @property
    def public_source(self) -> str:
        """The source link, unless it would lead to what an admin has hidden."""
        return "" if self.is_redacted else self.source

    @property
    def redaction_key(self) -> str:
        """A short text that changes whenever the blurs or the withholding do."""
        redaction = json.dumps([self.blurs, self.withheld, self.hidden_as_copy])
        return hashlib.sha256(redaction.encode()).hexdigest()[:12]

    def image_url(self, size: str) -> str:
        """Return an address that changes with the blurs, so that no page reuses a clear image."""
        address = reverse("picture", args=[self.pk, size])
        return f"{address}?v={self.redaction_key}" if self.blurs else address

    def copies(self) -> list[Photo]:
        """Return the other photos of the same picture, from all activations, oldest first."""
        original = self.repost_of_id or self.pk
        group = Photo.objects.filter(models.Q(pk=original) | models.Q(repost_of=original))
        return sorted(group.exclude(pk=self.pk), key=lambda copy: copy.pk)

    def current_search(self) -> Search | None:
        """Return the latest search. A drawn one that failed leaves the one before it in force."""
        succeeded_or_whole = models.Q(problem="") | models.Q(area__isnull=True)
        return self.searches.filter(succeeded_or_whole).order_by("pk").last()


def _position(lat: float | None, lon: float | None) -> Position | None:
    return None if lat is None or lon is None else Position(lat=lat, lon=lon)


class Draft(models.Model):
    """A draft holds what a person has entered in the workspace and not yet submitted."""

    photo = models.ForeignKey(Photo, models.CASCADE, "drafts", db_index=False)
    author = models.ForeignKey(User, models.PROTECT, "+", db_index=False)
    values = models.JSONField()  # the form's fields that differ from the photo's
    saved = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["photo", "author"], name="one_draft"),)


class Search(models.Model):
    """A search holds the candidates that the gallery gave for a photo, or why it gave none."""

    photo = models.ForeignKey(Photo, models.CASCADE, "searches")
    area = models.JSONField(null=True)  # what a person drew
    crop = models.JSONField(null=True)  # the part of the photo that matches refer to
    candidates = models.JSONField(default=list)
    problem = models.TextField(blank=True)
    notes = models.JSONField(default=list)  # sentences for the volunteer
    thorough = models.BooleanField(default=False)  # whether it is a second look

    @property
    def verdict(self) -> str:
        return str(self.candidates[0]["verdict"]) if self.candidates else ""


class JobType(models.IntegerChoices):
    """A job's type is also its urgency: the lowest number goes first."""

    SEARCH_AREA = 1  # somebody is waiting for it
    TRIAGE = 2
    SEARCH_AGAIN = 3
    JUDGE = 4
    SECOND_LOOK = 5


class Job(models.Model):
    """A job waits for the worker, which deletes it in the transaction that saves its outcome."""

    photo = models.ForeignKey(Photo, models.CASCADE, "jobs")
    kind = models.IntegerField(choices=JobType.choices)
    area = models.JSONField(null=True)
    attempts = models.IntegerField(default=0)
    not_before = models.DateTimeField(null=True)  # set while it waits for a gallery or a model

    photo_id: int

    class Meta:
        indexes = (models.Index(fields=["attempts", "kind", "id"], name="next_job"),)


class Outage(models.Model):
    """An outage is the worker's report that a model cannot be loaded. Pages show it."""

    class Service(models.TextChoices):
        TRIAGE = "triage", "Triage cannot be loaded, so new photos get no suggested labels."
        SECOND_LOOK = "second_look", "The second look cannot be loaded, so photos go without it."

    service = models.CharField(max_length=20, choices=Service.choices, primary_key=True)
    cause = models.TextField()


class Receipt(models.Model):
    """A receipt keeps the outcome of a request, so that a repeat of it changes nothing."""

    key = models.CharField(max_length=64, primary_key=True)
    outcome = models.JSONField()
    created = models.DateTimeField(default=timezone.now, db_index=True)


class EventType(models.TextChoices):
    UPLOADED = "uploaded"
    RESENT = "resent", "Sent again"
    TRIAGED = "triaged"
    SEARCHED = "searched", "Searched again"
    TAKEN = "taken"
    PASSED = "passed", "Put back"
    HELP_ASKED = "help_asked", "Asked for help"
    SUBMITTED = "submitted"
    SET_ASIDE = "set_aside", "Set aside"
    WITHDRAWN = "withdrawn"
    APPROVED = "approved"
    RETURNED = "returned"
    REJECTED = "rejected"
    REOPENED = "reopened"
    REDACTED = "redacted"
    UNCOVERED = "uncovered"
    REGROUPED = "regrouped", "Repost mark changed"
    ACTIVATED = "activated"
    EDITED = "edited"
    CLOSED = "closed"
    RESUMED = "resumed"
    PURGED = "purged"
    DELETED = "deleted"
    ACCOUNT = "account", "Changed an account"


class Event(models.Model):
    """An event says who did what, and when. Without an actor, the app itself did it."""

    kind = models.CharField(max_length=12, choices=EventType.choices)
    actor = models.ForeignKey(User, models.PROTECT, "+", null=True, db_index=False)
    at = models.DateTimeField(default=timezone.now)
    activation = models.ForeignKey(Activation, models.PROTECT, "events", null=True)
    photo = models.ForeignKey(Photo, models.PROTECT, "events", null=True)
    details = models.JSONField(default=dict)  # the new values, and any `note`
    before = models.JSONField(default=dict)  # the values that they replaced
