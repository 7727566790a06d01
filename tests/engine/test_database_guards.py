"""The database refuses what the rules forbid, even from code that forgets them."""

import tomllib
from pathlib import Path

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection, transaction
from django_fsm import TransitionNotAllowed

from core import clock, guards
from core.ids import new_id
from customers.models import Customer, TimelineEntry
from invoices.models import Accrual, Invoice, InvoiceLine
from payments.models import Allocation, Attempt, Payment
from subscriptions.models import Period, Subscription, Terms
from tests.story import day


@pytest.fixture
def anna(story):
    """One invoice of 1,000: a declined charge, then 400 paid by hand."""
    subscriber = story.subscriber("card", card=["insufficient_funds"])
    story.jump_to("03-01")
    story.tick()
    subscriber.pay(400)
    return subscriber


def copy(model, **changes):
    values = {**model.objects.order_by("pk").values().first(), "id": new_id(), **changes}
    return model.objects.create(**values)


def invoice_numbered(serial):
    Invoice.objects.update(status="void")
    invoice = copy(Invoice, number=str(serial), serial=serial, token="t", paid=0, status="open")
    copy(InvoiceLine, invoice_id=invoice.id)
    return invoice


def charge_a_reissue_too():
    copy(Attempt, state="in_doubt", scheduled_on=None)
    copy(Attempt, state="queued", scheduled_on=None, invoice_id=invoice_numbered(10002).id)


def allocate_more_than_the_payment():
    Invoice.objects.update(paid=50_000)
    copy(Allocation, amount=10_000)


BREACHES = {
    "periods_never_overlap": lambda: copy(Period, start=day("03-31"), end=day("04-30")),
    "one_live_subscription_per_plan": lambda: copy(Subscription),
    "subscription_status_known|subscription_access": lambda: Subscription.objects.update(status="frozen"),
    "one_unresolved_charge": charge_a_reissue_too,
    "one_open_invoice": lambda: copy(Invoice, number="10002", serial=10002, token="t"),
    "Cannot update or delete rows from invoices_accrual": lambda: Accrual.objects.update(amount=0),
    "Cannot update rows from subscriptions_terms": lambda: Terms.objects.update(price=1),
    "one_scheduled_charge_a_day": lambda: copy(Attempt),
    "booked_once": lambda: [copy(Payment, external_id="p1", unspent=40_000) for _ in range(2)],
    "leaves a gap": lambda: invoice_numbered(10003),
    "lines do not add up": lambda: copy(InvoiceLine),
    "Allocations do not add up": allocate_more_than_the_payment,
    "invoice_status_matches_balance": lambda: Invoice.objects.update(paid=100_001),
    "Cannot update rows from invoices_invoice ": lambda: Invoice.objects.update(total=50_000),
    "Cannot update rows from payments_payment": lambda: Payment.objects.update(amount=50_000),
    "Cannot update or delete rows from customers_timelineentry": lambda: TimelineEntry.objects.all().delete(),
}


@pytest.mark.parametrize("refusal", BREACHES)
def test_the_database_refuses(anna, refusal):
    with pytest.raises(DatabaseError, match=refusal), transaction.atomic():
        BREACHES[refusal]()


def test_editing_a_customer_does_not_rewrite_their_invoices(anna):
    Customer.objects.update(name="Renamed")
    assert anna.invoices[0].buyer["name"] == "Customer c1"


def test_the_state_machine_allows_no_shortcut(story):
    subscription = story.subscriber("link").subscription
    with pytest.raises(TransitionNotAllowed):
        subscription.suspend()
    with pytest.raises(AttributeError):
        subscription.status = "cancelled"


def test_a_sandbox_database_refuses_to_run_live(db, settings):
    settings.BILLING_MODE = "live"
    connection.close()
    with pytest.raises(ImproperlyConfigured, match="set up in sandbox mode"):
        clock.now()


def test_the_database_folds_cyrillic_case(db):
    assert guards.check_case_folding(["default"]) == []


def test_foreign_keys_point_down_the_layers():
    config = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    layers = next(c["layers"] for c in config["tool"]["importlinter"]["contracts"] if c["type"] == "layers")
    keys = [
        (model._meta.app_label, field.related_model._meta.app_label)
        for model in apps.get_models()
        for field in model._meta.get_fields()
        if field.is_relation and field.concrete and field.related_model._meta.app_label in layers
    ]
    assert keys
    assert [(owner, target) for owner, target in keys if layers.index(owner) > layers.index(target)] == []
