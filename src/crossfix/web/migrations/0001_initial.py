# ruff: noqa: RUF012

import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "username",
                    models.CharField(
                        max_length=40,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[\\w.@+-]+\\Z", "Use letters, digits and . @ + - _ only."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                (
                    "role",
                    models.IntegerField(
                        choices=[(1, "Viewer"), (2, "Volunteer"), (3, "Admin")], default=2
                    ),
                ),
                ("is_active", models.BooleanField(default=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Activation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("incident", models.CharField(max_length=120)),
                ("hazard", models.CharField(blank=True, max_length=40)),
                ("outline", models.TextField(blank=True)),
                ("priorities", models.JSONField(blank=True, default=list)),
                ("gallery", models.CharField(blank=True, max_length=500)),
                ("public", models.BooleanField(default=False)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed", models.DateTimeField(null=True)),
                ("purged", models.DateTimeField(null=True)),
                ("version", models.IntegerField(default=1)),
                ("revision", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Photo",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4)),
                ("digest", models.CharField(max_length=64)),
                ("file_name", models.CharField(max_length=255)),
                ("uploaded", models.DateTimeField(default=django.utils.timezone.now)),
                ("source", models.CharField(blank=True, max_length=2000)),
                ("caption", models.TextField(blank=True)),
                ("taken", models.DateTimeField(null=True)),
                ("camera_lat", models.FloatField(null=True)),
                ("camera_lon", models.FloatField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("processing", "Processing"),
                            ("open", "In the queue"),
                            ("submitted", "Submitted"),
                            ("set_aside", "Set aside"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                        ],
                        default="processing",
                        max_length=12,
                    ),
                ),
                ("version", models.IntegerField(default=1)),
                ("revision", models.BigIntegerField()),
                ("note", models.TextField(blank=True)),
                (
                    "lane",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("returned", "Returned"),
                            ("help", "Help wanted"),
                            ("review", "Needs review"),
                            ("no_match", "Not found"),
                            ("likely", "Likely"),
                            ("doubtful", "Off topic or repost"),
                        ],
                        max_length=12,
                    ),
                ),
                ("rank", models.IntegerField(default=0)),
                ("held_until", models.DateTimeField(null=True)),
                ("suggestions", models.JSONField(default=dict)),
                ("fingerprint", models.BinaryField(null=True)),
                ("verdict", models.CharField(blank=True, max_length=12)),
                ("took_first", models.BooleanField(null=True)),
                ("lat", models.FloatField(null=True)),
                ("lon", models.FloatField(null=True)),
                ("precision", models.CharField(blank=True, max_length=20)),
                (
                    "origin",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("model", "The model’s candidate"),
                            ("camera", "The camera’s GPS"),
                            ("person", "Placed by a person"),
                        ],
                        max_length=8,
                    ),
                ),
                ("lifeline", models.CharField(blank=True, max_length=40)),
                ("damage", models.CharField(blank=True, max_length=20)),
                ("hazard", models.CharField(blank=True, max_length=40)),
                ("tags", models.JSONField(default=list)),
                ("graphic", models.BooleanField(default=False)),
                ("withheld", models.BooleanField(default=False)),
                ("blurs", models.JSONField(default=list)),
                (
                    "activation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="photos",
                        to="web.activation",
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="held",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "passed_by",
                    models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL),
                ),
                (
                    "repost_of",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="web.photo",
                    ),
                ),
                (
                    "uploader",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.IntegerField(
                        choices=[
                            (1, "Search Area"),
                            (2, "Triage"),
                            (3, "Search Again"),
                            (4, "Judge"),
                        ]
                    ),
                ),
                ("area", models.JSONField(null=True)),
                ("attempts", models.IntegerField(default=0)),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="web.photo",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("uploaded", "Uploaded"),
                            ("triaged", "Triaged"),
                            ("searched", "Searched again"),
                            ("taken", "Taken"),
                            ("passed", "Put back"),
                            ("help_asked", "Asked for help"),
                            ("submitted", "Submitted"),
                            ("set_aside", "Set aside"),
                            ("approved", "Approved"),
                            ("returned", "Returned"),
                            ("rejected", "Rejected"),
                            ("reopened", "Reopened"),
                            ("redacted", "Redacted"),
                            ("activated", "Activated"),
                            ("edited", "Edited"),
                            ("closed", "Closed"),
                            ("resumed", "Resumed"),
                            ("purged", "Purged"),
                            ("account", "Changed an account"),
                        ],
                        max_length=12,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("details", models.JSONField(default=dict)),
                (
                    "activation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="web.activation",
                    ),
                ),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "photo",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="web.photo",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Search",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("area", models.JSONField(null=True)),
                ("crop", models.JSONField(null=True)),
                ("candidates", models.JSONField(default=list)),
                ("problem", models.TextField(blank=True)),
                (
                    "photo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="searches",
                        to="web.photo",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["activation", "revision"], name="changes"),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["activation", "state", "revision"], name="changes_by_state"),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["activation", "state", "rank", "id"], name="queue"),
        ),
        migrations.AddIndex(
            model_name="photo",
            index=models.Index(fields=["activation", "state", "lane", "rank", "id"], name="lanes"),
        ),
        migrations.AddConstraint(
            model_name="photo",
            constraint=models.UniqueConstraint(fields=("activation", "digest"), name="one_file"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["attempts", "kind", "id"], name="next_job"),
        ),
    ]
