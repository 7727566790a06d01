import django.db.models.deletion
import django.db.models.expressions
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
        ("invoices", "0001_initial"),
        ("subscriptions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Consent",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("page", "Ticked on a page"),
                            ("import", "Imported with its date"),
                            ("attested", "Vouched for at import"),
                            ("sandbox", "Sandbox"),
                        ],
                        max_length=10,
                        verbose_name="source",
                    ),
                ),
                ("given_at", models.DateTimeField(verbose_name="given at")),
                (
                    "wording",
                    models.TextField(
                        help_text="What the customer saw, or who vouches for the consent.",
                        verbose_name="wording",
                    ),
                ),
                ("amount", models.BigIntegerField(blank=True, null=True, verbose_name="amount")),
                ("interval", models.CharField(blank=True, max_length=40, verbose_name="interval")),
                ("ip_address", models.CharField(blank=True, max_length=45, verbose_name="IP address")),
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
                "verbose_name": "consent",
                "verbose_name_plural": "consents",
            },
        ),
        migrations.CreateModel(
            name="Card",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("gateway", models.CharField(max_length=40, verbose_name="gateway")),
                (
                    "encrypted_token",
                    models.TextField(
                        blank=True, editable=False, help_text="Erased when the card is removed."
                    ),
                ),
                ("gateway_customer", models.CharField(blank=True, max_length=200)),
                ("brand", models.CharField(blank=True, max_length=40)),
                ("last4", models.CharField(blank=True, max_length=4)),
                ("expires_on", models.DateField(blank=True, null=True, verbose_name="valid through")),
                ("saved_at", models.DateTimeField(verbose_name="saved at")),
                ("removed_at", models.DateTimeField(blank=True, null=True, verbose_name="removed at")),
                (
                    "stopped_by",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("insufficient_funds", "there was not enough money on the card"),
                            ("limit_exceeded", "the payment is over the card's limit"),
                            ("bank_unavailable", "the card's bank did not answer"),
                            ("unexplained", "the bank declined it without giving a reason"),
                            ("card_expired", "the card has expired"),
                            ("card_invalid", "the card's details are no longer valid"),
                            (
                                "authentication_required",
                                "the bank wants the cardholder to confirm the payment",
                            ),
                            ("permission_revoked", "automatic payments were turned off for this card"),
                            ("card_refused", "the bank does not allow this card to be charged"),
                        ],
                        max_length=40,
                        verbose_name="charges stopped",
                    ),
                ),
                (
                    "retry_at",
                    models.DateTimeField(
                        blank=True, help_text="The gateway forbids a charge before this.", null=True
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
                    "consent",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="payments.consent",
                    ),
                ),
            ],
            options={
                "verbose_name": "card",
                "verbose_name_plural": "cards",
            },
        ),
        migrations.CreateModel(
            name="Attempt",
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
                            ("scheduled", "Scheduled charge"),
                            ("immediate", "Charge on the customer's action"),
                            ("page", "Hosted page"),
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
                            ("open", "Waiting for the payer"),
                            ("succeeded", "Succeeded"),
                            ("declined", "Declined"),
                            ("not_sent", "Gateway did not take it"),
                            ("expired", "Left unpaid"),
                            ("dropped", "No longer needed"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("gateway", models.CharField(max_length=40, verbose_name="gateway")),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("request", models.JSONField(help_text="The order exactly as first sent.")),
                (
                    "scheduled_on",
                    models.DateField(
                        blank=True, help_text="The day whose one scheduled charge it is.", null=True
                    ),
                ),
                ("purpose", models.CharField(blank=True, help_text="Of a hosted page.", max_length=12)),
                ("url", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("trial_quantity", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("first_sent_at", models.DateTimeField(blank=True, null=True, verbose_name="sent at")),
                ("last_sent_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True, verbose_name="finished at")),
                ("polls", models.PositiveIntegerField(default=0)),
                ("reference", models.CharField(blank=True, max_length=200, verbose_name="id at the gateway")),
                (
                    "decline",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("insufficient_funds", "there was not enough money on the card"),
                            ("limit_exceeded", "the payment is over the card's limit"),
                            ("bank_unavailable", "the card's bank did not answer"),
                            ("unexplained", "the bank declined it without giving a reason"),
                            ("card_expired", "the card has expired"),
                            ("card_invalid", "the card's details are no longer valid"),
                            (
                                "authentication_required",
                                "the bank wants the cardholder to confirm the payment",
                            ),
                            ("permission_revoked", "automatic payments were turned off for this card"),
                            ("card_refused", "the bank does not allow this card to be charged"),
                        ],
                        max_length=40,
                        verbose_name="decline reason",
                    ),
                ),
                ("code", models.CharField(blank=True, max_length=100, verbose_name="gateway's code")),
                ("detail", models.TextField(blank=True, verbose_name="details")),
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
                    "invoice",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "trial_plan",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        help_text="Starts once the card is verified.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="subscriptions.plan",
                    ),
                ),
                (
                    "card",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="payments.card",
                        verbose_name="card",
                    ),
                ),
                (
                    "consent",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        help_text="Without it no card is kept.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="payments.consent",
                    ),
                ),
            ],
            options={
                "verbose_name": "payment attempt",
                "verbose_name_plural": "payment attempts",
            },
        ),
        migrations.CreateModel(
            name="Payment",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("card", "Card"),
                            ("manual", "Confirmed by hand"),
                            ("bank", "Bank statement"),
                            ("opening", "Opening balance"),
                        ],
                        max_length=10,
                        verbose_name="source",
                    ),
                ),
                ("gateway", models.CharField(blank=True, max_length=40, verbose_name="gateway")),
                (
                    "external_id",
                    models.CharField(
                        blank=True, help_text="Its id at the gateway or the bank.", max_length=200
                    ),
                ),
                ("reference", models.CharField(blank=True, max_length=300, verbose_name="reference")),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("fee", models.BigIntegerField(default=0, verbose_name="gateway fee")),
                ("received_on", models.DateField(verbose_name="payment date")),
                ("booked_at", models.DateTimeField(verbose_name="booked at")),
                ("booked_by", models.TextField(verbose_name="booked by")),
                ("unspent", models.BigIntegerField(verbose_name="left as credit")),
                ("returned", models.BigIntegerField(default=0, verbose_name="refunded or reversed")),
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
                    "invoice",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="invoices.invoice",
                        verbose_name="meant for",
                    ),
                ),
            ],
            options={
                "verbose_name": "payment",
                "verbose_name_plural": "payments",
            },
        ),
        migrations.CreateModel(
            name="Outflow",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("reversal", "Reversal"),
                            ("refund", "Refund"),
                            ("chargeback", "Lost dispute"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("reason", models.TextField(verbose_name="reason")),
                ("at", models.DateTimeField(verbose_name="time")),
                ("booked_by", models.TextField(verbose_name="booked by")),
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
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="outflows",
                        to="payments.payment",
                        verbose_name="payment",
                    ),
                ),
            ],
            options={
                "verbose_name": "refund or reversal",
                "verbose_name_plural": "refunds and reversals",
            },
        ),
        migrations.CreateModel(
            name="Allocation",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("at", models.DateTimeField(verbose_name="time")),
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
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="allocations",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="allocations",
                        to="payments.payment",
                        verbose_name="payment",
                    ),
                ),
            ],
            options={
                "verbose_name": "allocation",
                "verbose_name_plural": "allocations",
            },
        ),
        migrations.CreateModel(
            name="ReceivedCallback",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("gateway", models.CharField(max_length=40, verbose_name="gateway")),
                ("received_at", models.DateTimeField(verbose_name="received at")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("applied", "Applied"),
                            ("unknown", "Not about our order"),
                            ("forged", "Not authentic"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("sender", models.CharField(blank=True, max_length=45, verbose_name="IP address")),
                ("topic", models.CharField(blank=True, max_length=40, verbose_name="type")),
                ("body", models.TextField(blank=True, verbose_name="body")),
                ("hint", models.JSONField(default=dict)),
                ("note", models.TextField(blank=True, verbose_name="note")),
                (
                    "attempt",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="payments.attempt",
                        verbose_name="payment attempt",
                    ),
                ),
            ],
            options={
                "verbose_name": "gateway callback",
                "verbose_name_plural": "gateway callbacks",
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="consent",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="9646f5cfeed152e3b7b078147004ada2b2e17467",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_ff29a",
                    table="payments_consent",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="card",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed_at", None)), fields=("customer",), name="one_card"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["gateway", "due_at"],
                name="attempt_due",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("reference", ""), _negated=True),
                fields=["reference"],
                name="attempt_reference",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["queued", "in_doubt"])),
                fields=("invoice",),
                name="one_unresolved_charge",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("scheduled_on__isnull", False)),
                fields=("subscription", "scheduled_on"),
                name="one_scheduled_charge_a_day",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("amount__gt", 0),
                    ("returned__gte", 0),
                    ("unspent__gte", 0),
                    (
                        "amount__gte",
                        django.db.models.expressions.CombinedExpression(
                            models.F("unspent"), "+", models.F("returned")
                        ),
                    ),
                ),
                name="payment_parts_within_amount",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=("source", "gateway", "external_id"),
                name="booked_once",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="payment",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="1232e32e89d68337f257565d606138f459d32e40",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_075ea",
                    table="payments_payment",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="payment",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."source" IS DISTINCT FROM (NEW."source") OR OLD."gateway" IS DISTINCT FROM (NEW."gateway") OR OLD."external_id" IS DISTINCT FROM (NEW."external_id") OR OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."invoice_id" IS DISTINCT FROM (NEW."invoice_id") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."fee" IS DISTINCT FROM (NEW."fee") OR OLD."received_on" IS DISTINCT FROM (NEW."received_on") OR OLD."booked_at" IS DISTINCT FROM (NEW."booked_at") OR OLD."booked_by" IS DISTINCT FROM (NEW."booked_by"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="472488049f755082dd3fdccf4104c94f4eaa5643",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d1f35",
                    table="payments_payment",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="outflow",
            constraint=models.CheckConstraint(condition=models.Q(("amount__gt", 0)), name="outflow_positive"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="outflow",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="7c68abec377a3f67b8e810f54b155ee19376d16a",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_c29db",
                    table="payments_outflow",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="outflow",
            trigger=pgtrigger.compiler.Trigger(
                name="sums_match",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT ((\n    SELECT amount = unspent + returned\n        + (SELECT coalesce(sum(amount), 0) FROM payments_allocation WHERE payment_id = NEW.payment_id)\n    AND returned = (SELECT coalesce(sum(amount), 0) FROM payments_outflow WHERE payment_id = NEW.payment_id)\n    FROM payments_payment WHERE id = NEW.payment_id\n)) THEN RAISE check_violation USING MESSAGE = 'Outflows do not add up to what the payment records'; END IF; RETURN NULL;",
                    hash="db30c10f71b3b6f8240ba39a9dfb6506bf9c1808",
                    operation="INSERT",
                    pgid="pgtrigger_sums_match_9b070",
                    table="payments_outflow",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="allocation",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="7284f86262f6b2a64b90541e5eba50ad79cc2ec6",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_698ca",
                    table="payments_allocation",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="allocation",
            trigger=pgtrigger.compiler.Trigger(
                name="sums_match",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT ((\n    SELECT amount = unspent + returned\n        + (SELECT coalesce(sum(amount), 0) FROM payments_allocation WHERE payment_id = NEW.payment_id)\n    AND returned = (SELECT coalesce(sum(amount), 0) FROM payments_outflow WHERE payment_id = NEW.payment_id)\n    FROM payments_payment WHERE id = NEW.payment_id\n) AND (\n    SELECT paid = (SELECT sum(amount) FROM payments_allocation WHERE invoice_id = NEW.invoice_id)\n    FROM invoices_invoice WHERE id = NEW.invoice_id\n)) THEN RAISE check_violation USING MESSAGE = 'Allocations do not add up to what the payment and the invoice record'; END IF; RETURN NULL;",
                    hash="aceb0d6a482dc414c1fe74c17dcec48760f6f764",
                    operation="INSERT",
                    pgid="pgtrigger_sums_match_022e6",
                    table="payments_allocation",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="receivedcallback",
            index=models.Index(
                condition=models.Q(("state", "waiting")), fields=["id"], name="callback_waiting"
            ),
        ),
    ]
