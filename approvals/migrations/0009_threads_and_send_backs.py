import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_batches_and_origins"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="follows",
            field=models.JSONField(
                default=list, help_text="The ids of the sent-back requests whose approvers it needs."
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="questions",
            field=models.PositiveSmallIntegerField(default=0, help_text="How many its thread has."),
        ),
        migrations.AddField(
            model_name="requirement",
            name="is_inherited",
            field=models.BooleanField(default=False, help_text="From a sent-back request, so no edit removes it."),
        ),
        migrations.AlterField(
            model_name="decision",
            name="action",
            field=models.CharField(
                choices=[
                    ("approve", "Approve"),
                    ("edit", "Edit"),
                    ("deny", "Deny"),
                    ("revise", "Revise"),
                    ("ask", "Ask"),
                    ("answer", "Answer"),
                    ("mark_done", "Mark Done"),
                    ("mark_failed", "Mark Failed"),
                    ("retry", "Retry"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Exchange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveSmallIntegerField(help_text="Its place in the thread, counted from 1.")),
                ("revision", models.PositiveIntegerField(help_text="The one that the reviewer saw.")),
                ("question", models.TextField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "held_until",
                    models.DateTimeField(
                        help_text="By the worker that answers it, on the database's clock.", null=True
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                ("failure", models.TextField(blank=True, help_text="Why the model gave no answer.")),
                ("answered_at", models.DateTimeField(null=True)),
                (
                    "by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="exchanges",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("answered_at", None)), fields=["request"], name="exchange_unanswered"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("request", "number"), name="one_exchange_for_each_number")
                ],
            },
        ),
    ]
