from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dunning", "0004_reading"),
    ]

    operations = [
        migrations.AddField(
            model_name="policyversion",
            name="moves_cases",
            field=models.BooleanField(default=False, editable=False, verbose_name="took over running cases"),
        ),
    ]
