import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import core.ids
import notifications.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("customers", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        max_length=500,
                        unique=True,
                        validators=[notifications.models.validate_endpoint_url],
                        verbose_name="URL",
                    ),
                ),
                (
                    "event_types",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            max_length=60, validators=[notifications.models.validate_event_type]
                        ),
                        blank=True,
                        default=list,
                        help_text="Leave empty to send every event.",
                        size=None,
                        verbose_name="event types",
                    ),
                ),
                ("encrypted_secret", models.TextField(editable=False)),
                (
                    "created_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, editable=False, verbose_name="created at"
                    ),
                ),
            ],
            options={
                "verbose_name": "webhook endpoint",
                "verbose_name_plural": "webhook endpoints",
            },
        ),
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
            },
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        blank=True, help_text="Billing clock; empty when nothing is left to do.", null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, help_text="Real time.", null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("queued", "Queued"), ("delivered", "Delivered"), ("failed", "Given up")],
                        db_default="queued",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("tries", models.PositiveIntegerField(db_default=0, verbose_name="requests made")),
                (
                    "failures",
                    models.PositiveIntegerField(
                        db_default=0,
                        help_text="With the tries it sat out while the endpoint was silent.",
                        verbose_name="failed tries",
                    ),
                ),
                ("tried_at", models.DateTimeField(blank=True, null=True, verbose_name="last tried")),
                ("gives_up_at", models.DateTimeField(blank=True, null=True, verbose_name="retried until")),
                ("error", models.TextField(blank=True, db_default="", verbose_name="error")),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="webhooks",
                        to="notifications.endpoint",
                        verbose_name="webhook endpoint",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="webhooks",
                        to="notifications.event",
                        verbose_name="event",
                    ),
                ),
            ],
            options={
                "verbose_name": "webhook",
                "verbose_name_plural": "webhooks",
            },
        ),
        migrations.CreateModel(
            name="Wording",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40, verbose_name="kind")),
                ("language", models.CharField(max_length=2, verbose_name="language")),
                ("subject", models.CharField(blank=True, max_length=150, verbose_name="subject")),
                ("opening", models.TextField(blank=True, max_length=1000, verbose_name="opening text")),
                ("main", models.TextField(blank=True, max_length=1000, verbose_name="main text")),
                ("closing", models.TextField(blank=True, max_length=1000, verbose_name="closing text")),
                ("changed_at", models.DateTimeField(editable=False)),
                ("changed_by", models.TextField(editable=False)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("kind", "language"), name="one_wording")],
            },
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(condition=models.Q(("position", None)), fields=["id"], name="event_unplaced"),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="message_due"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("thread", ""), _negated=True),
                fields=["thread"],
                include=("step",),
                name="message_thread",
                opclasses=["text_pattern_ops"],
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["endpoint", "due_at", "tries", "id"],
                name="webhook_due",
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(
                condition=models.Q(("leased_until__isnull", False)),
                fields=["endpoint"],
                name="webhook_leased",
            ),
        ),
        migrations.AddIndex(
            model_name="webhook",
            index=models.Index(
                condition=models.Q(("status", "failed")), fields=["endpoint"], name="webhook_failed"
            ),
        ),
        migrations.AddConstraint(
            model_name="webhook",
            constraint=models.UniqueConstraint(fields=("endpoint", "event"), name="one_webhook_per_event"),
        ),
    ]
