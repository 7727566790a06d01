import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("invoices", "0002_numbers_after_a_restore"),
        ("subscriptions", "0002_terms_and_concessions"),
    ]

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
                    "reason",
                    models.CharField(
                        choices=[
                            ("charge", "Charge"),
                            ("reissued", "Reissued"),
                            ("unused", "Unused"),
                            ("refund", "Refund"),
                            ("unserved", "Unserved"),
                            ("waited", "Waited"),
                            ("write_off", "Write Off"),
                            ("correction", "Correction"),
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
                ("quantity", models.PositiveIntegerField(default=1)),
                ("price", models.BigIntegerField(default=0)),
                ("discount_percent", models.PositiveSmallIntegerField(default=0)),
            ],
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
                    "reason",
                    models.CharField(
                        choices=[
                            ("sign_up", "Sign Up"),
                            ("trial_end", "Trial End"),
                            ("renewal", "Renewal"),
                            ("arrears", "Arrears"),
                            ("upgrade", "Upgrade"),
                            ("return", "Return"),
                            ("one_off", "One Off"),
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
                ("awaiting_release", models.BooleanField(default=False, verbose_name="awaiting release")),
            ],
        ),
        migrations.AddField(
            model_name="accrual",
            name="credit_note",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.creditnote",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="invoice",
            field=models.ForeignKey(
                help_text="Empty if paid for elsewhere.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="accruals",
                to="invoices.invoice",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="period",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="accruals",
                to="subscriptions.period",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="plan",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.plan",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="reverses",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.accrual",
            ),
        ),
        migrations.AddField(
            model_name="accrual",
            name="subscription",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.subscription",
            ),
        ),
        migrations.AddField(
            model_name="receivable",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="%(class)ss",
                to="customers.customer",
                verbose_name="customer",
            ),
        ),
        migrations.AddField(
            model_name="receivable",
            name="period",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="receivable",
                to="subscriptions.period",
            ),
        ),
        migrations.AddField(
            model_name="receivable",
            name="subscription",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="receivables",
                to="subscriptions.subscription",
            ),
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
        migrations.AddConstraint(
            model_name="accrual",
            constraint=models.CheckConstraint(
                condition=models.Q(("start__lt", models.F("end"))), name="accrual_has_days"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="accrual",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="d80b161a5828122ec983a6c8056d674f3fccca28",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_a86af",
                    table="invoices_accrual",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="receivable",
            index=models.Index(
                condition=models.Q(("awaiting_release", True)),
                fields=["customer"],
                name="receivable_unreleased",
            ),
        ),
        migrations.AddIndex(
            model_name="receivable",
            index=models.Index(
                condition=models.Q(("binding_on", None), ("settled_on", None)),
                fields=["id"],
                name="receivable_offered",
            ),
        ),
    ]
