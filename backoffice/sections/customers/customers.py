from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.db.models import F, OuterRef, QuerySet, Subquery, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, panels, search, staff_actions
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing, screen_of
from backoffice.sections.customers import answer
from core.phrases import show_money
from customers.models import Customer
from dunning.models import PolicyAssignment
from invoices.models import BALANCE, OWED, Invoice
from payments.methods import cards
from payments.models import Card, Consent, Payment
from payments.models.cards import ANY_RATES
from subscriptions.models import Meter


def _sum_per_customer(rows: QuerySet[Any], what: Any) -> Subquery:
    own = rows.filter(customer=OuterRef("pk")).values("customer")
    return Subquery(own.annotate(sum=Sum(what)).values("sum"))


def _credit(customer: Any) -> str:
    total, given = (
        (customer.money or 0) + customer.given_credit,
        show_money(customer.given_credit, customer.currency),
    )
    note = customer.given_credit and _("%(amount)s of it given") % {"amount": given}
    return display.with_note(amount(total, customer.currency), note) if total else ""


def _own_policy(customer: Customer) -> str:
    assignment = PolicyAssignment.objects.filter(customer=customer, subscription=None).first()
    return display.link(assignment and assignment.policy)


class ParkedFilter(admin.SimpleListFilter):
    title = _("billing errors")
    parameter_name = "parked"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("yes", _("Set aside after an error"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(parked_count__gt=0) if self.value() else queryset


class Customers(Screen):
    model = Customer
    when_empty = _(
        "Customers come from your product through the API, or from an import. You can also add one by hand."
    )
    related = ["manager"]
    columns = [
        "name",
        "external_id",
        "kind",
        "inn",
        "email",
        Column(_("left to pay"), lambda customer: amount(customer.owed, customer.currency)),
        Column(_("credit"), _credit),
        Column(_("manager"), lambda customer: display.person(customer.manager), "manager"),
    ]
    details = [
        "kpp",
        "address",
        Column(_("other billing contacts"), lambda customer: ", ".join(customer.extra_emails)),
        "contract",
        "invoice_lead_days",
        "language",
        "currency",
        Column(_("credit limit"), lambda customer: amount(customer.credit_limit, customer.currency)),
        Column(_("carried to the next invoice"), lambda one: amount(one.carried or None, one.currency)),
        Column(_("key account: ask before suspending"), lambda one: one.ask_before_suspending or None),
        Column(_("policy"), _own_policy),
    ]
    list_filter = ["kind", "manager", ParkedFilter]
    search_fields = ["pk", "=invoices__number"]
    search_help_text = display.SEARCH_HINT

    def opening(self, request: HttpRequest, row: Customer) -> Panel:
        return answer.panel(request, row)

    def controls(self, request: HttpRequest, row: Any, slugs: Sequence[str]) -> list[str]:
        """For the page only: the list has no buttons, so this may make a query."""
        start = [] if row.subscriptions.exists() or row.invoices.exists() else ["subscribe"]
        main = staff_actions.first_button(request, *start, "record-call", "correct-details", target=row)
        return [main, *super().controls(request, row, slugs)]

    def first_steps(self, request: HttpRequest) -> list[str]:
        return [*self.list_buttons(request), *navigation.button_to(request, "import")]

    def extra_buttons(self, request: HttpRequest, row: Customer) -> list[str]:
        return [display.button(reverse("admin:reconciliation", args=[row.pk]), _("Reconciliation statement"))]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        debts = Invoice.objects.filter(OWED)
        sums = {
            "owed": _sum_per_customer(debts, BALANCE),
            "money": _sum_per_customer(
                Payment.objects.filter(unspent__gt=F("reserved")), F("unspent") - F("reserved")
            ),
        }
        rows: QuerySet[Any] = super().get_queryset(request).annotate(**sums)
        return rows


@panel(Customer, 15)
def details(request: HttpRequest, customer: Customer) -> Panel:
    screen = screen_of(Customer)
    return replace(screen.summary(customer, screen.details), title=_("Details"))


@panel(Customer, 1)
def parked(request: HttpRequest, customer: Customer) -> Panel | None:
    if not customer.parked_count:
        return None
    return Panel(
        _("Set aside after an error"),
        note=_("This customer is not billed or chased until a retry succeeds."),
        facts=[(_("failed tries"), customer.parked_count), (_("next try"), customer.next_action_at)],
        text=customer.parked_error,
        buttons=staff_actions.buttons(request, "retry-customer", target=customer),
        alarming=True,
    )


@panel(Customer, 2)
def typed_inn(request: HttpRequest, customer: Customer) -> Panel | None:
    if not customer.inn_typed_by_customer:
        return None
    return Panel(
        _("The customer typed this INN"),
        note=_("Until it is confirmed, a transfer from it that names no invoice waits for review."),
        facts=[(_("INN"), customer.inn)],
        buttons=staff_actions.buttons(request, "confirm-inn", target=customer),
    )


@panel(panels.STATUS, 40)
def all_parked(request: HttpRequest) -> Panel | None:
    title = _("Set aside after an error")
    return listing(
        request, Customer, lambda rows: rows.filter(parked_count__gt=0), title=title, query="parked=yes"
    )


def _covered_usage(consent: Consent) -> object:
    if ANY_RATES in consent.rates:
        return _("Yes")
    names = Meter.objects.filter(code__in=consent.meters).order_by("name").values_list("name", flat=True)
    return ", ".join(names) or _("No")


@panel(Customer, 40)
def card_and_consent(request: HttpRequest, customer: Customer) -> Panel | None:
    card = Card.objects.filter(customer=customer, removed_at=None).select_related("consent").first()
    if card is None:
        return None
    facts: list[tuple[object, object]] = [
        (_("SBP") if card.is_account else _("card"), str(card)),
        (_("gateway"), card.gateway),
        (_("valid through"), card.expires_on),
        (_("charges stopped"), cards.why_declined(card.stopped_by, by_sbp=card.is_account)),
    ]
    if consent := card.consent:
        facts += [
            (_("consent"), consent.get_source_display()),
            (_("given at"), consent.given_at),
            (_("amount"), amount(consent.amount, customer.currency)),
            (_("IP address"), consent.ip_address),
            (_("covers usage"), _covered_usage(consent)),
            (_("covers one-off charges"), display.show(consent.covers_one_offs)),
            (_("wording"), consent.wording),
        ]
    note = "" if consent else _("There is no consent on record, so nothing is charged automatically.")
    title = _("Account and consent") if card.is_account else _("Card and consent")
    return Panel(title, note=note, facts=[fact for fact in facts if fact[1]])


@navigation.page("find/", "find", needs=Ability.VIEW)
def find(request: HttpRequest) -> HttpResponse:
    """The desk's search. Someone is on the phone, so the only match opens at once."""
    typed = request.GET.get("q", "")
    found, _is_complete = search.matches(Customer.objects.all(), Customers.search_fields, typed)
    if len(first := list(found[:2])) == 1:
        return redirect(display.url_of(first[0]))
    return redirect(f"{display.list_url(Customer)}?{urlencode({'q': typed})}")
