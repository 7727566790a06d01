from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.phrases import show_date, show_money
from customers.batch import Account
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, skip_reason
from payments import settlement
from payments.models import Payment

TAKEN_BACK = skip_reason("payment_taken_back", gettext_lazy("the payment was reversed"))


def receipt(account: Account, message: Message) -> Letter | Skip:
    payment = account.get(Payment, message.about)
    if payment.returned == payment.amount:
        return TAKEN_BACK
    amount = show_money(payment.amount, payment.currency)
    paragraphs = [
        _("We received your payment of %(amount)s on %(date)s. Thank you.")
        % {"amount": amount, "date": show_date(payment.received_on)}
    ]
    placements = settlement.placements(account, payment)[::-1]
    for invoice, _held in placements:
        about = {"number": invoice.number, "title": invoice.title}
        if invoice.is_open:
            paragraphs.append(
                _("Invoice %(number)s (%(title)s) still has %(amount)s to pay.")
                % {**about, "amount": show_money(invoice.balance, invoice.currency)}
            )
        else:
            paragraphs.append(_("Invoice %(number)s (%(title)s) is paid in full.") % about)
    if payment.unspent:
        paragraphs.append(
            _("%(amount)s stays on your balance and will go towards your next invoice.")
            % {"amount": show_money(payment.unspent, payment.currency)}
        )
    link = (_("View the invoice"), placements[-1][0].pay_url) if placements else None
    return Letter(_("Payment received: %(amount)s") % {"amount": amount}, paragraphs, link)


COMPOSERS: dict[str, Composer] = {settlement.RECEIPT_LETTER: receipt}
