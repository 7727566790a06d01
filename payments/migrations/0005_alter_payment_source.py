from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0004_banktransfer_transfer_needs_receipt"),
    ]

    operations = [
        migrations.AlterField(
            model_name="payment",
            name="source",
            field=models.CharField(
                choices=[
                    ("card", "Card"),
                    ("manual", "Confirmed by hand"),
                    ("bank", "Bank statement"),
                    ("opening", "Opening balance"),
                    ("imported", "Imported history"),
                ],
                max_length=10,
                verbose_name="source",
            ),
        ),
    ]
