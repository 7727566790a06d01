"""Saying in a few sentences how a subscription stands and what comes next."""

from datetime import date

from django.utils.translation import gettext as _

from billing import changes
from billing.subscription_letters import after_pause
from core.phrases import show_date, show_money
from customers.batch import Account
from dunning import reminders
from dunning.letters.parts import from_balance
from invoices import receivables
from invoices.models import Invoice, Receivable
from payments import settlement
from payments.methods import cards
from subscriptions import agreements, metering, states
from subscriptions.metering import Reading
from subscriptions.models import Status, Subscription


def what_next(account: Account, subscription: Subscription) -> list[str]:
    sentences = standing(account, subscription)
    is_closed = subscription.status == Status.SUSPENDED and not subscription.grace_ends_on
    if is_closed and (fallback := states.effective_plan(account, subscription)):
        sentences.append(_("Until you pay, you are on the “%(plan)s” plan.") % {"plan": fallback.name})
    return [*sentences, *waiting_change(account, subscription)]


def standing(account: Account, subscription: Subscription) -> list[str]:
    return [
        *_status(account, subscription),
        *(
            _dated(account, _("%(amount)s for usage is due on %(date)s."), one.day_zero, one.balance)
            for one in usage_invoices(account, subscription)
        ),
    ]


def waiting_change(account: Account, subscription: Subscription) -> list[str]:
    if not (change := changes.waiting(account, subscription)):
        return []
    held, coming, day = agreements.held(account, subscription), change.rate, change.effective_date
    facts = {"plan": coming.name, "seats": coming.quantity, "date": show_date(day)}
    if change.awaits_payment:
        return [_("The change to “%(plan)s” (seats: %(seats)s) takes effect once it is paid.") % facts]
    sentences = []
    if (coming.plan, coming.quantity) != (held.plan, held.quantity):
        facts["plan"] = coming.plan.name
        sentences.append(_("On %(date)s it changes to “%(plan)s” (seats: %(seats)s).") % facts)
    for add_on in dict.fromkeys(one.plan for one in (*held.add_ons, *coming.add_ons)):
        if (count := coming.item(add_on).quantity) != held.item(add_on).quantity:
            sentences.append(add_on_change(add_on.name, count, day))
    return sentences


def add_on_change(name: str, quantity: int, day: date) -> str:
    facts = {"plan": name, "quantity": quantity, "date": show_date(day)}
    if quantity:
        return _("On %(date)s the quantity of the add-on “%(plan)s” becomes %(quantity)s.") % facts
    return _("On %(date)s the add-on “%(plan)s” is removed.") % facts


def pause(account: Account, subscription: Subscription) -> list[str]:
    """One that is running or planned."""
    if not (subscription.pauses_on and subscription.paused_until):
        return []
    facts = {"start": show_date(subscription.pauses_on), "date": show_date(subscription.paused_until)}
    if subscription.status == Status.PAUSED:
        sentences = [_("It is paused until %(date)s, with no access and no charge for these days.") % facts]
    else:
        sentences = [
            _(
                "You keep access until %(start)s. Then it is paused, with no access and no charge for those days."
            )
            % facts
        ]
        if subscription.is_postpaid:
            sentences.append(_("The days already used are still invoiced."))
        if subscription.metered_from:
            sentences.append(_("Usage until the pause is billed when it begins."))
    return [*sentences, after_pause(account, subscription)]


def unbilled_usage(account: Account, subscription: Subscription) -> list[Reading]:
    """The running period, and earlier ones with something left to bill."""
    own = (one for one in metering.readings(account) if one.period.subscription_id == subscription.id)
    return [one for one in own if one.is_running or one.unbilled]


def usage_invoices(account: Account, subscription: Subscription) -> list[Invoice]:
    """Those that are open. They stay owed whatever becomes of the subscription."""
    unpaid = receivables.open_invoices(account, subscription)
    return [one for one in unpaid if one.receivable.reason == Receivable.Reason.USAGE]


def return_terms(account: Account, subscription: Subscription) -> str:
    """Of one that is suspended."""
    if usage_invoices(account, subscription) and len(receivables.overdue_invoices(account, subscription)) > 1:
        return _("Access returns once all its overdue invoices are paid.")
    return _("Access returns as soon as we receive the payment.")


def _status(account: Account, subscription: Subscription) -> list[str]:
    def dated(sentence: str, day: date, amount: int = 0) -> str:
        return _dated(account, sentence, day, amount)

    if subscription.status == Status.CANCELLED:
        return [dated(_("It ended on %(date)s."), subscription.cancel_on or subscription.paid_until)]
    if subscription.status == Status.PENDING:
        return [_("It starts as soon as its invoice is paid.")]
    if subscription.status == Status.SUSPENDED and not subscription.grace_ends_on:
        return [return_terms(account, subscription)]
    paused = pause(account, subscription)
    if subscription.grace_ends_on:
        closes = dated(_("If it is not paid, access will close on %(date)s."), subscription.grace_ends_on)
        return [closes, *paused]
    if subscription.cancel_on:
        return [
            dated(_("It is cancelled. You keep access until %(date)s."), subscription.cancel_on),
            *([_("Usage until then gets a last invoice.")] if subscription.metered_from else []),
        ]
    for_usage = usage_invoices(account, subscription)
    unpaid = [one for one in receivables.open_invoices(account, subscription) if one not in for_usage]
    if unpaid and (unpaid[0].is_debt or subscription.status == Status.TRIALING):
        return [dated(_("%(amount)s is due on %(date)s."), unpaid[0].day_zero, unpaid[0].balance), *paused]
    if paused:
        return paused
    if subscription.is_postpaid:
        end = agreements.upcoming(account, subscription).span.end
        return [dated(_("The next invoice comes on %(date)s, for the days used."), end)]
    return _renewal(account, subscription)


def _renewal(account: Account, subscription: Subscription) -> list[str]:
    day = agreements.upcoming(account, subscription).span.start
    amount, credit = reminders.amount_to_charge(account, subscription), settlement.credit(account)
    if amount <= 0:
        sentence = _("It renews on %(date)s, with nothing to pay that day.")
    elif reminders.pays_by_saved_card(account, subscription):
        sentence = _("On %(date)s we will charge %(amount)s to your card.")
        if cards.has_account(account):
            sentence = _("On %(date)s we will charge %(amount)s to your bank account.")
    else:
        sentence = _("It renews on %(date)s for %(amount)s. We will send you an invoice.")
    sentences = [_dated(account, sentence, day, amount)]
    if usage := reminders.usage_to_charge(account, subscription):
        sentence = _("That counts %(amount)s for usage so far. Whatever is used until then is added.")
        sentences.append(_dated(account, sentence, day, sum(one.unbilled for one in usage)))
    elif subscription.metered_from:
        sentences.append(_("Usage is billed separately."))
    if amount <= 0 < amount + credit:
        return [*sentences, _dated(account, _("Your balance pays all %(amount)s."), day, amount + credit)]
    return [*sentences, *from_balance(account, credit if amount > 0 else 0)]


def _dated(account: Account, sentence: str, day: date, amount: int) -> str:
    return sentence % {"date": show_date(day), "amount": show_money(amount, account.customer.currency)}
