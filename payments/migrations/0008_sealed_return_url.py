from django.db import migrations, models

import core.sealed
from core.migrating import seal_stored

MOVE = """
UPDATE payments_attempt
SET return_url = coalesce(request ->> 'return_url', ''), request = request - 'return_url'
"""


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0007_sealed_payment_ids"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="return_url",
            field=core.sealed.SealedField(blank=True, help_text="It may hold a checkout link."),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="request",
            field=models.JSONField(help_text="The order exactly as first sent, less `return_url`."),
        ),
        migrations.RunSQL([MOVE, "SET CONSTRAINTS ALL IMMEDIATE"]),
        seal_stored("payments.Attempt", "return_url"),
    ]
