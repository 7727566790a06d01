"""Finding every stored row that is about one customer."""

from typing import Any

from django.apps import apps
from django.db.models import Model, Q, QuerySet

from customers.models import Customer, StaffTask
from notifications.models import Webhook
from payments.models import Attempt, ImportedCharge, OrderKey, Payment, Receipt, ReceivedCallback
from payments.models.bank import BankTransfer, Booking
from payments.models.followups import Followup


def rows_about(customer: Customer) -> dict[type[Model], QuerySet[Any]]:
    """Models are found by their foreign keys, so a new one that points at a customer is never forgotten."""
    conditions: dict[type[Model], Q] = {Customer: Q(pk=customer.pk)}
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if field.related_model is Customer:
                conditions[model] = conditions.get(model, Q()) | Q(**{field.name: customer.pk})
    attempts = [str(pk) for pk in Attempt.objects.filter(customer=customer).values_list("pk", flat=True)]
    transfers = _transfers(customer)
    # A callback about a refund or a dispute may name only the payment.
    orders = Receipt.objects.filter(customer=customer).values_list("order_key", flat=True)
    in_series = OrderKey.objects.filter(customer=customer).values_list("pk", flat=True)
    names_theirs = Q(hint__key__in={*attempts, *map(str, (*orders, *in_series))})
    by_card = Payment.objects.filter(customer=customer, source=Payment.Source.CARD).exclude(external_id="")
    for charges in (by_card, ImportedCharge.objects.filter(customer=customer)):
        for gateway, payment_id in charges.values_list("gateway", "external_id"):
            names_theirs |= Q(gateway=gateway, hint_payment_id=payment_id)
    conditions[ReceivedCallback] = Q(attempt__in=attempts) | (Q(attempt=None) & names_theirs)
    conditions[Webhook] = Q(event__customer=customer)
    conditions[Booking] = conditions[Followup] = Q(payment__customer=customer)
    conditions[BankTransfer] = Q(pk__in=transfers)
    conditions[StaffTask] |= Q(customer=None, about__in=[*attempts, *transfers])
    return {model: model._default_manager.filter(condition) for model, condition in conditions.items()}


def _transfers(customer: Customer) -> list[str]:
    """Those booked to the customer, and those from their INN that are booked to nobody."""
    booked = Booking.objects.filter(undone_at=None)
    theirs = Q(pk__in=booked.filter(payment__customer=customer).values("transfer"))
    # Anyone can type a company's INN in the portal, which must not make its transfers theirs.
    holders = Customer.objects.filter(inn=customer.inn, inn_typed_by_customer=False)
    if customer.inn and not customer.inn_typed_by_customer and not holders.exclude(pk=customer.pk).exists():
        theirs |= Q(payer_inn=customer.inn) & ~Q(pk__in=booked.values("transfer"))
    return [str(pk) for pk in BankTransfer.objects.filter(theirs).values_list("pk", flat=True)]
