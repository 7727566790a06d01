import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0013_add_ons_usage_and_balance"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="payment",
            name="frozen",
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
            model_name="payment",
            name="by_sbp",
            field=models.BooleanField(
                default=False, help_text="Of a gateway's payment, whose source is always CARD."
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
    ]
