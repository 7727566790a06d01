"""The payment page. Its link gets forwarded, so it shows one invoice and opens nothing else.

The token in the address is the only authority here, and no cookie adds any, so there is nothing for a forged
cross-site request to borrow.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from core import clock
from core.phrases import show_date, show_money
from core.refusals import Refusal
from customers.batch import Account
from dunning import cases, charges, holds, offers
from dunning.calendar.deadlines import Deadlines
from dunning.letters import parts
from dunning.models import Hold
from invoices import documents, transfer
from invoices.models import Invoice
from payments import cards, orders, pages, registry
from payments.models import Consent
from portal import wording
from portal.forms import ConsentForm, PaidForm, PromiseForm
from portal.rendering import View, acting, ask, download, page, posted, reading, show
from portal.views import leaving, results
from subscriptions import holdings
from subscriptions.models import Status, Subscription


def invoice_page(view: Callable[..., HttpResponse]) -> View:
    @wraps(view)
    def find(request: HttpRequest, token: str, **more: Any) -> HttpResponse:
        customer_id, invoice_id = Invoice.objects.values_list("customer", "pk").get(token=token)
        account = reading(request, customer_id)
        return view(request, account, account.get(Invoice, invoice_id), **more)

    return csrf_exempt(page(find))


@invoice_page
def pay(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    subscription = _self_served(account, invoice) if invoice.is_open else None
    # A kept card would pay for the other subscriptions too, and this page must not name them.
    may_keep_card = not wording.paid_by_card(account, besides=subscription)
    held = [wording.renewal_terms(account, subscription)] if subscription and may_keep_card else []
    form = ConsentForm(posted(request), held, required=False) if held else None
    refusal = ""
    if request.method == "POST" and invoice.is_open:
        try:
            if "retry" in request.POST and subscription:
                return redirect(_retry(account, invoice))
            agreed = form is not None and form.is_valid() and form.cleaned_data["consent"]
            return redirect(
                open_gateway_page(
                    account, invoice, wording.consent(request, account, held) if agreed else None
                )
            )
        except Refusal as error:
            refusal = str(error)
    context = {
        "invoice": invoice,
        "amount": show_money(invoice.balance if invoice.is_open else invoice.total, invoice.currency),
        "facts": _facts(invoice),
        "refusal": refusal,
        "replacement": _replacement(invoice),
        **(_ways_to_pay(account, invoice, subscription) | {"form": form} if invoice.is_open else {}),
    }
    return show(request, "pay", context, 409 if refusal else 200)


def open_gateway_page(account: Account, invoice: Invoice, consent: Consent | None) -> str:
    return_url = f"{invoice.pay_url}/result/{{attempt}}"
    return pages.open_page(
        account.customer.id, now=clock.now(), return_url=return_url, invoice_id=invoice.id, consent=consent
    )


@invoice_page
def result(request: HttpRequest, account: Account, invoice: Invoice, attempt_id: UUID) -> HttpResponse:
    onward = (_("Back to the invoice"), invoice.pay_url)
    return results.result(request, account, attempt_id, scope=Q(invoice=invoice), onward=onward)


@invoice_page
def pdf(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    return download(documents.invoice_pdf(invoice))


@invoice_page
def cancel(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    subscription = _self_served(account, invoice) if invoice.is_open else None
    if subscription is None:
        return redirect(invoice.pay_url)
    return leaving.cancel(
        request, account, subscription, home=invoice.pay_url, then=f"{invoice.pay_url}/leaving"
    )


@invoice_page
def explain(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    subscription = holdings.recall(account, invoice)
    if subscription is None or invoice.by_transfer or invoice.status == Invoice.Status.PAID:
        raise Http404
    return leaving.explain(request, account, subscription, home=invoice.pay_url)


@invoice_page
def say_paid(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    def hold(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
        holds.claim_paid(account, invoice, data["note"])

    explanation = _("We will look for your transfer, and will neither write nor close access for a week.")
    return _ask_for_time(
        request, account, invoice, PaidForm(posted(request)), _("We have paid"), explanation, hold
    )


@invoice_page
def promise(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    def hold(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
        holds.promise(account, invoice, data["day"])

    form = PromiseForm(posted(request))
    form.fields["day"].widget.attrs |= {
        "min": str(account.today),
        "max": str(account.today + holds.CUSTOMERS_WORD),
    }
    explanation = _("Name a day within the next seven. Until then we will neither write nor close access.")
    return _ask_for_time(request, account, invoice, form, _("We need a few days"), explanation, hold)


def _ask_for_time(
    request: HttpRequest,
    account: Account,
    invoice: Invoice,
    form: PaidForm | PromiseForm,
    title: str,
    explanation: str,
    hold: Callable[[Account, Invoice, dict[str, Any]], None],
) -> HttpResponse:
    if not (invoice.by_transfer and holds.takes_customers_word(account, invoice)):
        return redirect(invoice.pay_url)
    if form.is_valid():
        try:
            with acting(account) as locked:
                hold(locked, locked.get(Invoice, invoice.id), form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect(invoice.pay_url)
    paragraphs = [explanation, _("This can be done once for an invoice.")]
    return ask(
        request, title, _("Send"), form=form, paragraphs=paragraphs, leave=(_("Back"), invoice.pay_url)
    )


def _self_served(account: Account, invoice: Invoice) -> Subscription | None:
    """The subscription, if whoever holds this link may keep a card for it or cancel it. An invoice paid by
    transfer goes to an accounts department, which may do neither."""
    subscription = holdings.subscription_of(account, invoice)
    return subscription if subscription and subscription.is_live and not subscription.by_transfer else None


def _retry(account: Account, invoice: Invoice) -> str:
    with acting(account) as account:
        attempt = charges.retry(account, account.get(Invoice, invoice.id))
    pages.ask_now(attempt, clock.now())
    return f"{invoice.pay_url}/result/{attempt.id}"


def _facts(invoice: Invoice) -> list[tuple[str, str]]:
    facts = [(_("Payer"), invoice.buyer["name"]), (_("Issued"), show_date(invoice.issue_date))]
    if invoice.is_open:
        facts.append((_("Due"), show_date(invoice.day_zero)))
    if invoice.is_open and invoice.balance != invoice.total:
        facts.append((_("Invoice total"), show_money(invoice.total, invoice.currency)))
        facts.append((_("Already settled"), show_money(invoice.total - invoice.balance, invoice.currency)))
    if invoice.vat:
        facts.append((_("VAT included"), show_money(invoice.vat, invoice.currency)))
    return facts


def _replacement(invoice: Invoice) -> bool:
    later = Invoice.objects.filter(original=invoice.chase_id, pk__gt=invoice.id)
    return invoice.status == Invoice.Status.VOID and later.exists()


def _ways_to_pay(account: Account, invoice: Invoice, subscription: Subscription | None) -> dict[str, Any]:
    card = cards.chargeable(account) if subscription else None
    return {
        "warnings": parts.card_trouble(account, invoice) if orders.attempts_on(account, invoice) else [],
        "outlook": _outlook(account, invoice),
        "under_way": orders.charge_under_way(account, invoice),
        "takes_cards": registry.name_for(invoice.currency) is not None,
        "card": card,
        "next_charge": show_date(wording.next_charge_day(account, subscription)) if subscription else "",
        "bank_details": transfer.bank_details(invoice) if invoice.by_transfer else [],
        "may_cancel": subscription is not None and invoice.is_debt,
        "may_ask_for_time": invoice.by_transfer and holds.takes_customers_word(account, invoice),
    }


def _outlook(account: Account, invoice: Invoice) -> list[str]:
    subscription = holdings.subscription_of(account, invoice)
    if subscription and subscription.status == Status.SUSPENDED:
        since = {"date": show_date(clock.day_of(subscription.status_changed_at))}
        return [
            _("Access has been closed since %(date)s.") % since,
            _("Access returns as soon as we receive the payment."),
        ]
    if subscription and not invoice.is_debt:
        until = {"date": show_date(offers.last_chance(account, subscription, invoice))}
        if subscription.status == Status.TRIALING:
            return [_("Your trial ends on %(date)s") % until + "."]
        return [_("It takes effect once paid. If you do not pay, you owe nothing.")]
    said = [
        _("Thank you for letting us know. We will wait until %(date)s.") % {"date": show_date(hold.until)}
        for hold in cases.holds_on(account, invoice)
        if hold.kind in (Hold.Kind.CLAIMED, Hold.Kind.PROMISED) and hold.until > account.today
    ]
    deadlines = cases.decision_for(account, invoice).deadlines
    if subscription and subscription.grace_ends_on and not deadlines.access_ends:
        deadlines = Deadlines(suspension=subscription.grace_ends_on)
    return [*said, *parts.consequences(deadlines, account.today)]
