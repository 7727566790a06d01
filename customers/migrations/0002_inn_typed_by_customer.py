from django.db import migrations, models

# The timeline says when a customer changed their details in the portal, but not which ones. So their INN counts
# as typed unless the API or an import set it afterwards, or an invoice carried it before their first change.
MARK_TYPED = """
UPDATE customers_customer AS customer SET inn_typed_by_customer = true
FROM (
    SELECT customer_id, min(at) AS first_at, max(at) AS last_at FROM customers_timelineentry
    WHERE kind = 'customer.details_changed' GROUP BY customer_id
) AS typing
WHERE typing.customer_id = customer.id AND customer.inn <> ''
AND NOT EXISTS (
    SELECT FROM customers_timelineentry AS entry
    WHERE entry.customer_id = customer.id AND entry.at > typing.last_at
    AND entry.kind IN ('customer.edited', 'import.customer_updated')
    AND 'inn' = ANY(string_to_array(coalesce(entry.data ->> 'fields', entry.data ->> 'columns'), ', '))
)
AND NOT EXISTS (
    SELECT FROM invoices_invoice AS invoice
    WHERE invoice.customer_id = customer.id AND invoice.issued_at < typing.first_at
    AND invoice.buyer ->> 'inn' = customer.inn
    -- An invoice imported from another system is dated in the past, but takes the details of the day of import.
    AND invoice.serial IS NOT NULL
)
"""


class Migration(migrations.Migration):
    dependencies = [("customers", "0001_initial"), ("invoices", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="customer",
            name="inn_typed_by_customer",
            field=models.BooleanField(
                default=False,
                editable=False,
                help_text="Anyone can type a company's INN in the portal, so it does not prove whose money a transfer is.",
            ),
        ),
        migrations.RunSQL(MARK_TYPED, migrations.RunSQL.noop),
    ]
