"""What billing will do with the imported subscriptions.

It is counted from their dates: `billing.forecasts.forecast` would cost as much as billing them all.
"""

from collections.abc import Iterator
from datetime import date

from backfills.subscriber_import.subscriber_file import SubscriberRow
from backfills.subscriber_import.summary import Summary
from core import workdays
from customers import seller
from customers.batch import Account
from dunning import cases, policies, reminders
from dunning.outlook import is_behind
from invoices import due_dates
from payments.methods import cards
from subscriptions import agreements, tariffs
from subscriptions.models import Collection, Status, Subscription

_CARD_CAUSES = {
    "not_renewing": "cancelling, cancelled or suspended",
    "paid_another_way": "with a token, but collection is not card",
    "no_card": "with no saved card (they get a payment link)",
    "no_consent": "with no consent date (add it, or pass --consent-attested)",
    "stopped": "declined for good",
}


def count(account: Account, used: list[tuple[SubscriberRow, Subscription]], summary: Summary) -> None:
    for row, subscription in used:
        summary.awaiting_release += subscription.awaiting_release
        if _goes_on(subscription) and seller.gap(account.batch, by_transfer=subscription.by_transfer):
            summary.awaiting_seller += 1
        else:
            summary.next_tick.update(_due(account, subscription))
        if cause := _why_not_charged(account, subscription, row):
            summary.cards_not_charged[cause] += 1
        elif subscription.collection == Collection.CARD:
            rates = tariffs.quotations(agreements.held(account, subscription).tariffs)
            summary.usage_by_link += cases.card_for_usage(account, subscription, rates) is None
        summary.with_add_ons += bool(row.add_ons)
        summary.with_discount += bool(row.discount_percent and row.discount_periods != 0)


def _goes_on(subscription: Subscription) -> bool:
    return subscription.is_running or subscription.status == Status.PAUSED


def _due(account: Account, subscription: Subscription) -> Iterator[str]:
    day = workdays.acting_day(account.now)
    if _next_invoice_day(account, subscription) <= day:
        last_day = agreements.upcoming(account, subscription).span.end
        if subscription.is_postpaid:
            last_day = agreements.schedule(account, subscription).period_around(last_day).end
        if day > last_day:
            yield "late_renewals"
            return
        yield "invoices"
        is_charged = reminders.pays_by_saved_card(account, subscription)
        if is_charged and reminders.amount_to_charge(account, subscription) > 0:
            yield "card_charges"
    if subscription.is_live and subscription.cancel_on and subscription.cancel_on <= day:
        yield "cancellations"


def _next_invoice_day(account: Account, subscription: Subscription) -> date:
    if subscription.paused_until:
        return date.max if subscription.is_postpaid else subscription.paused_until
    if not subscription.is_running or subscription.billed_until >= (subscription.cancel_on or date.max):
        return date.max
    if is_behind(subscription):
        return date.max
    if subscription.by_transfer:
        return due_dates.invoice_date(account, subscription)
    if reminders.pays_by_saved_card(account, subscription):
        return subscription.billed_until
    if subscription.status == Status.TRIALING:
        return subscription.billed_until - workdays.DAY
    lead = -min(policies.current(account, subscription).rules.reminder_days, default=0)
    return due_dates.invoice_date(account, subscription, link_lead_days=lead)


def _why_not_charged(account: Account, subscription: Subscription, row: SubscriberRow) -> str | None:
    if subscription.collection != Collection.CARD:
        return "paid_another_way" if row.card_token else None
    if subscription.cancel_on or not _goes_on(subscription):
        return "not_renewing"
    if not (card := cards.current(account)):
        return "no_card"
    if card.is_chargeable:
        return None
    return "stopped" if card.stopped_by else "no_consent"


def describe(summary: Summary) -> Iterator[str]:
    due, when = summary.next_tick, "The next tick in billing hours"
    if summary.with_add_ons or summary.with_discount:
        yield f"Rows with add-ons: {summary.with_add_ons}. With a percent off the price: {summary.with_discount}."
    if summary.awaiting_release:
        yield f"Not billed until you release them in the admin: {summary.awaiting_release}."
        when = "If they are released today, the next tick in billing hours"
    if summary.awaiting_seller:
        yield (
            "Not invoiced until the seller's details are filled in, with a bank account for transfers: "
            f"{summary.awaiting_seller}."
        )
    if summary.paused:
        yield "All billing is paused. Nothing below happens until it is resumed."
    yield (
        f"{when} will send any reminders due, and do this: invoices {due['invoices']}, "
        f"card charges {due['card_charges']}, cancellations {due['cancellations']}."
    )
    if due["late_renewals"]:
        yield f"Over a whole period late, and left for staff to bill or skip: {due['late_renewals']}."
    yield f"Cards that will not be charged: {summary.cards_not_charged.total()}."
    for cause, number in summary.cards_not_charged.most_common():
        yield f"  {number} {_CARD_CAUSES[cause]}"
    if summary.usage_by_link:
        yield (
            f"Usage will be invoiced by link, since the card's consent does not cover it: {summary.usage_by_link}. "
            "If these customers did agree to it, pass --usage-consent-attested."
        )
