"""Receipts and slow charges at the test gateway, which no longer keeps an imported token in clear."""

from django.db import migrations, models

import core.ids
from core.migrating import QuickMigration

HASH_TOKENS = """
UPDATE sandbox_testcard SET token = encode(sha256(convert_to(token, 'UTF8')), 'hex')
WHERE NOT starts_with(token, 'test-')
"""


class Migration(QuickMigration):
    dependencies = [("sandbox", "0001_initial")]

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
        migrations.AddField(
            model_name="testcharge",
            name="is_slow",
            field=models.BooleanField(default=False, help_text="It has no result until `at`."),
        ),
        migrations.RunSQL(HASH_TOKENS),
    ]
