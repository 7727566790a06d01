"""What a customer's page opens with, in sentences that can be read out on the phone: their access, what they owe,
what happens next, and when they last heard from us."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby, islice

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from backoffice import display, worklist
from backoffice.panels import Panel
from backoffice.sections.customers import outlook
from backoffice.sections.customers.outlook import Outlook
from backoffice.sections.customers.sentences import joined, say
from billing import balance
from core import clock, phrases
from core.workdays import DAY
from customers.batch import Account
from customers.models import Customer, TimelineEntry
from dunning import cases, holds
from dunning.models import Hold
from invoices import ledger, receivables
from invoices.models import Invoice
from notifications import delivery
from notifications.models import Message
from payments import settlement
from payments.bank import queue
from subscriptions import agreements, catalogue, states
from subscriptions.models import Access, Status, Subscription

MOST_INVOICES_NAMED = 3


def panel(request: HttpRequest, customer: Customer) -> Panel:
    ahead = outlook.of(request, customer)
    account = ahead.account
    answers = [
        (_("access"), _access(ahead)),
        (_("Owed"), _owed(ahead)),
        (_("What happens next"), _next(ahead)),
        (_("last contact"), _last_contact(customer)),
    ]
    known_by = [
        customer.inn and f"{_('INN')} {customer.inn}",
        customer.email,
        display.person(customer.manager),
    ]
    return Panel(
        note=" · ".join(filter(None, known_by)),
        facts=[(label, format_html_join("", '<p class="said">{}</p>', zip(said))) for label, said in answers],
        alarming=any(_is_overdue(account, invoice) for invoice in ledger.open_invoices(account)),
    )


def _money(account: Account, minor: int) -> str:
    return format_html("<b>{}</b>", display.amount(minor, account.customer.currency))


def _access(ahead: Outlook) -> Iterator[str]:
    account = ahead.account
    everything = account.rows(Subscription)
    if not everything:
        yield _("No access: there has never been a subscription.")
    last_ended = sorted(everything, key=lambda one: one.status_changed_at)[-1:]
    for subscription in states.live_subscriptions(account) or last_ended:
        name = display.link(subscription, states.plan_name(account, subscription))
        yield format_html("{}: {}", name, joined(_standing(ahead, subscription)))


def _standing(ahead: Outlook, subscription: Subscription) -> Iterator[str]:
    account = ahead.account
    yield _today(account, subscription)
    if subscription.access == Access.NONE and subscription.fallback_plan_id:
        plan = catalogue.plan(account, subscription.fallback_plan_id)
        yield say(_("The plan “%(plan)s” applies instead."), plan=plan.name)
    if not subscription.is_live:
        return
    if subscription.awaiting_release:
        yield _("It is imported and not yet released, so it is not billed or chased here.")
    elif closes_on := _closing_day(account, subscription):
        if closes_on < account.today:
            yield say(_("Access was to close on %(day)s, but that is held up."), day=closes_on)
        elif ahead.holds_closing(subscription):
            yield say(_("Unless it is paid, access closes on %(day)s at the earliest."), day=closes_on)
        else:
            yield say(_("Unless it is paid, access closes on %(day)s."), day=closes_on)
    elif subscription.status == Status.SUSPENDED and receivables.open_invoices(account, subscription):
        yield _("Access returns once it is paid.")
    elif subscription.status == Status.SUSPENDED:
        yield _("There is no invoice to pay. To bring them back, issue one from the subscription's page.")
    if subscription.cancel_on:
        yield say(_("It is cancelled from %(day)s."), day=subscription.cancel_on)
    elif subscription.pauses_on and subscription.status != Status.PAUSED:
        yield say(
            _("A pause is planned from %(first)s until %(last)s."),
            first=subscription.pauses_on,
            last=subscription.paused_until,
        )


def _today(account: Account, subscription: Subscription) -> str:
    status, since = subscription.status, clock.day_of(subscription.status_changed_at)
    why = subscription.get_status_reason_display()
    if status == Status.CANCELLED:
        return say(_("no access. It ended on %(day)s (%(why)s)."), day=since, why=why)
    if status == Status.PENDING:
        return _("no access until the first payment.")
    if status == Status.PAUSED:
        return say(_("no access. It is paused until %(day)s."), day=subscription.paused_until)
    if status == Status.SUSPENDED and subscription.access == Access.NONE:
        return say(_("no access. It was suspended on %(day)s (%(why)s)."), day=since, why=why)
    if status == Status.SUSPENDED:
        return say(_("suspended on %(day)s, but staff have opened access."), day=since)
    if subscription.access == Access.NONE:
        return _("no access until the debt is paid.")
    if subscription.access == Access.LIMITED:
        return _("limited access until the debt is paid.")
    if status == Status.PAST_DUE:
        return _("full access, although a payment is overdue.")
    if status == Status.TRIALING and (ends_on := subscription.trial_ends_on):
        if ends_on > account.today:
            return say(_("full access, on trial until %(day)s."), day=ends_on)
        return say(_("full access, although the trial ended on %(day)s."), day=ends_on)
    if not (
        agreements.held(account, subscription).amount or catalogue.plan(account, subscription.plan_id).usage
    ):
        return _("full access, free of charge.")
    if subscription.is_postpaid:
        return _("full access, paid for in arrears.")
    if subscription.paid_until > account.today:
        return say(_("full access, paid until %(day)s."), day=subscription.paid_until)
    return say(
        _("full access, although the days from %(day)s are not paid for yet."), day=subscription.paid_until
    )


def _closing_day(account: Account, subscription: Subscription) -> date | None:
    """None if there is no access to lose, or a cancellation comes first."""
    if not (day := subscription.grace_ends_on) or subscription.access == Access.NONE:
        return None
    debts = [one for one in receivables.open_invoices(account, subscription) if one.is_debt]
    if debts and subscription.is_running and (account.customer.next_action_at or account.now) <= account.now:
        # A worker has yet to take in a promise or an extension that was given a moment ago.
        day = holds.closing_day(account, debts[0]) or day
    return day if day < (subscription.cancel_on or date.max) else None


def _is_overdue(account: Account, invoice: Invoice) -> bool:
    return invoice.is_debt and bool(invoice.receivable.overdue_since or invoice.day_zero < account.today)


def _owed(ahead: Outlook) -> Iterator[str]:
    account = ahead.account
    unpaid = sorted(ledger.open_invoices(account), key=lambda invoice: invoice.day_zero)
    overdue = [invoice for invoice in unpaid if _is_overdue(account, invoice)]
    coming = [invoice for invoice in unpaid if invoice.is_debt and not _is_overdue(account, invoice)]
    offers = [invoice for invoice in unpaid if not invoice.is_debt]
    if overdue:
        one = _("%(amount)s is overdue: invoice %(number)s was due on %(day)s.")
        many = _("%(amount)s is overdue on several invoices. The oldest, %(number)s, was due on %(day)s.")
        yield _about(account, overdue, one, many)
    elif coming or account.customer.carried:
        yield _("Nothing is overdue.")
    elif not offers:
        yield _("Nothing is owed.")
    if coming:
        one = _("Invoice %(number)s asks for %(amount)s by %(day)s.")
        many = _("Several invoices ask for %(amount)s in all. The first, %(number)s, is due on %(day)s.")
        yield _about(account, coming, one, many)
    if offers:
        one = _("Invoice %(number)s for %(amount)s awaits payment, but is not a debt.")
        many = _("Several invoices for %(amount)s in all await payment, but are not debts.")
        yield _about(account, offers, one, many)
    yield from _may_be_paid(ahead, unpaid)
    credit = settlement.credit(account)
    for sentence, minor in (
        (_("%(amount)s is carried to the next invoice."), account.customer.carried),
        (_("Usage of %(amount)s is not billed yet."), credit - balance.available(account)),
        (_("%(amount)s is on the balance."), credit),
    ):
        if minor:
            yield say(sentence, amount=_money(account, minor))


def _about(account: Account, invoices: Sequence[Invoice], one: str, many: str) -> str:
    first, total = invoices[0], _money(account, sum(invoice.balance for invoice in invoices))
    return say(many if invoices[1:] else one, amount=total, number=display.link(first), day=first.day_zero)


def _may_be_paid(ahead: Outlook, unpaid: Sequence[Invoice]) -> Iterator[str]:
    """What to know before asking for the money."""
    account = ahead.account
    for charge in ahead.in_doubt:
        yield say(
            _(
                "The gateway has not yet said whether a charge of %(amount)s went through. Do not ask to pay again."
            ),
            amount=display.link(charge, phrases.show_money(charge.amount, account.customer.currency)),
        )
    if not unpaid:
        return
    if {account.customer.inn, account.customer.id} & account.batch.shared(queue.last_queued).keys():
        link = format_html(
            '<a class="link" href="{}">{}</a>', reverse("admin:review"), _("Review the transfers")
        )
        yield format_html("{} {}", _("A transfer that may be theirs waits for review."), link)
    words = (word for invoice in unpaid for word in _words_given(account, invoice)[-1:])
    yield from islice(words, MOST_INVOICES_NAMED)


def _words_given(account: Account, invoice: Invoice) -> list[str]:
    said = []
    for hold in cases.holds_on(account, invoice):
        stands = hold.until > account.today
        if hold.kind == Hold.Kind.PROMISED and stands:
            sentence = _("They promised to pay invoice %(number)s by %(day)s.")
        elif hold.kind == Hold.Kind.PROMISED:
            sentence = _("They promised to pay invoice %(number)s by %(day)s, and the money has not come.")
        elif hold is cases.extension_of(account, invoice) and stands:
            sentence = _("On %(day)s staff gave them more time for invoice %(number)s.")
        elif hold.kind == Hold.Kind.CLAIMED:
            sentence = _("On %(day)s they said that invoice %(number)s is paid. The money has not come yet.")
        else:
            continue
        said.append(
            say(sentence, number=invoice.number, day=hold.promised_date or clock.day_of(hold.created_at))
        )
    return said


def _next(ahead: Outlook) -> Iterator[str]:
    account = ahead.account
    if ahead.standstill:
        yield ahead.standstill
        return
    yield from ahead.waits
    steps = ahead.nearest_steps
    if steps and ledger.open_invoices(account):
        yield _("If nothing is paid:")
    for day, of_a_day in groupby(steps, key=lambda step: clock.day_of(step.at)):
        named = {account.today: _("Today"), account.today + DAY: _("Tomorrow")}.get(
            day, phrases.show_date(day)
        )
        yield format_html(
            "<b>{}.</b> {}", named, joined(step.text(account.customer.currency) for step in of_a_day)
        )
    if not (steps or ahead.waits):
        yield _("Nothing is planned.")


def _last_contact(customer: Customer) -> list[str]:
    """The last conversation and the last letter, the later one first. A reminder must not hide what was agreed."""
    talks = TimelineEntry.objects.filter(customer=customer, kind__in=worklist.CONTACTS).exclude(
        kind=delivery.SENT
    )
    found = []
    if talk := talks.order_by("at", "pk").last():
        text = format_html("{} ({})", talk.text(customer.currency).strip(), display.who(talk.actor))
        found.append((talk.at, text))
    letters = Message.mailed().filter(customer=customer).defer("text", "html")
    if (letter := letters.order_by("sent_at", "pk").last()) and letter.sent_at:
        found.append((letter.sent_at, format_html("{}: {}", capfirst(_("letter")), display.link(letter))))
    found.sort(key=lambda contact: contact[0], reverse=True)
    said = [format_html("<b>{}.</b> {}", phrases.show_date(clock.day_of(at)), text) for at, text in found]
    return [*said] or [_("No letter has been sent, and no call recorded.")]
