from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0004_email_change"),
    ]

    operations = [
        migrations.AddField(
            model_name="customer",
            name="given_credit",
            field=models.BigIntegerField(
                default=0, editable=False, help_text="What is left of staff's credit."
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="low_balance",
            field=models.BigIntegerField(
                editable=False, help_text="Below this the balance is announced as low, once.", null=True
            ),
        ),
        migrations.AddField(
            model_name="customer",
            name="usage_from",
            field=models.DateField(
                editable=False,
                help_text="Periods of usage that were over by this day are billed; if empty, all are.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="seller",
            name="asks_consent_to_one_offs",
            field=models.BooleanField(
                default=False,
                help_text="The consent to save a card then says so. Cards that were saved without it are not charged.",
                verbose_name="charge one-off purchases to saved cards",
            ),
        ),
    ]
