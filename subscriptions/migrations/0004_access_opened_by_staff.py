from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("subscriptions", "0003_drop_old_terms")]

    operations = [
        migrations.RemoveConstraint(model_name="subscription", name="subscription_access_fits_status"),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("access", "full"), ("status__in", ["trialing", "active"])),
                    ("status", "past_due"),
                    models.Q(("grace_ends_on__isnull", False), ("status", "suspended")),
                    models.Q(("access", "none"), ("status__in", ["pending", "suspended", "cancelled"])),
                    _connector="OR",
                ),
                name="subscription_access_fits_status",
            ),
        ),
    ]
