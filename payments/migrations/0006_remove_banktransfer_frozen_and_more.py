import django.contrib.postgres.fields
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0005_alter_payment_source"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="banktransfer",
            name="frozen",
        ),
        migrations.AddField(
            model_name="banktransfer",
            name="named_customers",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                blank=True,
                default=list,
                help_text="Whose open invoices the purpose names.",
                size=None,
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
    ]
