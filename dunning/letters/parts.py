"""Sentences and endings that several letters share. The payment page says the same things."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from dunning import cases, outlook
from dunning.calendar.deadlines import Deadlines
from invoices import documents, receivables, transfer, usage_lines
from invoices.models import Invoice, Receivable
from notifications.outbox import Letter, skip_reason
from payments.attempts import orders
from payments.methods import cards
from payments.models import Attempt
from subscriptions.metering import Reading
from subscriptions.models import Access, Collection, Subscription

MOST_ATTACHMENTS = 10
# While a charge is under way, its result may make the letter untrue at any moment.
RECHECK = timedelta(minutes=10)

SETTLED = skip_reason("settled", gettext_lazy("the invoice was paid or voided before the letter left"))
OVERTAKEN = skip_reason("overtaken", gettext_lazy("a later letter took its place"))


def about(invoice: Invoice) -> dict[str, str]:
    return {
        "number": invoice.number,
        "title": invoice.title,
        "amount": show_money(invoice.balance, invoice.currency),
        "date": show_date(invoice.day_zero),
    }


def asking_for(
    account: Account,
    invoices: Sequence[Invoice],
    subject: str,
    paragraphs: Sequence[str],
    named_days: Mapping[str, date] | None = None,
    main: str = "",
) -> Letter:
    """A letter with one link, to the oldest invoice, and for payment by transfer the bank details and the PDFs."""
    if not invoices:
        return Letter(subject, paragraphs, named_days=named_days or {}, main=main)
    first = invoices[0]
    # An invoice paid by transfer is passed on to an accounts department, which only has to pay it.
    url = (
        first.pay_url
        if first.by_transfer
        else links.with_letter_key(first.pay_url, account.customer, account.now)
    )
    return Letter(
        subject,
        paragraphs,
        link=(_("Pay %(amount)s") % about(first), url),
        details=transfer.bank_details(first) if transfer.is_expected(account, first) else (),
        attachments=[documents.invoice_pdf(each) for each in invoices[:MOST_ATTACHMENTS] if each.by_transfer],
        named_days=named_days or {},
        main=main,
        asks_for=[each.id for each in invoices],
        facts={
            "amount": show_money(sum(each.balance for each in invoices), first.currency),
            "invoice": ", ".join(each.number for each in invoices),
            "due_date": show_date(first.day_zero),
        },
    )


def about_today(account: Account, invoice: Invoice) -> dict[str, str]:
    """With the days that it would buy if paid today, as its page names them."""
    return {**about(invoice), "title": receivables.as_bought(account, invoice, invoice.title)}


def listing(account: Account, invoices: Sequence[Invoice]) -> list[str]:
    return [
        _("Invoice %(number)s (%(title)s): %(amount)s to pay.") % about_today(account, one)
        for one in invoices
    ]


def days_move(account: Account, invoices: Sequence[Invoice]) -> list[str]:
    """Why the days named today may not be those named tomorrow."""
    if any(receivables.days_bought(account, one) for one in invoices):
        return [_("The period begins on the day that you pay.")]
    return []


def consequences(
    deadlines: Deadlines, today: date, *, suspension: bool = True, access: str = Access.FULL
) -> list[str]:
    """`access` is what is left now, so that what has happened is not threatened."""
    sentences = []
    if deadlines.limited and access == Access.LIMITED:
        sentences.append(_("Access is limited until it is paid."))
    elif deadlines.limited and deadlines.limited >= today and access == Access.FULL:
        sentences.append(
            _("If it is not paid, access will be limited from %(date)s.")
            % {"date": show_date(deadlines.limited)}
        )
    if deadlines.closed and (deadlines.closed < today or access == Access.NONE):
        sentences.append(_("Access has been closed since %(date)s.") % {"date": show_date(deadlines.closed)})
    elif deadlines.cancelled and deadlines.cancelled == deadlines.access_ends:
        sentences.append(
            _("The subscription is cancelled, so access will close on %(date)s. This stays owed after that.")
            % {"date": show_date(deadlines.cancelled)}
        )
    elif deadlines.access_ends and (suspension or deadlines.closed):
        sentences.append(
            _("If it is not paid, access will close on %(date)s.")
            % {"date": show_date(deadlines.access_ends)}
        )
    if suspension and deadlines.closed and deadlines.suspension:
        sentences.append(
            _("On %(date)s the subscription will be stopped.")
            % {"date": show_date(deadlines.cancelled or deadlines.suspension)}
        )
    return sentences


def closes_sooner(day: date | None) -> list[str]:
    if not day:
        return []
    sentence = _("Another invoice is overdue. Unless that is paid, access will close sooner: on %(date)s.")
    return [sentence % {"date": show_date(day)}]


def planned_end(account: Account, subscription: Subscription) -> list[str]:
    """Paying a debt does not undo a cancellation, though it may buy days that outlast it."""
    if not subscription.cancel_on:
        return []
    if days_move(account, receivables.open_invoices(account, subscription)):
        sentence = _("It is cancelled, and ends on %(date)s or, if you pay, with the period that you buy.")
    else:
        sentence = _("It is cancelled, and ends on %(date)s.")
    return [sentence % {"date": show_date(subscription.cancel_on)}]


def card_trouble(account: Account, invoice: Invoice) -> list[str]:
    """Why an invoice that is meant to be paid by card was not."""
    subscription = receivables.subscription_of(account, invoice)
    by_card = subscription.collection == Collection.CARD if subscription else invoice.receivable.by_card
    if not by_card or invoice.receivable.round:
        return []
    card = cards.current(account)
    if card is None or card.consent_id is None:
        return [_("We have no card that we can charge.")]
    if not cards.can_take(card, invoice.balance):
        return [_("This sum is outside the limits of SBP. Please pay in another way.")]
    declines = [
        attempt.decline
        for attempt in orders.attempts_with_earlier_declines(account, invoice)
        if attempt.card_id == card.id and attempt.state == Attempt.State.DECLINED
    ]
    if invoice.day_zero <= account.today and (elsewhere := cases.declined_for_another(account, subscription)):
        declines.append(elsewhere.decline)
    if not (declines or card.stopped_by):
        return []
    sentence = cards.could_not_charge(card, card.stopped_by or declines[-1])
    if not card.stopped_by:
        return [sentence]
    if card.is_account:
        return [f"{sentence} {_('We will not try it again; please pay in another way.')}"]
    return [f"{sentence} {_('We will not try it again; please pay with another card.')}"]


def coming_charge(account: Account, invoice: Invoice) -> list[str]:
    """For an invoice that was issued before there was a card to pay it."""
    if not outlook.is_left_to_the_card(account, invoice):
        return []
    if cards.has_account(account):
        return [_("On %(date)s we will charge %(amount)s to your bank account.") % about(invoice)]
    return [_("On %(date)s we will charge %(amount)s to your card.") % about(invoice)]


def if_left_unpaid(invoice: Invoice) -> str:
    """Of an invoice that is no debt."""
    reason = invoice.receivable.reason
    if reason == Receivable.Reason.TOP_UP:
        return _("What you pay goes on your balance. If you do not pay, you owe nothing for it.")
    if reason == Receivable.Reason.UPGRADE:
        return _("The change takes effect once it is paid. If you do not pay, everything stays as it is.")
    if reason == Receivable.Reason.SIGN_UP:
        return _("The subscription starts once it is paid. If you do not pay, you owe nothing for it.")
    return _("Pay it to carry on with the subscription. If you do not pay, you owe nothing for it.")


def change_or_cancel(account: Account) -> tuple[str, str]:
    is_account = cards.has_account(account)
    label = _("Change how you pay, or cancel") if is_account else _("Change the card or cancel")
    return label, links.letter_url(account.customer, account.now)


def rates_not_agreed(account: Account, invoice: Invoice) -> list[str]:
    """Why a card that pays for the plan is not charged for this usage. It is no trouble of the card's."""
    subscription, rates = receivables.subscription_of(account, invoice), invoice.receivable.rates
    if not (rates and subscription and cases.card_for_usage(account, subscription, [])):
        return []
    if cases.card_for_usage(account, subscription, rates):
        return []
    if cards.has_account(account):
        return [
            _("We will not charge your account for this, because you have not agreed to that at these rates.")
        ]
    return [
        _("We will not charge your saved card for this, because you have not agreed to that at these rates.")
    ]


def usage_so_far(account: Account, readings: Sequence[Reading]) -> list[str]:
    """What a coming charge has in it for usage."""
    if not readings:
        return []
    currency = account.customer.currency
    if not (used := sum(reading.unbilled for reading in readings)):
        return [_("Usage until then is added.")]
    amount = show_money(used, currency)
    return [
        _("That counts %(amount)s for usage so far. Whatever is used until then is added.")
        % {"amount": amount},
        *(f"{usage_lines.described(reading, currency)}." for reading in readings),
    ]


def too_small(account: Account, renewal: outlook.Renewal) -> str:
    """In place of the promise of a charge. Usage may yet take the sum over the minimum."""
    currency = account.customer.currency
    return _(
        "%(amount)s is due on %(date)s. A sum under %(least)s is not charged, but moves to the next invoice."
    ) % {
        "amount": show_money(renewal.due, currency),
        "date": show_date(renewal.due_on),
        "least": show_money(cards.smallest_charge(account), currency),
    }


def from_balance(account: Account, amount: int) -> list[str]:
    """Why a coming charge is less than the price: the balance pays this much."""
    if amount <= 0:
        return []
    return [
        _("Another %(amount)s comes from your balance.")
        % {"amount": show_money(amount, account.customer.currency)}
    ]
