from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
        ("subscriptions", "0001_initial"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("grace_ends_on__isnull", False)),
                fields=["grace_ends_on"],
                name="subscription_in_grace",
            ),
        ),
    ]
