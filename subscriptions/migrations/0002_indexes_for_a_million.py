from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0002_indexes_for_a_million"),
        ("subscriptions", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="subscription",
            name="subscription_renews",
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("status__in", ["pending", "trialing", "active", "past_due"])),
                fields=["collection", "billed_until"],
                name="subscription_renews",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("cancel_on__isnull", False)),
                fields=["cancel_on"],
                name="subscription_ends",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("awaiting_release", True)), fields=["id"], name="subscription_unreleased"
            ),
        ),
    ]
