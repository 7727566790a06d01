"""The payment page. Its link gets forwarded and read-only API keys see it, so it shows and pays one invoice.

Anything more takes a visit to the portal as the invoice's customer. Only what rests on that visit is checked for
cross-site forgery: the token in the address is nothing that another site could borrow.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any
from uuid import UUID

from django.core.signing import BadSignature
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from core import aftermath, clock
from core.phrases import show_money
from core.refusals import Refusal
from customers import links
from customers.batch import Account
from dunning import cases, charges, debts, holds
from dunning.letters import parts
from invoices import documents, receivables
from invoices.models import Invoice, Receivable
from payments import registry
from payments.attempts import pages
from payments.gateways.base import Method
from payments.methods import cards
from payments.models import Consent
from portal import consents, invoice_facts, visits
from portal.forms import ConsentForm, PaidForm, PromiseForm
from portal.rendering import (
    View,
    acting,
    address,
    ask,
    download,
    page,
    passing_on,
    posted,
    product_link,
    reading,
    return_address,
    show,
    shown_for,
)
from portal.views import entrance, leaving, results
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
    if "key" in request.GET and request.method != "POST":
        return _take_key(request, account, invoice.pay_url)
    subscription = _self_served(account, invoice) if invoice.is_open else None
    grant = visits.grant_for(request, account.customer)
    others = consents.paid_by_card(account, besides=subscription)
    form = None
    # A kept card would pay for the other subscriptions too, and they must not be named to a stranger.
    if subscription and (grant or not (others or _has_working_card(account, invoice))):
        draft = consents.draft(account, [subscription, *others], paying=invoice)
        form = ConsentForm(posted(request), draft, required=False)
        form.recall(results.tried_before(request, account, Q(invoice=invoice)))
    # Trying again is not new spending: the card would be charged for this invoice anyway.
    is_on_card = _is_on_card(account, invoice)
    is_retry = is_on_card and not (subscription and subscription.status == Status.SUSPENDED)
    takes_saved_card = bool(subscription) or invoice.is_top_up or not invoice.by_transfer
    may_use_card = is_retry or bool(grant and (grant.full or is_on_card))
    refusal = ""
    if request.method == "POST" and invoice.is_open:
        try:
            if "retry" in request.POST and takes_saved_card:
                if not may_use_card:
                    return _ask_to_sign_in(request, account, invoice, then=invoice.pay_url)
                charge = _charge_saved_card if is_retry else csrf_protect(_charge_saved_card)
                return charge(request, account, invoice)
            if form is None or form.is_valid():
                consent = form.draft.given(request) if form and form.cleaned_data["consent"] else None
                return redirect(open_gateway_page(request, account, invoice, consent))
        except Refusal as error:
            refusal = str(error)
    context = {
        "invoice": invoice,
        "title": receivables.as_bought(account, invoice, invoice.title),
        "amount": show_money(invoice.balance if invoice.is_open else invoice.total, invoice.currency),
        "lines": invoice_facts.lines(account, invoice),
        "facts": invoice_facts.summary(account, invoice),
        "product_link": product_link(request) if return_address(request) or not invoice.is_open else [],
        "refusal": refusal,
        "portal": address(account.customer.id, "home") if grant else "",
    }
    if grant:
        shown_for(request, account.customer)
    if not invoice.is_open:
        successor = receivables.successor(account, invoice)
        context |= {
            "result": invoice_facts.result(account, invoice, successor),
            "successor": successor,
            "successor_url": successor and passing_on(request, successor.pay_url),
        }
    else:
        card = cards.chargeable(account) if takes_saved_card else None
        if card and may_use_card and (reason := charges.why_not_yet(account, invoice, card)):
            card, context["card_rests"] = None, "" if refusal else reason
        context |= invoice_facts.ways_to_pay(account, invoice, subscription) | {
            "form": form,
            "ways": pages.ways_to_pay(invoice.currency, invoice.balance),
            "has_account": cards.has_account(account),
            "has_card": cards.current(account) is not None and not cards.has_account(account),
            "card_goes_on": is_on_card and bool(subscription and subscription.is_running),
            "method_url": subscription and address(account.customer.id, "method", subscription.id)
            if grant
            else "",
            "card": card if may_use_card else None,
            "sign_in_to_use_card": card is not None and not may_use_card,
            "sign_in_to_keep_card": subscription is not None and form is None,
        }
    return show(request, "pay", context, 409 if refusal else 400 if form and form.errors else 200)


@invoice_page
def pay_all(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    """Where a letter about several invoices leads. With no visit, it is that invoice's payment link."""
    if "key" in request.GET and request.method != "POST":
        return _take_key(request, account, f"{invoice.pay_url}/all")
    owed = debts.owed(account) if visits.grant_for(request, account.customer) else []
    if len(owed) < 2:
        return redirect((owed[0] if owed else invoice).pay_url)
    shown_for(request, account.customer)
    return csrf_protect(_pay_together)(request, account, owed)


def _pay_together(request: HttpRequest, account: Account, owed: list[Invoice]) -> HttpResponse:
    currency, refusal = account.customer.currency, ""
    shown = " ".join(f"{one.number}:{one.balance}" for one in owed)
    if request.method == "POST" and request.POST.get("shown") != shown:
        refusal = _("What you owe has changed. Please check it before paying.")
    elif request.method == "POST":
        try:
            return redirect(open_gateway_page(request, account, owed[0], None, further=owed[1:]))
        except Refusal as error:
            refusal = str(error)
    context = {
        "invoices": owed,
        "amount": show_money(sum(one.balance for one in owed), currency),
        "facts": [
            (
                f"{one.number}: {receivables.as_bought(account, one, one.title)}",
                show_money(one.balance, currency),
            )
            for one in owed
        ],
        "shown": shown,
        "refusal": refusal,
        "takes_cards": registry.name_for(currency) is not None,
        "ways": pages.ways_to_pay(currency, sum(one.balance for one in owed)),
        "portal": address(account.customer.id, "home"),
        "card_url": address(account.customer.id, "card"),
    }
    return show(request, "pay_all", context, 409 if refusal else 200)


def _take_key(request: HttpRequest, account: Account, then: str) -> HttpResponse:
    """A letter's link begins a visit. The key leaves the address bar, so what is copied from there only pays."""
    response, customer = redirect(then), account.customer
    # A key that has expired, or that a mail program cut short, must not stand in the way of paying.
    with suppress(BadSignature):
        grant = links.read_token(request.GET["key"])
        if grant.customer_id == customer.id and not (
            grant.has_expired(account.now) or grant.is_revoked(customer)
        ):
            visits.begin(request, response, customer, grant)
    return response


def open_gateway_page(
    request: HttpRequest,
    account: Account,
    invoice: Invoice,
    consent: Consent | None,
    further: Sequence[Invoice] = (),
) -> str:
    return_url = passing_on(request, f"{invoice.pay_url}/result/{{attempt}}")
    return pages.open_page(
        account.customer.id,
        now=clock.now(),
        return_url=return_url,
        invoice_id=invoice.id,
        further_ids=[one.id for one in further],
        consent=consent,
        by_sbp="sbp" in request.POST,
    )


@invoice_page
def result(request: HttpRequest, account: Account, invoice: Invoice, attempt_id: UUID) -> HttpResponse:
    onward = (_("Back to the invoice"), passing_on(request, invoice.pay_url))
    if invoice.is_top_up and visits.grant_for(request, account.customer):
        onward = (_("See your balance"), address(account.customer.id, "balance"))
    # The payer may have been led back to a link that was made for an invoice which this one replaced.
    scope = Q(invoice=invoice) | Q(invoice__status=Invoice.Status.VOID, request__method=Method.SBP)
    return results.result(request, account, attempt_id, scope=scope, onward=onward)


@invoice_page
def pdf(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    return download(documents.invoice_pdf(invoice))


@invoice_page
def cancel(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    subscription = _self_served(account, invoice) if invoice.is_open else None
    if subscription is None:
        return redirect(invoice.pay_url)
    if not visits.grant_for(request, account.customer):
        return _ask_to_sign_in(request, account, invoice, then=f"{invoice.pay_url}/cancel")
    shown_for(request, account.customer)
    return csrf_protect(leaving.cancel)(request, account, subscription, home=invoice.pay_url)


@invoice_page
def sign_in(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    if request.method == "POST":
        return entrance.send_link(request, account, (_("Back to the invoice"), invoice.pay_url))
    then = invoice.pay_url if invoice.is_open else address(account.customer.id, "home")
    return _ask_to_sign_in(request, account, invoice, then=then)


def _ask_to_sign_in(request: HttpRequest, account: Account, invoice: Invoice, *, then: str) -> HttpResponse:
    return entrance.ask_to_sign_in(
        request,
        account,
        _("A payment link is not enough for this, because anyone may hold it."),
        action=f"{invoice.pay_url}/sign-in",
        then=then,
        leave=(_("Back to the invoice"), invoice.pay_url),
        facts=_whose(invoice),
    )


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
    if not invoice_facts.may_ask_for_time(account, invoice):
        return redirect(invoice.pay_url)
    if form.is_valid():
        try:
            with acting(account) as locked:
                hold(locked, locked.get(Invoice, invoice.id), form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            return redirect(invoice.pay_url)
    paragraphs = [explanation, _("Once the invoice is due, this can be done only once.")]
    if _is_on_card(account, invoice):
        paragraphs.append(_("This does not stop charges to what you have saved for automatic payments."))
    return ask(
        request,
        title,
        _("Send"),
        form=form,
        paragraphs=paragraphs,
        facts=_whose(invoice),
        leave=(_("Back"), invoice.pay_url),
    )


def _self_served(account: Account, invoice: Invoice) -> Subscription | None:
    """The subscription, if this page offers to keep a card for it or to cancel it. An invoice paid by
    transfer goes to an accounts department, which does neither."""
    subscription = receivables.subscription_of(account, invoice)
    return subscription if subscription and subscription.is_live and not subscription.by_transfer else None


def _is_on_card(account: Account, invoice: Invoice) -> bool:
    """Whether the saved card is charged for it unasked. After a subscription's end, that is so of usage alone."""
    owner = receivables.subscription_of(account, invoice)
    if owner and not owner.is_live and invoice.receivable.reason != Receivable.Reason.USAGE:
        return False
    return cases.card_for(account, owner, invoice) is not None


def _has_working_card(account: Account, invoice: Invoice) -> bool:
    """A payment link may keep a card in place of one that has failed, but must not push out a good one."""
    return cards.chargeable(account) is not None and not parts.card_trouble(account, invoice)


def _charge_saved_card(request: HttpRequest, account: Account, invoice: Invoice) -> HttpResponse:
    with acting(account) as account:
        attempt = charges.retry(account, account.get(Invoice, invoice.id))
    with aftermath.contained():
        pages.ask_now(attempt, clock.now())
    return redirect(passing_on(request, f"{invoice.pay_url}/result/{attempt.id}"))


def _whose(invoice: Invoice) -> list[tuple[str, str]]:
    return [(_("Payer"), invoice.buyer["name"]), (capfirst(_("invoice")), invoice.number)]
