"""An unresolved charge now blocks others across the reissues of its invoice."""

from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("payments", "0002_release_0_2"), ("billing", "0002_keep_shown_acts")]

    operations = [
        migrations.RemoveConstraint(
            model_name="attempt",
            name="one_unresolved_charge",
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["queued", "in_doubt"])),
                fields=("receivable",),
                name="one_unresolved_charge",
            ),
        ),
    ]
