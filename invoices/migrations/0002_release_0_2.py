"""Receivables, accruals and acts, which billing's migrations fill; top-ups and credit from staff."""

import django.contrib.postgres.fields
import django.db.models.deletion
import pgtrigger.compiler
from django.db import migrations, models
from django.db.models.expressions import CombinedExpression

import core.ids
from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("invoices", "0001_initial"), ("subscriptions", "0002_release_0_2")]

    operations = [
        migrations.CreateModel(
            name="Accrual",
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "period",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="accruals",
                        to="subscriptions.period",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        help_text="Empty if paid for elsewhere.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="accruals",
                        to="invoices.invoice",
                    ),
                ),
                (
                    "credit_note",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="invoices.creditnote",
                    ),
                ),
                (
                    "reverses",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="invoices.accrual",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("charge", "Charge"),
                            ("reissued", "Reissued"),
                            ("unused", "Unused"),
                            ("rerated", "Rerated"),
                            ("refund", "Refund"),
                            ("unserved", "Unserved"),
                            ("waited", "Waited"),
                            ("write_off", "Write Off"),
                            ("correction", "Correction"),
                            ("given", "Given"),
                            ("void", "Void"),
                            ("moved", "Moved"),
                        ],
                        max_length=10,
                    ),
                ),
                ("booked_on", models.DateField()),
                ("start", models.DateField()),
                ("end", models.DateField()),
                ("amount", models.BigIntegerField(help_text="VAT included.")),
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
                    ),
                ),
                ("vat", models.BigIntegerField()),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.plan",
                    ),
                ),
                ("is_add_on", models.BooleanField(default=False)),
                (
                    "usage_period",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.usageperiod",
                    ),
                ),
                ("quantity", models.PositiveIntegerField(default=1)),
                ("price", models.BigIntegerField(default=0)),
                ("discount_percent", models.PositiveSmallIntegerField(default=0)),
                ("discount_amount", models.BigIntegerField(default=0, help_text="Off a whole period.")),
                ("promo_code", models.CharField(blank=True, max_length=40)),
                (
                    "discounted",
                    models.BigIntegerField(default=0, help_text="What the discount took off `amount`."),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("promo_code", ""), _negated=True),
                        fields=["promo_code"],
                        name="accrual_promo_code",
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("start__lt", models.F("end"))), name="accrual_has_days"
                    )
                ],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                            hash="d80b161a5828122ec983a6c8056d674f3fccca28",
                            operation="UPDATE OR DELETE",
                            pgid="pgtrigger_append_only_a86af",
                            table="invoices_accrual",
                            when="BEFORE",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Receivable",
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
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="receivables",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "period",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="receivable",
                        to="subscriptions.period",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("sign_up", "Sign Up"),
                            ("trial_end", "Trial End"),
                            ("renewal", "Renewal"),
                            ("arrears", "Arrears"),
                            ("upgrade", "Upgrade"),
                            ("return", "Return"),
                            ("usage", "Usage"),
                            ("one_off", "One Off"),
                            ("top_up", "Top Up"),
                            ("imported", "Imported"),
                        ],
                        max_length=10,
                    ),
                ),
                ("opened_on", models.DateField(help_text="The date of its first invoice.")),
                (
                    "binding_on",
                    models.DateField(help_text="Empty for an offer, which may go unpaid.", null=True),
                ),
                ("day_zero", models.DateField(help_text="The due date, from which dunning counts.")),
                ("overdue_since", models.DateField(help_text="Set by dunning.", null=True)),
                (
                    "settled_on",
                    models.DateField(
                        help_text="The date on the money that paid the last of it. A debt paid that same day has none.",
                        null=True,
                    ),
                ),
                ("round", models.PositiveSmallIntegerField(default=0)),
                ("reopened_on", models.DateField(null=True)),
                ("thread", models.TextField(help_text="Names the letters and holds of this round.")),
                (
                    "priced_until",
                    models.DateField(
                        help_text="Of an upgrade: the paid days that it took in end here.", null=True
                    ),
                ),
                (
                    "rates",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Of the usage that it bills. A consent must cover them.",
                        size=None,
                    ),
                ),
                (
                    "by_card",
                    models.BooleanField(
                        default=False, help_text="Of a one-off: the saved card is to pay it."
                    ),
                ),
                ("awaiting_release", models.BooleanField(default=False, verbose_name="awaiting release")),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("awaiting_release", True)),
                        fields=["customer"],
                        name="receivable_unreleased",
                    ),
                    models.Index(
                        condition=models.Q(("binding_on", None), ("settled_on", None)),
                        fields=["id"],
                        name="receivable_offered",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="GivenCredit",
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
                ("amount", models.BigIntegerField(help_text="Negative when it is spent or withdrawn.")),
                (
                    "invoice",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="invoices.invoice",
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
                ("booked_by", models.TextField()),
            ],
            options={
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                            hash="296a8fc331a0ab7d4b4a6358a69dee6232ecd792",
                            operation="UPDATE OR DELETE",
                            pgid="pgtrigger_append_only_d21ae",
                            table="invoices_givencredit",
                            when="BEFORE",
                        ),
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Act",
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
                ("number", models.CharField(max_length=50, unique=True, verbose_name="number")),
                ("serial", models.BigIntegerField(null=True, unique=True)),
                (
                    "corrects",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="corrections",
                        to="invoices.act",
                        verbose_name="corrects",
                    ),
                ),
                ("issue_date", models.DateField(verbose_name="date")),
                ("issued_at", models.DateTimeField(verbose_name="issued")),
                ("currency", models.CharField(max_length=3, verbose_name="currency")),
                ("seller", models.JSONField()),
                ("buyer", models.JSONField()),
                ("total", models.BigIntegerField(verbose_name="total")),
                ("vat", models.BigIntegerField(verbose_name="VAT")),
            ],
            options={
                "verbose_name": "act",
                "verbose_name_plural": "acts",
                "indexes": [models.Index(fields=["issue_date", "id"], name="act_by_date")],
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                            hash="35bfc35cd346697f5cb00e23dcc6b7d4680ce9d6",
                            operation="UPDATE OR DELETE",
                            pgid="pgtrigger_append_only_c290b",
                            table="invoices_act",
                            when="BEFORE",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="gap_free",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            constraint="CONSTRAINT",
                            func="IF NOT (NEW.serial IS NULL OR EXISTS (SELECT FROM invoices_act WHERE serial = NEW.serial - 1) OR EXISTS (SELECT FROM invoices_counter WHERE series = 'invoices_act' AND first = NEW.serial)) THEN RAISE check_violation USING MESSAGE = 'The number leaves a gap'; END IF; RETURN NULL;",
                            hash="41871f06bef1034ef115232d42c9b6bc30099a71",
                            operation="INSERT",
                            pgid="pgtrigger_gap_free_bfb1f",
                            table="invoices_act",
                            timing="DEFERRABLE INITIALLY DEFERRED",
                            when="AFTER",
                        ),
                    ),
                    pgtrigger.compiler.Trigger(
                        name="lines_add_up",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            constraint="CONSTRAINT",
                            func="IF NOT (SELECT coalesce(sum(amount) = NEW.total AND sum(vat) = NEW.vat, false) FROM invoices_actline WHERE act_id = NEW.id) THEN RAISE check_violation USING MESSAGE = 'The lines do not add up to the total'; END IF; RETURN NULL;",
                            hash="44ae5a51d3add0eb63093095f8431e24154959c3",
                            operation="INSERT",
                            pgid="pgtrigger_lines_add_up_a49e3",
                            table="invoices_act",
                            timing="DEFERRABLE INITIALLY DEFERRED",
                            when="AFTER",
                        ),
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ActLine",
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
                    "act",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="lines", to="invoices.act"
                    ),
                ),
                (
                    "receivable",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="act_lines",
                        to="invoices.receivable",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="invoices.invoice",
                    ),
                ),
                (
                    "month",
                    models.DateField(
                        help_text="In which it was served. Empty if acts go by period.", null=True
                    ),
                ),
                ("item", models.CharField(help_text="See invoices.acts.items.", max_length=50)),
                ("item_name", models.TextField()),
                ("description", models.TextField(verbose_name="description")),
                ("quantity", models.PositiveIntegerField(default=1)),
                ("start", models.DateField(null=True)),
                ("end", models.DateField(null=True)),
                ("amount", models.BigIntegerField(help_text="VAT included.")),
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
                    ),
                ),
                ("vat", models.BigIntegerField()),
            ],
            options={
                "triggers": [
                    pgtrigger.compiler.Trigger(
                        name="append_only",
                        sql=pgtrigger.compiler.UpsertTriggerSql(
                            func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                            hash="c85e1095f4f37c694a1ce9fce1456330b92682a3",
                            operation="UPDATE OR DELETE",
                            pgid="pgtrigger_append_only_03bc6",
                            table="invoices_actline",
                            when="BEFORE",
                        ),
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="counter",
            name="origin",
            field=models.BigIntegerField(
                db_default=10001, help_text="The first number, or the one that the operator last chose."
            ),
        ),
        migrations.AddField(
            model_name="counter",
            name="skipped_in",
            field=models.TextField(
                db_default="", help_text="Where it last skipped ahead. See core.copy_guard."
            ),
        ),
        migrations.RemoveConstraint(
            model_name="invoice",
            name="invoice_status_matches_balance",
        ),
        migrations.AddField(
            model_name="invoice",
            name="receivable",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="invoices",
                to="invoices.receivable",
            ),
        ),
        migrations.AddField(
            model_name="invoice",
            name="topped_up",
            field=models.BigIntegerField(
                default=0,
                help_text="Of a top-up: the money that came for it. That stays the customer's credit.",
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
                            CombinedExpression(
                                CombinedExpression(
                                    CombinedExpression(models.F("paid"), "+", models.F("credited")),
                                    "+",
                                    models.F("carried_out"),
                                ),
                                "+",
                                models.F("topped_up"),
                            ),
                        ),
                    ),
                    models.Q(
                        ("status__in", ["paid", "written_off"]),
                        (
                            "total",
                            CombinedExpression(
                                CombinedExpression(
                                    CombinedExpression(models.F("paid"), "+", models.F("credited")),
                                    "+",
                                    models.F("carried_out"),
                                ),
                                "+",
                                models.F("topped_up"),
                            ),
                        ),
                    ),
                    models.Q(
                        ("status", "void"),
                        (
                            "total__gte",
                            CombinedExpression(
                                CombinedExpression(
                                    CombinedExpression(models.F("paid"), "+", models.F("credited")),
                                    "+",
                                    models.F("carried_out"),
                                ),
                                "+",
                                models.F("topped_up"),
                            ),
                        ),
                    ),
                    _connector="OR",
                ),
                name="invoice_status_matches_balance",
            ),
        ),
        migrations.AlterField(
            model_name="creditnote",
            name="kind",
            field=models.CharField(
                choices=[
                    ("refund", "Refund"),
                    ("correction", "Correction"),
                    ("write_off", "Write-off"),
                    ("given", "Credit given by staff"),
                ],
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AlterField(
            model_name="invoiceline",
            name="kind",
            field=models.CharField(
                choices=[
                    ("period", "Period"),
                    ("upgrade", "Upgrade"),
                    ("unused_days", "Unused Days"),
                    ("usage", "Usage"),
                    ("one_off", "One Off"),
                    ("top_up", "Top Up"),
                    ("carried", "Carried"),
                ],
                max_length=12,
            ),
        ),
        migrations.RunSQL("UPDATE invoices_counter SET origin = first"),
    ]
