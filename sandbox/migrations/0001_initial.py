import django.db.models.deletion
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Clock",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("at", models.DateTimeField(help_text="Empty while it follows real time.", null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Demo",
            fields=[
                (
                    "id",
                    models.SmallIntegerField(default=1, editable=False, primary_key=True, serialize=False),
                ),
                ("ends_on", models.DateField(help_text="The day that its scenes count back from.")),
                ("scenes_played", models.PositiveSmallIntegerField(default=0)),
                ("finished", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="TestCard",
            fields=[
                ("token", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("outcomes", models.JSONField(help_text="Each charge takes the next one; the last repeats.")),
                ("used", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="TestCharge",
            fields=[
                ("id", models.UUIDField(default=core.ids.new_id, primary_key=True, serialize=False)),
                ("order_key", models.UUIDField(db_index=True)),
                ("customer_key", models.UUIDField(db_index=True)),
                ("at", models.DateTimeField()),
                ("amount", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("description", models.TextField(blank=True)),
                ("decline", models.CharField(blank=True, max_length=40)),
                (
                    "refund_outcomes",
                    models.JSONField(default=list, help_text="Each refund takes one; then they succeed."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TestPage",
            fields=[
                ("token", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("order_key", models.UUIDField(unique=True)),
                ("order", models.JSONField()),
                ("purpose", models.CharField(max_length=12)),
                ("expires_at", models.DateTimeField()),
                (
                    "outcome",
                    models.CharField(blank=True, help_text="Empty while the page is open.", max_length=12),
                ),
                ("card_token", models.CharField(blank=True, max_length=200)),
            ],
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
