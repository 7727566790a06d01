"""Sending a customer to a gateway's own page, to pay or to save a card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.copy_guard import is_copy
from core.leases import unleased
from core.refusals import Refusal
from customers import locking
from customers.batch import CUSTOMER, Account
from customers.seller import load_seller_details
from invoices import receivables
from invoices.models import Invoice
from payments import registry
from payments.attempts import breaker, calls, dispatch, in_flight, orders, outcomes, web_threads
from payments.gateways.base import PAGE_LIFETIME, Method, Outcome, Purpose, Result
from payments.models import Attempt, Consent
from subscriptions import opening
from subscriptions.models import Plan

FIRST_POLL = timedelta(minutes=3)
# An older page is not offered again: it might close while the payer is typing.
REUSABLE_FOR = timedelta(minutes=40)
MOST_IN_AN_HOUR = 10

_NO_PLACE = Result(Outcome.NOT_SENT, code="busy", detail="It has not answered the payers who came before.")
_NO_SBP = _("SBP is not available for this right now. Nothing was charged; please choose another way.")


class NothingToPay(Refusal):
    code = "invoice_closed"
    message = _("There is nothing to pay on this invoice.")


class ChargeUnderWay(Refusal):
    code = "charge_under_way"
    message = _("A payment for this invoice is already being processed. Please check again in a few minutes.")


class GatewayUnavailable(Refusal):
    code = "gateway_unavailable"
    message = _("Card payments are not available right now. Nothing was charged; please try again later.")


class TooSmall(Refusal):
    code = "amount_too_small"
    message = _("This sum is too small to pay online. Nothing was charged.")


class TooManyTries(Refusal):
    code = "too_many_tries"
    message = _("Too many tries. Please wait an hour before trying again.")


@dataclass(frozen=True)
class Trial:
    plan: Plan
    quantity: int
    add_ons: Mapping[Plan, int] = field(default_factory=dict)
    promo_code: str = ""

    @property
    def stored(self) -> tuple[UUID | None, int, dict[str, Any]]:
        """As an attempt keeps it."""
        extras = {
            "add_ons": {plan.code: count for plan, count in self.add_ons.items()},
            "promo_code": self.promo_code,
        }
        return self.plan.id, self.quantity, {name: value for name, value in extras.items() if value}


@dataclass(frozen=True)
class Ways:
    card: bool
    wallets: bool  # the page for a card may offer them too
    sbp: bool


def open_page(
    customer_id: UUID,
    *,
    now: datetime,
    return_url: str,
    invoice_id: UUID | None = None,
    further_ids: Sequence[UUID] = (),
    consent: Consent | None = None,
    trial: Trial | None = None,
    by_sbp: bool = False,
) -> str:
    """The address of a page that pays the invoice, keeps the card if there is `consent` (unsaved), or both.

    `{attempt}` in `return_url` becomes the attempt's id. `trial` is to start once the card is
    verified. An earlier page for the invoice is shut first; if it stays payable, the address is that page's.
    `further_ids` are invoices that the same payment pays too. SBP has no page at the gateway, so its address is
    the return address, which is to show the attempt's link. Call it outside any transaction.
    """
    purpose = Purpose.SAVE if invoice_id is None else Purpose.PAY_AND_SAVE if consent else Purpose.PAY
    with locking.locked(customer_id, now=now, actor=CUSTOMER) as account:
        if trial:
            # The card must be saved at a gateway that can charge it for this plan.
            opening.take_currency(account, trial.plan)
        invoice, further = _payable(account, invoice_id), _all_payable(account, further_ids)
        if invoice and in_flight.may_have_lost_charges(invoice.currency):
            raise GatewayUnavailable
        if page := _already_open(account, invoice, further, purpose, trial, by_sbp=by_sbp):
            return _lead_back(account, page, consent, return_url)
        # A request that will be refused must not cost the customer the page that they have.
        _gateway_for_new_page(account, invoice, further, by_sbp=by_sbp)
        closings = [
            calls.ask_about_page(account, page, registry.gateway_or_stand_in(page.gateway), close=True)
            for page in _earlier_pages(account, invoice, further)
        ]
    if closings:
        _close(closings)
    with locking.locked(customer_id, now=now, actor=CUSTOMER) as account:
        invoice, further = _payable(account, invoice_id), _all_payable(account, further_ids)
        for page in filter(in_flight.can_take_money, _earlier_pages(account, invoice, further)):
            # It was not shut, so it stays the one way to pay.
            is_same = in_flight.still_owed(account, page) == invoice and page.also_pays == in_flight.shares(
                further
            )
            if not (_is_in_time(account, page) and is_same):
                raise ChargeUnderWay
            return _lead_back(account, page, consent, return_url)
        attempt = _add_page(account, invoice, further, purpose, return_url, by_sbp=by_sbp)
        attempt.consent_id = account.add(consent).id if consent else None
        if trial:
            attempt.trial_plan_id, attempt.trial_quantity, attempt.trial_extras = trial.stored

    result = _open_at_gateway(attempt, purpose, now)
    breaker.note_answers(attempt.gateway, [result], now)
    with locking.locked(customer_id, now=now, actor=CUSTOMER) as account:
        attempt = account.get(Attempt, attempt.id)
        if attempt.finished_at:
            # A charge or another page took its place while the gateway was answering.
            raise ChargeUnderWay
        if result.outcome == Outcome.OPEN:
            attempt.url, attempt.reference = result.url, result.reference
            return _address(attempt, return_url)
        outcomes.record(
            account,
            attempt,
            Result(Outcome.NOT_SENT, result.reference, code=result.code, detail=result.detail),
        )
    raise _unavailable(by_sbp=by_sbp)


def ways_to_pay(currency: str, amount: int) -> Ways:
    """For a sum, or with zero for saving a way to pay."""
    name = registry.name_for(currency)
    return Ways(
        card=name is not None,
        wallets=bool(name and amount and registry.gateway(name).offers_wallets),
        sbp=registry.name_for(currency, by_sbp=amount) is not None,
    )


def ask_now(attempt: Attempt, now: datetime) -> None:
    """Ask the gateway about an attempt without waiting for a worker, as when the payer has just come back."""
    if attempt.state == Attempt.State.QUEUED:
        for page in Attempt.objects.filter(customer=attempt.customer_id, state=Attempt.State.OPEN):
            ask_now(page, now)
    this = Attempt.objects.filter(pk=attempt.pk)
    if this.filter(unleased(), due_at__isnull=False).update(due_at=now):
        with web_threads.place() as free:
            if free:
                dispatch.work_on(attempt.gateway, this)
                _finish_hold(attempt)


def _close(closings: Sequence[calls.Call]) -> None:
    with web_threads.place() as free:
        if free:
            dispatch.ask_at_once(closings)
            for closing in closings:
                _finish_hold(closing.attempt)


def _open_at_gateway(page: Attempt, purpose: Purpose, now: datetime) -> Result:
    with web_threads.place() as free:
        if not free:
            return _NO_PLACE
        try:
            return registry.gateway(page.gateway).open_page(page.order, purpose, now + PAGE_LIFETIME)
        except Exception as error:
            outcomes.log_crash(page, error)
            return Result(Outcome.NOT_SENT, detail=f"The adapter raised {type(error).__name__}.")


def _unavailable(*, by_sbp: bool) -> GatewayUnavailable:
    return GatewayUnavailable(_NO_SBP) if by_sbp else GatewayUnavailable()


def _finish_hold(page: Attempt) -> None:
    """Money that turns out to be held takes a second call, to capture or release it."""
    if in_flight.only_holds(page):
        dispatch.work_on(page.gateway, Attempt.objects.filter(pk=page.pk, code=Outcome.HELD))


def _payable(account: Account, invoice_id: UUID | None) -> Invoice | None:
    invoice = account.get(Invoice, invoice_id) if invoice_id else None
    if invoice and not invoice.is_open:
        raise NothingToPay
    if invoice and in_flight.charge_under_way(account, invoice):
        raise ChargeUnderWay
    return invoice


def _all_payable(account: Account, ids: Sequence[UUID]) -> list[Invoice]:
    return [invoice for pk in ids if (invoice := _payable(account, pk))]


def _earlier_pages(account: Account, invoice: Invoice | None, further: Sequence[Invoice]) -> list[Attempt]:
    """Those that the customer was sent to. One that is still being opened, as on a double click, is given up."""
    invoices = [invoice, *further] if invoice else []
    pages = dict.fromkeys(page for one in invoices for page in in_flight.open_pages(account, one))
    for page in pages:
        if not page.url:
            calls.abandon_page(account, page)
    return [page for page in pages if page.url]


def _is_in_time(account: Account, page: Attempt) -> bool:
    return page.state == Attempt.State.OPEN and page.expires_at is not None and account.now < page.expires_at


def _lead_back(account: Account, page: Attempt, consent: Consent | None, return_url: str) -> str:
    """What the customer has just said about keeping the card replaces what they said before."""
    if page.purpose != Purpose.PAY:
        page.consent_id = account.add(consent).id if consent else None
    return _address(page, return_url)


def _address(page: Attempt, return_url: str) -> str:
    """Never the page's own return address, which may hold a link that this visitor was not given."""
    return return_url.replace("{attempt}", str(page.id)) if page.by_sbp else page.url


def _already_open(
    account: Account,
    invoice: Invoice | None,
    further: Sequence[Invoice],
    purpose: Purpose,
    trial: Trial | None,
    *,
    by_sbp: bool,
) -> Attempt | None:
    also_pays = in_flight.shares(further)
    wanted = (invoice.id, invoice.balance + sum(also_pays.values()), also_pays) if invoice else (None, 0, {})
    wanted_trial = trial.stored if trial else (None, 1, {})
    for page in account.rows(Attempt):
        same = (page.invoice_id, page.amount, page.also_pays) == wanted and (
            page.trial_plan_id,
            page.trial_quantity,
            page.trial_extras,
        ) == wanted_trial
        fresh = page.url and _is_in_time(account, page) and account.now - page.created_at < REUSABLE_FOR
        if (
            same
            and fresh
            and (page.purpose, page.by_sbp) == (purpose, by_sbp)
            and (page.consent_id or purpose == Purpose.PAY)
        ):
            return page
    return None


def _gateway_for_new_page(
    account: Account, invoice: Invoice | None, further: Sequence[Invoice], *, by_sbp: bool
) -> str:
    amount = sum(one.balance for one in (invoice, *further) if one)
    gateway = registry.name_for(
        account.customer.currency, avoiding=breaker.troubled(account), by_sbp=amount if by_sbp else None
    )
    if gateway is None or is_copy():
        raise _unavailable(by_sbp=by_sbp)
    if 0 < amount < registry.gateway(gateway).minimum(account.customer.currency):
        raise TooSmall
    recent = Attempt.objects.filter(
        customer=account.customer, kind=Attempt.Kind.PAGE, created_at__gt=account.now - timedelta(hours=1)
    )
    if recent.count() >= MOST_IN_AN_HOUR:
        raise TooManyTries
    return gateway


def _add_page(
    account: Account,
    invoice: Invoice | None,
    further: Sequence[Invoice],
    purpose: Purpose,
    return_url: str,
    *,
    by_sbp: bool,
) -> Attempt:
    gateway = _gateway_for_new_page(account, invoice, further, by_sbp=by_sbp)
    subscription = receivables.subscription_of(account, invoice) if invoice else None
    with translation.override(account.customer.language):
        title = gettext("Linking an account: %(seller)s") if by_sbp else gettext("Saving a card: %(seller)s")
        description = title % {"seller": account.batch.shared(load_seller_details)["name"]}
    return orders.add_attempt(
        account,
        invoice,
        further=further,
        gateway=gateway,
        description=description,
        return_url=return_url,
        hold=invoice is not None and not (by_sbp or registry.gateway(gateway).shuts_pages),
        method=Method.SBP if by_sbp else Method.CARD,
        kind=Attempt.Kind.PAGE,
        state=Attempt.State.OPEN,
        purpose=purpose,
        subscription_id=subscription.id if subscription else None,
        first_sent_at=account.now,
        last_sent_at=account.now,
        expires_at=account.now + PAGE_LIFETIME,
        due_at=account.now + FIRST_POLL,
    )
