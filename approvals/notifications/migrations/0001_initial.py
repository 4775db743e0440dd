import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("approvals", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "person",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="preference",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("requests", models.BooleanField(default=True)),
                ("runs", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="Reminder",
            fields=[
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="approvals.request",
                    ),
                ),
                ("due_at", models.DateTimeField(db_index=True, help_text="Empty once it has been given.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=100)),
                (
                    "channel",
                    models.CharField(
                        choices=[("email", "Email"), ("chat", "Chat"), ("webhook", "Webhook")], max_length=16
                    ),
                ),
                ("address", models.TextField(help_text="A secret, unless it is a mailbox. Erased on removal.")),
                ("masked", models.TextField(help_text="What pages and the audit log may show of the address.")),
                (
                    "secret",
                    models.CharField(blank=True, help_text="Signs a webhook. Erased on removal.", max_length=100),
                ),
                ("events", models.JSONField(default=list, help_text="Those that a webhook takes.")),
                ("removed_at", models.DateTimeField(null=True)),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="destinations",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.team"
                    ),
                ),
            ],
            options={
                "ordering": ["label"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_id", models.UUIDField(default=uuid.uuid4, help_text="The same at every attempt.")),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("request.opened", "Request opened"),
                            ("request.rerouted", "Request rerouted"),
                            ("request.escalated", "Request escalated"),
                            ("request.expiring", "Reminder"),
                            ("request.closed", "Request closed"),
                            ("run.finished", "Run finished"),
                            ("test", "Test"),
                        ],
                        max_length=32,
                    ),
                ),
                ("facts", models.JSONField(default=dict, help_text="All that may be told. See facts.py.")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "channel",
                    models.CharField(
                        choices=[("email", "Email"), ("chat", "Chat"), ("webhook", "Webhook")], max_length=16
                    ),
                ),
                ("receiver", models.CharField(help_text="Equal for deliveries that go to one place.", max_length=40)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("delivered", "Delivered"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                (
                    "next_try_at",
                    models.DateTimeField(help_text="While it is claimed: when the claim lapses.", null=True),
                ),
                ("claim", models.UUIDField(null=True)),
                ("note", models.TextField(blank=True, help_text="The last error, or why it was skipped.")),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="approvals.request"
                    ),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="notifications.destination",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed_at", None)), fields=("label",), name="one_destination_a_label"
            ),
        ),
        migrations.AddConstraint(
            model_name="destination",
            constraint=models.CheckConstraint(
                condition=models.Q(("team", None), ("person", None), _connector="OR"), name="for_a_team_or_a_person"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["state", "finished_at"], name="delivery_by_state"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["receiver", "state"], name="delivery_by_receiver"),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("next_try_at__isnull", False), ("state", "waiting")),
                    models.Q(models.Q(("state", "waiting"), _negated=True), ("next_try_at", None)),
                    _connector="OR",
                ),
                name="only_a_waiting_delivery_is_tried",
            ),
        ),
    ]
