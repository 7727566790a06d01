"""Bugs to put into the engine, one at a time, to show that the histories can fail."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from billing.engine import renewals
from billing.rebill import difference, undoing
from dunning.letters import invoices
from notifications import smtp
from payments.attempts import in_flight, outcomes
from payments.methods import cards
from payments.receipts import sending
from subscriptions import rating, tariffs


@dataclass(frozen=True)
class Bug:
    function: Callable
    right: str
    wrong: str
    complaint: str  # what the broken promise says
    first_found_in: int  # the first random history that finds it, counting from 0
    shown_by: Callable | None = None  # a short history that meets it; subscriber 0 pays by card

    def put_in(self, monkeypatch):
        source = textwrap.dedent(inspect.getsource(self.function)).removeprefix("@property\n")
        assert self.right in source, f"{self.function.__name__} has changed; rewrite this bug to match."
        edited = {}
        exec(source.replace(self.right, self.wrong, 1), self.function.__globals__, edited)
        monkeypatch.setattr(self.function, "__code__", edited[self.function.__name__].__code__)


def reply_is_lost(history):
    history.card_is_replaced(0, ["lost_reply", "ok"])
    history.time_passes(24)


def card_is_removed_between_retries(history):
    history.time_passes(24)
    history.card_is_removed(0)
    history.time_passes(24)


def payment_overtakes_a_queued_letter(history):
    history.card_is_removed(0)
    history.workers_are_away_then_do_part_of_the_work(1, [])
    history.payment_is_confirmed_by_hand(0, 1)
    history.time_passes(1)


def mail_is_down_throughout(history):
    history.mail_is_down(3)


def card_is_tried_after_paying_on_a_page(history):
    history.time_passes(24)
    history.payment_page_is_opened(0, "lost_reply", keep=False)
    history.card_is_tried_again(0)
    history.time_passes(1)


def usage_costs_more_than_was_agreed(history):
    history.card_is_added_in_the_portal(0, ["ok"], "pro")
    history.time_passes(24)
    history.subscribes(0, "weekly", "card", paid_days=1)
    history.reports_usage(0, [("a", "calls", "50", 0)])
    history.time_passes(24)


def till_loses_a_reply(history):
    history.time_passes(24)
    history.payment_page_is_opened(0, "slow_ok", keep=True, by_sbp=True)
    history.time_passes(1)
    history.card_payment_is_refunded_by_transfer(0, 0.4)
    history.till_is_in_trouble("losing replies")


BUGS = {
    "a consent is taken to cover a meter at any rates": Bug(
        tariffs.are_within,
        "and not tariff.is_ever_dearer_than(other)",
        "",
        "usage was charged without consent",
        first_found_in=12,
        shown_by=usage_costs_more_than_was_agreed,
    ),
    "a timeout is taken for a refusal": Bug(
        outcomes.record,
        "    attempt.leased_until = None\n",
        "    attempt.leased_until = None\n"
        "    if result.outcome == Outcome.IN_DOUBT: result = replace(result, outcome=Outcome.NOT_SENT)\n",
        "charged for what was already paid|card money went astray",
        first_found_in=0,
        shown_by=reply_is_lost,
    ),
    "a removed card is kept": Bug(
        cards.remove,
        "_forget(account, card)",
        "pass",
        "after withdrawing consent",
        first_found_in=4,
        shown_by=card_is_removed_between_retries,
    ),
    "a letter is not checked again": Bug(
        invoices.overdue,
        "if objection := _objection(account, message, invoice):",
        "if invoice.is_open and (objection := _objection(account, message, invoice)):",
        "threatened after paying",
        first_found_in=0,
        shown_by=payment_overtakes_a_queued_letter,
    ),
    "a dead mail server counts as a warning": Bug(
        smtp._hand_over,
        "return dict.fromkeys(addresses, failure)",
        "return {}",
        "no final warning",
        first_found_in=1,
        shown_by=mail_is_down_throughout,
    ),
    "renewals silently stop": Bug(
        renewals.advance,
        "Iterator[datetime]:\n",
        "Iterator[datetime]:\n    return\n",
        "raised an alarm",
        first_found_in=0,
        shown_by=reply_is_lost,
    ),
    "an open page is not asked about": Bug(
        in_flight.attempts,
        "State.IN_DOUBT, State.OPEN)",
        "State.IN_DOUBT)",
        "charged for what was already paid",
        first_found_in=36,
        shown_by=card_is_tried_after_paying_on_a_page,
    ),
    "a receipt in doubt is sent again unasked": Bug(
        sending._find_or_repeat,
        "if result.state != ReceiptState.NOT_FOUND:",
        "if order.is_attached:",
        "a receipt was issued twice",
        first_found_in=2,
        shown_by=till_loses_a_reply,
    ),
}

# These are for the histories in memory.
PRICING_BUGS = {
    "a discount lasts a period too long": Bug(
        rating._discounted, "first + periods", "first + periods + 1", "wrong amount", first_found_in=8
    ),
    "part of a period is priced as if every month had 30 days": Bug(
        rating.Stretch.amount.fget,
        "self.period.days)",
        "30 if self.span != self.period and self.period.days in (28, 29, 31) else self.period.days)",
        "wrong amount",
        first_found_in=3,
    ),
    "an upgrade hands in days that were refunded": Bug(
        difference._unused,
        "if row.reason != Accrual.Reason.GIVEN",
        "if not row.credit_note_id",
        "wrong amount",
        first_found_in=44,
    ),
    "an amount off the plan comes off each add-on again": Bug(
        rating.Rate.items.fget, "left -= off", "pass", "wrong amount", first_found_in=26
    ),
    "a tier is counted from the end of the allowance": Bug(
        tariffs.Tariff.steps,
        "min(quantity, tier.up_to)",
        "min(quantity, tier.up_to + self.included)",
        "wrong usage|wrong amount",
        first_found_in=1,
    ),
    "days that given credit paid for are handed back as money": Bug(
        undoing.days_left,
        "if row.invoice_id == pk]",
        "if row.invoice_id == pk and row.reason != Accrual.Reason.GIVEN]",
        "wrong amount",
        first_found_in=64,
    ),
}
