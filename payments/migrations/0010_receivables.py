import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("payments", "0009_activity_note"), ("invoices", "0003_receivables_and_accruals")]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="receivable",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.receivable",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="has_ended_access",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="refund",
            name="invoice",
            field=models.ForeignKey(
                db_index=False,
                help_text="If one was named.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="invoices.invoice",
            ),
        ),
    ]
