"""The kinds of journal entry. Each amount carries its own sign."""

from datetime import date
from typing import NamedTuple
from uuid import UUID

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import money

COUNTED = "counted"
PAST_DUE = "past_due"
# Revenue by days served, with VAT: what acts are to state, and the rest by VAT rate.
ACTED = "acted"
RETAIL = {rate: f"retail_{rate}" for rate in money.STATED_VAT_RATES}
# Money through a gateway: of a customer whose sales have acts, and of any other. Each is a pair, for what came and
# what went back, or a payment and its refund on one day would cancel out.
NAMED_CARD = ("named_card", "named_card_return")
RETAIL_CARD = ("retail_card", "retail_card_return")
FOR_1C = frozenset([ACTED, *RETAIL.values(), *NAMED_CARD, *RETAIL_CARD])


class Basis(models.TextChoices):
    DAILY = "daily", _("By days served")
    MONTHLY = "monthly", _("In equal monthly parts")
    PERIOD_START = "period_start", _("When the period starts")
    PAYMENT_DATE = "payment_date", _("When paid")


class Movement(models.TextChoices):
    NEW = "new", _("New business")
    EXPANSION = "expansion", _("Expansion")
    CONTRACTION = "contraction", _("Contraction")
    CHURN_BY_CHOICE = "churn_by_choice", _("Churn by choice")
    CHURN_BY_NON_PAYMENT = "churn_by_non_payment", _("Churn by non-payment")
    RETURN = "returned", _("Returned")
    PAUSE = "paused", _("Put on pause")
    PAUSE_END = "pause_ended", _("Pause ended")
    GRACE = "past_due_shift", _("To and from past due")


class Document(models.TextChoices):
    INVOICE = "invoices", _("Invoiced")
    VOID = "voided", _("Voided")
    CREDIT_NOTE = "credit_notes", _("Credited")
    WRITE_OFF = "write_offs", _("Write-offs")
    CARRIED = "carried", _("Remainders carried over")
    PAYMENT = "payments", _("Payments received")
    OPENING = "opening_credit", _("Imported balances")
    APPLIED = "applied", _("Money put on invoices")
    REFUND = "refunds", _("Refunded to customers")
    REVERSAL = "reversals", _("Payments reversed")
    CHARGEBACK = "chargebacks", _("Lost in disputes")
    FEE = "fees", _("Gateway fees")
    ACT = "acts", _("Acts and their corrections")


class Posting(NamedTuple):
    kind: str
    day: date
    subject: UUID
    currency: str
    amount: int
    vat: int = 0
