import django.db.models.deletion
from django.db import migrations, models

import core.ids
import core.sealed


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0005_add_ons_usage_and_balance"),
        ("payments", "0014_sbp"),
    ]

    operations = [
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        blank=True, help_text="Billing clock; empty when nothing is left to do.", null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, help_text="Real time.", null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("sale", "Sale"),
                            ("advance", "Advance"),
                            ("offset", "Offset of an advance"),
                            ("refund", "Refund"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("in_doubt", "In doubt"),
                            ("pending", "Waiting for the till"),
                            ("issued", "Registered"),
                            ("failed", "Not registered"),
                            ("cancelled", "No longer needed"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("email", models.EmailField(max_length=254, verbose_name="email")),
                ("lines", models.JSONField()),
                ("gateway", models.CharField(max_length=40, verbose_name="gateway")),
                ("order_key", models.UUIDField(db_index=True, verbose_name="order at the gateway")),
                (
                    "is_attached",
                    models.BooleanField(
                        help_text="It went with the charge or the refund, and is only watched."
                    ),
                ),
                (
                    "round",
                    models.PositiveIntegerField(
                        default=0, help_text="Each has an idempotency key of its own."
                    ),
                ),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("asked_at", models.DateTimeField(help_text="Since when it is expected.")),
                ("first_sent_at", models.DateTimeField(blank=True, null=True, verbose_name="sent at")),
                ("last_sent_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True, verbose_name="finished at")),
                ("polls", models.PositiveIntegerField(default=0)),
                (
                    "external_id",
                    models.CharField(blank=True, max_length=100, verbose_name="id at the gateway"),
                ),
                (
                    "url",
                    core.sealed.SealedField(blank=True, help_text="Whoever has it can read the receipt."),
                ),
                ("fiscal_data", models.CharField(blank=True, max_length=100, verbose_name="fiscal numbers")),
                ("detail", models.TextField(blank=True, verbose_name="details")),
                (
                    "standing",
                    models.JSONField(
                        default=list, help_text="Its lines, as later offsets and refunds have left them."
                    ),
                ),
                (
                    "open_advance",
                    models.BigIntegerField(
                        default=0, help_text="The part of `standing` that awaits an offset."
                    ),
                ),
                (
                    "offset_at",
                    models.DateTimeField(
                        blank=True, help_text="When a period that it prepaid next ends.", null=True
                    ),
                ),
            ],
            options={
                "verbose_name": "fiscal receipt",
                "verbose_name_plural": "fiscal receipts",
            },
        ),
        migrations.AlterField(
            model_name="receivedcallback",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting"),
                    ("asking", "Asking the gateway"),
                    ("kept", "Kept for its receipt"),
                    ("applied", "Applied"),
                    ("unknown", "Not about our order"),
                    ("wrong_amount", "Another amount: not booked"),
                    ("wrong_mode", "Wrong mode, test or live: not booked"),
                    ("forged", "Not authentic"),
                    ("too_large", "Too large"),
                ],
                max_length=12,
                verbose_name="status",
            ),
        ),
        migrations.AddIndex(
            model_name="receivedcallback",
            index=models.Index(
                condition=models.Q(("state", "kept")), fields=["gateway"], name="callback_kept"
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="receipts",
                to="payments.payment",
                verbose_name="payment",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="refund",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="payments.refund"
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="receipt_due"
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("offset_at__isnull", False)),
                fields=["offset_at"],
                name="receipt_offset_due",
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("open_advance__gt", 0)), fields=["customer"], name="receipt_open_advance"
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("state__in", ["queued", "in_doubt", "pending", "failed"])),
                fields=["gateway"],
                name="receipt_unsettled",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0), ("open_advance__gte", 0)), name="receipt_positive"
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind__in", ("sale", "advance"))),
                fields=("payment",),
                name="one_first_receipt",
            ),
        ),
    ]
