import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("dunning", "0005_case_receivable"), ("billing", "0001_fill_the_new_model")]

    operations = [
        migrations.AlterField(
            model_name="case",
            name="receivable",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="case", to="invoices.receivable"
            ),
        ),
        migrations.RemoveField(
            model_name="case",
            name="invoice",
        ),
        migrations.RemoveField(
            model_name="case",
            name="subscription",
        ),
        migrations.RemoveField(
            model_name="case",
            name="thread",
        ),
    ]
