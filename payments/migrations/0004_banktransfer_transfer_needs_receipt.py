from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0003_followup"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="banktransfer",
            index=models.Index(
                condition=models.Q(("flags__contains", ["individual"]), ("receipt_issued_at", None)),
                fields=["posted_date"],
                name="transfer_needs_receipt",
            ),
        ),
    ]
