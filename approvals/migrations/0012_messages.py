from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0011_erasure"),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="senders",
            field=models.JSONField(default=list, help_text="Those who have sent its run a message."),
        ),
    ]
