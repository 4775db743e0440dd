from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policy", "0003_batches"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="passkey",
            field=models.BooleanField(default=False, help_text="Whether an approval counts only with a passkey."),
        ),
    ]
