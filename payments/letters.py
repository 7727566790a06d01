from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account, Batch
from invoices import effects, given_credit, ledger, receivables
from invoices.models import Invoice, Receivable
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, Wait, skip_reason
from payments import settlement
from payments.attempts import order_keys, orders, outcomes
from payments.methods import cards
from payments.models import Allocation, Attempt, Outflow, Payment
from payments.reconciliation import restored_backup

TAKEN_BACK = skip_reason("payment_taken_back", gettext_lazy("the payment was reversed"))
CARD_REPLACED = skip_reason(
    "card_moved_on", gettext_lazy("the invoice was paid, or the card replaced or tried again")
)
SENT_BEFORE_RESTORE = skip_reason(
    "payment_restored", gettext_lazy("the payment was first booked before a backup was restored")
)


def receipt(account: Account, message: Message) -> Letter | Skip | Wait:
    account.batch.once(_load_receipts)
    payment = account.get(Payment, message.about)
    if payment.returned == payment.amount:
        return TAKEN_BACK
    if payment.booked_by == restored_backup.ACTOR:
        return SENT_BEFORE_RESTORE
    if payment.by_sbp and any(one.is_binding and one.due_at for one in account.rows(Attempt)):
        # The letter says whether the account was linked.
        return Wait(account.now + outcomes.BINDING_POLL)
    amount = show_money(payment.amount, payment.currency)
    paragraphs = [
        _("We received your payment of %(amount)s on %(date)s. Thank you.")
        % {"amount": amount, "date": show_date(payment.received_on)}
    ]
    placements = settlement.placements(account, payment)[::-1]
    for invoice, _held in placements:
        about = {"number": invoice.number, "title": receivables.as_bought(account, invoice, invoice.title)}
        if invoice.is_open:
            paragraphs.append(
                _("Invoice %(number)s (%(title)s) still has %(amount)s to pay.")
                % {**about, "amount": show_money(invoice.balance, invoice.currency)}
            )
        elif invoice.status == Invoice.Status.PAID:
            paragraphs.append(_("Invoice %(number)s (%(title)s) is paid in full.") % about)
            if invoice.receivable.reason == Receivable.Reason.UPGRADE:
                paragraphs += effects.of_paying(account, invoice)
        else:
            paragraphs.append(_("There is nothing more to pay on invoice %(number)s (%(title)s).") % about)
    if payment.unspent:
        paragraphs.append(
            _("%(amount)s stays on your balance and will go towards your next invoice.")
            % {"amount": show_money(payment.unspent, payment.currency)}
        )
    if _card_was_not_saved(account, payment):
        paragraphs.append(
            _("Your account could not be linked, so we will send you a link for the next payment.")
            if payment.by_sbp
            else _("Your card could not be saved, so we will send you a link for the next payment.")
        )
    link = (_("View the invoice"), placements[-1][0].pay_url) if placements else None
    return Letter(_("Payment received: %(amount)s") % {"amount": amount}, paragraphs, link)


def paid_from_credit(account: Account, message: Message) -> Letter | Skip:
    invoice = account.get(Invoice, message.about)
    if invoice.status != Invoice.Status.PAID:
        return TAKEN_BACK
    given = given_credit.spent_on(account, invoice)
    # What a lost top-up goes on to pay is news.
    if not given and all(
        payment.booked_by == restored_backup.ACTOR and held == payment.amount
        for payment, held in settlement.payments_on(account, invoice)
    ):
        return SENT_BEFORE_RESTORE
    facts = {
        "number": invoice.number,
        "title": invoice.title,
        "amount": show_money(invoice.paid + given, invoice.currency),
        "left": show_money(settlement.credit(account), invoice.currency),
    }
    paragraphs = [
        _("Invoice %(number)s (%(title)s) is paid with %(amount)s from your balance, which is now %(left)s.")
        % facts
    ]
    subject = _("Invoice %(number)s is paid from your balance") % facts
    return Letter(subject, paragraphs, (_("View the invoice"), invoice.pay_url))


def card_declined(account: Account, message: Message) -> Letter | Skip:
    invoice, card = account.get(Invoice, message.about), cards.current(account)
    tries = [one for one in orders.attempts_on(account, invoice) if card and one.card_id == card.id]
    if not (card and invoice.is_open and tries and tries[-1].state == Attempt.State.DECLINED):
        return CARD_REPLACED
    facts = {
        "card": card,
        "bank": card.in_bank,
        "number": invoice.number,
        "title": invoice.title,
    }
    facts["amount"] = show_money(invoice.balance, invoice.currency)
    if card.is_account:
        subject = _("A charge to your new account %(bank)s was declined")
    else:
        subject = _("Your new card %(card)s was declined")
    return Letter(
        subject % facts,
        [
            cards.could_not_charge(card, tries[-1].decline),
            _("Invoice %(number)s (%(title)s) still has %(amount)s to pay.") % facts,
        ],
        (_("Pay %(amount)s") % facts, links.with_letter_key(invoice.pay_url, account.customer, account.now)),
    )


def undone(account: Account, message: Message) -> Letter:
    """For a customer who was thanked for money that was not theirs, or never came."""
    outflow = account.get(Outflow, message.about)
    payment = account.get(Payment, outflow.payment_id)
    facts = {"amount": show_money(payment.amount, payment.currency), "date": show_date(payment.received_on)}
    paragraphs = [
        _(
            "We thanked you for a payment of %(amount)s on %(date)s. It was entered on your account by mistake, "
            "and we have taken it off. We are sorry for the confusion."
        )
        % facts
    ]
    was_on = {allocation.invoice_id for allocation in account.find(Allocation, payment_id=payment.id)}
    unpaid = [invoice for invoice in ledger.open_invoices(account) if invoice.id in was_on]
    paragraphs += [
        _("Invoice %(number)s (%(title)s) still has %(amount)s to pay.")
        % {"number": one.number, "title": one.title, "amount": show_money(one.balance, one.currency)}
        for one in unpaid
    ]
    paragraphs.append(_("If you did make this payment, please tell us, and we will look for it."))
    link = (_("View the invoice"), unpaid[0].pay_url) if unpaid else None
    return Letter(
        _("A correction: the payment of %(amount)s was entered by mistake") % facts, paragraphs, link
    )


def _load_receipts(batch: Batch) -> None:
    ids = [one.about for one in batch.loaded(Message) if one.kind == settlement.RECEIPT_LETTER]
    batch.load_ids(Payment, ids)
    batch.load_by(Allocation, "payment_id", ids)
    batch.load_ids(Invoice, (one.invoice_id for one in batch.loaded(Allocation)))


def _card_was_not_saved(account: Account, payment: Payment) -> bool:
    if payment.source != Payment.Source.CARD or cards.chargeable(account):
        return False
    return Attempt.objects.filter(
        pk__in=order_keys.attempt_ids([payment.reference]).values(), code="no_token"
    ).exists()


COMPOSERS: dict[str, Composer] = {
    settlement.RECEIPT_LETTER: receipt,
    settlement.FROM_CREDIT_LETTER: paid_from_credit,
    cards.DECLINED_LETTER: card_declined,
    settlement.UNDONE_LETTER: undone,
}
