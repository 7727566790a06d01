from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock
from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, skip_reason
from subscriptions import adjustments, cancellation, holdings
from subscriptions.models import PlanChange, Reason, Subscription

OUTDATED = skip_reason("outdated", gettext_lazy("the subscription changed before the letter left"))


def cancelling(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not (subscription.is_live and subscription.cancel_on):
        return OUTDATED
    facts = {
        "plan": holdings.plan(account, subscription.plan_id).name,
        "date": show_date(subscription.cancel_on),
    }
    return Letter(
        _("Your subscription “%(plan)s” ends on %(date)s") % facts,
        [
            _(
                "The cancellation is confirmed. You keep access until %(date)s, and can change your mind until then."
            )
            % facts
        ],
        link=(
            _("Manage the subscription"),
            links.letter_url(account.customer, account.now),
        ),
    )


def cancelled(account: Account, message: Message) -> Letter:
    subscription = account.get(Subscription, message.about)
    facts = {
        "plan": holdings.plan(account, subscription.plan_id).name,
        "date": show_date(clock.day_of(subscription.status_changed_at)),
    }
    if subscription.status_reason in (Reason.DUNNING, Reason.RETENTION):
        paragraphs = [_("“%(plan)s” was cancelled on %(date)s because it was not paid for.") % facts]
    else:
        paragraphs = [_("“%(plan)s” ended on %(date)s.") % facts]
    link = None
    if owed := holdings.open_invoices(account, subscription):
        amount = show_money(sum(invoice.balance for invoice in owed), account.customer.currency)
        paragraphs.append(_("%(amount)s is still to pay for the days already used.") % {"amount": amount})
        link = (_("View the invoice"), owed[0].pay_url)
    else:
        paragraphs.append(_("You owe nothing for it, and it will not be charged again."))
    return Letter(_("Your subscription “%(plan)s” has ended") % facts, paragraphs, link)


def new_price(account: Account, message: Message) -> Letter | Skip:
    change = account.get(PlanChange, message.about)
    if change.state == PlanChange.State.DROPPED:
        return OUTDATED
    subscription, currency = account.get(Subscription, change.subscription_id), account.customer.currency
    facts = {
        "plan": holdings.plan(account, change.plan_id).name,
        "date": show_date(change.effective_date),
        "amount": show_money(change.price * subscription.quantity, currency),
    }
    return Letter(
        _("The price of “%(plan)s” changes on %(date)s") % facts,
        [
            _("From %(date)s, “%(plan)s” will cost you %(amount)s a period.") % facts,
            _("Until then the price stays as it is, and you can change your plan or cancel at any time."),
        ],
        link=(
            _("Manage the subscription"),
            links.letter_url(account.customer, account.now),
        ),
    )


COMPOSERS: dict[str, Composer] = {
    adjustments.PRICE_LETTER: new_price,
    cancellation.CANCELLING_LETTER: cancelling,
    cancellation.CANCELLED_LETTER: cancelled,
}
