from django.db import migrations

import core.sealed
from core.migrating import seal_stored


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0006_invalid_cards"),
    ]

    operations = [
        migrations.AlterField(
            model_name="payment",
            name="external_id",
            field=core.sealed.SealedField(blank=True, help_text="Its id at the gateway or the bank."),
        ),
        seal_stored("payments.Payment", "external_id"),
    ]
