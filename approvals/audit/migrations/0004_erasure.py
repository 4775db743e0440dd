import django.db.models.deletion
from django.db import migrations, models

from approvals.audit import triggers


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_via_slack")]

    # Both columns can be null, so that SQLite adds them without copying the log.
    operations = [
        migrations.RunPython(lambda apps, editor: triggers.remove(editor.connection)),
        migrations.AddField(
            model_name="entry",
            name="details_digest",
            field=models.CharField(max_length=64, null=True),
        ),
        migrations.AddField(
            model_name="entry",
            name="erased_by",
            field=models.ForeignKey(
                db_column="erased_by",
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="audit.entry",
            ),
        ),
        migrations.RunPython(lambda apps, editor: triggers.install(editor.connection)),
    ]
