"""Setting the quantity of one add-on. Asking for the quantity that is held calls off any change of it."""

from datetime import date

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from billing import cancellation, changes, rebill
from billing.changes import Quote
from core.phrases import phrase
from customers.batch import Account
from invoices.models import Invoice
from subscriptions import agreements
from subscriptions.models import Plan, Reason, Subscription, Terms

KEPT = phrase(
    "change.add_on_kept", _("The change of “%(plan)s” will not happen. Its quantity stays %(seats)s.")
)


def quote(
    account: Account, subscription: Subscription, *, add_on: Plan, quantity: int, next_period: bool = False
) -> Quote:
    try:
        return changes.quote(account, subscription, add_ons={add_on: quantity}, next_period=next_period)
    except changes.NothingChanges:
        planned = _planned(account, subscription, add_on)
        if not (planned or _is_offered(account, subscription, add_on)):
            raise
    renews_on = rebill.next_changeable_day(account, subscription)
    day = min(planned.values(), default=renews_on)
    agreed = agreements.schedule(account, subscription, dropping=planned)
    # If the next period was paid for with fewer, the difference is invoiced.
    difference = rebill.plan(account, subscription, since=max(day, account.today), schedule=agreed)
    if difference.total < 0 or difference.new_period:
        raise changes.ChangeAlreadyPaid
    renewal = agreements.renewal(account, subscription, renews_on, dropping=planned)
    stays_cancelled = gettext("The cancellation stands, so it renews only if that is undone.")
    return Quote(
        rate=agreed.on(day).rate,
        effective_date=max(day, account.today),
        at_once=False,
        waits_for_payment=False,
        next_renewal_date=renewal[0],
        next_renewal_amount=renewal[1],
        undoes_cancellation=False,
        losses=[stays_cancelled] if subscription.cancel_on else [],
        wishes=[],
        difference=difference,
        schedule=agreed,
    )


def change(
    account: Account, subscription: Subscription, *, add_on: Plan, quantity: int, next_period: bool = False
) -> tuple[Quote, Invoice | None]:
    """Do what `quote` says. Returns that quote and its invoice, if any."""
    if quantity != agreements.held(account, subscription).item(add_on).quantity:
        return changes.change(account, subscription, add_ons={add_on: quantity}, next_period=next_period)
    changes.require_changeable(account, subscription)
    quoted = quote(account, subscription, add_on=add_on, quantity=quantity)
    if _is_offered(account, subscription, add_on):
        cancellation.drop_offer(account, subscription, Reason.CHANGED)
    agreements.withdraw(_planned(account, subscription, add_on))
    account.record(KEPT, plan=add_on.name, seats=quantity)
    return quoted, rebill.apply(account, quoted.difference)


def _planned(account: Account, subscription: Subscription, add_on: Plan) -> dict[Terms, date]:
    planned = agreements.planned(account, subscription, Terms.Kind.ADD_ON)
    return {row: day for day, row in planned if row.plan_id == add_on.id}


def _is_offered(account: Account, subscription: Subscription, add_on: Plan) -> bool:
    """Whether an unpaid upgrade is for this add-on alone."""
    return {row.plan_id for row in agreements.terms(account, subscription, Terms.State.OFFERED)} == {
        add_on.id
    }
