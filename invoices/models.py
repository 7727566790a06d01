import secrets
from collections.abc import Callable, Sequence
from datetime import date
from operator import attrgetter
from typing import Any, ClassVar
from uuid import UUID

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import connection, models
from django.db.models import F, Q
from django.utils import timezone
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy as _

from core import copy_guard
from core.models import Controls, append_only, deferred_check, frozen_except
from customers.models import VAT_CHOICES, CustomerRow
from subscriptions.cycle import Span
from subscriptions.models import Period, Plan, Subscription, UsagePeriod

# Five digits keep a number from being mistaken for a date or a sum in a payment purpose.
FIRST_NUMBER = 10001
# More numbers than an installation can have used: so many, and so many more for each second of its life.
HEAD_START = 100_000
NUMBERS_A_SECOND = 10


class Counter(models.Model):
    """A row, not a sequence: a transaction that rolls back must give its numbers back."""

    series = models.CharField(primary_key=True, max_length=40)
    first = models.BigIntegerField(help_text="Numbers run without a gap from here.")
    last = models.BigIntegerField()
    origin = models.BigIntegerField(
        db_default=FIRST_NUMBER, help_text="The first number, or the one that the operator last chose."
    )
    skipped_in = models.TextField(
        db_default="", help_text="Where it last skipped ahead. See core.copy_guard."
    )

    @staticmethod
    def take(series: str, count: int) -> range:
        # A restored database answers the API and the admin before anyone has claimed it.
        if copy_guard.is_copy():
            Counter.skip_lost(series, once=True)
        return Counter._advance(series, count)

    @staticmethod
    def skip_lost(series: str, *, once: bool = False) -> None:
        """After a restore, go on above any number that was issued since the backup. Needs a transaction.

        The database cannot know how many there were. Real time is not rolled back with it, so the new run
        starts at a number that grows with time, and a second restore of the same backup lands higher again.
        """
        Counter._advance(series, 0)  # creates the row if need be, and locks it
        counter, here = Counter.objects.get(series=series), copy_guard.here()
        if once and counter.skipped_in == here:
            return
        age = max((timezone.now() - Controls.load().installed_at).total_seconds(), 0)
        unused = counter.origin + HEAD_START + int(age * NUMBERS_A_SECOND)
        if unused > counter.last:
            counter.first, counter.last = unused, unused - 1
        counter.skipped_in = here
        counter.save()

    @staticmethod
    def _advance(series: str, count: int) -> range:
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO invoices_counter AS counter (series, first, last) VALUES (%s, %s, %s) "
                "ON CONFLICT (series) DO UPDATE SET last = counter.last + %s RETURNING last",
                [series, FIRST_NUMBER, FIRST_NUMBER + count - 1, count],
            )
            (last,) = cursor.fetchone()
        return range(last - count + 1, last + 1)


_number_of: Callable[[Any], str] = lazy(attrgetter("number"), str)


class Numbered(CustomerRow):
    """A document that takes the next number of its series when it is written, unless it brings its own."""

    insert_order: ClassVar[int] = 1

    number = models.CharField(_("number"), max_length=50, unique=True)
    serial = models.BigIntegerField(null=True, unique=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.number

    @classmethod
    def before_insert(cls, rows: Sequence[Any]) -> None:
        if waiting := [row for row in rows if not row.number]:
            for row, serial in zip(waiting, Counter.take(cls._meta.db_table, len(waiting)), strict=True):
                row.serial, row.number = serial, str(serial)

    @classmethod
    def skip_lost_numbers(cls) -> None:
        Counter.skip_lost(cls._meta.db_table)

    @property
    def eventual_number(self) -> str:
        """For timeline entries, tasks and events, which are written after the document has its number."""
        return self.number or _number_of(self)


def _gap_free(table: str) -> Any:
    return deferred_check(
        "gap_free",
        f"NEW.serial IS NULL OR EXISTS (SELECT FROM {table} WHERE serial = NEW.serial - 1) "
        f"OR EXISTS (SELECT FROM invoices_counter WHERE series = '{table}' AND first = NEW.serial)",
        "The number leaves a gap",
    )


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
            _gap_free("invoices_invoice"),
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
            _gap_free("invoices_creditnote"),
            deferred_check(
                "notes_add_up",
                "(SELECT credited FROM invoices_invoice WHERE id = NEW.invoice_id) = "
                "(SELECT sum(amount) FROM invoices_creditnote WHERE invoice_id = NEW.invoice_id)",
                "The credit notes do not add up to what the invoice records",
            ),
        ]


class Accrual(CustomerRow):
    """An amount for some days. What was billed for any days, net, is the sum of their accruals.

    None is ever changed: a correction is a row of the opposite sign that points at what it corrects. Those of an
    invoice add up to what it asks for, less its credit notes. An upgrade that is only offered has none yet.
    """

    class Reason(models.TextChoices):
        # The latest charge for a day also says on which terms that day is billed.
        CHARGE = "charge"
        REISSUED = "reissued"  # the same money on another invoice
        UNUSED = "unused"  # days handed in towards an upgrade
        # Carried by a credit note.
        REFUND = "refund"
        UNSERVED = "unserved"  # days after an early end
        WAITED = "waited"  # days before an upgrade was paid for
        WRITE_OFF = "write_off"
        CORRECTION = "correction"
        GIVEN = "given"  # credit from staff was spent on it
        # These cancel the whole of another row.
        VOID = "void"
        MOVED = "moved"  # paid late, it buys other days

    subscription = models.ForeignKey(
        Subscription, models.PROTECT, null=True, related_name="+", db_index=False
    )
    period = models.ForeignKey(Period, models.PROTECT, null=True, related_name="accruals", db_index=False)
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, null=True, related_name="accruals", help_text="Empty if paid for elsewhere."
    )
    credit_note = models.ForeignKey(CreditNote, models.PROTECT, null=True, related_name="+", db_index=False)
    reverses = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    reason = models.CharField(max_length=10, choices=Reason)
    booked_on = models.DateField()
    start = models.DateField()
    end = models.DateField()
    amount = models.BigIntegerField(help_text="VAT included.")
    vat_rate = models.CharField(max_length=4, choices=VAT_CHOICES)
    vat = models.BigIntegerField()
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="+", db_index=False)
    is_add_on = models.BooleanField(default=False)
    usage_period = models.ForeignKey(UsagePeriod, models.PROTECT, null=True, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField(default=1)
    price = models.BigIntegerField(default=0)
    discount_percent = models.PositiveSmallIntegerField(default=0)
    discount_amount = models.BigIntegerField(default=0, help_text="Off a whole period.")
    promo_code = models.CharField(max_length=40, blank=True)
    discounted = models.BigIntegerField(default=0, help_text="What the discount took off `amount`.")

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(start__lt=F("end")), name="accrual_has_days")]
        indexes = [
            models.Index(fields=["promo_code"], condition=~Q(promo_code=""), name="accrual_promo_code")
        ]
        triggers = [append_only()]

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def add_on_id(self) -> UUID | None:
        return self.plan_id if self.is_add_on else None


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
