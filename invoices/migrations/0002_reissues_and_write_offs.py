import django.db.models.deletion
import django.db.models.expressions
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
        ("invoices", "0001_initial"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="invoice",
            name="frozen",
        ),
        migrations.RemoveConstraint(
            model_name="invoice",
            name="invoice_status_matches_balance",
        ),
        migrations.AddField(
            model_name="invoice",
            name="original",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reissues",
                to="invoices.invoice",
                verbose_name="first issued as",
            ),
        ),
        migrations.AddField(
            model_name="invoice",
            name="written_off",
            field=models.BigIntegerField(default=0, help_text="The part of `credited` that was given up on."),
        ),
        migrations.AlterField(
            model_name="invoice",
            name="status",
            field=models.CharField(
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
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."serial" IS DISTINCT FROM (NEW."serial") OR OLD."token" IS DISTINCT FROM (NEW."token") OR OLD."title" IS DISTINCT FROM (NEW."title") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."language" IS DISTINCT FROM (NEW."language") OR OLD."seller" IS DISTINCT FROM (NEW."seller") OR OLD."buyer" IS DISTINCT FROM (NEW."buyer") OR OLD."issued_at" IS DISTINCT FROM (NEW."issued_at") OR OLD."issue_date" IS DISTINCT FROM (NEW."issue_date") OR OLD."due_date" IS DISTINCT FROM (NEW."due_date") OR OLD."period_start" IS DISTINCT FROM (NEW."period_start") OR OLD."period_end" IS DISTINCT FROM (NEW."period_end") OR OLD."total" IS DISTINCT FROM (NEW."total") OR OLD."vat" IS DISTINCT FROM (NEW."vat") OR OLD."carried_in" IS DISTINCT FROM (NEW."carried_in") OR OLD."by_transfer" IS DISTINCT FROM (NEW."by_transfer") OR OLD."is_debt" IS DISTINCT FROM (NEW."is_debt") OR OLD."original_id" IS DISTINCT FROM (NEW."original_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="9221eb8e36f69b615e3f7ca3cc648ee332049814",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_a010a",
                    table="invoices_invoice",
                    when="BEFORE",
                ),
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
    ]
