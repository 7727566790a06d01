"""A result for each recipient of a letter, and links that are stored encrypted."""

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import core.ids
import core.sealed
from core.migrating import QuickMigration, seal_stored

# A letter's note quotes each refusal, like (550, b'5.1.1 No such user'). Unless all of them say that there is no
# such mailbox, the addresses are not known to be dead, and dunning sends a warning that still matters again.
PAST_DELIVERIES = r"""
    INSERT INTO notifications_delivery (id, customer_id, message_id, address, status, failures, error, ended_at)
    SELECT (left(letter.id::text, 32) || lpad(to_hex(recipient.n), 4, '0'))::uuid,
        letter.customer_id, letter.id, recipient.address,
        CASE WHEN letter.status = 'sent' THEN 'sent'
            WHEN letter.note ~ '\(\d{3}, b[''"](?!5\.(1\.(1|2|3|6|10)|2\.1)\M)' THEN 'skipped'
            ELSE 'rejected' END,
        (letter.status = 'rejected')::int, letter.note, letter.sent_at
    FROM notifications_message letter,
        unnest(string_to_array(letter.recipients, ', ')) WITH ORDINALITY AS recipient (address, n)
    WHERE letter.status IN ('sent', 'rejected')
"""


class Migration(QuickMigration):
    dependencies = [("notifications", "0001_initial"), ("customers", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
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
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="notifications.message",
                    ),
                ),
                ("address", models.TextField(verbose_name="email")),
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
                ("failures", models.PositiveIntegerField(default=0, verbose_name="failed tries")),
                ("error", models.TextField(blank=True, verbose_name="error")),
                (
                    "refused_since",
                    models.DateTimeField(
                        blank=True,
                        help_text="When this address began to be refused, for this letter or an earlier one.",
                        null=True,
                    ),
                ),
                (
                    "ended_at",
                    models.DateTimeField(
                        blank=True, help_text="When it was sent, rejected or skipped.", null=True
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "sent")), fields=["ended_at"], name="delivery_sent"
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="endpoint",
            name="requests_at_once",
            field=models.PositiveSmallIntegerField(
                default=1,
                help_text="With one, events arrive in order, unless some are retried. More clear a backlog sooner, in any order.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(32),
                ],
                verbose_name="requests at once",
            ),
        ),
        migrations.RemoveIndex(
            model_name="message",
            name="message_due",
        ),
        migrations.AlterField(
            model_name="message",
            name="text",
            field=core.sealed.SealedLinksField(blank=True, verbose_name="text"),
        ),
        migrations.AlterField(
            model_name="message",
            name="html",
            field=core.sealed.SealedLinksField(blank=True),
        ),
        migrations.AddField(
            model_name="message",
            name="sent_with",
            field=models.UUIDField(
                blank=True, help_text="The letter that it went out as a part of.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at", "id"], name="message_due"
            ),
        ),
        migrations.RunSQL(PAST_DELIVERIES),
        seal_stored("notifications.Message", "text", "html"),
    ]
