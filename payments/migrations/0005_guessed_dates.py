import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import TruncDate


def mark_guessed_dates(apps, schema_editor):
    """Nothing recorded whether a date was given, so every date that equals its default counts as a guess."""
    payments, timeline = (
        apps.get_model("payments", "Payment").objects,
        apps.get_model("customers", "TimelineEntry").objects,
    )
    imports_that_day = timeline.filter(
        customer=OuterRef("customer"), kind="import.history", at__date=OuterRef("received_on")
    )
    sums = payments.filter(source="imported", external_id__endswith="/lump")
    sums.filter(Q(received_on=F("invoice__issue_date")) | Exists(imports_that_day)).update(
        date_is_guessed=True
    )
    payments.filter(source="manual", received_on=TruncDate("booked_at")).update(date_is_guessed=True)


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0003_transfers_known_by"),
        ("invoices", "0001_initial"),
        ("payments", "0004_imported_charges"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="payment",
            name="frozen",
        ),
        migrations.AddField(
            model_name="payment",
            name="date_is_guessed",
            field=models.BooleanField(default=False, verbose_name="the date is a guess"),
        ),
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(fields=["posted_date"], name="transfer_posted"),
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
        migrations.RunPython(mark_guessed_dates, migrations.RunPython.noop),
        pgtrigger.migrations.AddTrigger(
            model_name="payment",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."source" IS DISTINCT FROM (NEW."source") OR OLD."gateway" IS DISTINCT FROM (NEW."gateway") OR OLD."external_id" IS DISTINCT FROM (NEW."external_id") OR OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."invoice_id" IS DISTINCT FROM (NEW."invoice_id") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."fee" IS DISTINCT FROM (NEW."fee") OR OLD."received_on" IS DISTINCT FROM (NEW."received_on") OR OLD."date_is_guessed" IS DISTINCT FROM (NEW."date_is_guessed") OR OLD."booked_at" IS DISTINCT FROM (NEW."booked_at") OR OLD."booked_by" IS DISTINCT FROM (NEW."booked_by"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="a6c73fbff355ab400f830dfa926788380c75e6d6",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d1f35",
                    table="payments_payment",
                    when="BEFORE",
                ),
            ),
        ),
    ]
