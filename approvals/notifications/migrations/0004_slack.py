import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_batches_and_origins"),
        ("notifications", "0003_stages"),
    ]

    operations = [
        migrations.AddField(
            model_name="destination",
            name="sends_values",
            field=models.BooleanField(db_default=False, default=False, help_text="Only Slack can take them."),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="channel",
            field=models.CharField(
                choices=[("email", "Email"), ("chat", "Chat"), ("webhook", "Webhook"), ("slack", "Slack")],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="event",
            field=models.CharField(
                choices=[
                    ("request.opened", "Request opened"),
                    ("request.rerouted", "Request rerouted"),
                    ("request.stage_opened", "Next stage opened"),
                    ("request.stage_reopened", "Stage opened again"),
                    ("request.escalated", "Request escalated"),
                    ("request.handed_over", "Request handed to a stand-in"),
                    ("request.expiring", "Reminder"),
                    ("request.changed", "Request changed"),
                    ("request.closed", "Request closed"),
                    ("run.finished", "Run finished"),
                    ("test", "Test"),
                ],
                max_length=32,
            ),
        ),
        migrations.AlterField(
            model_name="destination",
            name="channel",
            field=models.CharField(
                choices=[("email", "Email"), ("chat", "Chat"), ("webhook", "Webhook"), ("slack", "Slack")],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="SlackPost",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("channel", models.CharField(max_length=100)),
                ("ts", models.CharField(help_text="Slack's id of the message within its channel.", max_length=32)),
                ("digest", models.CharField(help_text="Of the message as it was last sent.", max_length=64)),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="notifications.destination"
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.request",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("request", "destination"), name="one_post_at_a_destination")
                ],
            },
        ),
    ]
