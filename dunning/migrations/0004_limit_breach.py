from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("dunning", "0003_transfers_known_by")]

    operations = [
        migrations.AlterModelTable("Threat", "dunning_threat"),
        migrations.RenameModel("Threat", "LimitBreach"),
    ]
