from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0003_indexes_for_the_watchdog"),
        ("subscriptions", "0002_indexes_for_a_million"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("status", "suspended")),
                fields=["id"],
                include=("collection",),
                name="subscription_suspended",
            ),
        ),
    ]
