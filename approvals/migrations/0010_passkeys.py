import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0008_passkeys"),
        ("approvals", "0009_threads_and_send_backs"),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="passkey",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="accounts.passkey",
            ),
        ),
        migrations.AddField(
            model_name="requirement",
            name="passkey",
            field=models.BooleanField(default=False),
        ),
    ]
