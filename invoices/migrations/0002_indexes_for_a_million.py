from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0002_indexes_for_a_million"),
        ("invoices", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="invoice",
            name="invoice_open",
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("status", "open")),
                fields=["due_date"],
                include=("is_debt", "currency"),
                name="invoice_open",
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("is_debt", False), ("status", "open")),
                fields=["id"],
                name="invoice_offered",
            ),
        ),
    ]
