"""Saying in a few sentences how a subscription stands and what comes next."""

from datetime import date

from django.utils.translation import gettext as _

from billing import changes
from billing.subscription_letters import (
    after_pause,
    charge_has_left,
    left_to_bill,
    pause_at_stake,
    usage_before_pause,
)
from core import clock
from core.phrases import show_date, show_money
from core.workdays import DAY
from customers.batch import Account
from dunning import card_expiry, cases, outlook, retention
from dunning.letters import parts
from dunning.models import Hold
from dunning.outlook import Way
from invoices import receivables
from invoices.models import Invoice, Receivable
from subscriptions import agreements, metering, states, usage_periods
from subscriptions.metering import Reading
from subscriptions.models import Collection, Reason, Status, Subscription
from subscriptions.rating import Rate


def badge(subscription: Subscription) -> tuple[str, str]:
    """Its words, and the class that colours it."""
    if subscription.cancel_on and subscription.status in (Status.TRIALING, Status.ACTIVE):
        return _("Will not renew"), "ending"
    if subscription.status == Status.SUSPENDED and subscription.status_reason == Reason.TRIAL_ENDED:
        return _("Trial is over"), "ending"
    return subscription.get_status_display(), subscription.status


def way_of_paying(account: Account, subscription: Subscription) -> str:
    if not subscription.is_live or outlook.is_free(account, subscription):
        return ""
    labels = {
        Way.CARD: _("Saved card"),
        Way.ACCOUNT: _("SBP"),
        Way.LINK: Collection.LINK.label,
        Way.TRANSFER: Collection.TRANSFER.label,
        Way.ARREARS: Collection.POSTPAID.label,
    }
    return str(labels[outlook.way(account, subscription)])


def what_next(account: Account, subscription: Subscription) -> list[str]:
    sentences = standing(account, subscription)
    is_closed = subscription.status == Status.SUSPENDED and not subscription.grace_ends_on
    if is_closed and (fallback := states.effective_plan(account, subscription)):
        sentences.append(_("Until you pay, you are on the “%(plan)s” plan.") % {"plan": fallback.name})
    return [*sentences, *waiting_change(account, subscription)]


def standing(account: Account, subscription: Subscription) -> list[str]:
    return [
        *_status(account, subscription),
        *(sentence for one in usage_invoices(account, subscription) for sentence in _asked(account, one)),
    ]


def waiting_change(account: Account, subscription: Subscription) -> list[str]:
    if (change := changes.waiting(account, subscription)) and change.awaits_payment:
        facts = {"plan": change.rate.name, "seats": change.rate.quantity}
        return [
            _("The change to “%(plan)s” (seats: %(seats)s) takes effect once it is paid.") % facts,
            *([_("Paying for it also undoes your cancellation.")] if subscription.cancel_on else []),
        ]
    sentences, held = [], agreements.held(account, subscription)
    for day in sorted({day for day, _row in agreements.planned(account, subscription, *changes.WISHES)}):
        if outlook.lasts_to(subscription, day):
            coming = agreements.schedule(account, subscription).on(day).rate
            sentences += _planned_change(held, coming, day)
            held = coming
    return sentences


def _planned_change(held: Rate, coming: Rate, day: date) -> list[str]:
    sentences = []
    if (coming.plan, coming.quantity) != (held.plan, held.quantity):
        facts = {"plan": coming.plan.name, "seats": coming.quantity, "date": show_date(day)}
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
        sentences = pause_at_stake(subscription) or [
            _(
                "You keep access until %(start)s. Then it is paused, with no access and no charge for those days."
            )
            % facts
        ]
        if subscription.is_postpaid:
            sentences.append(_("The days already used are still invoiced."))
        sentences += usage_before_pause(account, subscription)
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


def taken_at_their_word(account: Account, invoice: Invoice) -> list[str]:
    return [
        _("Thank you for letting us know. We will wait until %(date)s.")
        % {"date": show_date(hold.until - DAY)}
        for hold in cases.holds_on(account, invoice)
        if hold.kind in (Hold.Kind.CLAIMED, Hold.Kind.PROMISED) and hold.until > account.today
    ]


def card_expiring(account: Account) -> str:
    card = card_expiry.card_in_use(account)
    if not (card and card.expires_on and card.expires_on - card_expiry.NOTICE <= account.today):
        return ""
    sentence = _(
        "Your card %(card)s is valid through %(date)s. Replace it so that your subscription can renew."
    )
    return sentence % {"card": card, "date": show_date(card.expires_on)}


def closed_since(subscription: Subscription) -> str:
    """Of one that is suspended."""
    day = {"date": show_date(clock.day_of(subscription.status_changed_at))}
    if subscription.status_reason == Reason.TRIAL_ENDED:
        return _("Your trial ended on %(date)s.") % day
    if subscription.status_reason == Reason.IMPORTED:
        # Another system closed it, on a day that we do not know.
        return _("Access is closed.")
    return _("Access has been closed since %(date)s.") % day


def _status(account: Account, subscription: Subscription) -> list[str]:
    def dated(sentence: str, day: date) -> str:
        return sentence % {"date": show_date(day)}

    for_usage = usage_invoices(account, subscription)
    unpaid = [one for one in receivables.open_invoices(account, subscription) if one not in for_usage]
    # An upgrade that waits for its payment has a sentence of its own.
    owed = [one for one in unpaid if one.is_debt or subscription.status == Status.TRIALING]
    asked = [sentence for one in owed for sentence in _asked(account, one)]
    if subscription.status == Status.CANCELLED:
        if subscription.status_reason == Reason.LAPSED:
            return [_("It was not paid for in time, so it did not start.")]
        in_doubt = (
            [charge_has_left()] if outlook.may_yet_be_charged(account, subscription) and not owed else []
        )
        had_days = subscription.is_postpaid or subscription.paid_until > clock.day_of(subscription.started_at)
        ended = (
            _("It ended on %(date)s.")
            if had_days or subscription.imported_plan_id
            else _("It was cancelled on %(date)s.")
        )
        return [dated(ended, subscription.cancel_on or subscription.paid_until), *asked, *in_doubt]
    if subscription.status == Status.PENDING:
        said = [text for one in unpaid for text in taken_at_their_word(account, one)]
        return [*_being_paid(account, unpaid), *said, _("It starts as soon as its invoice is paid.")]
    if subscription.status == Status.SUSPENDED:
        if subscription.grace_ends_on:
            return [
                _("We have opened your access for the time being."),
                dated(_("If it is not paid, access will close on %(date)s."), subscription.grace_ends_on),
                *parts.planned_end(account, subscription),
            ]
        told = any(one.went_out for one in cases.letters(account, cases.retention_thread(subscription)))
        last_day = [retention.cancellation_day(account, subscription)] if told else []
        return [
            closed_since(subscription),
            *_being_paid(account, unpaid),
            return_terms(account, subscription),
            *parts.planned_end(account, subscription),
            *(
                dated(_("Unless it is paid, it will be cancelled on %(date)s."), day)
                for day in last_day
                if day < (subscription.cancel_on or date.max)
            ),
        ]
    paused = pause(account, subscription)
    if subscription.status == Status.PAST_DUE:
        return [*asked, *_threat(account, subscription), *paused]
    # A payment for its last period may have been taken back since it was cancelled.
    if subscription.cancel_on and (
        subscription.is_postpaid or not receivables.unpaid_periods(account, subscription)
    ):
        keeps = dated(_("It is cancelled. You keep access until %(date)s."), subscription.cancel_on)
        return [keeps, *left_to_bill(account, subscription), *asked]
    if subscription.cancel_on:
        asked += [*parts.planned_end(account, subscription), *left_to_bill(account, subscription)]
    if subscription.status == Status.TRIALING and subscription.trial_ends_on:
        asked = asked or _renewal(account, subscription)
        return [dated(_("The trial is free until %(date)s."), subscription.trial_ends_on), *asked]
    if asked or paused:
        return [*asked, *paused]
    return _being_paid(account, unpaid) or _renewal(account, subscription)


def _asked(account: Account, invoice: Invoice) -> list[str]:
    if told := _being_paid(account, [invoice]) or parts.coming_charge(account, invoice):
        return told
    is_late = invoice.day_zero < account.today
    if invoice.receivable.reason == Receivable.Reason.USAGE:
        late, in_time = (
            _("%(amount)s for usage was due on %(date)s."),
            _("%(amount)s for usage is due on %(date)s."),
        )
    else:
        late, in_time = _("%(amount)s was due on %(date)s."), _("%(amount)s is due on %(date)s.")
    return [(late if is_late else in_time) % parts.about(invoice), *taken_at_their_word(account, invoice)]


def _being_paid(account: Account, unpaid: list[Invoice]) -> list[str]:
    return [
        _("A payment of %(amount)s is being processed. Please do not pay again.") % parts.about(invoice)
        for invoice in unpaid
        if outlook.is_being_paid(account, invoice)
    ]


def _threat(account: Account, subscription: Subscription) -> list[str]:
    """That of the debt that closes access first, in the words of its page and its letters."""
    overdue = receivables.overdue_invoices(account, subscription)
    days = [outlook.deadlines(account, one) for one in overdue if not outlook.is_being_paid(account, one)]
    if not days:
        return []
    first = min(days, key=lambda one: one.access_ends or date.max)
    sentences = parts.consequences(first, account.today, access=subscription.access)
    return sentences if first.cancelled else [*sentences, *parts.planned_end(account, subscription)]


def _renewal(account: Account, subscription: Subscription) -> list[str]:
    if outlook.is_free(account, subscription):
        return [_("There is nothing to pay for it.")]
    renewal = outlook.renewal(account, subscription)
    day = renewal.day
    if renewal.way == Way.ARREARS:
        end = agreements.upcoming(account, subscription).span.end
        return [_dated(account, _("The next invoice comes on %(date)s, for the days used."), end, 0)]
    if not renewal.due:
        sentence = _("It renews on %(date)s, with nothing to pay that day.")
    elif renewal.way == Way.CARD:
        sentence, day = _("On %(date)s we will charge %(amount)s to your card."), renewal.due_on
    elif renewal.way == Way.ACCOUNT:
        sentence, day = _("On %(date)s we will charge %(amount)s to your bank account."), renewal.due_on
    else:
        sentence = _("It renews on %(date)s for %(amount)s. We will send you an invoice.")
    sentences = [
        parts.too_small(account, renewal)
        if renewal.is_carried
        else _dated(account, sentence, day, renewal.due)
    ]
    if used := sum(one.unbilled for one in renewal.usage):
        sentence = _("That counts %(amount)s for usage so far. Whatever is used until then is added.")
        sentences.append(_dated(account, sentence, day, used))
    elif renewal.usage:
        sentences.append(_("Usage until then is added."))
    elif usage_periods.is_billed_before(account, subscription, renewal.day):
        sentences.append(_("Usage is billed separately."))
    if renewal.from_balance and not renewal.due:
        return [
            *sentences,
            _dated(account, _("Your balance pays all %(amount)s."), day, renewal.from_balance),
        ]
    return [*sentences, *parts.from_balance(account, renewal.from_balance)]


def _dated(account: Account, sentence: str, day: date, amount: int) -> str:
    return sentence % {"date": show_date(day), "amount": show_money(amount, account.customer.currency)}
