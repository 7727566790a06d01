import django.contrib.postgres.fields
import django.core.serializers.json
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
            name="BankPoll",
            fields=[
                (
                    "account",
                    models.CharField(
                        max_length=20, primary_key=True, serialize=False, verbose_name="account number"
                    ),
                ),
                ("tried_at", models.DateTimeField(verbose_name="last asked")),
                ("error", models.TextField(blank=True, verbose_name="error")),
            ],
        ),
        migrations.CreateModel(
            name="BankStatement",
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
                        choices=[("file", "Uploaded file"), ("api", "The bank's API")],
                        max_length=4,
                        verbose_name="source",
                    ),
                ),
                ("file_name", models.TextField(blank=True, verbose_name="file name")),
                ("imported_at", models.DateTimeField(verbose_name="imported at")),
                ("imported_by", models.TextField(verbose_name="imported by")),
                ("first_date", models.DateField(blank=True, null=True, verbose_name="first day")),
                ("last_date", models.DateField(blank=True, null=True, verbose_name="last day")),
                ("incoming", models.PositiveIntegerField(verbose_name="incoming transfers")),
                ("known", models.PositiveIntegerField(verbose_name="already known")),
                (
                    "remarks",
                    models.JSONField(default=list, help_text="Pairs of a wording's name and its values."),
                ),
            ],
            options={
                "verbose_name": "bank statement",
                "verbose_name_plural": "bank statements",
            },
        ),
        migrations.CreateModel(
            name="BankTransfer",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("key", models.CharField(max_length=64, unique=True)),
                (
                    "twin_key",
                    models.CharField(
                        db_index=True, help_text="The key of its first occurrence.", max_length=64
                    ),
                ),
                ("content_key", models.CharField(max_length=64)),
                ("loose_key", models.CharField(db_index=True, max_length=64)),
                ("account", models.TextField(verbose_name="credited to account")),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("posted_date", models.DateField(verbose_name="payment date")),
                ("document_date", models.DateField(verbose_name="date of the payment order")),
                ("document_number", models.TextField(blank=True, verbose_name="number of the payment order")),
                ("purpose", models.TextField(blank=True, verbose_name="purpose of the payment")),
                ("unbroken_purpose", models.TextField(blank=True)),
                ("payer_name", models.TextField(blank=True, verbose_name="payer")),
                ("payer_inn", models.CharField(blank=True, max_length=12, verbose_name="payer's INN")),
                ("payer_kpp", models.TextField(blank=True, verbose_name="payer's KPP")),
                ("payer_account", models.TextField(blank=True, verbose_name="payer's account")),
                ("payer_bik", models.TextField(blank=True, verbose_name="payer's BIK")),
                ("bank_id", models.TextField(blank=True)),
                ("occurrence", models.PositiveIntegerField()),
                (
                    "flags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=20), blank=True, default=list, size=None
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("review", "Waiting for review"),
                            ("booked", "Booked"),
                            ("linked", "Linked to a confirmation"),
                            ("ignored", "Ignored"),
                        ],
                        max_length=10,
                        verbose_name="outcome",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        help_text="A key of `payments.bank.labels.REASONS`.",
                        max_length=30,
                        verbose_name="reason",
                    ),
                ),
                ("queued_on", models.DateField(blank=True, null=True, verbose_name="waiting since")),
                ("decided_at", models.DateTimeField(blank=True, null=True, verbose_name="decided at")),
                ("decided_by", models.TextField(blank=True, verbose_name="decided by")),
                (
                    "undone",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="How many times its booking was undone."
                    ),
                ),
                (
                    "refused_invoices",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), blank=True, default=list, size=None
                    ),
                ),
                (
                    "named_customers",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        blank=True,
                        default=list,
                        help_text="Whose open invoices the purpose names.",
                        size=None,
                    ),
                ),
                (
                    "receipt_issued_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="54-FZ receipt issued"),
                ),
            ],
            options={
                "verbose_name": "bank transfer",
                "verbose_name_plural": "bank transfers",
            },
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
            ],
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
                            ("disputed", "a payment was disputed with the bank"),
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
            ],
            options={
                "verbose_name": "card",
                "verbose_name_plural": "cards",
            },
        ),
        migrations.CreateModel(
            name="CardDeletion",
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
                ("gateway", models.CharField(max_length=40)),
                ("encrypted_token", models.TextField()),
                ("gateway_customer", models.CharField(blank=True, max_length=200)),
                ("last4", models.CharField(blank=True, max_length=4)),
                ("failures", models.PositiveIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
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
            ],
            options={
                "verbose_name": "consent",
                "verbose_name_plural": "consents",
            },
        ),
        migrations.CreateModel(
            name="CoveredDays",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("account", models.CharField(max_length=20, verbose_name="account number")),
                ("first_date", models.DateField(verbose_name="first day")),
                ("last_date", models.DateField(verbose_name="last day")),
            ],
            options={
                "verbose_name": "days covered by statements",
                "verbose_name_plural": "days covered by statements",
            },
        ),
        migrations.CreateModel(
            name="Difference",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("gateway", models.CharField(max_length=40, verbose_name="gateway")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("unbooked", "The gateway took it; it is not booked here"),
                            ("missing", "It is booked here; the gateway does not show it"),
                            ("amount", "The gateway shows another amount"),
                            ("receipt", "The fiscal receipt was not registered"),
                        ],
                        max_length=10,
                        verbose_name="difference",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("booked", "Booked"),
                            ("reversed", "Reversed"),
                            ("dismissed", "Dismissed"),
                            ("gone", "The books now agree"),
                        ],
                        default="waiting",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "external_id",
                    models.CharField(help_text="The payment's id at the gateway.", max_length=200),
                ),
                (
                    "order_key",
                    models.CharField(blank=True, max_length=200, verbose_name="order at the gateway"),
                ),
                (
                    "amount",
                    models.BigIntegerField(
                        help_text="Empty if a refund has hidden it.", null=True, verbose_name="amount"
                    ),
                ),
                ("currency", models.CharField(max_length=3)),
                ("fee", models.BigIntegerField(default=0)),
                ("paid_on", models.DateField(verbose_name="payment date")),
                ("found_at", models.DateTimeField(verbose_name="found at")),
                ("settled_at", models.DateTimeField(blank=True, null=True, verbose_name="closed")),
                ("settled_by", models.TextField(blank=True, verbose_name="closed by")),
                ("note", models.TextField(blank=True, verbose_name="note")),
            ],
            options={
                "verbose_name": "difference with a gateway",
                "verbose_name_plural": "differences with gateways",
            },
        ),
        migrations.CreateModel(
            name="Dispute",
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
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Being disputed"),
                            ("won", "Won"),
                            ("lost", "Lost"),
                            ("closed", "Ended without a chargeback"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("reason", models.TextField(blank=True, verbose_name="reason")),
                ("reference", models.CharField(blank=True, max_length=200, verbose_name="case number")),
                ("opened_at", models.DateTimeField(verbose_name="opened")),
                ("entered_by", models.TextField(verbose_name="booked by")),
                ("respond_by", models.DateField(verbose_name="last day to respond")),
                ("deadline_is_guess", models.BooleanField(default=False)),
                (
                    "responded_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="evidence sent at"),
                ),
                ("reminder_error", models.TextField(blank=True, verbose_name="reminder not sent")),
                (
                    "external_id",
                    models.CharField(blank=True, max_length=200, verbose_name="id at the gateway"),
                ),
                (
                    "reported_state",
                    models.CharField(blank=True, help_text="The gateway's last word.", max_length=10),
                ),
                (
                    "funds_withdrawn",
                    models.BooleanField(default=False, verbose_name="the gateway has withheld the money"),
                ),
                ("fee", models.BigIntegerField(default=0, verbose_name="gateway fee")),
                ("closed_at", models.DateTimeField(blank=True, null=True, verbose_name="closed")),
                ("closed_by", models.TextField(blank=True, verbose_name="closed by")),
                ("taken", models.BigIntegerField(default=0, verbose_name="taken off the books")),
            ],
            options={
                "verbose_name": "dispute",
                "verbose_name_plural": "disputes",
            },
        ),
        migrations.CreateModel(
            name="DisputeScan",
            fields=[
                ("gateway", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("tried_at", models.DateTimeField(null=True)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Followup",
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
                ("gateway", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=10)),
                (
                    "prompt",
                    models.UUIDField(
                        help_text="Changes with each prompt, so one that comes during a look is kept."
                    ),
                ),
                ("failures", models.PositiveIntegerField(default=0)),
                ("failing_since", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="GatewayState",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                (
                    "failures",
                    models.PositiveIntegerField(default=0, help_text="Charges in a row that met an outage."),
                ),
                (
                    "down_since",
                    models.DateTimeField(help_text="While it is set, no charge is sent.", null=True),
                ),
                ("outage", models.TextField(blank=True, help_text="The last error.")),
                (
                    "probes",
                    models.PositiveIntegerField(default=0, help_text="Since its last verdict on a charge."),
                ),
                ("probe_at", models.DateTimeField(null=True)),
                ("back_at", models.DateTimeField(null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("check_error", models.TextField(blank=True)),
                (
                    "compared_until",
                    models.DateField(help_text="The first day not yet reconciled.", null=True),
                ),
                ("compared_at", models.DateTimeField(null=True)),
                ("comparison_error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="IgnoreRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("payer_inn", models.CharField(blank=True, max_length=12, verbose_name="payer's INN")),
                (
                    "payer_account",
                    models.CharField(blank=True, max_length=40, verbose_name="payer's account"),
                ),
                ("words", models.CharField(blank=True, max_length=210, verbose_name="words in the purpose")),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("created_by", models.TextField(verbose_name="created by")),
            ],
            options={
                "verbose_name": "ignore rule",
                "verbose_name_plural": "ignore rules",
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
            ],
            options={
                "verbose_name": "refund or reversal",
                "verbose_name_plural": "refunds and reversals",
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
                            ("returned", "Returned by the gateway"),
                            ("imported", "Imported history"),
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
                    "reserved",
                    models.BigIntegerField(
                        default=0, help_text="Credit that a refund under way is about to take."
                    ),
                ),
            ],
            options={
                "verbose_name": "payment",
                "verbose_name_plural": "payments",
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
                            ("asking", "Asking the gateway"),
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
                ("sender", models.CharField(blank=True, max_length=45, verbose_name="IP address")),
                ("topic", models.CharField(blank=True, max_length=40, verbose_name="type")),
                (
                    "body",
                    models.TextField(blank=True, help_text="With card tokens blanked.", verbose_name="body"),
                ),
                (
                    "hint",
                    models.JSONField(default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder),
                ),
                (
                    "more_refused",
                    models.PositiveIntegerField(
                        default=0, verbose_name="further refused callbacks, not logged"
                    ),
                ),
                ("note", models.TextField(blank=True, verbose_name="note")),
            ],
            options={
                "verbose_name": "gateway callback",
                "verbose_name_plural": "gateway callbacks",
            },
        ),
        migrations.CreateModel(
            name="Refund",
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
                    "method",
                    models.CharField(
                        choices=[
                            ("gateway", "To the card"),
                            ("cabinet", "In the gateway's cabinet"),
                            ("transfer", "By bank transfer"),
                        ],
                        max_length=10,
                        verbose_name="how",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("in_doubt", "In doubt"),
                            ("pending", "Accepted by the gateway"),
                            ("succeeded", "Refunded"),
                            ("failed", "Not refunded"),
                            ("bounced", "Came back to us"),
                        ],
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("reason", models.TextField(verbose_name="reason")),
                ("ends_access", models.BooleanField(default=False, verbose_name="ends the subscription")),
                ("reference", models.CharField(blank=True, max_length=300, verbose_name="reference")),
                ("requested_by", models.TextField(verbose_name="who")),
                (
                    "request_key",
                    models.CharField(
                        blank=True, help_text="The API caller's Idempotency-Key.", max_length=255
                    ),
                ),
                ("gateway", models.CharField(blank=True, max_length=40, verbose_name="gateway")),
                (
                    "external_id",
                    models.CharField(blank=True, max_length=200, verbose_name="id at the gateway"),
                ),
                (
                    "receipt",
                    models.JSONField(
                        default=dict, help_text="The fiscal receipt's email and lines, as first sent."
                    ),
                ),
                ("created_at", models.DateTimeField(verbose_name="created")),
                ("first_sent_at", models.DateTimeField(blank=True, null=True, verbose_name="sent at")),
                ("last_sent_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True, verbose_name="finished at")),
                ("polls", models.PositiveIntegerField(default=0)),
                ("code", models.CharField(blank=True, max_length=100, verbose_name="gateway's code")),
                ("detail", models.TextField(blank=True, verbose_name="details")),
                (
                    "credit_note_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), blank=True, default=list, size=None
                    ),
                ),
            ],
            options={
                "verbose_name": "refund",
                "verbose_name_plural": "refunds",
            },
        ),
        migrations.CreateModel(
            name="UsageNote",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("at", models.DateTimeField(verbose_name="time")),
                ("text", models.CharField(max_length=500, verbose_name="text")),
                ("ip_address", models.CharField(blank=True, max_length=45, verbose_name="IP address")),
            ],
            options={
                "verbose_name": "usage note",
                "verbose_name_plural": "usage notes",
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
            ],
            options={
                "verbose_name": "allocation",
                "verbose_name_plural": "allocations",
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
                (
                    "maybe_paid",
                    models.BooleanField(
                        default=False, help_text="The last question about the page got no verdict."
                    ),
                ),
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
            ],
            options={
                "verbose_name": "payment attempt",
                "verbose_name_plural": "payment attempts",
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="bankstatement",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="c0947a2f98587a4c4bfb20f3061aa4459ddb8aa1",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_8da04",
                    table="payments_bankstatement",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="banktransfer",
            name="resembles",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="payments.banktransfer",
                verbose_name="may repeat",
            ),
        ),
        migrations.AddField(
            model_name="banktransfer",
            name="statement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="transfers",
                to="payments.bankstatement",
                verbose_name="bank statement",
            ),
        ),
        migrations.AddField(
            model_name="booking",
            name="transfer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="bookings",
                to="payments.banktransfer",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="card",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="payments.card",
                verbose_name="card",
            ),
        ),
        migrations.AddField(
            model_name="carddeletion",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="consent",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="consent",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="payments.consent",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="consent",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                help_text="Without it no card is kept.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="payments.consent",
            ),
        ),
        migrations.AddConstraint(
            model_name="covereddays",
            constraint=models.CheckConstraint(
                condition=models.Q(("first_date__lte", models.F("last_date"))), name="covered_days_in_order"
            ),
        ),
        migrations.AddField(
            model_name="difference",
            name="attempt",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="payments.attempt",
            ),
        ),
        migrations.AddField(
            model_name="difference",
            name="customer",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="customers.customer",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="card",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="payments.card",
                verbose_name="card stopped",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddConstraint(
            model_name="ignorerule",
            constraint=models.CheckConstraint(
                condition=models.Q(("payer_account", ""), ("payer_inn", ""), ("words", ""), _negated=True),
                name="ignore_rule_has_a_condition",
            ),
        ),
        migrations.AddConstraint(
            model_name="ignorerule",
            constraint=models.UniqueConstraint(
                fields=("payer_inn", "payer_account", "words"), name="ignore_rule_once"
            ),
        ),
        migrations.AddField(
            model_name="outflow",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="invoice",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="invoices.invoice",
                verbose_name="meant for",
            ),
        ),
        migrations.AddField(
            model_name="outflow",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="outflows",
                to="payments.payment",
                verbose_name="payment",
            ),
        ),
        migrations.AddField(
            model_name="followup",
            name="payment",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="followups",
                to="payments.payment",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="disputes",
                to="payments.payment",
                verbose_name="payment",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="repayment",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                help_text="The money, booked anew, if it was lost and then won after all.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="payments.payment",
            ),
        ),
        migrations.AddField(
            model_name="difference",
            name="payment",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="payments.payment",
            ),
        ),
        migrations.AddField(
            model_name="booking",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="bookings", to="payments.payment"
            ),
        ),
        migrations.AddField(
            model_name="allocation",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="allocations",
                to="payments.payment",
                verbose_name="payment",
            ),
        ),
        migrations.AddField(
            model_name="receivedcallback",
            name="attempt",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="payments.attempt",
                verbose_name="payment attempt",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="outflow",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refund",
                to="payments.outflow",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refunds",
                to="payments.payment",
                verbose_name="payment",
            ),
        ),
        migrations.AddField(
            model_name="usagenote",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("outcome", "review")), fields=["payer_inn"], name="transfer_in_review"
            ),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("bank_id", ""), _negated=True),
                fields=["bank_id"],
                name="transfer_bank_id",
            ),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("flags__contains", ["individual"]), ("receipt_issued_at", None)),
                fields=["posted_date"],
                name="transfer_needs_receipt",
            ),
        ),
        migrations.AddConstraint(
            model_name="banktransfer",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0)), name="transfer_positive"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="banktransfer",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="df52c91ef63444fcb542f4b9b2b07a4e055d96d8",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_c17fc",
                    table="payments_banktransfer",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="banktransfer",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."statement_id" IS DISTINCT FROM (NEW."statement_id") OR OLD."key" IS DISTINCT FROM (NEW."key") OR OLD."twin_key" IS DISTINCT FROM (NEW."twin_key") OR OLD."content_key" IS DISTINCT FROM (NEW."content_key") OR OLD."loose_key" IS DISTINCT FROM (NEW."loose_key") OR OLD."account" IS DISTINCT FROM (NEW."account") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."posted_date" IS DISTINCT FROM (NEW."posted_date") OR OLD."document_date" IS DISTINCT FROM (NEW."document_date") OR OLD."document_number" IS DISTINCT FROM (NEW."document_number") OR OLD."purpose" IS DISTINCT FROM (NEW."purpose") OR OLD."unbroken_purpose" IS DISTINCT FROM (NEW."unbroken_purpose") OR OLD."payer_name" IS DISTINCT FROM (NEW."payer_name") OR OLD."payer_inn" IS DISTINCT FROM (NEW."payer_inn") OR OLD."payer_kpp" IS DISTINCT FROM (NEW."payer_kpp") OR OLD."payer_account" IS DISTINCT FROM (NEW."payer_account") OR OLD."payer_bik" IS DISTINCT FROM (NEW."payer_bik") OR OLD."bank_id" IS DISTINCT FROM (NEW."bank_id") OR OLD."occurrence" IS DISTINCT FROM (NEW."occurrence") OR OLD."flags" IS DISTINCT FROM (NEW."flags") OR OLD."resembles_id" IS DISTINCT FROM (NEW."resembles_id") OR OLD."named_customers" IS DISTINCT FROM (NEW."named_customers"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="aad433f72c4008c8d39c83b7713b54c856c98309",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d4fe2",
                    table="payments_banktransfer",
                    when="BEFORE",
                ),
            ),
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
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                condition=models.Q(("gateway_customer", ""), _negated=True),
                fields=["gateway_customer"],
                name="card_gateway_customer",
            ),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                condition=models.Q(("consent__isnull", False), ("removed_at", None), ("stopped_by", "")),
                fields=["gateway"],
                name="card_chargeable",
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
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["created_at"], name="attempt_created"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "not_sent")), fields=["invoice"], name="attempt_not_sent"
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
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("unspent__gt", 0)), fields=["customer"], name="payment_with_credit"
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
        migrations.AddIndex(
            model_name="followup",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["gateway", "due_at"],
                name="followup_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="followup",
            constraint=models.UniqueConstraint(fields=("payment", "subject"), name="one_followup"),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="dispute_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="dispute",
            constraint=models.CheckConstraint(condition=models.Q(("amount__gt", 0)), name="dispute_positive"),
        ),
        migrations.AddConstraint(
            model_name="dispute",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    models.Q(("external_id", ""), _negated=True), ("state", "open"), _connector="OR"
                ),
                fields=("payment", "external_id"),
                name="dispute_booked_once",
            ),
        ),
        migrations.AddIndex(
            model_name="difference",
            index=models.Index(
                condition=models.Q(("state", "waiting")), fields=["gateway"], name="difference_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="difference",
            constraint=models.UniqueConstraint(
                fields=("gateway", "external_id", "kind"), name="difference_found_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="booking",
            constraint=models.UniqueConstraint(
                condition=models.Q(("undone_at", None)), fields=("payment",), name="payment_has_one_transfer"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="booking",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="0c783019121077640a095510eab918324f75fd21",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_e49bf",
                    table="payments_booking",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="booking",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."transfer_id" IS DISTINCT FROM (NEW."transfer_id") OR OLD."payment_id" IS DISTINCT FROM (NEW."payment_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="ff21d1c2e274584486e2c4117c0ec31208bd01dc",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_8c74e",
                    table="payments_booking",
                    when="BEFORE",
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
        migrations.AddIndex(
            model_name="receivedcallback",
            index=models.Index(
                condition=models.Q(("state__in", ["forged", "too_large"])),
                fields=["gateway", "received_at"],
                name="callback_refused",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["gateway", "due_at"], name="refund_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(condition=models.Q(("amount__gt", 0)), name="refund_positive"),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("outflow", None), ("state__in", ["succeeded", "bounced"]), _connector="OR"
                ),
                name="refund_booked_only_when_made",
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ("queued", "in_doubt", "pending"))),
                fields=("payment",),
                name="one_unresolved_refund",
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=("gateway", "external_id"),
                name="refund_booked_once",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="within_payment",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT (NEW.state <> 'queued' OR (SELECT NEW.amount <= amount - returned FROM payments_payment WHERE id = NEW.payment_id)) THEN RAISE check_violation USING MESSAGE = 'The refund is larger than what is left of the payment'; END IF; RETURN NULL;",
                    hash="c56d95e3c6b20bfbe4e493371b49ad9b5ad89115",
                    operation="INSERT",
                    pgid="pgtrigger_within_payment_d8040",
                    table="payments_refund",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
