from django.db import migrations, models

# These now have steps that come before the look that was planned for them, if any was.
WAKE = """
UPDATE customers_customer customer SET next_action_at = least(next_action_at, invoice.issued_at)
FROM invoices_invoice invoice
JOIN invoices_receivable owed ON owed.id = invoice.receivable_id
JOIN subscriptions_subscription s ON s.id = owed.subscription_id
WHERE invoice.customer_id = customer.id AND invoice.status = 'open'
    AND (s.status = 'cancelled' OR owed.binding_on IS NULL AND invoice.by_transfer)
"""


class Migration(migrations.Migration):
    dependencies = [("dunning", "0006_drop_old_case_columns")]

    operations = [
        migrations.RemoveConstraint(model_name="hold", name="one_customers_word"),
        migrations.AddField(
            model_name="hold",
            name="is_early",
            field=models.BooleanField(
                default=False,
                help_text="The customer's word, given before it was needed. It can be given again.",
            ),
        ),
        migrations.AlterField(
            model_name="hold",
            name="kind",
            field=models.CharField(
                choices=[
                    ("claimed", "the customer says it is paid"),
                    ("promised", "the customer promised to pay"),
                    ("extended", "grace was extended"),
                    ("withdrawn", "the extension was withdrawn"),
                    ("kept", "a letter named a later day"),
                    ("approved", "suspension was approved"),
                ],
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_early", False), ("kind__in", ["claimed", "promised"])),
                fields=("thread",),
                name="one_customers_word",
            ),
        ),
        migrations.RunSQL(WAKE, migrations.RunSQL.noop),
    ]
