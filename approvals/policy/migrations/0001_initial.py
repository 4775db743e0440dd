import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.UUIDField(default=uuid.uuid4, help_text="The rule's id, which all its versions share.")),
                ("version", models.PositiveIntegerField(default=1)),
                ("name", models.CharField(max_length=200)),
                ("tool", models.CharField(help_text="A glob.", max_length=200)),
                (
                    "effect",
                    models.CharField(
                        choices=[("allow", "Allow"), ("review", "Review"), ("block", "Block")], max_length=8
                    ),
                ),
                ("conditions", models.TextField(default="[]", help_text="Canonical JSON.")),
                ("approvals", models.PositiveSmallIntegerField(default=1)),
                ("allow_starter", models.BooleanField(default=True)),
                ("expires_in", models.PositiveIntegerField(blank=True, null=True)),
                ("escalate_after", models.PositiveIntegerField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("retired_at", models.DateTimeField(blank=True, null=True)),
                (
                    "escalate_to",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(fields=("key", "version"), name="one_row_for_each_version"),
                    models.UniqueConstraint(
                        condition=models.Q(("retired_at", None)), fields=("key",), name="one_version_in_force"
                    ),
                    models.CheckConstraint(condition=models.Q(("approvals__gte", 1)), name="review_needs_someone"),
                ],
            },
        ),
    ]
