import django.db.models.deletion
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("sandbox", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="testcharge",
            name="refund_outcomes",
            field=models.JSONField(default=list, help_text="Each refund takes one; then they succeed."),
        ),
        migrations.CreateModel(
            name="TestRefund",
            fields=[
                ("id", models.UUIDField(default=core.ids.new_id, primary_key=True, serialize=False)),
                (
                    "key",
                    models.CharField(
                        blank=True, help_text="Empty for one made in the cabinet.", max_length=40
                    ),
                ),
                ("at", models.DateTimeField()),
                ("amount", models.BigIntegerField()),
                ("state", models.CharField(max_length=12)),
                (
                    "charge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refunds",
                        to="sandbox.testcharge",
                    ),
                ),
            ],
        ),
    ]
