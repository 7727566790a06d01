from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="debt",
            name="served",
            field=models.BigIntegerField(default=0, help_text="The rest of the balance is a prepayment."),
        ),
    ]
