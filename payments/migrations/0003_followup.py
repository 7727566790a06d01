import django.db.models.deletion
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    dependencies = [
        ("payments", "0002_bank"),
    ]

    operations = [
        migrations.CreateModel(
            name="Followup",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        blank=True, help_text="Billing clock; empty when nothing is left to do.", null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, help_text="Real time.", null=True)),
                ("gateway", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=10)),
                (
                    "prompt",
                    models.UUIDField(
                        help_text="Changes with each prompt, so one that comes during a look is kept."
                    ),
                ),
                ("failures", models.PositiveIntegerField(default=0)),
                ("failing_since", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "payment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="followups",
                        to="payments.payment",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["gateway", "due_at"],
                        name="followup_due",
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("payment", "subject"), name="one_followup")],
            },
        ),
    ]
