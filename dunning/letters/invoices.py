"""Letters about one invoice, each checked against the facts just before it is sent."""

from dataclasses import replace

from django.utils.translation import gettext as _

from core import workdays
from core.phrases import show_date
from customers.batch import Account
from dunning import cases, debts, holds, kinds, offers, outlook
from dunning.blockers import Step, blockers
from dunning.calendar.deadlines import Deadlines
from dunning.letters.parts import (
    OVERTAKEN,
    RECHECK,
    SETTLED,
    about,
    about_today,
    asking_for,
    card_trouble,
    closes_sooner,
    coming_charge,
    consequences,
    if_left_unpaid,
    rates_not_agreed,
)
from invoices import receivables, transfer
from invoices.models import Invoice, Receivable
from notifications.models import Message
from notifications.outbox import OUTDATED, Letter, Skip, Wait
from subscriptions.models import Status


def announcement(account: Account, message: Message) -> Letter | Skip | Wait:
    """The invoice itself, and the reminders before it falls due."""
    invoice = account.get(Invoice, message.about)
    if objection := _objection(account, message, invoice):
        return objection
    if message.kind == kinds.UPCOMING and account.today >= invoice.day_zero:
        return OVERTAKEN
    found = blockers(account, invoice)
    if found.has_open_page:
        return Wait(account.now + RECHECK)
    if message.step is not None and found.stop(Step.REMIND):
        return Wait(workdays.next_morning(account.now))
    facts = about_today(account, invoice)
    paragraphs = [_("Invoice %(number)s (%(title)s): %(amount)s to pay by %(date)s.") % facts]
    deadlines = Deadlines()
    if invoice.is_debt:
        due = debts.decision_for(account, invoice).deadlines
        deadlines = Deadlines(limited=due.limited, closed=due.closed)
        if invoice.receivable.by_card or invoice.receivable.reason == Receivable.Reason.USAGE:
            paragraphs += [*card_trouble(account, invoice), *rates_not_agreed(account, invoice)]
        paragraphs += coming_charge(account, invoice)
        paragraphs += consequences(deadlines, account.today, suspension=False)
    else:
        paragraphs += [*card_trouble(account, invoice), if_left_unpaid(invoice)]
    if message.kind == kinds.INVOICE:
        subject = _("Invoice %(number)s for %(amount)s") % facts
    else:
        subject = _("Reminder: %(amount)s is due on %(date)s") % facts
    return asking_for(account, [invoice], subject, paragraphs, deadlines.as_named(), paragraphs[0])


def overdue(account: Account, message: Message) -> Letter | Skip | Wait:
    invoice = account.get(Invoice, message.about)
    if objection := _objection(account, message, invoice):
        return objection
    decision = debts.decision_for(account, invoice)
    if decision.waiting_for:
        return Wait(min(decision.look_again_at, account.now + RECHECK))
    if decision.letters_held_for:
        return Wait(decision.look_again_at)
    facts, closes = about(invoice), decision.deadlines.access_ends
    subscription = receivables.subscription_of(account, invoice)
    if message.kind == kinds.FINAL_WARNING and subscription and subscription.paused_until and not closes:
        # It was queued before the pause began, and is needed when that ends.
        return Wait(workdays.next_morning(account.now))
    sooner = holds.sooner_closing_day(account, invoice, closes)
    if message.kind == kinds.FINAL_WARNING and closes and closes >= account.today:
        subject = _("Final notice: access closes on %(date)s") % {"date": show_date(sooner or closes)}
    else:
        subject = _("Invoice %(number)s for %(amount)s is unpaid") % facts
    main = _("Invoice %(number)s (%(title)s) was due on %(date)s, and %(amount)s is still to pay.") % facts
    paragraphs = [
        *card_trouble(account, invoice),
        main,
        *rates_not_agreed(account, invoice),
        *consequences(decision.deadlines, account.today, access=outlook.access(account, invoice)),
        *closes_sooner(sooner),
    ]
    if transfer.is_expected(account, invoice):
        paragraphs.append(_("If you have already paid, please tell us, and we will look for the transfer."))
    letter = asking_for(account, [invoice], subject, paragraphs, decision.deadlines.as_named(), main)
    return replace(letter, closes_on=sooner)


def trial_ending(account: Account, message: Message) -> Letter | Skip | Wait:
    invoice = account.get(Invoice, message.about)
    if objection := _objection(account, message, invoice):
        return objection
    subscription = receivables.subscription_of(account, invoice)
    if not subscription or subscription.status != Status.TRIALING:
        return OUTDATED
    ends_on = offers.last_chance(account, subscription, invoice)
    facts = {**about(invoice), "date": show_date(ends_on)}
    paragraphs = [
        _("Your trial ends on %(date)s. To carry on, pay invoice %(number)s (%(title)s): %(amount)s.")
        % facts,
        _("If you would rather not, there is nothing to do: the trial is free."),
    ]
    return asking_for(
        account, [invoice], _("Your trial ends on %(date)s") % facts, paragraphs, {"suspension": ends_on}
    )


def grace_extended(account: Account, message: Message) -> Letter | Skip:
    """The day an earlier letter named has moved, so the customer is told the new one."""
    invoice = account.get(Invoice, message.about)
    if not invoice.is_open:
        return SETTLED
    subscription = receivables.subscription_of(account, invoice)
    if not (subscription and subscription.suspends_on):
        return OUTDATED
    closes_on = holds.closing_day(account, invoice)
    if closes_on is None or closes_on == subscription.cancel_on:
        return OUTDATED
    letters = cases.letters(account, message.thread)
    if any(letter.id > message.id for letter in letters):
        return OVERTAKEN
    told = [day for letter in letters if letter.id < message.id and (day := letter.named("promised"))]
    facts = {**about(invoice), "date": show_date(closes_on)}
    if told and closes_on < told[-1]:
        subject = _("Access now closes on %(date)s")
        opening = _(
            "The time to pay invoice %(number)s (%(title)s), %(amount)s, is shorter than we last wrote."
        )
    else:
        subject = _("Your access stays open until %(date)s")
        opening = _("You have more time to pay invoice %(number)s (%(title)s): %(amount)s.")
    paragraphs = [opening % facts, _("If it is not paid, access will close on %(date)s.") % facts]
    return asking_for(account, [invoice], subject % facts, paragraphs, {"promised": closes_on})


def _objection(account: Account, message: Message, invoice: Invoice) -> Skip | Wait | None:
    if not invoice.is_open or message.thread != invoice.receivable.thread:
        return SETTLED
    if invoice.is_debt or message.step is not None:
        if not holds.can_be_held(account, invoice):
            return OUTDATED
        own = [letter for letter in cases.letters(account, message.thread) if letter.about == invoice.id]
        queued_later = any(_rank(letter.step) > _rank(message.step) for letter in own)
        if queued_later or _rank(debts.decision_for(account, invoice).letter_step) > _rank(message.step):
            return OVERTAKEN
    return Wait(account.now + RECHECK) if blockers(account, invoice).stop(Step.WRITE) else None


def _rank(step: int | None) -> float:
    return float("-inf") if step is None else step
