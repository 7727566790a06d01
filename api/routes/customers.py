from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from ninja import Query, Router
from pydantic import Field

from api import lookups, replies
from api.base import NO_BODY, Input
from api.errors import ApiError, Invalid
from api.fields import Currency, CustomerId, Line, Seats, WebAddress, one_of
from api.paging import Page, Paging, read_page
from api.routes.subscriptions import Extras
from billing import access
from core import clock, money
from customers import identifiers, links, locking, models
from customers.batch import SYSTEM, Account, Batch
from customers.edits import EDITED
from invoices.acts import due
from invoices.models import Invoice
from payments import settlement
from payments.methods import cards
from payments.models import Payment
from portal import links as portal_links
from subscriptions import opening, promo_codes
from subscriptions.models import Subscription
from subscriptions.rating import Rate

router = Router(tags=["Customers"])


class CustomerChanges(Input):
    id: CustomerId | None = Field(None, description="Cannot change.")
    name: Line | None = None
    email: Line | None = None
    extra_emails: list[Line] | None = Field(None, max_length=10, description="They get the letters too.")
    kind: Annotated[models.Customer.Kind, one_of(models.Customer.Kind.values)] | None = None
    language: Annotated[Line, one_of(["ru", "en"])] | None = None
    currency: Currency | None = None
    inn: Line | None = None
    kpp: Line | None = None
    address: Line | None = None
    contract: Line | None = Field(None, description="Printed on invoices.")
    edo_id: Line | None = Field(None, description="Its id at an operator of electronic documents.")


class NewCustomer(CustomerChanges):
    id: CustomerId = Field(description="The product's own id for the customer.")
    name: Line
    email: Line


class Checkout(Extras):
    plan: Line
    quantity: Seats | None = None
    return_url: WebAddress | None = Field(None, description="Where the customer goes back to afterwards.")


class Card(replies.Reply):
    kind: str = Field(description="card, or sbp for a bank account")
    bank: str = Field(description="Of an account, if the gateway names it.")
    brand: str
    last4: str
    expires_on: date | None
    chargeable: bool


class Customer(replies.Reply):
    id: str
    name: str
    email: str
    extra_emails: list[str]
    kind: str
    language: str
    currency: str
    inn: str
    kpp: str
    address: str
    contract: str
    edo_id: str
    credit: str
    card: Card | None


_DETAILS = tuple(name for name in CustomerChanges.model_fields if name != "id")


@router.post("/customers", response={201: Customer})
def create_customer(request: HttpRequest, body: NewCustomer) -> dict[str, Any]:
    _check_id(body.id)
    customer = models.Customer(external_id=body.id, **body.model_dump(exclude={"id"}, exclude_none=True))
    _check(customer, _DETAILS)
    try:
        customer.save(force_insert=True)
    except IntegrityError:
        raise ApiError(409, "customer_exists", str(_("A customer with this id already exists."))) from None
    return _describe_all([customer])[0]


@router.get("/customers", response=Page[Customer])
def list_customers(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    customers, cursor = read_page(models.Customer.objects.all(), paging)
    return {"items": _describe_all(customers), "next": cursor}


@router.get("/customers/{path:id}/access", response=replies.Entitlement)
def get_access(request: HttpRequest, id: str) -> dict[str, Any]:
    """Over several subscriptions: the best access and its plan, all accessible features, the oldest debt.
    One of a subscription in grace or suspended comes first."""
    if entitlement := access.entitlement(id):
        return asdict(entitlement)
    raise lookups.missing(models.Customer)


@router.post("/customers/{path:id}/portal", response=replies.Link)
def link_to_portal(request: HttpRequest, id: str, body: Input = NO_BODY) -> dict[str, Any]:
    """A short-lived link that lets its holder manage this customer's billing."""
    now = clock.now()
    return {"url": links.portal_url(lookups.customer(id).id, now), "expires_at": now + links.SHORT_LIVED}


@router.post("/customers/{path:id}/checkout", response=replies.Link)
def link_to_checkout(request: HttpRequest, id: str, body: Checkout) -> dict[str, Any]:
    """A link to the page where the customer subscribes. Nothing is created until they confirm there."""
    customer, plan, now = lookups.customer(id), lookups.plan(body.plan), clock.now()
    quantity, add_ons, code = body.quantity or 1, body.find_add_ons(), body.promo_code or ""
    if plan.is_add_on:
        raise opening.BadTerms(_("“%(plan)s” is an add-on. Add it to a subscription.") % {"plan": plan.name})
    opening.with_add_ons(Rate(plan, quantity, plan.price), add_ons)
    account = locking.snapshot(customer.id, now=now)
    opening.check_currency(account, plan)
    if code:
        # Checkout keeps the code of a sign-up or trial that is not paid for.
        for unpaid in filter(promo_codes.has_not_begun, account.rows(Subscription)):
            promo_codes.give_back(account, unpaid)
        code = promo_codes.find(account, code, plan).code
    url = portal_links.checkout_url(
        customer.id, plan, quantity, now, add_ons=add_ons, promo_code=code, return_url=body.return_url or ""
    )
    return {"url": url, "expires_at": now + portal_links.CHECKOUT_LIFETIME}


@router.delete("/customers/{path:id}/card", response=Customer)
def remove_card(request: HttpRequest, id: str) -> dict[str, Any]:
    """Withdraws consent to automatic charges. With no card saved, nothing changes."""
    with lookups.acting(request, lookups.customer(id).id) as account:
        cards.remove(account)
    return _describe(account)


# These two come last, since their pattern also matches every address above.
@router.get("/customers/{path:id}", response=Customer)
def get_customer(request: HttpRequest, id: str) -> dict[str, Any]:
    return _describe_all([lookups.customer(id)])[0]


@router.patch("/customers/{path:id}", response=Customer)
def change_customer(request: HttpRequest, id: str, body: CustomerChanges) -> dict[str, Any]:
    """Changes only the fields given; null clears one. Invoices already issued keep the details they have."""
    if body.id not in (None, id):
        raise Invalid({"id": str(_("A customer's id cannot change."))})
    given = {
        name: value or ([] if name == "extra_emails" else "")
        for name, value in body.model_dump(exclude={"id"}, exclude_unset=True).items()
    }
    with lookups.acting(request, lookups.customer(id).id) as account:
        changed = [name for name, value in given.items() if value != getattr(account.customer, name)]
        for name in changed:
            setattr(account.customer, name, given[name])
        _check(account.customer, changed)
        # A program that sends back the whole customer to change one field vouches for nothing else.
        if "inn" in changed or ("inn" in given and not changed):
            account.customer.inn_typed_by_customer = False
        if "currency" in changed and (
            account.customer.credit_limit
            or account.customer.given_credit
            or any(account.find(kind) for kind in (Subscription, Invoice, Payment))
        ):
            message = _(
                "The currency is fixed by a subscription, an invoice, a payment, credit or a credit limit."
            )
            raise ApiError(409, "currency_in_use", str(message))
        if changed:
            due.look_again(account)
            account.record(EDITED, fields=", ".join(changed))
    return _describe(account)


def _check_id(external_id: str) -> None:
    try:
        identifiers.validate_customer_id(external_id)
    except ValidationError as error:
        raise Invalid({"id": error.messages[0]}) from None


def _check(customer: models.Customer, names: Iterable[str]) -> None:
    customer.clean_fields(exclude={field.name for field in customer._meta.fields} - set(names))


def _describe_all(customers: list[models.Customer]) -> list[dict[str, Any]]:
    return [_describe(one) for one in Batch(customers, now=clock.now(), actor=SYSTEM).accounts.values()]


def _describe(account: Account) -> dict[str, Any]:
    card = cards.current(account)
    return {
        "id": account.customer.external_id,
        **{name: getattr(account.customer, name) for name in _DETAILS},
        "credit": money.to_text(settlement.credit(account)),
        "card": card
        and {
            **cards.describe(card),
            "expires_on": card.expires_on,
            "chargeable": card.is_chargeable,
        },
    }
