"""Bank statements and the transfers in them. They are written only under `payments.bank.booking.exclusively`."""

from dataclasses import fields

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.models import Row, append_only, frozen_except
from payments.bank.formats.remarks import Wording
from payments.bank.formats.statement import Transfer
from payments.bank.matching.flags import Flag
from payments.bank.matching.numbers import fold
from payments.models.money import Payment


class BankStatement(Row):
    """One import. A poll that brings nothing new leaves no row."""

    class Source(models.TextChoices):
        FILE = "file", _("Uploaded file")
        API = "api", _("The bank's API")

    source = models.CharField(_("source"), max_length=4, choices=Source)
    file_name = models.TextField(_("file name"), blank=True)
    imported_at = models.DateTimeField(_("imported at"))
    imported_by = models.TextField(_("imported by"))
    first_date = models.DateField(_("first day"), null=True, blank=True)
    last_date = models.DateField(_("last day"), null=True, blank=True)
    incoming = models.PositiveIntegerField(_("incoming transfers"))
    known = models.PositiveIntegerField(_("already known"))
    remarks = models.JSONField(default=list, help_text="Pairs of a wording's name and its values.")

    class Meta:
        verbose_name = _("bank statement")
        verbose_name_plural = _("bank statements")
        triggers = [append_only()]

    def __str__(self) -> str:
        return self.file_name or self.get_source_display()

    @property
    def warnings(self) -> list[str]:
        return [gettext(Wording[name].value) % values for name, values in self.remarks]


class IgnoreRule(models.Model):
    """Keeps transfers out of the review queue. It never overrules a certain match."""

    payer_inn = models.CharField(_("payer's INN"), max_length=12, blank=True)
    payer_account = models.CharField(_("payer's account"), max_length=40, blank=True)
    words = models.CharField(_("words in the purpose"), max_length=210, blank=True)
    created_at = models.DateTimeField(_("created"))
    created_by = models.TextField(_("created by"))

    class Meta:
        verbose_name = _("ignore rule")
        verbose_name_plural = _("ignore rules")
        constraints = [
            models.CheckConstraint(
                condition=~Q(payer_inn="", payer_account="", words=""), name="ignore_rule_has_a_condition"
            ),
            models.UniqueConstraint(fields=["payer_inn", "payer_account", "words"], name="ignore_rule_once"),
        ]

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.payer_inn, self.payer_account, self.words)))

    def covers(self, transfer: "BankTransfer") -> bool:
        return (
            self.payer_inn in ("", transfer.payer_inn)
            and self.payer_account in ("", transfer.payer_account)
            and (not self.words or fold(self.words) in fold(transfer.purpose))
        )


class BankTransfer(Row):
    """An incoming row of a statement, and what became of it."""

    class Outcome(models.TextChoices):
        REVIEW = "review", _("Waiting for review")
        BOOKED = "booked", _("Booked")
        LINKED = "linked", _("Linked to a confirmation")
        IGNORED = "ignored", _("Ignored")

    statement = models.ForeignKey(
        BankStatement, models.PROTECT, verbose_name=_("bank statement"), related_name="transfers"
    )
    key = models.CharField(max_length=64, unique=True)
    twin_key = models.CharField(max_length=64, db_index=True, help_text="The key of its first occurrence.")
    content_key = models.CharField(max_length=64)
    loose_key = models.CharField(max_length=64, db_index=True)

    # As in `payments.bank.formats.statement.Transfer`.
    account = models.TextField(_("credited to account"))
    amount = models.BigIntegerField(_("amount"))
    currency = models.CharField(_("currency"), max_length=3)
    posted_date = models.DateField(_("payment date"))
    document_date = models.DateField(_("date of the payment order"))
    document_number = models.TextField(_("number of the payment order"), blank=True)
    purpose = models.TextField(_("purpose of the payment"), blank=True)
    unbroken_purpose = models.TextField(blank=True)
    payer_name = models.TextField(_("payer"), blank=True)
    payer_inn = models.CharField(_("payer's INN"), max_length=12, blank=True)
    payer_kpp = models.TextField(_("payer's KPP"), blank=True)
    payer_account = models.TextField(_("payer's account"), blank=True)
    payer_bik = models.TextField(_("payer's BIK"), blank=True)
    bank_id = models.TextField(blank=True)
    occurrence = models.PositiveIntegerField()
    flags = ArrayField(models.CharField(max_length=20), default=list, blank=True)
    resembles = models.ForeignKey(
        "self", models.PROTECT, verbose_name=_("may repeat"), null=True, blank=True, related_name="+"
    )

    outcome = models.CharField(_("outcome"), max_length=10, choices=Outcome)
    reason = models.CharField(
        _("reason"), max_length=30, help_text="A key of `payments.bank.labels.REASONS`."
    )
    queued_on = models.DateField(_("waiting since"), null=True, blank=True)
    decided_at = models.DateTimeField(_("decided at"), null=True, blank=True)
    decided_by = models.TextField(_("decided by"), blank=True)
    undone = models.PositiveSmallIntegerField(default=0, help_text="How many times its booking was undone.")
    refused_invoices = ArrayField(models.UUIDField(), default=list, blank=True)
    named_customers = ArrayField(
        models.UUIDField(), default=list, blank=True, help_text="Whose open invoices the purpose names."
    )
    receipt_issued_at = models.DateTimeField(_("54-FZ receipt issued"), null=True, blank=True)

    class Meta:
        verbose_name = _("bank transfer")
        verbose_name_plural = _("bank transfers")
        indexes = [
            models.Index(fields=["payer_inn"], condition=Q(outcome="review"), name="transfer_in_review"),
            models.Index(fields=["posted_date"], name="transfer_posted"),
            models.Index(fields=["bank_id"], condition=~Q(bank_id=""), name="transfer_bank_id"),
            models.Index(
                fields=["posted_date"],
                condition=Q(flags__contains=[Flag.INDIVIDUAL.value], receipt_issued_at=None),
                name="transfer_needs_receipt",
            ),
        ]
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="transfer_positive")]
        triggers = frozen_except(
            "outcome",
            "reason",
            "queued_on",
            "decided_at",
            "decided_by",
            "undone",
            "refused_invoices",
            "receipt_issued_at",
        )

    def __str__(self) -> str:
        return f"{self.posted_date} {self.payer_name}"

    def as_read(self) -> Transfer:
        return Transfer(**{field.name: getattr(self, field.name) for field in fields(Transfer)})

    @property
    def needs_receipt(self) -> bool:
        return (
            Flag.INDIVIDUAL in self.flags
            and self.outcome != self.Outcome.IGNORED
            and not self.receipt_issued_at
        )


class Booking(Row):
    """Says that a payment is this transfer's money, or part of it."""

    transfer = models.ForeignKey(BankTransfer, models.PROTECT, related_name="bookings")
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="bookings")
    undone_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["payment"], condition=Q(undone_at=None), name="payment_has_one_transfer"
            )
        ]
        triggers = frozen_except("undone_at")


class CoveredDays(models.Model):
    """An unbroken run of days, both ends included, for which every credit to an account is known."""

    account = models.CharField(_("account number"), max_length=20)
    first_date = models.DateField(_("first day"))
    last_date = models.DateField(_("last day"))

    class Meta:
        verbose_name = verbose_name_plural = _("days covered by statements")
        constraints = [
            models.CheckConstraint(condition=Q(first_date__lte=F("last_date")), name="covered_days_in_order")
        ]


class BankPoll(models.Model):
    """How the last request for an account's statement went."""

    account = models.CharField(_("account number"), primary_key=True, max_length=20)
    tried_at = models.DateTimeField(_("last asked"))
    error = models.TextField(_("error"), blank=True)
