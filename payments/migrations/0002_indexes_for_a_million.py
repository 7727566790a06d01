from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0002_indexes_for_a_million"),
        ("invoices", "0002_indexes_for_a_million"),
        ("payments", "0001_initial"),
        ("subscriptions", "0002_indexes_for_a_million"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "not_sent")), fields=["invoice"], name="attempt_not_sent"
            ),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                condition=models.Q(("consent__isnull", False), ("removed_at", None), ("stopped_by", "")),
                fields=["gateway"],
                name="card_chargeable",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("unspent__gt", 0)), fields=["customer"], name="payment_with_credit"
            ),
        ),
    ]
