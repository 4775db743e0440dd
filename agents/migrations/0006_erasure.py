from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0005_secrets"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="erased_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="erased_calls",
            field=models.JSONField(
                help_text="Once its journal is erased: each call's id, tool and outcome.", null=True
            ),
        ),
    ]
