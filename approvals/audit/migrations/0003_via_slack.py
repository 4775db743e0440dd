from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0002_head_and_triggers"),
    ]

    operations = [
        migrations.AlterField(
            model_name="entry",
            name="via",
            field=models.CharField(
                choices=[
                    ("browser", "Browser"),
                    ("token", "Token"),
                    ("terminal", "Terminal"),
                    ("script", "Script"),
                    ("slack", "Slack"),
                    ("system", "System"),
                ],
                max_length=16,
            ),
        ),
    ]
