from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0007_stages"),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="looked_at",
            field=models.JSONField(default=list, help_text="The run's earlier calls that gave a result."),
        ),
        migrations.AddField(
            model_name="request",
            name="origins",
            field=models.JSONField(
                default=dict, help_text="For each argument's path, where else the run has its value."
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="origins_cut_short",
            field=models.BooleanField(default=False, help_text="Some values were too much to look for."),
        ),
        migrations.AddField(
            model_name="requirement",
            name="batch",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="decision",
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
