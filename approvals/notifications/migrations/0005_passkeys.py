from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0004_slack"),
    ]

    operations = [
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
                    ("passkey.added", "Passkey added"),
                    ("passkey.removed", "Passkey removed"),
                    ("test", "Test"),
                ],
                max_length=32,
            ),
        ),
    ]
