from django.db import migrations

# A letter's note quotes each refusal, like (550, b'5.1.1 No such user'). Unless all of them say that there is no
# such mailbox, the addresses are not known to be dead, and dunning sends a warning that still matters again.
FILL = r"""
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


class Migration(migrations.Migration):
    dependencies = [("notifications", "0002_deliveries")]

    operations = [migrations.RunSQL(FILL, "DELETE FROM notifications_delivery")]
