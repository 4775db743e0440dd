import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("seq", models.BigIntegerField(primary_key=True, serialize=False)),
                ("version", models.SmallIntegerField(default=1)),
                ("at", models.DateTimeField()),
                ("action", models.CharField(max_length=32)),
                ("actor", models.CharField(blank=True, max_length=150)),
                ("roles", models.JSONField(default=list)),
                (
                    "via",
                    models.CharField(
                        choices=[
                            ("browser", "Browser"),
                            ("token", "Token"),
                            ("terminal", "Terminal"),
                            ("script", "Script"),
                            ("system", "System"),
                        ],
                        max_length=16,
                    ),
                ),
                ("subject", models.CharField(max_length=200)),
                ("details", models.TextField(help_text="Canonical JSON.")),
                ("salt", models.CharField(max_length=32)),
                ("previous", models.CharField(max_length=64)),
                ("hash", models.CharField(max_length=64)),
                ("run_id", models.UUIDField(null=True)),
                ("tool", models.CharField(blank=True, max_length=200)),
            ],
            options={
                "verbose_name_plural": "entries",
                "ordering": ["seq"],
                "indexes": [
                    models.Index(fields=["run_id"], name="entry_by_run"),
                    models.Index(fields=["subject", "seq"], name="entry_by_subject"),
                    models.Index(fields=["at", "seq"], name="entry_by_time"),
                    models.Index(fields=["actor", "seq"], name="entry_by_actor"),
                    models.Index(fields=["action", "seq"], name="entry_by_action"),
                    models.Index(django.db.models.functions.text.Lower("tool"), models.F("seq"), name="entry_by_tool"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.BigIntegerField(default=0)),
                (
                    "hash",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000", max_length=64
                    ),
                ),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_head")],
            },
        ),
        migrations.CreateModel(
            name="Keys",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret_fingerprint", models.CharField(max_length=64)),
                ("public_key", models.CharField(max_length=64)),
            ],
            options={
                "verbose_name_plural": "keys",
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_set_of_keys")],
            },
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.BigIntegerField(default=0)),
                (
                    "hash",
                    models.CharField(
                        default="0000000000000000000000000000000000000000000000000000000000000000", max_length=64
                    ),
                ),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                ("until", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [models.CheckConstraint(condition=models.Q(("id", 1)), name="one_mark")],
            },
        ),
    ]
