import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Request",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("number", models.BigIntegerField(help_text="Of the audit entry that opened it.", unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("approval", "Approval"), ("question", "Question"), ("recovery", "Recovery")],
                        max_length=16,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("denied", "Denied"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("superseded", "Superseded"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("source", models.CharField(max_length=16)),
                ("reference", models.CharField(max_length=200)),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("call_id", models.CharField(max_length=64)),
                ("agent", models.CharField(max_length=200)),
                ("path", models.JSONField(default=list)),
                ("task", models.TextField(blank=True)),
                ("plan_step", models.TextField(blank=True)),
                ("statement", models.TextField(blank=True)),
                (
                    "statement_at",
                    models.PositiveIntegerField(default=0, help_text="Where in the program it starts, in characters."),
                ),
                ("program", models.TextField(blank=True)),
                ("rationale", models.TextField(blank=True)),
                ("link", models.CharField(blank=True, max_length=200)),
                ("context", models.TextField(default="{}")),
                ("starters", models.JSONField(default=list)),
                ("tool", models.CharField(max_length=200)),
                ("fingerprint", models.CharField(max_length=64)),
                ("arguments", models.TextField()),
                ("identity", models.CharField(max_length=64)),
                ("schema", models.TextField(default="{}")),
                ("summary", models.TextField()),
                ("preview", models.TextField(blank=True)),
                ("details", models.TextField(blank=True)),
                ("revision", models.PositiveIntegerField(default=1)),
                ("digest", models.CharField(max_length=64)),
                (
                    "cause",
                    models.TextField(blank=True, help_text="Why it is asked again, or what interrupted the call."),
                ),
                ("demanded", models.JSONField(default=list)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "escalates_at",
                    models.DateTimeField(help_text="The next escalation that is not yet announced.", null=True),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("closing_reason", models.TextField(blank=True, help_text="Why it was withdrawn or superseded.")),
                ("claimed_at", models.DateTimeField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("executed", "Executed"),
                            ("failed", "Failed"),
                            ("denied", "Denied"),
                            ("blocked", "Blocked"),
                            ("invalid", "Invalid"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                            ("unknown", "Unknown"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("result", models.TextField(blank=True)),
                (
                    "barred",
                    models.ManyToManyField(
                        help_text="Starters whom a rule keeps from deciding it.",
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "superseded_by",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="supersedes",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "revision",
                    models.PositiveIntegerField(
                        help_text="The one that it applies to; for an edit, the one that it made."
                    ),
                ),
                (
                    "via",
                    models.CharField(
                        choices=[
                            ("browser", "Browser"),
                            ("token", "Token"),
                            ("terminal", "Terminal"),
                            ("script", "Script"),
                            ("system", "System"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("approve", "Approve"),
                            ("edit", "Edit"),
                            ("deny", "Deny"),
                            ("answer", "Answer"),
                            ("mark_done", "Mark Done"),
                            ("mark_failed", "Mark Failed"),
                            ("retry", "Retry"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("answer", models.TextField(blank=True)),
                ("old_arguments", models.TextField(blank=True)),
                ("new_arguments", models.TextField(blank=True)),
                (
                    "counts",
                    models.BooleanField(default=False, help_text="Whether it stands as an approval of its revision."),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "stand_in",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="accounts.standin",
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="decisions", to="approvals.request"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Route",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("team", models.CharField(blank=True, max_length=64)),
                ("since", models.DateTimeField()),
                (
                    "is_former",
                    models.BooleanField(default=False, help_text="An edit moved it on. They can still read it."),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="routes", to="approvals.request"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.CharField(blank=True, max_length=64)),
                ("by", models.CharField(max_length=150)),
                ("reason", models.TextField(blank=True)),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="pause",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["since"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("account", None)), fields=("agent",), name="one_pause_for_each_agent"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("agent", ""), ("account", None), _connector="XOR"),
                        name="pause_is_of_an_agent_or_an_account",
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["status", "number"], name="request_by_status"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["expires_at"], name="request_by_deadline"
            ),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["escalates_at"], name="request_by_escalation"
            ),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["-closed_at", "-number"], name="request_by_closing"),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(("claimed_at", None), ("status", "approved"), _connector="OR"),
                name="only_an_approval_is_claimed",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(
                condition=models.Q(("claimed_at", None), ("status__in", ["pending", "approved"])),
                fields=("call_id",),
                name="one_open_request_for_each_call",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("counts", True)),
                fields=("request", "revision", "by"),
                name="one_approval_for_each_person",
            ),
        ),
    ]
