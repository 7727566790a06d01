from dataclasses import replace
from datetime import date

from django.utils.translation import gettext as _

from billing import cancellation, concessions, pausing, prices, rebill
from core import clock
from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from dunning import cases, outlook
from dunning.letters.parts import about, change_or_cancel, coming_charge, from_balance, listing
from dunning.outlook import Way
from invoices import receivables
from invoices.models import Invoice
from notifications.models import Message
from notifications.outbox import OUTDATED, Composer, Letter, Skip
from payments import settlement
from subscriptions import agreements, catalogue, opening, states, usage_periods
from subscriptions.models import Access, Reason, Status, Subscription, Terms, UsagePeriod


def trial_started(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if subscription.status != Status.TRIALING or subscription.cancel_on:
        return OUTDATED
    rate = agreements.expected(account, subscription).on(subscription.paid_until).rate
    facts = {"plan": rate.name, "date": show_date(subscription.paid_until)}
    usage = [_("Usage during the trial is free.")] if rate.tariffs else []
    return Letter(
        _("Your trial of “%(plan)s” has started") % facts,
        [_("“%(plan)s” is free until %(date)s.") % facts, _after_trial(account, subscription), *usage],
        link=(_("Manage the subscription"), links.letter_url(account.customer, account.now)),
    )


def _after_trial(account: Account, subscription: Subscription) -> str:
    # The invoice of a short trial is out as soon as it starts.
    for _period, invoice in receivables.unpaid_periods(account, subscription):
        asked = _("To carry on, pay invoice %(number)s (%(title)s): %(amount)s.") % about(invoice)
        return " ".join(coming_charge(account, invoice)) or asked
    coming, renewal = agreements.upcoming(account, subscription), outlook.renewal(account, subscription)
    amount = renewal.due
    if not amount or renewal.is_carried:
        then = _("It renews on %(date)s, with nothing to pay that day.")
    elif renewal.way == Way.CARD:
        then = _("On that day we will charge %(amount)s to your card, unless you cancel first.")
    elif renewal.way == Way.ACCOUNT:
        then = _("On that day we will charge %(amount)s to your bank account, unless you cancel first.")
    else:
        then, amount = (
            _("After that a period costs %(amount)s, and we will send you an invoice."),
            coming.amount,
        )
    return then % {
        "date": show_date(coming.span.start),
        "amount": show_money(amount, account.customer.currency),
    }


def cancelling(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not (subscription.is_live and subscription.cancel_on):
        return OUTDATED
    facts = {
        "plan": catalogue.plan(account, subscription.plan_id).name,
        "date": show_date(subscription.cancel_on),
    }
    return Letter(
        _("Your subscription “%(plan)s” ends on %(date)s") % facts,
        [
            f"{_('The cancellation is confirmed')}. {last_days(subscription, subscription.cancel_on)}",
            *left_to_bill(account, subscription),
            *listing(account, receivables.open_invoices(account, subscription)),
        ],
        link=(
            _("Manage the subscription"),
            links.letter_url(account.customer, account.now),
        ),
        closes_on=outlook.closes_before(subscription, subscription.cancel_on) or subscription.cancel_on,
    )


def cancellation_undone(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    # A pause has a letter of its own.
    if subscription.cancel_on or subscription.pauses_on or not subscription.is_live:
        return OUTDATED
    subject = _("The cancellation of “%(plan)s” is undone") % {
        "plan": states.plan_name(account, subscription)
    }
    link = (_("Manage the subscription"), links.letter_url(account.customer, account.now))
    # Whoever is leaving is not told of changes of price.
    day = rebill.next_changeable_day(account, subscription)
    price = [] if outlook.is_free(account, subscription) else [_price_from(account, subscription, day)]
    return Letter(subject, [f"{subject}. {_goes_on(subscription)}", *price], link)


def cancelled(account: Account, message: Message) -> Letter:
    subscription = account.get(Subscription, message.about)
    facts = {
        "plan": catalogue.plan(account, subscription.plan_id).name,
        "date": show_date(clock.day_of(subscription.status_changed_at)),
    }
    if subscription.status_reason in (Reason.DUNNING, Reason.RETENTION):
        paragraphs = [_("“%(plan)s” was cancelled on %(date)s because it was not paid for.") % facts]
        paragraphs += [
            _("Invoice %(number)s (%(title)s) is void. Please do not pay it.") % about(invoice)
            for invoice in account.find(
                Invoice, status=Invoice.Status.VOID, closed_at=subscription.status_changed_at
            )
            if invoice.receivable.subscription_id == subscription.id
        ]
    else:
        paragraphs = [_("“%(plan)s” ended on %(date)s.") % facts]
    link = None
    if owed := receivables.open_invoices(account, subscription):
        amount = show_money(sum(invoice.balance for invoice in owed), account.customer.currency)
        paragraphs.append(_("%(amount)s is still to pay for the days already used.") % {"amount": amount})
        link = (_("View the invoice"), owed[0].pay_url)
    elif catalogue.plan(account, subscription.plan_id).is_public and not states.live_subscriptions(account):
        link = (_("Subscribe again"), links.letter_url(account.customer, account.now))
    if outlook.may_yet_be_charged(account, subscription):
        paragraphs.append(charge_has_left())
    elif account.find(UsagePeriod, subscription_id=subscription.id):
        paragraphs.append(
            _(
                "It will not renew. Only usage from before its end is billed, including any that reaches us late."
            )
        )
    elif not owed:
        paragraphs.append(_("You owe nothing for it, and it will not be charged again."))
    if credit := settlement.credit(account):
        amount = show_money(credit, account.customer.currency)
        paragraphs.append(
            _("%(amount)s stays on your balance and will go towards your next invoice.") % {"amount": amount}
        )
    return Letter(_("Your subscription “%(plan)s” has ended") % facts, paragraphs, link)


def new_price(account: Account, message: Message) -> Letter | Skip:
    row = account.get(Terms, message.about)
    subscription = account.get(Subscription, row.subscription_id)
    pending = prices.pending(account, subscription)
    day = next((day for day, one in pending if one is row), row.starts_on)
    if row.state == Terms.State.WITHDRAWN or not prices.concerns(account, subscription, row.plan_id, day):
        return OUTDATED
    assert row.price is not None
    expected = agreements.expected(account, subscription)
    if row.state == Terms.State.AGREED:
        # A pause moves the period that it waits for.
        day = expected.takes_effect_on[row.id]
    rate = replace(agreements.schedule(account, subscription).on(day).rate, price=row.price)
    facts = {
        "plan": rate.name,
        "date": show_date(day),
        "amount": show_money(rate.amount, rate.plan.currency),
    }
    if prices.calls_off(account, subscription, row):
        subject = _("The price of “%(plan)s” stays as it is")
        paragraphs = [
            _("We have called off the change of price. “%(plan)s” still costs you %(amount)s a period.")
            % facts
        ]
    else:
        subject = _("The price of “%(plan)s” changes on %(date)s")
        if any(
            other_day < day for other_day, one in pending if one is not row and one.plan_id == row.plan_id
        ):
            meanwhile = _(
                "The change of price before that stands. You can change your plan or cancel at any time."
            )
        else:
            meanwhile = _(
                "Until then the price stays as it is, and you can change your plan or cancel at any time."
            )
        paragraphs = [_("From %(date)s, “%(plan)s” will cost you %(amount)s a period.") % facts, meanwhile]
    first_day = expected.period_from(day)
    first = replace(expected.on(first_day).rate_on(first_day), price=row.price)
    if first.amount < first.undiscounted.amount:
        sentence = _("While your discount lasts, that comes to %(amount)s.")
        paragraphs.insert(1, sentence % {"amount": show_money(first.amount, rate.plan.currency)})
    return Letter(
        subject % facts,
        paragraphs,
        link=(
            _("Manage the subscription"),
            links.letter_url(account.customer, account.now),
        ),
        named_days={"price": day},
        wakes_step=True,
    )


def discount_cut(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not subscription.is_live:
        return OUTDATED
    expected = agreements.expected(account, subscription)
    day = expected.period_from(rebill.next_open_day(account, subscription))
    if subscription.is_postpaid:
        # That period is running, and its terms may have changed since it began.
        day = max(day, expected.on(agreements.day_in_force(account, subscription)).start)
    rate = expected.on(day).rate_on(day)
    if rate != rate.undiscounted:
        subject = _("Your discount on “%(plan)s” has changed") % {"plan": rate.name}
    else:
        subject = _("Your discount on “%(plan)s” is withdrawn") % {"plan": rate.name}
    link = (_("Manage the subscription"), links.letter_url(account.customer, account.now))
    return Letter(subject, [f"{subject}.", _price_from(account, subscription, day)], link)


def _price_from(account: Account, subscription: Subscription, day: date) -> str:
    """That of the period that begins on `day`, and how long any discount in it lasts."""
    expected = agreements.expected(account, subscription)
    rate = expected.on(day).rate_on(day)
    facts = {"plan": rate.name, "date": show_date(day), "amount": show_money(rate.amount, rate.plan.currency)}
    if not outlook.lasts_to(subscription, day):
        return _("If it renews, “%(plan)s” will cost you %(amount)s a period.") % facts
    sentences = [_("From %(date)s, “%(plan)s” will cost you %(amount)s a period.") % facts]
    ends_on = expected.phases[-1].discount_until
    if rate != rate.undiscounted and ends_on not in (date.min, date.max):
        sentences.append(_("The discount ends on %(date)s.") % {"date": show_date(ends_on)})
    return " ".join(sentences)


def _goes_on(subscription: Subscription) -> str:
    if subscription.status in (Status.PAST_DUE, Status.SUSPENDED):
        return _("Once what is overdue is paid, the subscription renews as usual.")
    return _("The subscription renews as usual.")


def pause_planned(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not (subscription.pauses_on and (until := subscription.paused_until)) or str(until) not in message.key:
        return OUTDATED
    facts = {
        "plan": agreements.held(account, subscription).name,
        "start": show_date(subscription.pauses_on),
        "date": show_date(until),
    }
    paragraphs = [
        *pause_at_stake(subscription),
        _(
            "“%(plan)s” is paused from %(start)s until %(date)s. For those days there is no access and no charge."
        )
        % facts,
        *usage_before_pause(account, subscription),
        after_pause(account, subscription),
        _("You can resume earlier, or cancel, at any time."),
    ]
    link = (_("Manage the subscription"), links.letter_url(account.customer, account.now))
    return Letter(_("A pause of “%(plan)s”: from %(start)s until %(date)s") % facts, paragraphs, link)


def pause_called_off(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if subscription.pauses_on or subscription.cancel_on or not subscription.is_live:
        return OUTDATED
    subject = _("The pause of “%(plan)s” is called off") % {"plan": states.plan_name(account, subscription)}
    if subscription.status == Status.SUSPENDED:
        then = _(
            "The subscription was suspended before the pause began. Once you have paid, it renews as usual."
        )
    else:
        then = _goes_on(subscription)
    link = (_("Manage the subscription"), links.letter_url(account.customer, account.now))
    return Letter(subject, [f"{subject}. {then}"], link)


def pause_ending(account: Account, message: Message) -> Letter | Skip:
    subscription = account.get(Subscription, message.about)
    if not (until := subscription.paused_until) or not message.thread.endswith(str(until)):
        return OUTDATED
    facts = {"plan": agreements.upcoming(account, subscription).rate.name, "date": show_date(until)}
    link = change_or_cancel(account)
    paragraphs = [" ".join([_("“%(plan)s” is paused.") % facts, after_pause(account, subscription)])]
    unpaid = receivables.open_invoices(account, subscription)
    owed = sum(one.balance for one in unpaid if cases.card_for(account, subscription, one))
    if owed and not outlook.is_behind(subscription):
        # A subscription gets one scheduled charge a day, and the older debt has it.
        sentence = _(
            "%(amount)s from before the pause is unpaid. Unless you pay it, we charge that first, "
            "and the new period a day later."
        )
        paragraphs.append(sentence % {"amount": show_money(owed, account.customer.currency)})
    return Letter(_("“%(plan)s” resumes on %(date)s") % facts, paragraphs, link)


def pause_at_stake(subscription: Subscription) -> list[str]:
    """If a debt would have the subscription suspended before its pause begins."""
    if not (
        subscription.is_running
        and subscription.pauses_on
        and outlook.closes_before(subscription, subscription.pauses_on)
    ):
        return []
    sentence = _("To pause from %(date)s, pay what is overdue. A suspension calls the pause off.")
    return [sentence % {"date": show_date(subscription.pauses_on)}]


def after_pause(account: Account, subscription: Subscription) -> str:
    renewal = outlook.renewal(account, subscription)
    facts = {"date": show_date(renewal.day), "amount": show_money(renewal.due, account.customer.currency)}
    if renewal.way == Way.ARREARS:
        return _("It resumes on %(date)s, and the days used are invoiced as before.") % facts
    if outlook.is_behind(subscription):
        return " ".join([_("It resumes on %(date)s.") % facts, billed_once_paid()])
    if not renewal.due or renewal.is_carried:
        return _("It resumes on %(date)s, with nothing to pay that day.") % facts
    if renewal.way == Way.CARD:
        sentence = _("It resumes on %(date)s, and on that day we will charge %(amount)s to your card.")
    elif renewal.way == Way.ACCOUNT:
        sentence = _(
            "It resumes on %(date)s, and on that day we will charge %(amount)s to your bank account."
        )
    else:
        sentence = _("It resumes on %(date)s, and on that day we will send you an invoice for %(amount)s.")
    return " ".join([sentence % facts, *from_balance(account, renewal.from_balance)])


def billed_once_paid() -> str:
    return _("The new period is billed once the earlier one is paid for.")


def last_days(subscription: Subscription, ends_on: date) -> str:
    facts = {"date": show_date(ends_on)}
    if subscription.access == Access.NONE:
        sentence = _(
            "It ends on %(date)s, and you can change your mind until then. "
            "Access stays closed until what is overdue is paid."
        )
        return sentence % facts
    if closes_on := outlook.closes_before(subscription, ends_on):
        sentence = _(
            "It ends on %(date)s, and you can change your mind until then. "
            "Unless what is overdue is paid, access ends sooner: on %(closing)s."
        )
        return sentence % {**facts, "closing": show_date(closes_on)}
    return _("You keep access until %(date)s, and can change your mind until then.") % facts


def left_to_bill(account: Account, subscription: Subscription) -> list[str]:
    """Of one that is cancelled and has days still to run."""
    if subscription.is_postpaid and subscription.billed_until < (subscription.cancel_on or date.max):
        return [_("The days until then get a last invoice.")]
    is_metered = usage_periods.is_billed_before(account, subscription, subscription.cancel_on)
    return [_("Usage until then gets a last invoice.")] if is_metered else []


def usage_before_pause(account: Account, subscription: Subscription) -> list[str]:
    is_metered = usage_periods.is_billed_before(account, subscription, subscription.pauses_on)
    return [_("Usage until the pause is billed when it begins.")] if is_metered else []


def charge_has_left() -> str:
    return _("A payment is already with the bank. If it goes through, the money will be on your balance.")


COMPOSERS: dict[str, Composer] = {
    pausing.PLANNED_LETTER: pause_planned,
    pausing.CALLED_OFF_LETTER: pause_called_off,
    concessions.CUT_LETTER: discount_cut,
    pausing.REMINDER_LETTER: pause_ending,
    opening.TRIAL_LETTER: trial_started,
    prices.LETTER: new_price,
    states.CANCELLING_LETTER: cancelling,
    cancellation.UNDONE_LETTER: cancellation_undone,
    cancellation.CANCELLED_LETTER: cancelled,
}
