from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0004_turns_and_blame"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="secrets",
            field=models.TextField(blank=True, help_text="Encrypted. Empty once it can neither go on nor be retried."),
        ),
    ]
