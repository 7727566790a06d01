import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from billing import balance
from billing.engine import tick
from core import clock
from invoices import ledger
from invoices.models import Invoice
from monitoring import watchdog
from payments import manual
from payments.models import Payment

DAMAGE = {
    "DELETE FROM invoices_invoiceline": {"invoice_sums"},
    "UPDATE invoices_creditnote SET amount = 1": {"invoice_sums"},
    "DELETE FROM payments_allocation": {"invoice_sums", "payment_sums"},
    "DELETE FROM payments_outflow": {"payment_sums"},
    "UPDATE invoices_counter SET last = last + 1": {"number_gaps"},
    "UPDATE invoices_invoice SET serial = NULL WHERE serial = 10002": {"number_gaps"},
    "UPDATE payments_payment SET returned = 0, unspent = amount WHERE returned > 0": {
        "payment_sums",
        "credit_unused",
    },
    "UPDATE invoices_invoice SET status = 'void' WHERE paid > 0": {"money_on_void", "invoice_sums"},
    "UPDATE customers_customer SET carried = 0": {"carried_sums"},
    "UPDATE customers_customer SET given_credit = 1": {"given_credit_sums", "credit_unused"},
    "UPDATE invoices_givencredit SET invoice_id = NULL": {"given_credit_sums"},
    "UPDATE notifications_message SET sent_at = NULL WHERE kind = 'final_warning'": {"suspended_unwarned"},
}


def failing():
    return {finding.name for finding in watchdog.audit_findings(clock.now())}


def test_sound_books_pass_and_each_kind_of_damage_is_named(story):
    carried, debtor = (story.subscriber("link", paid_until="02-01", policy="three-strikes") for _ in range(2))
    tick.run()
    carried.pay("999.60")
    mistake = debtor.pay(100)
    with debtor.acting() as account:
        manual.reverse(account, account.get(Payment, mistake.id), "A mistake")
        invoice = account.get(Invoice, debtor.invoices[0].id)
        ledger.issue_credit_note(account, invoice, amount=500, why="refund", reason="Goodwill")
        balance.give_credit(account, 700, "Sorry")
    story.run_to("02-03")
    assert (debtor.status, carried.customer.carried) == ("suspended", 40)
    call_command("check_billing")

    with connection.cursor() as cursor:
        for damage, names in DAMAGE.items():
            # As a replica, the session runs none of the triggers that would refuse this.
            with transaction.atomic():
                cursor.execute(f"SET LOCAL session_replication_role = replica; {damage}")
                assert failing() == names, damage
                with pytest.raises(CommandError, match=min(names)):
                    call_command("check_billing")
                transaction.set_rollback(True)
