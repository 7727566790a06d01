from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
        ("invoices", "0002_reissues_and_write_offs"),
    ]

    operations = [
        migrations.AddField(
            model_name="invoice",
            name="awaiting_release",
            field=models.BooleanField(default=False, verbose_name="awaiting release"),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("awaiting_release", True)), fields=["customer"], name="invoice_unreleased"
            ),
        ),
    ]
