"""Every case now has a receivable, which holds what these columns did."""

import django.db.models.deletion
from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("dunning", "0003_release_0_2"), ("billing", "0002_keep_shown_acts")]

    operations = [
        migrations.AlterField(
            model_name="case",
            name="receivable",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="case", to="invoices.receivable"
            ),
        ),
        migrations.RemoveField(
            model_name="case",
            name="thread",
        ),
        migrations.RemoveField(
            model_name="case",
            name="invoice",
        ),
        migrations.RemoveField(
            model_name="case",
            name="subscription",
        ),
    ]
