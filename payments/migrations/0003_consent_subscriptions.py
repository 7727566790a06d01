import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0002_sealed_gateway_ids"),
    ]

    operations = [
        migrations.AddField(
            model_name="consent",
            name="subscription_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                blank=True,
                default=list,
                help_text="The subscriptions that its wording names.",
                size=None,
            ),
        ),
    ]
