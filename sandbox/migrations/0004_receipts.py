from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("sandbox", "0003_sbp"),
    ]

    operations = [
        migrations.CreateModel(
            name="TestReceipt",
            fields=[
                ("id", models.UUIDField(default=core.ids.new_id, primary_key=True, serialize=False)),
                ("key", models.CharField(max_length=64, unique=True)),
                ("order_key", models.UUIDField()),
                ("kind", models.CharField(max_length=10)),
                ("amount", models.BigIntegerField()),
            ],
        ),
    ]
