import django.core.serializers.json
from django.db import migrations, models

import core.sealed
from core.migrating import seal_stored

MOVE_HINTS = """
UPDATE payments_receivedcallback SET hint = hint - 'reference' - 'payment_id',
    hint_reference = coalesce(hint ->> 'reference', ''), hint_payment_id = coalesce(hint ->> 'payment_id', '')
"""


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="receivedcallback",
            name="hint_payment_id",
            field=core.sealed.SealedField(blank=True),
        ),
        migrations.AddField(
            model_name="receivedcallback",
            name="hint_reference",
            field=core.sealed.SealedField(blank=True),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="reference",
            field=core.sealed.SealedField(blank=True, verbose_name="id at the gateway"),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="url",
            field=core.sealed.SealedField(blank=True, help_text="It may hold the payment's id."),
        ),
        migrations.AlterField(
            model_name="difference",
            name="external_id",
            field=core.sealed.SealedField(help_text="The payment's id at the gateway."),
        ),
        migrations.AlterField(
            model_name="receivedcallback",
            name="body",
            field=core.sealed.SealedField(
                blank=True, help_text="With card tokens blanked.", verbose_name="body"
            ),
        ),
        migrations.AlterField(
            model_name="receivedcallback",
            name="hint",
            field=models.JSONField(
                default=dict,
                encoder=django.core.serializers.json.DjangoJSONEncoder,
                help_text="Less the two ids below.",
            ),
        ),
        migrations.RunSQL([MOVE_HINTS, "SET CONSTRAINTS ALL IMMEDIATE"]),
        seal_stored("payments.ReceivedCallback", "body", "hint_reference", "hint_payment_id"),
        seal_stored("payments.Attempt", "reference", "url"),
        seal_stored("payments.Difference", "external_id"),
    ]
