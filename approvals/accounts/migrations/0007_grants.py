import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_slack"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="grants_lapse_at",
            field=models.DateTimeField(blank=True, db_index=True, help_text="Null if it has no grant.", null=True),
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("group", models.TextField()),
                ("role", models.CharField(blank=True, max_length=16)),
                ("team", models.CharField(blank=True, max_length=64)),
                (
                    "is_also_own",
                    models.BooleanField(default=False, help_text="An admin gave it too, so it outlasts the group."),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="grants", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["team", "role", "group"],
            },
        ),
    ]
