import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("agents", models.JSONField()),
                ("slots", models.PositiveIntegerField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("number", models.BigIntegerField(help_text="Of the audit entry that started it.", unique=True)),
                ("format", models.SmallIntegerField(default=1, help_text="The version of its events' payloads.")),
                ("agent", models.CharField(max_length=64)),
                ("task", models.TextField()),
                ("context", models.TextField(default="{}", help_text="Canonical JSON.")),
                (
                    "starters",
                    models.JSONField(default=list, help_text="The names of all who count as having started it."),
                ),
                ("idempotency_key", models.CharField(blank=True, max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                (
                    "waiting_on",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("approval", "Approval"),
                            ("question", "Question"),
                            ("recovery", "Recovery"),
                            ("model", "Model"),
                        ],
                        max_length=16,
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("cancelled_by", models.CharField(blank=True, max_length=150)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("worked", models.FloatField(default=0, help_text="Seconds in a worker.")),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("last_seq", models.IntegerField(default=0)),
                (
                    "wake_at",
                    models.DateTimeField(
                        help_text="From when a worker should take it, by the database's clock.", null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "fence",
                    models.IntegerField(
                        default=0, help_text="Rises whenever it changes hands. A worker's writes quote it."
                    ),
                ),
                (
                    "follows",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="follow_ups",
                        to="agents.run",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "retry_of",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="retry", to="agents.run"
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "last_seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("last_seq", models.IntegerField()),
                ("packed", models.BinaryField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="segments",
                        to="agents.run",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "number"], name="run_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("wake_at__isnull", False)), fields=["wake_at"], name="run_by_wake"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("leased_until__isnull", False)), fields=["leased_until"], name="run_by_lease"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("owner", "idempotency_key"),
                name="one_run_for_each_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("leased_until__isnull", False), ("status", "running"), ("wake_at", None)),
                    models.Q(("leased_until", None), ("status", "queued"), ("wake_at__isnull", False)),
                    models.Q(("leased_until", None), ("status", "waiting")),
                    models.Q(
                        ("leased_until", None), ("status__in", ("completed", "failed", "cancelled")), ("wake_at", None)
                    ),
                    _connector="OR",
                ),
                name="only_a_running_run_is_leased",
            ),
        ),
    ]
