"""Every invoice now has a receivable, which holds what these columns did."""

import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("invoices", "0002_release_0_2"), ("billing", "0002_keep_shown_acts")]

    operations = [
        migrations.RemoveIndex(
            model_name="invoice",
            name="invoice_open",
        ),
        migrations.RemoveIndex(
            model_name="invoice",
            name="invoice_offered",
        ),
        migrations.RemoveIndex(
            model_name="invoice",
            name="invoice_unreleased",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="invoice",
            name="frozen",
        ),
        migrations.AlterField(
            model_name="invoice",
            name="receivable",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="invoices", to="invoices.receivable"
            ),
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="is_debt",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="overdue_since",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="reopened_on",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="reopenings",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="became_debt_on",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="awaiting_release",
        ),
        migrations.RemoveField(
            model_name="invoice",
            name="original",
        ),
        migrations.AddConstraint(
            model_name="invoice",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "open")), fields=("receivable",), name="one_open_invoice"
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("status", "open")),
                fields=["due_date"],
                include=("receivable", "currency"),
                name="invoice_open",
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(fields=["issue_date"], name="invoice_issue_date"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."serial" IS DISTINCT FROM (NEW."serial") OR OLD."receivable_id" IS DISTINCT FROM (NEW."receivable_id") OR OLD."token" IS DISTINCT FROM (NEW."token") OR OLD."title" IS DISTINCT FROM (NEW."title") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."language" IS DISTINCT FROM (NEW."language") OR OLD."seller" IS DISTINCT FROM (NEW."seller") OR OLD."buyer" IS DISTINCT FROM (NEW."buyer") OR OLD."issued_at" IS DISTINCT FROM (NEW."issued_at") OR OLD."issue_date" IS DISTINCT FROM (NEW."issue_date") OR OLD."due_date" IS DISTINCT FROM (NEW."due_date") OR OLD."period_start" IS DISTINCT FROM (NEW."period_start") OR OLD."period_end" IS DISTINCT FROM (NEW."period_end") OR OLD."total" IS DISTINCT FROM (NEW."total") OR OLD."vat" IS DISTINCT FROM (NEW."vat") OR OLD."carried_in" IS DISTINCT FROM (NEW."carried_in") OR OLD."by_transfer" IS DISTINCT FROM (NEW."by_transfer"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="1323319c35768d82aec49a25a856adbb753b1aea",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_a010a",
                    table="invoices_invoice",
                    when="BEFORE",
                ),
            ),
        ),
    ]
