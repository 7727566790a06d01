"""The portal's home, and what belongs to the customer as a whole: the card, details and documents."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock
from core.phrases import phrase, show_date, show_money, term
from customers.batch import Account
from invoices.models import Invoice
from payments import cards, pages, registry, settlement
from portal import wording
from portal.forms import ConsentForm, DetailsForm
from portal.rendering import acting, ask, download, posted, product_link, show
from portal.views import results
from portal.views.entrance import portal_page
from subscriptions import acts, changes, holdings, terms
from subscriptions.models import Status, Subscription

INVOICES_A_PAGE = 12
DETAILS_CHANGED = phrase(
    "customer.details_changed", gettext_lazy("The customer changed their billing details.")
)


@portal_page
def home(request: HttpRequest, account: Account) -> HttpResponse:
    invoices = Paginator(Invoice.objects.filter(customer=account.customer).order_by("-pk"), INVOICES_A_PAGE)
    shown = invoices.get_page(request.GET.get("page"))
    with_acts = set(acts.served(account.today).filter(customer=account.customer).values_list("pk", flat=True))
    card, credit = cards.current(account), settlement.credit(account)
    subscriptions = holdings.live_subscriptions(account) or account.rows(Subscription)[-1:]
    context = {
        "customer": account.customer,
        "subscriptions": [_summary(account, subscription) for subscription in subscriptions],
        "credit": show_money(credit, account.customer.currency) if credit else "",
        "card": card,
        "card_expires": f"{card.expires_on:%m/%y}" if card and card.expires_on else "",
        "card_trouble": term("decline", card.stopped_by) if card else "",
        "takes_cards": registry.name_for(account.customer.currency) is not None,
        "page": shown,
        "invoices": [
            (
                one,
                show_date(one.issue_date),
                show_money(one.total, one.currency),
                one.by_transfer and one.id in with_acts,
            )
            for one in shown
        ],
        "product_link": product_link(),
    }
    return show(request, "home", context)


def _summary(account: Account, subscription: Subscription) -> dict[str, Any]:
    held, unpaid = terms.current(account, subscription), holdings.open_invoices(account, subscription)
    return {
        "subscription": subscription,
        "plan": held.plan.name,
        "price": wording.price(held),
        "next": wording.what_next(account, subscription),
        "unpaid": [(invoice, show_money(invoice.balance, invoice.currency)) for invoice in unpaid],
        "may_return": subscription.status == Status.SUSPENDED and not unpaid,
        "may_change": subscription.is_live and subscription.status != Status.SUSPENDED,
        "may_undo": changes.waiting(account, subscription) is not None,
    }


def card_page(request: HttpRequest, account: Account) -> HttpResponse:
    """Send a customer who has just agreed to the gateway, to save a card."""
    back = f"{settings.BILLING_URL}/portal/card/{{attempt}}"
    consent = wording.consent(request, account, wording.card_terms(account))
    return redirect(pages.open_page(account.customer.id, now=clock.now(), return_url=back, consent=consent))


@portal_page
def save_card(request: HttpRequest, account: Account) -> HttpResponse:
    form = ConsentForm(posted(request), wording.card_terms(account), required=True)
    if form.is_valid():
        return card_page(request, account)
    paragraphs = [
        _("You will enter the card on the bank's page. It may hold a small sum and release it at once."),
        *wording.charged_at_once(account),
    ]
    title = _("Replace the card") if cards.current(account) else _("Add a card")
    return ask(
        request,
        title,
        _("Go to the bank's page"),
        form=form,
        paragraphs=paragraphs,
        leave=(_("Back"), "/portal/"),
    )


@portal_page
def card_result(request: HttpRequest, account: Account, attempt_id: UUID) -> HttpResponse:
    return results.result(request, account, attempt_id, scope=Q(invoice=None), onward=(_("Back"), "/portal/"))


@portal_page
def remove_card(request: HttpRequest, account: Account) -> HttpResponse:
    if request.method == "POST":
        with acting(account) as account:
            cards.remove(account)
        return redirect("portal:home")
    effect = _(
        "It will never be charged again. Your subscription goes on, and we will send a link for each payment."
    )
    return ask(
        request,
        _("Remove the card?"),
        _("Remove the card"),
        paragraphs=[effect],
        leave=(_("Back"), "/portal/"),
        dangerous=True,
    )


@portal_page
def details(request: HttpRequest, account: Account) -> HttpResponse:
    form = DetailsForm(posted(request), instance=account.customer)
    if form.is_valid():
        with acting(account) as account:
            for name in form.changed_data:
                setattr(account.customer, name, form.cleaned_data[name])
            if "inn" in form.changed_data:
                account.customer.inn_typed_by_customer = bool(account.customer.inn)
            if form.changed_data:
                account.record(DETAILS_CHANGED)
        return redirect("portal:home")
    note = _("Invoices already issued keep the details they have.")
    return ask(
        request, _("Billing details"), _("Save"), form=form, paragraphs=[note], leave=(_("Back"), "/portal/")
    )


@portal_page
def act(request: HttpRequest, account: Account, invoice_id: UUID) -> HttpResponse:
    return download(acts.act_pdf(account.get(Invoice, invoice_id), account.today))
