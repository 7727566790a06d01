import django.db.models.deletion
from django.db import migrations, models

import core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("type", models.CharField(max_length=60, verbose_name="type")),
                ("at", models.DateTimeField(verbose_name="time")),
                ("data", models.JSONField(verbose_name="data")),
                (
                    "position",
                    models.BigIntegerField(blank=True, null=True, unique=True, verbose_name="position"),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "indexes": [
                    models.Index(condition=models.Q(("position", None)), fields=["id"], name="event_unplaced")
                ],
            },
        ),
        migrations.CreateModel(
            name="Message",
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
                ("kind", models.CharField(max_length=40, verbose_name="kind")),
                (
                    "about",
                    models.UUIDField(help_text="The invoice, subscription or payment that it concerns."),
                ),
                ("key", models.TextField(unique=True)),
                ("thread", models.TextField(blank=True, help_text="Shared by the letters of one chase.")),
                ("step", models.SmallIntegerField(blank=True, help_text="Its day in the policy.", null=True)),
                ("daytime_only", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("sent", "Sent"),
                            ("skipped", "Skipped"),
                            ("rejected", "Address rejected"),
                        ],
                        default="queued",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("queued_at", models.DateTimeField(verbose_name="queued at")),
                ("failures", models.PositiveIntegerField(default=0, verbose_name="failed tries")),
                (
                    "note",
                    models.TextField(
                        blank=True, help_text="Why it was skipped, or the last error.", verbose_name="note"
                    ),
                ),
                ("sent_at", models.DateTimeField(blank=True, null=True, verbose_name="sent at")),
                ("recipients", models.TextField(blank=True, verbose_name="recipients")),
                ("subject", models.TextField(blank=True, verbose_name="subject")),
                ("text", models.TextField(blank=True, verbose_name="text")),
                ("html", models.TextField(blank=True)),
                (
                    "named_days",
                    models.JSONField(default=dict, help_text="The deadlines that the letter stated."),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="%(class)ss",
                        to="customers.customer",
                        verbose_name="customer",
                    ),
                ),
            ],
            options={
                "verbose_name": "letter",
                "verbose_name_plural": "letters",
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="message_due"
                    ),
                    models.Index(
                        condition=models.Q(("thread", ""), _negated=True),
                        fields=["thread"],
                        name="message_thread",
                    ),
                ],
            },
        ),
    ]
