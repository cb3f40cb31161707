"""What the database holds. Photos change only through `workflow`."""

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

from crossfix.geo import Position
from crossfix.geo.area import Area


class Role(models.IntegerChoices):
    """Each role can do all that those before it can."""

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
    """Why an open photo needs a person, most pressing first."""

    RETURNED = "returned"
    HELP = "help", "Help wanted"
    REVIEW = "review", "Needs review"
    NO_MATCH = "no_match", "Not found"
    LIKELY = "likely"
    DOUBTFUL = "doubtful", "Off topic or repost"


class Origin(models.TextChoices):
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

    held: "models.Manager[Photo]"
    tokens: "models.Manager[Token]"

    USERNAME_FIELD = "username"
    objects: ClassVar[BaseUserManager["User"]] = BaseUserManager()

    @classmethod
    def normalize_username(cls, username: str) -> str:
        return super().normalize_username(username).strip().lower()


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=60)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()


class Activation(models.Model):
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
    version = models.IntegerField(default=1)  # of the fields above
    revision = models.BigIntegerField(default=0)  # counts the changes to its photos

    photos: "models.Manager[Photo]"
    events: "models.Manager[Event]"

    @property
    def area(self) -> Area | None:
        return _area(self.outline) if self.outline else None


@lru_cache(maxsize=16)
def _area(outline: str) -> Area:
    return Area.from_geojson(json.loads(outline))


class Photo(models.Model):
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
    version = models.IntegerField(default=1)
    revision = models.BigIntegerField()  # the activation's, at this photo's last change
    note = models.TextField(blank=True)  # why it was returned, set aside or rejected
    lane = models.CharField(max_length=12, choices=Lane.choices, blank=True)
    rank = models.IntegerField(default=0)
    holder = models.ForeignKey(User, models.PROTECT, "held", null=True)
    held_until = models.DateTimeField(null=True)
    passed_by = models.ManyToManyField(User, related_name="+")

    suggestions = models.JSONField(default=dict)
    fingerprint = models.BinaryField(null=True)
    repost_of = models.ForeignKey("self", models.PROTECT, "+", null=True, db_index=False)
    verdict = models.CharField(max_length=12, blank=True)  # of the first search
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

    activation_id: int
    holder_id: int | None
    repost_of_id: int | None
    events: "models.Manager[Event]"
    jobs: "models.Manager[Job]"
    searches: "models.Manager[Search]"

    class Meta:
        constraints = (models.UniqueConstraint(fields=["activation", "digest"], name="one_file"),)
        indexes = (
            models.Index(fields=["activation", "revision"], name="changes"),
            models.Index(fields=["activation", "state", "revision"], name="changes_by_state"),
            models.Index(fields=["activation", "state", "rank", "id"], name="queue"),
            models.Index(fields=["activation", "state", "lane", "rank", "id"], name="lanes"),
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
    def public_source(self) -> str:
        """The link would lead to what an admin has hidden."""
        return "" if self.withheld or self.blurs else self.source


def _position(lat: float | None, lon: float | None) -> Position | None:
    return None if lat is None or lon is None else Position(lat=lat, lon=lon)


class Search(models.Model):
    """One answer of the model for a photo."""

    photo = models.ForeignKey(Photo, models.CASCADE, "searches")
    area = models.JSONField(null=True)  # what a person drew
    crop = models.JSONField(null=True)  # the part of the photo that matches refer to
    candidates = models.JSONField(default=list)
    problem = models.TextField(blank=True)


class Job(models.Model):
    """Work that waits for the worker. A job is deleted together with saving its outcome."""

    class Kind(models.IntegerChoices):
        SEARCH_AREA = 1  # somebody is waiting for it
        TRIAGE = 2
        SEARCH_AGAIN = 3
        JUDGE = 4

    photo = models.ForeignKey(Photo, models.CASCADE, "jobs")
    kind = models.IntegerField(choices=Kind.choices)
    area = models.JSONField(null=True)
    attempts = models.IntegerField(default=0)

    photo_id: int

    class Meta:
        indexes = (models.Index(fields=["attempts", "kind", "id"], name="next_job"),)


class Event(models.Model):
    """Who did what, and when. Without an actor it was the machine."""

    class Kind(models.TextChoices):
        UPLOADED = "uploaded"
        TRIAGED = "triaged"
        SEARCHED = "searched", "Searched again"
        TAKEN = "taken"
        PASSED = "passed", "Put back"
        HELP_ASKED = "help_asked", "Asked for help"
        SUBMITTED = "submitted"
        SET_ASIDE = "set_aside", "Set aside"
        APPROVED = "approved"
        RETURNED = "returned"
        REJECTED = "rejected"
        REOPENED = "reopened"
        REDACTED = "redacted"
        ACTIVATED = "activated"
        EDITED = "edited"
        CLOSED = "closed"
        RESUMED = "resumed"
        PURGED = "purged"
        ACCOUNT = "account", "Changed an account"

    kind = models.CharField(max_length=12, choices=Kind.choices)
    actor = models.ForeignKey(User, models.PROTECT, "+", null=True, db_index=False)
    at = models.DateTimeField(default=timezone.now)
    activation = models.ForeignKey(Activation, models.PROTECT, "events", null=True)
    photo = models.ForeignKey(Photo, models.PROTECT, "events", null=True)
    details = models.JSONField(default=dict)
