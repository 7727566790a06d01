from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("subscriptions", "0006_ended_on"),
    ]

    operations = [
        migrations.AlterField(
            model_name="subscription",
            name="collection",
            field=models.CharField(
                choices=[
                    ("card", "Saved card or SBP"),
                    ("link", "Payment link"),
                    ("transfer", "Bank transfer in advance"),
                    ("postpaid", "Bank transfer in arrears"),
                ],
                max_length=10,
                verbose_name="paid by",
            ),
        ),
    ]
