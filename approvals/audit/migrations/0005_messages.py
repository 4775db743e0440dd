from django.db import migrations

from approvals.audit import triggers


class Migration(migrations.Migration):
    dependencies = [("audit", "0004_erasure")]

    # The triggers list the entries that can be erased, and `run.message` is one more.
    operations = [
        migrations.RunPython(lambda apps, editor: triggers.remove(editor.connection)),
        migrations.RunPython(lambda apps, editor: triggers.install(editor.connection)),
    ]
