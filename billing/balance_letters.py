"""Letters about usage and the balance, each checked against the facts just before it is sent."""

from django.utils.translation import gettext as _

from billing import balance, usage
from core.phrases import show_date, show_money
from customers import links
from customers.batch import Account
from dunning.letters.parts import from_balance, usage_so_far
from invoices import usage_lines
from invoices.models import GivenCredit
from notifications.models import Message
from notifications.outbox import OUTDATED, Composer, Letter, Skip
from payments import settlement
from payments.methods import cards
from subscriptions import catalogue, metering
from subscriptions.metering import Reading
from subscriptions.models import Subscription


def allowance_used(account: Account, message: Message) -> Letter | Skip:
    for reading in _running(account, message):
        if (
            f"/{reading.period.start}/{reading.meter.code}/" in message.key
            and reading.quantity >= reading.tariff.included
        ):
            facts = {
                "meter": reading.meter.name,
                "quantity": usage_lines.show_quantity(reading.quantity, reading.meter),
                "date": show_date(reading.period.span.last_day),
            }
            paragraphs = [
                _(
                    "You have used %(quantity)s of “%(meter)s” in the period that runs through %(date)s. "
                    "What is above the included quantity is billed at these rates."
                )
                % facts,
                usage_lines.rates(reading.meter, reading.tariff, account.customer.currency),
            ]
            if (cap := reading.period.cap) is not None:
                sentence = _("With your spending cap, this period's usage costs %(amount)s at most.")
                paragraphs.append(sentence % {"amount": show_money(cap, account.customer.currency)})
            return Letter(
                _("“%(meter)s”: you have used all that is included") % facts,
                paragraphs,
                _link(account, _("See your usage")),
            )
    return OUTDATED


def cap_reached(account: Account, message: Message) -> Letter | Skip:
    running, cap = _running(account, message), account.get(Subscription, message.about).usage_cap
    if cap is None or f"/cap/{cap}/" not in message.key or not metering.is_at_cap(running, cap):
        return OUTDATED
    currency, most_billed = account.customer.currency, running[0].period.cap or 0
    facts = {
        "amount": show_money(cap, currency),
        "owed": show_money(most_billed, currency),
        "date": show_date(running[0].period.end),
    }
    if most_billed > cap:
        reached = _(
            "Your usage is over your spending cap of %(amount)s. The %(owed)s run up before it was set stays owed, "
            "and nothing above that will be billed."
        )
    else:
        reached = _(
            "Your usage has reached your spending cap of %(amount)s, and nothing above it will be billed."
        )
    paragraphs = [
        reached % facts,
        _("The service may limit further use until %(date)s, unless you raise the cap.") % facts,
    ]
    return Letter(_("You have reached your spending cap"), paragraphs, _link(account, _("See your usage")))


def before_usage_charge(account: Account, message: Message) -> Letter | Skip:
    subscription, running = account.get(Subscription, message.about), _running(account, message)
    amount = usage.amount_to_charge(account, subscription)
    is_current = running and f"/{running[0].period.end}/" in message.key
    if not (is_current and usage.is_charged_alone(account, subscription, running)):
        return OUTDATED
    facts = {
        "plan": catalogue.plan(account, subscription.plan_id).name,
        "date": show_date(running[0].period.end),
        "amount": show_money(amount, account.customer.currency),
        "card": (card := cards.chargeable(account)),
        "bank": card and card.in_bank,
    }
    if card and card.is_account:
        sentence = _(
            "On %(date)s we will charge %(amount)s to your account %(bank)s for the usage of “%(plan)s”."
        )
    else:
        sentence = _(
            "On %(date)s we will charge %(amount)s to your card %(card)s for the usage of “%(plan)s”."
        )
    paragraphs = [
        sentence % facts,
        *usage_so_far(account, usage.on_next_invoice(account, subscription)),
        *from_balance(account, usage.credit_left(account, subscription)),
    ]
    return Letter(
        _("Usage of “%(plan)s” is charged on %(date)s") % facts,
        paragraphs,
        _link(account, _("See your usage")),
    )


def credit_given(account: Account, message: Message) -> Letter | Skip:
    row, currency = account.get(GivenCredit, message.about), account.customer.currency
    if any(one.id > row.id and one.amount < 0 for one in account.find(GivenCredit, invoice_id=None)):
        return OUTDATED
    facts = {
        "amount": show_money(row.amount, currency),
        "left": show_money(settlement.credit(account), currency),
    }
    paragraphs = [
        _("We have added %(amount)s to your balance. It goes towards your invoices, and cannot be paid out.")
        % facts,
        _("Your balance is now %(left)s.") % facts
        if settlement.credit(account) >= row.amount
        else _("It has gone towards your invoices already, and your balance is now %(left)s.") % facts,
    ]
    return Letter(
        _("We have added %(amount)s to your balance") % facts,
        paragraphs,
        _link(account, _("See your balance")),
    )


def balance_low(account: Account, message: Message) -> Letter | Skip:
    given = any(one.id > message.id and one.amount > 0 for one in account.find(GivenCredit, invoice_id=None))
    if given or account.customer.low_balance is not None:
        # It has been added to since.
        return OUTDATED
    left = show_money(max(balance.available(account), 0), account.customer.currency)
    paragraphs = [
        _("%(amount)s of your balance is left, counting usage that is not billed yet.") % {"amount": left},
        _("You can top it up. What it does not cover is paid in your usual way."),
    ]
    return Letter(_("Your balance is running low"), paragraphs, _link(account, _("See your balance")))


def _running(account: Account, message: Message) -> list[Reading]:
    return metering.running(account, account.get(Subscription, message.about))


def _link(account: Account, label: str) -> tuple[str, str]:
    return label, links.letter_url(account.customer, account.now)


COMPOSERS: dict[str, Composer] = {
    usage.ALLOWANCE_LETTER: allowance_used,
    usage.CAP_LETTER: cap_reached,
    usage.REMINDER_LETTER: before_usage_charge,
    balance.GIVEN_LETTER: credit_given,
    balance.LOW_LETTER: balance_low,
}
