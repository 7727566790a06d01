"""The part of a debt that is for days served. Billing's migrations have every customer's figures worked out again."""

from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("reports", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="debt",
            name="served",
            field=models.BigIntegerField(default=0, help_text="The rest of the balance is a prepayment."),
        ),
    ]
