import django.db.models.deletion
import django.db.models.expressions
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids
import invoices.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("series", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("first", models.BigIntegerField(help_text="Numbers run without a gap from here.")),
                ("last", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Invoice",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.CharField(max_length=50, unique=True, verbose_name="number")),
                ("serial", models.BigIntegerField(null=True, unique=True)),
                ("token", models.CharField(default=invoices.models.new_token, max_length=40, unique=True)),
                ("title", models.TextField(verbose_name="for")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("language", models.CharField(max_length=2)),
                ("seller", models.JSONField()),
                ("buyer", models.JSONField()),
                ("issued_at", models.DateTimeField()),
                ("issue_date", models.DateField(verbose_name="issue date")),
                ("due_date", models.DateField(verbose_name="due date")),
                ("period_start", models.DateField(blank=True, null=True, verbose_name="period start")),
                ("period_end", models.DateField(blank=True, null=True, verbose_name="period end")),
                ("total", models.BigIntegerField(verbose_name="total")),
                ("vat", models.BigIntegerField(verbose_name="VAT")),
                (
                    "carried_in",
                    models.BigIntegerField(
                        default=0, help_text="The part of the total left from earlier invoices."
                    ),
                ),
                ("by_transfer", models.BooleanField(verbose_name="payable by bank transfer")),
                (
                    "is_debt",
                    models.BooleanField(
                        help_text="False for an offer: a first period or upgrade that may go unpaid."
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("paid", "Paid"),
                            ("void", "Void"),
                            ("written_off", "Written off"),
                        ],
                        default="open",
                        max_length=11,
                        verbose_name="status",
                    ),
                ),
                ("paid", models.BigIntegerField(default=0, verbose_name="paid")),
                ("credited", models.BigIntegerField(default=0, verbose_name="credited")),
                (
                    "written_off",
                    models.BigIntegerField(
                        default=0, help_text="The part of `credited` that was given up on."
                    ),
                ),
                (
                    "carried_out",
                    models.BigIntegerField(
                        default=0, help_text="Too small to charge; moved to the next invoice."
                    ),
                ),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                ("overdue_since", models.DateField(blank=True, help_text="Set by dunning.", null=True)),
                ("reopened_on", models.DateField(blank=True, null=True)),
                ("reopenings", models.PositiveSmallIntegerField(default=0)),
                (
                    "became_debt_on",
                    models.DateField(
                        blank=True, help_text="Of an offer whose payment was taken back.", null=True
                    ),
                ),
                ("awaiting_release", models.BooleanField(default=False, verbose_name="awaiting release")),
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
                    "original",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reissues",
                        to="invoices.invoice",
                        verbose_name="first issued as",
                    ),
                ),
            ],
            options={
                "verbose_name": "invoice",
                "verbose_name_plural": "invoices",
            },
        ),
        migrations.CreateModel(
            name="CreditNote",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.CharField(max_length=50, unique=True, verbose_name="number")),
                ("serial", models.BigIntegerField(null=True, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("refund", "Refund"),
                            ("correction", "Correction"),
                            ("write_off", "Write-off"),
                        ],
                        max_length=10,
                        verbose_name="kind",
                    ),
                ),
                ("issue_date", models.DateField(verbose_name="issue date")),
                ("amount", models.BigIntegerField(verbose_name="amount")),
                ("vat", models.BigIntegerField(verbose_name="VAT")),
                ("reason", models.TextField(verbose_name="reason")),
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
                        related_name="credit_notes",
                        to="invoices.invoice",
                        verbose_name="invoice",
                    ),
                ),
            ],
            options={
                "verbose_name": "credit note",
                "verbose_name_plural": "credit notes",
            },
        ),
        migrations.CreateModel(
            name="InvoiceLine",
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
                            ("period", "Period"),
                            ("upgrade", "Upgrade"),
                            ("unused_days", "Unused Days"),
                            ("one_off", "One Off"),
                            ("carried", "Carried"),
                        ],
                        max_length=12,
                    ),
                ),
                ("description", models.TextField(verbose_name="description")),
                ("quantity", models.PositiveIntegerField(default=1, verbose_name="quantity")),
                (
                    "amount",
                    models.BigIntegerField(
                        help_text="For the whole line, VAT included.", verbose_name="amount"
                    ),
                ),
                (
                    "vat_rate",
                    models.CharField(
                        choices=[
                            ("none", "No VAT"),
                            ("0", "0%"),
                            ("5", "5%"),
                            ("7", "7%"),
                            ("10", "10%"),
                            ("22", "22%"),
                        ],
                        max_length=4,
                        verbose_name="VAT rate",
                    ),
                ),
                ("vat", models.BigIntegerField(verbose_name="VAT")),
                ("service_start", models.DateField(blank=True, null=True)),
                ("service_end", models.DateField(blank=True, null=True)),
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
                        related_name="lines",
                        to="invoices.invoice",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("status", "open")),
                fields=["due_date"],
                include=("is_debt", "currency"),
                name="invoice_open",
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("is_debt", False), ("status", "open")),
                fields=["id"],
                name="invoice_offered",
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("awaiting_release", True)), fields=["customer"], name="invoice_unreleased"
            ),
        ),
        migrations.AddConstraint(
            model_name="invoice",
            constraint=models.CheckConstraint(
                condition=models.Q(("carried_out__gte", 0), ("credited__gte", 0), ("paid__gte", 0)),
                name="invoice_parts_not_negative",
            ),
        ),
        migrations.AddConstraint(
            model_name="invoice",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("status", "open"),
                        (
                            "total__gt",
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("paid"), "+", models.F("credited")
                                ),
                                "+",
                                models.F("carried_out"),
                            ),
                        ),
                    ),
                    models.Q(
                        ("status__in", ["paid", "written_off"]),
                        (
                            "total",
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("paid"), "+", models.F("credited")
                                ),
                                "+",
                                models.F("carried_out"),
                            ),
                        ),
                    ),
                    models.Q(
                        ("status", "void"),
                        (
                            "total__gte",
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    models.F("paid"), "+", models.F("credited")
                                ),
                                "+",
                                models.F("carried_out"),
                            ),
                        ),
                    ),
                    _connector="OR",
                ),
                name="invoice_status_matches_balance",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="d60e141372cc4e781656d18c1f83bb45f36bfe8c",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_6c88f",
                    table="invoices_invoice",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."serial" IS DISTINCT FROM (NEW."serial") OR OLD."token" IS DISTINCT FROM (NEW."token") OR OLD."title" IS DISTINCT FROM (NEW."title") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."language" IS DISTINCT FROM (NEW."language") OR OLD."seller" IS DISTINCT FROM (NEW."seller") OR OLD."buyer" IS DISTINCT FROM (NEW."buyer") OR OLD."issued_at" IS DISTINCT FROM (NEW."issued_at") OR OLD."issue_date" IS DISTINCT FROM (NEW."issue_date") OR OLD."due_date" IS DISTINCT FROM (NEW."due_date") OR OLD."period_start" IS DISTINCT FROM (NEW."period_start") OR OLD."period_end" IS DISTINCT FROM (NEW."period_end") OR OLD."total" IS DISTINCT FROM (NEW."total") OR OLD."vat" IS DISTINCT FROM (NEW."vat") OR OLD."carried_in" IS DISTINCT FROM (NEW."carried_in") OR OLD."by_transfer" IS DISTINCT FROM (NEW."by_transfer") OR OLD."original_id" IS DISTINCT FROM (NEW."original_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="5a132c177c8ccba9381193c871098e185c056de1",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_a010a",
                    table="invoices_invoice",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="gap_free",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT (NEW.serial IS NULL OR EXISTS (SELECT FROM invoices_invoice WHERE serial = NEW.serial - 1) OR EXISTS (SELECT FROM invoices_counter WHERE series = 'invoices_invoice' AND first = NEW.serial)) THEN RAISE check_violation USING MESSAGE = 'The number leaves a gap'; END IF; RETURN NULL;",
                    hash="486716226ef8db3f6868a02447805d8c47b684e7",
                    operation="INSERT",
                    pgid="pgtrigger_gap_free_7793e",
                    table="invoices_invoice",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="lines_add_up",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT ((SELECT total FROM invoices_invoice WHERE id = NEW.id) IS NOT DISTINCT FROM (SELECT sum(amount) FROM invoices_invoiceline WHERE invoice_id = NEW.id)) THEN RAISE check_violation USING MESSAGE = 'The lines do not add up to the total'; END IF; RETURN NULL;",
                    hash="57accc3936428495925e264d48608bb3320c8591",
                    operation="INSERT",
                    pgid="pgtrigger_lines_add_up_f44e6",
                    table="invoices_invoice",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="creditnote",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0)), name="credit_note_positive"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="creditnote",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="a2a12c9041fe0cc84e6d78b55a0a668a8bb977e3",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_e2b95",
                    table="invoices_creditnote",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="creditnote",
            trigger=pgtrigger.compiler.Trigger(
                name="gap_free",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT (NEW.serial IS NULL OR EXISTS (SELECT FROM invoices_creditnote WHERE serial = NEW.serial - 1) OR EXISTS (SELECT FROM invoices_counter WHERE series = 'invoices_creditnote' AND first = NEW.serial)) THEN RAISE check_violation USING MESSAGE = 'The number leaves a gap'; END IF; RETURN NULL;",
                    hash="e30ff5c57af9137516375f6da54fbb37e6e0e0e7",
                    operation="INSERT",
                    pgid="pgtrigger_gap_free_07c18",
                    table="invoices_creditnote",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="creditnote",
            trigger=pgtrigger.compiler.Trigger(
                name="notes_add_up",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT ((SELECT credited FROM invoices_invoice WHERE id = NEW.invoice_id) = (SELECT sum(amount) FROM invoices_creditnote WHERE invoice_id = NEW.invoice_id)) THEN RAISE check_violation USING MESSAGE = 'The credit notes do not add up to what the invoice records'; END IF; RETURN NULL;",
                    hash="8c6532e99e72fb43f8a43376dccb47c7bf2fe9ba",
                    operation="INSERT",
                    pgid="pgtrigger_notes_add_up_b3e20",
                    table="invoices_creditnote",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoiceline",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="438e100720af42c369557f779f1b265d74cf5341",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_da244",
                    table="invoices_invoiceline",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoiceline",
            trigger=pgtrigger.compiler.Trigger(
                name="lines_add_up",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="IF NOT ((SELECT total FROM invoices_invoice WHERE id = NEW.invoice_id) IS NOT DISTINCT FROM (SELECT sum(amount) FROM invoices_invoiceline WHERE invoice_id = NEW.invoice_id)) THEN RAISE check_violation USING MESSAGE = 'The lines do not add up to the total'; END IF; RETURN NULL;",
                    hash="48e4342c9eba57854b5e915f69b6a12cc75b1721",
                    operation="INSERT",
                    pgid="pgtrigger_lines_add_up_42cc5",
                    table="invoices_invoiceline",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
