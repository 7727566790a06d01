"""What terms, concessions and accruals now hold."""

from django.db import migrations, models

from core.migrating import QuickMigration


class Migration(QuickMigration):
    dependencies = [("subscriptions", "0002_release_0_2"), ("billing", "0002_keep_shown_acts")]

    operations = [
        migrations.RemoveConstraint(
            model_name="subscription",
            name="subscription_terms_valid",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="discount_percent",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="discount_periods",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="anchor",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="overdue_invoice_limit",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="overdue_day_limit",
        ),
        migrations.RemoveField(
            model_name="subscription",
            name="first_plan",
        ),
        migrations.AddConstraint(
            model_name="subscription",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("price__gte", 0), ("quantity__gte", 1), ("paid_until__lte", models.F("billed_until"))
                ),
                name="subscription_terms_valid",
            ),
        ),
        migrations.DeleteModel(
            name="PlanChange",
        ),
        migrations.RemoveField(
            model_name="period",
            name="whole_days",
        ),
        migrations.RemoveField(
            model_name="period",
            name="quantity",
        ),
        migrations.RemoveField(
            model_name="period",
            name="price",
        ),
        migrations.RemoveField(
            model_name="period",
            name="discount_percent",
        ),
        migrations.RemoveField(
            model_name="period",
            name="invoice",
        ),
        migrations.RemoveField(
            model_name="period",
            name="plan",
        ),
    ]
