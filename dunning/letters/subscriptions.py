"""Letters about a subscription as a whole, each checked against the facts just before it is sent."""

from dataclasses import replace

from django.utils.translation import gettext as _

from core import clock
from core.models import load_workdays
from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from dunning import card_expiry, cases, kinds, limits, outlook, policies, reminders, retention
from dunning.blockers import Step, blockers
from dunning.calendar.deadlines import Deadlines, deadlines
from dunning.calendar.facts import Debt
from dunning.letters.parts import (
    OVERTAKEN,
    RECHECK,
    SETTLED,
    about_today,
    asking_for,
    change_or_cancel,
    consequences,
    days_move,
    from_balance,
    listing,
    planned_end,
    too_small,
    usage_so_far,
)
from invoices import receivables
from notifications.models import Message
from notifications.outbox import OUTDATED, Composer, Letter, Skip, Wait
from payments.methods import cards
from subscriptions import agreements, catalogue, states
from subscriptions.models import Status, Subscription


def either(about_subscription: Composer, about_invoice: Composer) -> Composer:
    """For a kind of letter that can have either subject."""

    def compose(account: Account, message: Message) -> Letter | Skip | Wait:
        is_subscription = any(subscription.id == message.about for subscription in account.rows(Subscription))
        return (about_subscription if is_subscription else about_invoice)(account, message)

    return compose


def before_charge(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    start, renewal = subscription.billed_until, outlook.renewal(account, subscription)
    by_card = renewal.way in (outlook.Way.CARD, outlook.Way.ACCOUNT)
    if not (reminders.renews_on(subscription) and by_card and renewal.due):
        return OUTDATED
    later = any(letter.id > message.id for letter in cases.letters(account, message.thread))
    if (
        later
        or message.thread != receivables.renewal_thread(subscription.id, start)
        or account.today >= start
    ):
        return OVERTAKEN
    card = cards.chargeable(account)
    facts = {
        "plan": agreements.upcoming(account, subscription).rate.name,
        "date": show_date(start),
        "amount": show_money(renewal.due, account.customer.currency),
        "card": card,
        "bank": card and card.in_bank,
    }
    if subscription.status == Status.TRIALING:
        subject = _("Your trial of “%(plan)s” ends on %(date)s") % facts
    else:
        subject = _("Your subscription “%(plan)s” renews on %(date)s") % facts
    if renewal.way == outlook.Way.ACCOUNT:
        sentence = _("On %(date)s we will charge %(amount)s to your account %(bank)s for “%(plan)s”.")
    else:
        sentence = _("On %(date)s we will charge %(amount)s to your card %(card)s for “%(plan)s”.")
    rules = policies.current(account, subscription).rules
    due = deadlines(rules, Debt(start, start), start, account.batch.shared(load_workdays), account.now)
    named = Deadlines(limited=due.limited, closed=due.closed)
    return Letter(
        subject,
        [
            too_small(account, renewal) if renewal.is_carried else sentence % facts,
            *usage_so_far(account, renewal.usage),
            *from_balance(account, renewal.from_balance),
            *consequences(named, account.today, suspension=False),
        ],
        link=change_or_cancel(account),
        named_days=named.as_named(),
        only_informs=not named.as_named(),
    )


def over_limits(account: Account, message: Message) -> Letter | Skip | Wait:
    subscription = account.get(Subscription, message.about)
    breach = cases.open_breach(account, subscription)
    if not breach or str(breach.id) != message.thread or not limits.is_over(account, subscription):
        return SETTLED
    if blockers(account, subscription).stop(Step.WRITE):
        return Wait(account.now + RECHECK)
    decision = limits.decision_for(account, subscription, breach, afresh=True)
    if decision.waiting_for or decision.letters_held_for:
        return Wait(
            min(decision.look_again_at, account.now + RECHECK)
            if decision.waiting_for
            else decision.look_again_at
        )
    day = decision.deadlines.access_ends
    assert day
    overdue = receivables.overdue_invoices(account, subscription)
    facts = {
        "amount": show_money(sum(invoice.balance for invoice in overdue), account.customer.currency),
        "date": show_date(day),
    }
    paragraphs = [
        _("Your overdue invoices come to %(amount)s.") % facts,
        *listing(account, overdue),
        *consequences(decision.deadlines, account.today, access=subscription.access),
    ]
    return asking_for(
        account,
        overdue,
        _("Final notice: access closes on %(date)s") % facts,
        paragraphs,
        decision.deadlines.as_named(),
        paragraphs[0],
    )


def suspended(account: Account, message: Message) -> Letter | Skip | Wait:
    subscription = account.get(Subscription, message.about)
    if (
        subscription.status != Status.SUSPENDED
        or subscription.status_changed_at != message.queued_at
        or subscription.grace_ends_on
    ):
        return OUTDATED
    if blockers(account, subscription).stop(Step.WRITE):
        return Wait(account.now + RECHECK)
    facts = {
        "plan": catalogue.plan(account, subscription.plan_id).name,
        "date": show_date(clock.day_of(subscription.status_changed_at)),
    }
    if message.kind == kinds.TRIAL_ENDED:
        owed = receivables.open_invoices(account, subscription)
        subject = _("Your trial of “%(plan)s” has ended") % facts
        opening = _("Your trial of “%(plan)s” ended on %(date)s.") % facts
        terms = [
            *(
                _("To carry on, pay invoice %(number)s (%(title)s): %(amount)s.") % about_today(account, one)
                for one in owed
            ),
            _("If you would rather not, there is nothing to do: the trial is free."),
        ]
    else:
        owed = receivables.overdue_invoices(account, subscription)
        subject = _("Your subscription “%(plan)s” is suspended") % facts
        opening = _("We did not receive your payment, so “%(plan)s” was suspended on %(date)s.") % facts
        terms = [
            *listing(account, owed),
            _("Access returns as soon as we receive the payment."),
            *planned_end(account, subscription),
            *days_move(account, owed),
        ]
    paragraphs = [opening]
    if fallback := states.effective_plan(account, subscription):
        paragraphs.append(_("Until you pay, you are on the “%(plan)s” plan.") % {"plan": fallback.name})
    paragraphs += terms
    letter = asking_for(account, owed, subject, paragraphs, main=opening)
    return replace(letter, facts={"plan": facts["plan"], "closing_day": facts["date"]})


def access_opened(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    until = subscription.grace_ends_on
    if subscription.status != Status.SUSPENDED or not until:
        return OUTDATED
    facts = {"plan": catalogue.plan(account, subscription.plan_id).name, "date": show_date(until)}
    owed = receivables.open_invoices(account, subscription)
    paragraphs = [
        _("We have opened your access to “%(plan)s” for the time being.") % facts,
        *listing(account, owed),
        _("If it is not paid, access will close on %(date)s.") % facts,
    ]
    letter = asking_for(account, owed, _("Your access stays open until %(date)s") % facts, paragraphs)
    return replace(letter, closes_on=until)


def before_cancellation(account: Account, message: Message) -> Letter | Skip | Wait:
    subscription = account.get(Subscription, message.about)
    if subscription.status != Status.SUSPENDED or message.thread != cases.retention_thread(subscription):
        return OUTDATED
    if blockers(account, subscription).stop(Step.WRITE):
        return Wait(account.now + RECHECK)
    day, owed = (
        retention.cancellation_day(account, subscription),
        receivables.open_invoices(account, subscription),
    )
    ends_on = min(day, subscription.cancel_on or day)
    facts = {"plan": catalogue.plan(account, subscription.plan_id).name, "date": show_date(ends_on)}
    named = {"cancellation": day}
    if any(one.is_running or one.status == Status.PAUSED for one in states.live_subscriptions(account)):
        opening = _("“%(plan)s” is suspended and will be cancelled on %(date)s.")
        named[retention.DATA_KEPT] = day
    else:
        opening = _(
            "“%(plan)s” is suspended and will be cancelled on %(date)s. After that, your data may be deleted."
        )
    paragraphs = [opening % facts, *listing(account, owed), *days_move(account, owed)]
    subject = _("Your subscription “%(plan)s” will be cancelled on %(date)s") % facts
    if owed:
        return asking_for(account, owed, subject, paragraphs, named)
    link = (_("Manage the subscription"), links.letter_url(account.customer, account.now))
    return Letter(subject, paragraphs, link, named_days=named)


def card_expiring(account: Account, message: Message) -> Letter | Skip:
    card = card_expiry.card_in_use(account)
    if not (card and card.id == message.about and card.expires_on):
        return OUTDATED
    facts = {"card": card, "date": show_date(card.expires_on)}
    return Letter(
        _("Your card %(card)s is about to expire") % facts,
        [
            _("Your card %(card)s is valid through %(date)s. Replace it so that your subscription can renew.")
            % facts
        ],
        link=(_("Replace the card"), links.letter_url(account.customer, account.now)),
    )
