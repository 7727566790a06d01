from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("payments", "0010_receivables"), ("billing", "0001_fill_the_new_model")]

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
