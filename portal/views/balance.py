"""The customer's balance, its ledger, and topping it up."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import balance
from core import clock
from core.phrases import show_date, show_money
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from customers.models import Customer
from invoices import ledger
from payments import balance_ledger, registry, settlement
from payments.balance_ledger import Entry
from portal.forms import TopUpForm
from portal.rendering import acting, back_home, posted, show
from portal.views.entrance import any_visit

ENTRIES_A_PAGE = 20


@any_visit
def overview(request: HttpRequest, account: Account) -> HttpResponse:
    """A top-up commits nobody, so a letter's link may ask for one. Paying it with the saved card takes more."""
    customer, currency = account.customer, account.customer.currency
    by_transfer = customer.kind != Customer.Kind.PERSON and not seller.gap(account.batch, by_transfer=True)
    form = TopUpForm(posted(request), currency) if by_transfer or registry.name_for(currency) else None
    if form and form.is_valid():
        try:
            with acting(account) as locked:
                invoice = balance.top_up(locked, form.cleaned_data["amount"])
        except Refusal as refusal:
            form.add_error("amount", str(refusal))
        else:
            return redirect(invoice.pay_url)
    credit, available = settlement.credit(account), balance.available(account)
    facts = [(_("Of that, credit from us, which cannot be paid out"), customer.given_credit)]
    if credit and available != credit:
        facts.append((_("Usage not yet billed"), credit - available))
    unpaid = ledger.open_invoices(account)
    shown = Paginator(balance_ledger.entries(account)[::-1], ENTRIES_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "title": _("Balance"),
        "amount": show_money(credit, currency),
        "facts": [(label, show_money(amount, currency)) for label, amount in facts if amount],
        "form": form,
        "owes": any(settlement.takes_balance(account, one) for one in unpaid),
        "top_ups": [(one, show_money(one.balance, currency)) for one in unpaid if one.is_top_up],
        "page": shown,
        "entries": [
            (_described(one), one.invoice, show_date(clock.day_of(one.at)), _signed(one.amount, currency))
            for one in shown
        ],
        "leave": back_home(account),
    }
    return show(request, "balance", context, 400 if form and form.errors else 200)


def _described(entry: Entry) -> str:
    """The reason that staff give for credit is written for their colleagues."""
    if entry.kind != "credit":
        return entry.description
    return _("Credit from the seller") if entry.amount > 0 else _("Credit withdrawn")


def _signed(amount: int, currency: str) -> str:
    return ("+" if amount > 0 else "") + show_money(amount, currency)
