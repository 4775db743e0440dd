import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_secret_page"),
    ]

    operations = [
        migrations.AlterField(
            model_name="link",
            name="purpose",
            field=models.CharField(
                choices=[
                    ("set_up", "Set Up"),
                    ("sign_in", "Sign In"),
                    ("invitation", "Invitation"),
                    ("reset", "Reset"),
                    ("forgotten", "Forgotten"),
                    ("slack", "Slack"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="SlackIdentity",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="slack",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("workspace", models.CharField(max_length=32)),
                ("member", models.CharField(max_length=32)),
                ("linked_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("workspace", "member"), name="one_account_for_each_member")
                ],
            },
        ),
    ]
