from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.phrases import show_date, show_money
from customers.batch import Account
from invoices import documents
from invoices.models import CreditNote, Invoice
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, skip_reason
from payments.models import Payment, Refund
from payments.refunds import booking

CAME_BACK = skip_reason("refund_came_back", gettext_lazy("the refund came back"))


def made(account: Account, message: Message) -> Letter | Skip:
    refund = account.get(Refund, message.about)
    if refund.state != Refund.State.SUCCEEDED:
        return CAME_BACK
    facts = _facts(account, refund)
    paragraphs = [_("We are refunding %(amount)s of your payment of %(date)s.") % facts]
    if refund.method == Refund.Method.TRANSFER:
        paragraphs.append(_("The money comes by bank transfer."))
    else:
        paragraphs.append(
            _("The money goes back the way you paid. Your bank may take several days to show it.")
        )
    notes = [account.get(CreditNote, pk) for pk in refund.credit_note_ids]
    for note in notes:
        invoice = account.get(Invoice, note.invoice_id)
        paragraphs.append(
            _("Invoice %(number)s (%(title)s) is reduced by %(amount)s: see credit note %(note)s, attached.")
            % {
                "number": invoice.number,
                "title": invoice.title,
                "amount": show_money(note.amount, invoice.currency),
                "note": note.number,
            }
        )
    return Letter(
        _("Refund: %(amount)s") % facts,
        paragraphs,
        attachments=[documents.credit_note_pdf(note) for note in notes],
    )


def came_back(account: Account, message: Message) -> Letter:
    facts = _facts(account, account.get(Refund, message.about))
    for back in account.find(Payment, source=Payment.Source.RETURNED, reference=str(message.about)):
        # Less what a lost dispute has given them already.
        facts["amount"] = show_money(back.left or back.amount, back.currency)
    return Letter(
        _("Your refund of %(amount)s did not arrive") % facts,
        [
            _("Your bank sent our refund of %(amount)s back, so we have added it to your balance.") % facts,
            _(
                "It goes towards your invoices. To have it sent by bank transfer instead, reply to this letter."
            ),
        ],
    )


def _facts(account: Account, refund: Refund) -> dict[str, str]:
    payment = booking.original(account, account.get(Payment, refund.payment_id))
    return {"amount": show_money(refund.amount, payment.currency), "date": show_date(payment.received_on)}


COMPOSERS: dict[str, Composer] = {booking.LETTER: made, booking.BOUNCED_LETTER: came_back}
