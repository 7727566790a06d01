from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("payments", "0011_one_charge_for_a_receivable")]

    operations = [
        migrations.AddField(
            "attempt",
            "also_pays",
            models.JSONField(
                default=dict,
                help_text="Of a page for several invoices: the part of `amount` for each further one, by id.",
            ),
        )
    ]
