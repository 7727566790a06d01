import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dunning", "0007_early_words_and_withdrawals"),
    ]

    operations = [
        migrations.AlterField(
            model_name="policyassignment",
            name="default_for",
            field=models.CharField(
                blank=True,
                choices=[
                    ("card", "Saved card or SBP"),
                    ("link", "Payment link"),
                    ("transfer", "Bank transfer in advance"),
                    ("government", "Bank transfer, government customers"),
                    ("postpaid", "Bank transfer in arrears"),
                ],
                max_length=10,
                verbose_name="default for",
            ),
        ),
        migrations.AlterField(
            model_name="policyversion",
            name="charge_days",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.SmallIntegerField(),
                blank=True,
                default=list,
                help_text="For saved cards and SBP accounts. If empty, they are charged once, on day 0.",
                size=None,
                verbose_name="charge days",
            ),
        ),
    ]
