"""The guard against taking the same money twice: which charges and payment pages may yet pay an invoice.

An attempt names the invoice that it was made for, but that invoice may be voided before the gateway answers, as by
a discount or by cancelling and subscribing again. So everything here asks where the money would land today.
What that stops, outside this package, is for `dunning.blockers` to say.
"""

from collections.abc import Sequence
from enum import Enum, auto
from uuid import UUID

from core.nudges import Queue, nudge
from customers.batch import Account
from customers.models import StaffTask
from invoices import ledger, receivables
from invoices.models import Invoice
from payments import registry
from payments.gateways.base import NO_TRACE, STAYS_OPEN, Outcome
from payments.models import Attempt
from payments.receipts.queueing import RESTORE_TASK

State = Attempt.State


class Verdict(Enum):
    """What to do with money that a page holds."""

    CAPTURE = auto()
    RELEASE = auto()
    WAIT = auto()


def standing_invoices(account: Account, attempt: Attempt) -> list[Invoice]:
    """The attempt's invoice while it is open, or else the open ones that took its place, the likeliest first."""
    assert attempt.invoice_id
    ordered = [account.get(Invoice, attempt.invoice_id), *_further_invoices(account, attempt)]
    return list(dict.fromkeys(one for own in ordered for one in _standing_for(account, own)))


def _further_invoices(account: Account, attempt: Attempt) -> list[Invoice]:
    return [account.get(Invoice, UUID(pk)) for pk in sorted(attempt.also_pays)]


def _standing_for(account: Account, own: Invoice) -> list[Invoice]:
    if own.is_open:
        return [own]
    if own.status == Invoice.Status.PAID:
        return []
    unpaid = ledger.open_invoices(account)
    if reissued := [invoice for invoice in unpaid if invoice.receivable_id == own.receivable_id]:
        return reissued
    if not (then := receivables.subscription_of(account, own)):
        return []
    of_the_plan = [
        invoice
        for invoice in unpaid
        if (now := receivables.subscription_of(account, invoice)) and now.plan_id == then.plan_id
    ]
    return sorted(of_the_plan, key=lambda invoice: invoice.title != own.title)


def still_owed(account: Account, attempt: Attempt) -> Invoice | None:
    """The open invoice that asks for just what the attempt would take: the same sum, for the same thing. For a page
    that pays several, it is the first of them, and only while none has changed."""
    assert attempt.invoice_id
    if attempt.also_pays:
        own, further = account.get(Invoice, attempt.invoice_id), _further_invoices(account, attempt)
        is_same = attempt.also_pays == shares(further) and attempt.amount == sum(
            i.balance for i in (own, *further)
        )
        return own if is_same and all(i.is_open for i in (own, *further)) else None
    ordered = (account.get(Invoice, attempt.invoice_id).title, attempt.amount)
    return next((i for i in standing_invoices(account, attempt) if (i.title, i.balance) == ordered), None)


def shares(invoices: Sequence[Invoice]) -> dict[str, int]:
    """As `Attempt.also_pays` keeps them."""
    return {str(invoice.id): invoice.balance for invoice in invoices}


def rivals(account: Account, page: Attempt) -> list[Attempt]:
    """The other charges and pages for anything that this page still pays."""
    invoice = still_owed(account, page)
    paid_here = [invoice, *_further_invoices(account, page)] if invoice else []
    return list(dict.fromkeys(a for one in paid_here for a in attempts(account, one) if a is not page))


def attempts(account: Account, invoice: Invoice) -> list[Attempt]:
    """The unfinished charges and pages whose money would reach this invoice."""
    return [
        attempt
        for attempt in account.rows(Attempt)
        if attempt.state in (State.QUEUED, State.IN_DOUBT, State.OPEN) and _reaches(account, attempt, invoice)
    ]


def charge_under_way(account: Account, invoice: Invoice) -> bool:
    """Whether a saved card is being charged, or money that a page holds is being captured."""
    return any(attempt.is_unresolved_charge for attempt in attempts(account, invoice))


def may_have_lost_charges(currency: str) -> bool:
    """After a restore, until its gateways have answered, any invoice may have a charge that left no trace here."""
    unchecked = StaffTask.objects.filter(kind=RESTORE_TASK, closed_at=None, about__in=registry.names())
    return any(registry.gateway(name).takes(currency) for name in unchecked.values_list("about", flat=True))


def open_pages(account: Account, invoice: Invoice) -> list[Attempt]:
    return [attempt for attempt in attempts(account, invoice) if attempt.state == State.OPEN]


def only_holds(page: Attempt) -> bool:
    """Whether paying this page takes no money until we capture it."""
    return bool(page.request.get("hold"))


def can_take_money(attempt: Attempt) -> bool:
    """Whether it may take money, or may have, with no further word from us."""
    return attempt.state == State.IN_DOUBT or (attempt.state == State.OPEN and not only_holds(attempt))


def is_held(page: Attempt) -> bool:
    """Whether the gateway's last answer was that the payer's money is held."""
    return page.code == Outcome.HELD


def verdict_on_hold(account: Account, page: Attempt) -> Verdict:
    if page.finished_at or not still_owed(account, page):
        return Verdict.RELEASE
    others = rivals(account, page)
    if any(other.state == State.OPEN and can_take_money(other) for other in others):
        # The customer has since been sent to a page at another gateway.
        return Verdict.RELEASE
    # A charge that is still queued for the page's own, voided invoice is about to be dropped.
    others += [a for a in account.rows(Attempt) if a.invoice_id == page.invoice_id and a is not page]
    if any(other.is_unresolved_charge for other in others) or may_have_lost_charges(
        account.customer.currency
    ):
        return Verdict.WAIT
    return Verdict.CAPTURE


def wake_holds(account: Account) -> None:
    """Held money waits for a charge to end, and one just has."""
    for page in account.rows(Attempt):
        if page.due_at and is_held(page):
            page.due_at = account.now
            nudge(Queue.GATEWAYS)


def shut_needless_pages(account: Account) -> None:
    """Have a page shut as soon as its sum is not owed, whether it was paid in another way, changed or voided."""
    for page in account.rows(Attempt):
        is_payable = page.state == State.OPEN and page.expires_at and page.expires_at > account.now
        if not (is_payable and page.invoice_id) or page.code == STAYS_OPEN or still_owed(account, page):
            continue
        if registry.gateway_or_stand_in(page.gateway).shuts_pages:
            page.expires_at = page.due_at = account.now
            nudge(Queue.GATEWAYS)


def _reaches(account: Account, attempt: Attempt, invoice: Invoice) -> bool:
    if attempt.invoice_id == invoice.id or (
        attempt.is_unresolved_charge and attempt.receivable_id == invoice.receivable_id
    ):
        return True
    if attempt.also_pays:
        # Once one of its invoices has changed, what is left over may land on any.
        may_spill = can_take_money(attempt) and invoice.is_open and not still_owed(account, attempt)
        return may_spill or str(invoice.id) in attempt.also_pays
    if attempt.invoice_id is None or attempt.state == State.QUEUED:
        # A charge that has not left is dropped once its own invoice is closed.
        return False
    if not can_take_money(attempt):
        return still_owed(account, attempt) == invoice
    standing = standing_invoices(account, attempt)
    if standing:
        return invoice in standing
    # With no invoice of its own left, the money would be credit, and credit pays any invoice. But those are
    # other debts, which need not wait for staff over a charge that all but certainly never arrived.
    return invoice.is_open and attempt.code != NO_TRACE
