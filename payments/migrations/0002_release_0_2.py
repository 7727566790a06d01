"""Fiscal receipts, SBP, order keys, and gateways' ids that are stored encrypted."""

import django.contrib.postgres.fields
import django.core.serializers.json
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Cast, TruncDate

import core.ids
import core.sealed
from core.migrating import QuickMigration, seal_stored, unfrozen

MOVE_HINTS = """
UPDATE payments_receivedcallback SET hint = hint - 'reference' - 'payment_id',
    hint_reference = coalesce(hint ->> 'reference', ''), hint_payment_id = coalesce(hint ->> 'payment_id', '')
"""

MOVE_RETURN_URLS = """
UPDATE payments_attempt
SET return_url = coalesce(request ->> 'return_url', ''), request = request - 'return_url'
WHERE request ? 'return_url'
"""


def mark_guessed_dates(apps, schema_editor):
    """Nothing recorded whether a date was given, so every date that equals its default counts as a guess."""
    payments = apps.get_model("payments", "Payment").objects
    imports_that_day = apps.get_model("customers", "TimelineEntry").objects.filter(
        customer=OuterRef("customer"), kind="import.history", at__date=OuterRef("received_on")
    )
    # The ids are not encrypted yet.
    sums = payments.alias(plain_id=Cast("external_id", models.TextField())).filter(
        source="imported", plain_id__endswith="/lump"
    )
    with unfrozen("payments_payment"):
        sums.filter(Q(received_on=F("invoice__issue_date")) | Exists(imports_that_day)).update(
            date_is_guessed=True
        )
        payments.filter(source="manual", received_on=TruncDate("booked_at")).update(date_is_guessed=True)


class Migration(QuickMigration):
    dependencies = [("payments", "0001_initial"), ("invoices", "0002_release_0_2")]

    operations = [
        migrations.AlterModelTable("UsageNote", "payments_usagenote"),
        migrations.RenameModel("UsageNote", "ActivityNote"),
        migrations.CreateModel(
            name="ImportedCharge",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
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
                (
                    "payment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imported_charge",
                        to="payments.payment",
                    ),
                ),
                ("gateway", models.CharField(max_length=40)),
                (
                    "external_id",
                    core.sealed.SealedField(
                        db_index=True, help_text="At some gateways it is also the card's token."
                    ),
                ),
            ],
        ),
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
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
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
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="receipts",
                        to="payments.payment",
                        verbose_name="payment",
                    ),
                ),
                (
                    "refund",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="payments.refund",
                    ),
                ),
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
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="receipt_due"
                    ),
                    models.Index(
                        condition=models.Q(("offset_at__isnull", False)),
                        fields=["offset_at"],
                        name="receipt_offset_due",
                    ),
                    models.Index(
                        condition=models.Q(("open_advance__gt", 0)),
                        fields=["customer"],
                        name="receipt_open_advance",
                    ),
                    models.Index(
                        condition=models.Q(("state__in", ["queued", "in_doubt", "pending", "failed"])),
                        fields=["gateway"],
                        name="receipt_unsettled",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("amount__gt", 0), ("open_advance__gte", 0)),
                        name="receipt_positive",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("kind__in", ("sale", "advance"))),
                        fields=("payment",),
                        name="one_first_receipt",
                    ),
                ],
            },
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
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
                ("gateway", models.CharField(max_length=40)),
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
                    "lost_at",
                    models.DateTimeField(
                        help_text="When the gateway showed an order that no attempt has.", null=True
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
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(fields=["posted_date"], name="transfer_posted"),
        ),
        migrations.AddField(
            model_name="card",
            name="bank",
            field=models.CharField(
                blank=True, help_text="Of an account, if the gateway names it.", max_length=100
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="kind",
            field=models.CharField(
                choices=[("card", "Card"), ("sbp", "SBP")], default="card", max_length=4, verbose_name="kind"
            ),
        ),
        migrations.AddField(
            model_name="consent",
            name="subscription_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                blank=True,
                default=list,
                help_text="The subscriptions that its wording names.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="consent",
            name="covers_one_offs",
            field=models.BooleanField(default=False, verbose_name="covers one-off charges"),
        ),
        migrations.AddField(
            model_name="consent",
            name="rates",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                default=list,
                help_text="Those of usage that it names, each a `tariffs.quotation`; or ANY_RATES.",
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="difference",
            name="external_id",
            field=core.sealed.SealedField(help_text="The payment's id at the gateway."),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="invalid_cards",
            field=models.JSONField(
                default=dict,
                help_text="Those called invalid since the last payment, up to five: each card's attempt.",
            ),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="cards_doubted_since",
            field=models.DateTimeField(help_text="While it is set, no card is taken for invalid.", null=True),
        ),
        migrations.AddField(
            model_name="gatewaystate",
            name="said_mended",
            field=models.BooleanField(default=False, help_text="And no card has been called invalid since."),
        ),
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
        pgtrigger.migrations.RemoveTrigger(
            model_name="payment",
            name="frozen",
        ),
        migrations.AlterField(
            model_name="payment",
            name="external_id",
            field=core.sealed.SealedField(blank=True, help_text="Its id at the gateway or the bank."),
        ),
        migrations.AddField(
            model_name="payment",
            name="date_is_guessed",
            field=models.BooleanField(default=False, verbose_name="the date is a guess"),
        ),
        migrations.AddField(
            model_name="payment",
            name="by_sbp",
            field=models.BooleanField(
                default=False, help_text="Of a gateway's payment, whose source is always CARD."
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(
                    ("source__in", ["manual", "imported"]), models.Q(("reference", ""), _negated=True)
                ),
                fields=["received_on"],
                name="payment_with_reference",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="payment",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."source" IS DISTINCT FROM (NEW."source") OR OLD."by_sbp" IS DISTINCT FROM (NEW."by_sbp") OR OLD."gateway" IS DISTINCT FROM (NEW."gateway") OR OLD."external_id" IS DISTINCT FROM (NEW."external_id") OR OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."invoice_id" IS DISTINCT FROM (NEW."invoice_id") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."fee" IS DISTINCT FROM (NEW."fee") OR OLD."received_on" IS DISTINCT FROM (NEW."received_on") OR OLD."date_is_guessed" IS DISTINCT FROM (NEW."date_is_guessed") OR OLD."booked_at" IS DISTINCT FROM (NEW."booked_at") OR OLD."booked_by" IS DISTINCT FROM (NEW."booked_by"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="75f84e6b0c01ffdf9628b35f58213f0d99fd9af6",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d1f35",
                    table="payments_payment",
                    when="BEFORE",
                ),
            ),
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
        migrations.AddIndex(
            model_name="receivedcallback",
            index=models.Index(
                condition=models.Q(("state", "kept")), fields=["gateway"], name="callback_kept"
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="has_ended_access",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="refund",
            name="invoice",
            field=models.ForeignKey(
                db_index=False,
                help_text="If one was named.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.invoice",
            ),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="request",
            field=models.JSONField(help_text="The order exactly as first sent, less `return_url`."),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="url",
            field=core.sealed.SealedField(blank=True, help_text="It may hold the payment's id."),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="reference",
            field=core.sealed.SealedField(blank=True, verbose_name="id at the gateway"),
        ),
        migrations.AddField(
            model_name="attempt",
            name="return_url",
            field=core.sealed.SealedField(blank=True, help_text="It may hold a checkout link."),
        ),
        migrations.AddField(
            model_name="attempt",
            name="receivable",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.receivable",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="also_pays",
            field=models.JSONField(
                default=dict,
                help_text="Of a page for several invoices: the part of `amount` for each further one, by id.",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="trial_extras",
            field=models.JSONField(default=dict, help_text="Its `add_ons` by code, and its `promo_code`."),
        ),
        migrations.RemoveIndex(model_name="attempt", name="attempt_due"),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["gateway", "due_at", "id"],
                name="attempt_due",
            ),
        ),
        migrations.RunPython(mark_guessed_dates),
        migrations.RunSQL([MOVE_HINTS, MOVE_RETURN_URLS]),
        seal_stored("payments.ReceivedCallback", "body", "hint_reference", "hint_payment_id"),
        seal_stored("payments.Attempt", "reference", "url", "return_url"),
        seal_stored("payments.Payment", "external_id"),
        seal_stored("payments.Difference", "external_id"),
    ]
