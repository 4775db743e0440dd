from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0007_cost"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="output",
            field=models.TextField(blank=True, help_text="Its typed result as JSON, if it has one."),
        ),
        migrations.AddField(
            model_name="run",
            name="senders",
            field=models.JSONField(default=list, help_text="For each message that it was sent, the sender's name."),
        ),
    ]
