from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policy", "0002_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="batch",
            field=models.BooleanField(default=True, help_text="Whether its requests may be decided among others."),
        ),
    ]
