import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="OutsideCall",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="Its requests' `call_id`.", primary_key=True, serialize=False
                    ),
                ),
                ("key", models.CharField(max_length=200)),
                (
                    "content",
                    models.CharField(
                        help_text="A digest of what was filed, to tell a repeat from a clash.", max_length=64
                    ),
                ),
                (
                    "expires_in",
                    models.PositiveIntegerField(help_text="The agent's own deadline for each request.", null=True),
                ),
                ("claim_key", models.CharField(blank=True, max_length=200)),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="When the approval lapses, or once claimed, the outcome is due.", null=True
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.OneToOneField(
                        help_text="The latest approval.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="outside_call_by_due"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("owner", "key"), name="one_call_for_each_key")],
            },
        ),
    ]
