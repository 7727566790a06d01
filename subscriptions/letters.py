from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock
from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, skip_reason
from subscriptions import cancellation, holdings
from subscriptions.models import Reason, Subscription

OUTDATED = skip_reason("outdated", gettext_lazy("the subscription changed before the letter left"))


def cancelling(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not (subscription.is_live and subscription.cancel_on):
        return OUTDATED
    facts = {
        "plan": holdings.plan(account, subscription.plan_id).name,
        "date": show_date(subscription.cancel_on),
    }
    lifetime = min(subscription.cancel_on - account.today, timedelta(days=14))
    return Letter(
        _("Your subscription “%(plan)s” ends on %(date)s") % facts,
        [
            _(
                "The cancellation is confirmed. You keep access until %(date)s, and can change your mind until then."
            )
            % facts
        ],
        link=(_("Manage the subscription"), links.portal_url(account.customer.id, account.now, lifetime)),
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


COMPOSERS: dict[str, Composer] = {
    cancellation.CANCELLING_LETTER: cancelling,
    cancellation.CANCELLED_LETTER: cancelled,
}
