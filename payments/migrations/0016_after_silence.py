import django.db.models.deletion
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0006_acts"),
        ("payments", "0015_receipts"),
    ]

    operations = [
        migrations.AddField(
            model_name="gatewaystate",
            name="ask_again_at",
            field=models.DateTimeField(
                help_text="When the pages that a restore lost have closed.", null=True
            ),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="asked_up_to",
            field=models.UUIDField(
                help_text="The last customer whose next keys it was asked about.", null=True
            ),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="unasked_since",
            field=models.DateField(
                help_text="After a silence, until it has said what it took from this day, no charge is sent.",
                null=True,
            ),
        ),
        migrations.CreateModel(
            name="OrderKey",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("gateway", models.CharField(max_length=40)),
                (
                    "lost_at",
                    models.DateTimeField(
                        help_text="When the gateway showed an order that no attempt has.", null=True
                    ),
                ),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="payments.attempt",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("lost_at__isnull", False)),
                        fields=["lost_at"],
                        name="order_key_lost",
                    )
                ],
            },
        ),
    ]
