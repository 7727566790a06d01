import secrets
from datetime import date
from typing import Any, ClassVar

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from core.models import append_only, deferred_check, frozen_except
from customers.models import VAT_CHOICES, CustomerRow
from invoices.models.numbers import Numbered, gap_free
from subscriptions.models import Period, Subscription


def _lines_add_up(invoice_id: str) -> Any:
    return deferred_check(
        "lines_add_up",
        f"(SELECT total FROM invoices_invoice WHERE id = {invoice_id}) IS NOT DISTINCT FROM "
        f"(SELECT sum(amount) FROM invoices_invoiceline WHERE invoice_id = {invoice_id})",
        "The lines do not add up to the total",
    )


def new_token() -> str:
    return secrets.token_urlsafe(24)


class Receivable(CustomerRow):
    """One obligation, however many invoices have stated it. At most one of them is open."""

    class Reason(models.TextChoices):
        SIGN_UP = "sign_up"
        TRIAL_END = "trial_end"
        RENEWAL = "renewal"
        ARREARS = "arrears"
        UPGRADE = "upgrade"
        RETURN = "return"  # from a suspension that left no invoice
        USAGE = "usage"
        ONE_OFF = "one_off"
        TOP_UP = "top_up"
        IMPORTED = "imported"

    subscription = models.ForeignKey(
        Subscription, models.PROTECT, null=True, related_name="receivables", db_index=False
    )
    period = models.OneToOneField(Period, models.PROTECT, null=True, related_name="receivable")
    reason = models.CharField(max_length=10, choices=Reason)
    opened_on = models.DateField(help_text="The date of its first invoice.")
    binding_on = models.DateField(null=True, help_text="Empty for an offer, which may go unpaid.")
    day_zero = models.DateField(help_text="The due date, from which dunning counts.")
    overdue_since = models.DateField(null=True, help_text="Set by dunning.")
    settled_on = models.DateField(
        null=True,
        help_text="The date on the money that paid the last of it. A debt paid that same day has none.",
    )
    # Each time that its money is taken back, the chase starts a new round.
    round = models.PositiveSmallIntegerField(default=0)
    reopened_on = models.DateField(null=True)
    thread = models.TextField(help_text="Names the letters and holds of this round.")
    priced_until = models.DateField(
        null=True, help_text="Of an upgrade: the paid days that it took in end here."
    )
    rates = ArrayField(
        models.TextField(),
        default=list,
        help_text="Of the usage that it bills. A consent must cover them.",
    )
    by_card = models.BooleanField(default=False, help_text="Of a one-off: the saved card is to pay it.")
    awaiting_release = models.BooleanField(_("awaiting release"), default=False)

    class Meta:
        indexes = [
            models.Index(
                fields=["customer"], condition=Q(awaiting_release=True), name="receivable_unreleased"
            ),
            models.Index(
                fields=["id"], condition=Q(binding_on=None, settled_on=None), name="receivable_offered"
            ),
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(invoices__status=Invoice.Status.OPEN)


# What is owed, for a query on invoices: the desk, the portal, the API and the reports all mean this.
OWED = Q(status="open", receivable__binding_on__isnull=False)

_SETTLED = F("paid") + F("credited") + F("carried_out") + F("topped_up")
# `Invoice.balance` in SQL, for an invoice that is not void. What was written off is part of `credited`.
BALANCE = F("total") - _SETTLED


class Invoice(Numbered):
    class Status(models.TextChoices):
        OPEN = "open", _("Open")
        PAID = "paid", _("Paid")
        VOID = "void", _("Void")
        WRITTEN_OFF = "written_off", _("Written off")

    comes_with: ClassVar[str] = "receivable"

    receivable = models.ForeignKey(Receivable, models.PROTECT, related_name="invoices")
    token = models.CharField(max_length=40, unique=True, default=new_token)
    title = models.TextField(_("for"))
    currency = models.CharField(_("currency"), max_length=3)
    language = models.CharField(max_length=2)
    seller = models.JSONField()
    buyer = models.JSONField()
    issued_at = models.DateTimeField()
    issue_date = models.DateField(_("issue date"))
    due_date = models.DateField(_("due date"))
    period_start = models.DateField(_("period start"), null=True, blank=True)
    period_end = models.DateField(_("period end"), null=True, blank=True)
    total = models.BigIntegerField(_("total"))
    vat = models.BigIntegerField(_("VAT"))
    carried_in = models.BigIntegerField(
        default=0, help_text="The part of the total left from earlier invoices."
    )
    by_transfer = models.BooleanField(_("payable by bank transfer"))

    status = models.CharField(_("status"), max_length=11, choices=Status, default=Status.OPEN)
    paid = models.BigIntegerField(_("paid"), default=0)
    credited = models.BigIntegerField(_("credited"), default=0)
    written_off = models.BigIntegerField(default=0, help_text="The part of `credited` that was given up on.")
    carried_out = models.BigIntegerField(
        default=0, help_text="Too small to charge; moved to the next invoice."
    )
    topped_up = models.BigIntegerField(
        default=0, help_text="Of a top-up: the money that came for it. That stays the customer's credit."
    )
    closed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = _("invoice")
        verbose_name_plural = _("invoices")
        indexes = [
            models.Index(
                fields=["due_date"],
                include=["receivable", "currency"],
                condition=Q(status="open"),
                name="invoice_open",
            ),
            models.Index(fields=["issue_date"], name="invoice_issue_date"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["receivable"], condition=Q(status="open"), name="one_open_invoice"
            ),
            models.CheckConstraint(
                condition=Q(paid__gte=0, credited__gte=0, carried_out__gte=0),
                name="invoice_parts_not_negative",
            ),
            models.CheckConstraint(
                condition=Q(status="open", total__gt=_SETTLED)
                | Q(status__in=["paid", "written_off"], total=_SETTLED)
                | Q(status="void", total__gte=_SETTLED),
                name="invoice_status_matches_balance",
            ),
        ]
        triggers = [
            *frozen_except(
                "status",
                "paid",
                "credited",
                "written_off",
                "carried_out",
                "topped_up",
                "closed_at",
            ),
            gap_free("invoices_invoice"),
            _lines_add_up("NEW.id"),
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(status=cls.Status.OPEN)

    @property
    def is_open(self) -> bool:
        return self.status == self.Status.OPEN

    @property
    def payable(self) -> int:
        """How much money belongs on this invoice."""
        if self.status == self.Status.VOID:
            return 0
        return self.total - self.credited - self.carried_out - self.topped_up

    @property
    def balance(self) -> int:
        return max(self.payable - self.paid, 0)

    @property
    def is_debt(self) -> bool:
        return self.receivable.binding_on is not None

    @property
    def is_top_up(self) -> bool:
        return self.receivable.reason == Receivable.Reason.TOP_UP

    @property
    def day_zero(self) -> date:
        return self.receivable.day_zero

    @property
    def pay_url(self) -> str:
        return f"{settings.BILLING_URL}/pay/{self.token}"


class InvoiceLine(CustomerRow):
    class Kind(models.TextChoices):
        PERIOD = "period"
        UPGRADE = "upgrade"
        UNUSED_DAYS = "unused_days"
        USAGE = "usage"
        ONE_OFF = "one_off"
        TOP_UP = "top_up"
        # Its VAT and revenue were counted on the invoice it came from.
        CARRIED = "carried"

    invoice = models.ForeignKey(Invoice, models.PROTECT, related_name="lines")
    kind = models.CharField(max_length=12, choices=Kind)
    description = models.TextField(_("description"))
    quantity = models.PositiveIntegerField(_("quantity"), default=1)
    amount = models.BigIntegerField(_("amount"), help_text="For the whole line, VAT included.")
    vat_rate = models.CharField(_("VAT rate"), max_length=4, choices=VAT_CHOICES)
    vat = models.BigIntegerField(_("VAT"))
    service_start = models.DateField(null=True, blank=True)
    service_end = models.DateField(null=True, blank=True)

    class Meta:
        triggers = [append_only(), _lines_add_up("NEW.invoice_id")]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(invoice__status=Invoice.Status.OPEN)


class CreditNote(Numbered):
    """Lowers what an issued invoice asks for."""

    class Kind(models.TextChoices):
        REFUND = "refund", _("Refund")
        CORRECTION = "correction", _("Correction")
        WRITE_OFF = "write_off", _("Write-off")
        GIVEN = "given", _("Credit given by staff")

    invoice = models.ForeignKey(
        Invoice, models.PROTECT, verbose_name=_("invoice"), related_name="credit_notes"
    )
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    issue_date = models.DateField(_("issue date"))
    amount = models.BigIntegerField(_("amount"))
    vat = models.BigIntegerField(_("VAT"))
    reason = models.TextField(_("reason"))

    class Meta:
        verbose_name = _("credit note")
        verbose_name_plural = _("credit notes")
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="credit_note_positive")]
        triggers = [
            append_only(),
            gap_free("invoices_creditnote"),
            deferred_check(
                "notes_add_up",
                "(SELECT credited FROM invoices_invoice WHERE id = NEW.invoice_id) = "
                "(SELECT sum(amount) FROM invoices_creditnote WHERE invoice_id = NEW.invoice_id)",
                "The credit notes do not add up to what the invoice records",
            ),
        ]


class GivenCredit(CustomerRow):
    """A move of the credit that staff gave. It is no money: spent, it lowers an invoice by a credit note.

    These rows add up to `Customer.given_credit`.
    """

    amount = models.BigIntegerField(help_text="Negative when it is spent or withdrawn.")
    invoice = models.ForeignKey(Invoice, models.PROTECT, null=True, related_name="+", db_index=False)
    reason = models.TextField(blank=True)
    at = models.DateTimeField()
    booked_by = models.TextField()

    class Meta:
        triggers = [append_only()]
