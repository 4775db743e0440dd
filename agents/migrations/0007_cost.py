from django.db import migrations, models

HELP = "Empty once a reply has no known price."


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_erasure")]

    # In two steps, so that the cost of earlier runs is unknown and not zero.
    operations = [
        migrations.AddField("run", "nanodollars", models.BigIntegerField(null=True, help_text=HELP)),
        migrations.AlterField("run", "nanodollars", models.BigIntegerField(null=True, default=0, help_text=HELP)),
    ]
