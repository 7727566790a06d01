from collections.abc import Sequence
from datetime import date
from typing import Any

from django.conf import settings
from django.db import IntegrityError, models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from core.models import append_only, deferred_check, frozen_except
from core.sealed import SealedField
from customers.models import CustomerRow
from invoices.models import Invoice

SBP_LABEL = _("SBP")
_PAYMENT_ADDS_UP = """(
    SELECT amount = unspent + returned
        + (SELECT coalesce(sum(amount), 0) FROM payments_allocation WHERE payment_id = NEW.payment_id)
    AND returned = (SELECT coalesce(sum(amount), 0) FROM payments_outflow WHERE payment_id = NEW.payment_id)
    FROM payments_payment WHERE id = NEW.payment_id
)"""
_INVOICE_ADDS_UP = """(
    SELECT paid = (SELECT sum(amount) FROM payments_allocation WHERE invoice_id = NEW.invoice_id)
    FROM invoices_invoice WHERE id = NEW.invoice_id
)"""


class Payment(CustomerRow):
    """Money received. Whatever is not on an invoice and was not returned is the customer's credit."""

    class Source(models.TextChoices):
        CARD = "card", _("Card")
        MANUAL = "manual", _("Confirmed by hand")
        BANK = "bank", _("Bank statement")
        OPENING = "opening", _("Opening balance")
        RETURNED = "returned", _("Returned by the gateway")
        IMPORTED = "imported", _("Imported history")

    source = models.CharField(_("source"), max_length=10, choices=Source)
    by_sbp = models.BooleanField(
        default=False, help_text="Of a gateway's payment, whose source is always CARD."
    )
    gateway = models.CharField(_("gateway"), max_length=40, blank=True)
    external_id = SealedField(blank=True, help_text="Its id at the gateway or the bank.")
    reference = models.CharField(_("reference"), max_length=300, blank=True)
    invoice = models.ForeignKey(Invoice, models.PROTECT, verbose_name=_("meant for"), null=True, blank=True)
    amount = models.BigIntegerField(_("amount"))
    currency = models.CharField(_("currency"), max_length=3)
    fee = models.BigIntegerField(_("gateway fee"), default=0)
    received_on = models.DateField(_("payment date"))
    date_is_guessed = models.BooleanField(_("the date is a guess"), default=False)
    booked_at = models.DateTimeField(_("booked at"))
    booked_by = models.TextField(_("booked by"))

    unspent = models.BigIntegerField(_("left as credit"))
    returned = models.BigIntegerField(_("refunded or reversed"), default=0)
    reserved = models.BigIntegerField(default=0, help_text="Credit that a refund under way is about to take.")

    class Meta:
        verbose_name = _("payment")
        verbose_name_plural = _("payments")
        indexes = [
            models.Index(fields=["customer"], condition=Q(unspent__gt=0), name="payment_with_credit"),
            models.Index(
                fields=["received_on"],
                condition=Q(source__in=["manual", "imported"]) & ~Q(reference=""),
                name="payment_with_reference",
            ),
        ]
        constraints = [
            models.CheckConstraint(
                condition=Q(amount__gt=0, unspent__gte=0, returned__gte=0)
                & Q(amount__gte=F("unspent") + F("returned")),
                name="payment_parts_within_amount",
            ),
            models.UniqueConstraint(
                fields=["source", "gateway", "external_id"], condition=~Q(external_id=""), name="booked_once"
            ),
        ]
        triggers = frozen_except("unspent", "returned", "reserved")

    def __str__(self) -> str:
        return f"{self.received_on} {self.reference}"

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(unspent__gt=0)

    @classmethod
    def before_insert(cls, rows: Sequence[Any]) -> None:
        """While the encryption key is being changed, `booked_once` cannot see an id under the other key."""
        if len(settings.BILLING_ENCRYPTION_KEYS) == 1:
            return
        new = {(row.source, row.gateway, row.external_id) for row in rows if row.external_id}
        alike = cls.objects.exclude(external_id="").filter(
            source__in={row.source for row in rows},
            gateway__in={row.gateway for row in rows},
            external_id__in={row.external_id for row in rows},
        )
        if new.intersection(alike.values_list("source", "gateway", "external_id")):
            raise IntegrityError('A payment with this id is booked already, which violates "booked_once".')

    @property
    def way(self) -> str:
        """How it was paid, for people."""
        return str(SBP_LABEL if self.by_sbp else self.get_source_display())

    @property
    def left(self) -> int:
        """What we still hold of it, on invoices or as credit."""
        return self.amount - self.returned

    @property
    def spendable(self) -> int:
        return max(self.unspent - self.reserved, 0)


class Allocation(CustomerRow):
    """Money put on an invoice or, if negative, taken off it again."""

    payment = models.ForeignKey(
        Payment, models.PROTECT, verbose_name=_("payment"), related_name="allocations"
    )
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, verbose_name=_("invoice"), related_name="allocations"
    )
    amount = models.BigIntegerField(_("amount"))
    at = models.DateTimeField(_("time"))

    class Meta:
        verbose_name = _("allocation")
        verbose_name_plural = _("allocations")
        triggers = [
            append_only(),
            deferred_check(
                "sums_match",
                f"{_PAYMENT_ADDS_UP} AND {_INVOICE_ADDS_UP}",
                "Allocations do not add up to what the payment and the invoice record",
            ),
        ]


class Outflow(CustomerRow):
    """Part of a payment that we no longer hold."""

    class Kind(models.TextChoices):
        REVERSAL = "reversal", _("Reversal")
        REFUND = "refund", _("Refund")
        CHARGEBACK = "chargeback", _("Lost dispute")

    payment = models.ForeignKey(Payment, models.PROTECT, verbose_name=_("payment"), related_name="outflows")
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    amount = models.BigIntegerField(_("amount"))
    reason = models.TextField(_("reason"))
    at = models.DateTimeField(_("time"))
    booked_by = models.TextField(_("booked by"))

    class Meta:
        verbose_name = _("refund or reversal")
        verbose_name_plural = _("refunds and reversals")
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="outflow_positive")]
        triggers = [
            append_only(),
            deferred_check(
                "sums_match", _PAYMENT_ADDS_UP, "Outflows do not add up to what the payment records"
            ),
        ]
