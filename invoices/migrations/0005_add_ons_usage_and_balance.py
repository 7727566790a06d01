import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.expressions
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0005_add_ons_usage_and_balance"),
        ("invoices", "0004_drop_old_chase_columns"),
        ("subscriptions", "0005_add_ons_usage_and_balance"),
    ]

    operations = [
        migrations.CreateModel(
            name="GivenCredit",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("amount", models.BigIntegerField(help_text="Negative when it is spent or withdrawn.")),
                ("reason", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
                ("booked_by", models.TextField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="invoice",
            name="invoice_status_matches_balance",
        ),
        migrations.AddField(
            model_name="accrual",
            name="discount_amount",
            field=models.BigIntegerField(default=0, help_text="Off a whole period."),
        ),
        migrations.AddField(
            model_name="accrual",
            name="discounted",
            field=models.BigIntegerField(default=0, help_text="What the discount took off `amount`."),
        ),
        migrations.AddField(
            model_name="accrual",
            name="is_add_on",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="accrual",
            name="promo_code",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="accrual",
            name="usage_period",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.usageperiod",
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
        migrations.AddField(
            model_name="receivable",
            name="by_card",
            field=models.BooleanField(default=False, help_text="Of a one-off: the saved card is to pay it."),
        ),
        migrations.AddField(
            model_name="receivable",
            name="rates",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                default=list,
                help_text="Of the usage that it bills. A consent must cover them.",
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="accrual",
            name="reason",
            field=models.CharField(
                choices=[
                    ("charge", "Charge"),
                    ("reissued", "Reissued"),
                    ("unused", "Unused"),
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
        migrations.AlterField(
            model_name="receivable",
            name="reason",
            field=models.CharField(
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
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(fields=["issue_date"], name="invoice_issue_date"),
        ),
        migrations.AddIndex(
            model_name="accrual",
            index=models.Index(
                condition=models.Q(("promo_code", ""), _negated=True),
                fields=["promo_code"],
                name="accrual_promo_code",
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
                                    django.db.models.expressions.CombinedExpression(
                                        models.F("paid"), "+", models.F("credited")
                                    ),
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
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    django.db.models.expressions.CombinedExpression(
                                        models.F("paid"), "+", models.F("credited")
                                    ),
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
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    django.db.models.expressions.CombinedExpression(
                                        models.F("paid"), "+", models.F("credited")
                                    ),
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
        migrations.AddField(
            model_name="givencredit",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="givencredit",
            name="invoice",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.invoice",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="givencredit",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="296a8fc331a0ab7d4b4a6358a69dee6232ecd792",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_d21ae",
                    table="invoices_givencredit",
                    when="BEFORE",
                ),
            ),
        ),
    ]
