import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("dunning", "0004_limit_breach"), ("invoices", "0003_receivables_and_accruals")]

    operations = [
        migrations.AddField(
            model_name="case",
            name="receivable",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="case",
                to="invoices.receivable",
            ),
        ),
    ]
