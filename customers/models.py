from datetime import date
from typing import ClassVar

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.utils.translation import gettext_lazy as _

from core import money, phrases
from core.models import Row, Singleton, append_only
from core.nudges import Queue
from customers import identifiers, search_words

CURRENCY_CHOICES = [(code, code) for code in money.CURRENCIES]
VAT_CHOICES = [(rate, _("No VAT") if rate == "none" else f"{rate}%") for rate in money.VAT_RATES]

USUAL_LEAD_DAYS = 10


# How the address of a customer ends once their personal data is erased.
ERASED_MAILBOX = "@anonymised.invalid"


class Party(models.Model):
    name = models.CharField(_("name"), max_length=300)
    inn = models.CharField(_("INN"), max_length=12, blank=True, validators=[identifiers.validate_inn])
    kpp = models.CharField(_("KPP"), max_length=9, blank=True, validators=[identifiers.validate_kpp])
    address = models.CharField(_("address"), max_length=500, blank=True)
    edo_id = models.CharField(
        _("EDO id"),
        max_length=46,
        blank=True,
        validators=[identifiers.validate_edo_id],
        help_text=_("From the operator of electronic documents. It goes into the name of each UPD file."),
    )

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def details(self) -> dict[str, str]:
        return {"name": self.name, "inn": self.inn, "kpp": self.kpp, "address": self.address}


class Seller(Singleton, Party):
    class TransfersKnownBy(models.TextChoices):
        STATEMENTS = "statements", _("From bank statements")
        BY_HAND = "by_hand", _("Staff confirm them by hand")

    class ActsBy(models.TextChoices):
        MONTH = "month", _("For each calendar month")
        PERIOD = "period", _("For each invoice, when its period is over")

    email = models.EmailField(_("support email"), blank=True, help_text=_("Replies to letters go here."))
    director = models.CharField(_("director"), max_length=200, blank=True)
    accountant = models.CharField(_("chief accountant"), max_length=200, blank=True)
    asks_consent_to_one_offs = models.BooleanField(
        _("charge one-off purchases to saved cards"),
        default=False,
        help_text=_(
            "The consent to save a card then says so. Cards that were saved without it are not charged."
        ),
    )
    logo = models.BinaryField(default=b"", help_text="PNG or JPEG.")
    transfers_known_by = models.CharField(
        _("how transfers become known"), max_length=10, choices=TransfersKnownBy, blank=True
    )

    acts_by = models.CharField(_("acts are issued"), max_length=6, choices=ActsBy, default=ActsBy.MONTH)
    mails_acts = models.BooleanField(_("mail each act to the customer"), default=False)

    class Meta:
        verbose_name = verbose_name_plural = _("seller")


class BankAccount(models.Model):
    """The seller's accounts. The first one is printed on invoices."""

    seller = models.ForeignKey(Seller, models.CASCADE, related_name="bank_accounts")
    number = models.CharField(
        _("account number"), max_length=20, unique=True, validators=[identifiers.validate_account_number]
    )
    bik = models.CharField(_("BIK"), max_length=9, blank=True, validators=[identifiers.validate_bik])
    bank = models.CharField(_("bank"), max_length=200, blank=True)
    corr_account = models.CharField(
        _("correspondent account"),
        max_length=20,
        blank=True,
        validators=[identifiers.validate_account_number],
    )

    class Meta:
        verbose_name = _("bank account")
        verbose_name_plural = _("bank accounts")

    def __str__(self) -> str:
        return self.number

    def clean(self) -> None:
        if len(self.bik) != 9 or not (self.bik + self.number + self.corr_account).isdecimal():
            return
        mismatch = _("This account number does not belong with the BIK. Look for a typo in either.")
        if len(self.number) == 20 and not identifiers.account_fits_bik(self.number, self.bik):
            raise ValidationError({"number": mismatch})
        if len(self.corr_account) == 20 and not identifiers.account_fits_bik(
            self.corr_account, self.bik, correspondent=True
        ):
            raise ValidationError({"corr_account": mismatch})


class Customer(Row, Party):
    class Kind(models.TextChoices):
        PERSON = "person", _("Person")
        COMPANY = "company", _("Company")
        GOVERNMENT = "government", _("Government")

    feeds_queue: ClassVar[Queue | None] = Queue.CUSTOMERS

    external_id = models.CharField(_("id in the product"), max_length=100, unique=True)
    email = models.EmailField(_("email"))
    extra_emails = ArrayField(
        models.EmailField(), verbose_name=_("other billing contacts"), default=list, blank=True, size=10
    )
    inn_typed_by_customer = models.BooleanField(
        default=False,
        editable=False,
        help_text="Anyone can type a company's INN in the portal, so it does not prove whose money a transfer is.",
    )
    kind = models.CharField(_("kind"), max_length=20, choices=Kind, default=Kind.PERSON)
    language = models.CharField(
        _("language"), max_length=2, choices=[("ru", "Русский"), ("en", "English")], default="ru"
    )
    currency = models.CharField(_("currency"), max_length=3, choices=CURRENCY_CHOICES, default="RUB")
    manager = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, verbose_name=_("manager"), null=True, blank=True
    )
    contract = models.CharField(_("contract"), max_length=200, blank=True)
    invoice_lead_days = models.PositiveSmallIntegerField(
        _("days to invoice ahead of renewal"), default=USUAL_LEAD_DAYS
    )
    credit_limit = models.BigIntegerField(_("credit limit"), null=True, blank=True)
    ask_before_suspending = models.BooleanField(_("key account: ask before suspending"), default=False)
    carried = models.BigIntegerField(default=0, editable=False, help_text="Owed on the next invoice.")

    given_credit = models.BigIntegerField(
        default=0, editable=False, help_text="What is left of staff's credit."
    )
    low_balance = models.BigIntegerField(
        null=True, editable=False, help_text="Below this the balance is announced as low, once."
    )
    usage_from = models.DateField(
        null=True,
        editable=False,
        help_text="Periods of usage that were over by this day are billed; if empty, all are.",
    )
    acts_due_on = models.DateField(null=True, editable=False, help_text="See invoices.acts.due.")
    next_action_at = models.DateTimeField(null=True, blank=True, editable=False)
    parked_error = models.TextField(_("error"), blank=True, editable=False)
    parked_count = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = _("customer")
        verbose_name_plural = _("customers")
        indexes = [
            models.Index(
                fields=["next_action_at"], condition=Q(next_action_at__isnull=False), name="customer_due"
            ),
            models.Index(fields=["id"], condition=Q(parked_count__gt=0), name="customer_parked"),
            models.Index(
                fields=["id"],
                condition=Q(invoice_lead_days__gt=USUAL_LEAD_DAYS),
                name="customer_invoiced_early",
            ),
            models.Index(
                fields=["acts_due_on"], condition=Q(acts_due_on__isnull=False), name="customer_acts_due"
            ),
            models.Index(
                fields=["id"], condition=Q(acts_due_on=None) & ~Q(kind="person"), name="customer_new_to_acts"
            ),
            models.Index(fields=["inn"], condition=~Q(inn=""), name="customer_inn"),
            models.Index(Upper("email"), name="customer_email"),
        ]
        triggers = search_words.triggers()

    @property
    def contacts(self) -> list[str]:
        """Every address that gets the letters, the main one first."""
        return [self.email, *self.extra_emails]

    @property
    def is_erased(self) -> bool:
        return self.email.endswith(ERASED_MAILBOX)


class SearchText(models.Model):
    """See `customers.search_words`. It stands apart, since each step of billing rewrites the customer's own row and
    would have to index all this anew."""

    customer = models.OneToOneField(Customer, models.CASCADE, primary_key=True, related_name="+")
    bare_name = models.TextField(db_collation="C")
    text = models.TextField(db_collation="C")

    class Meta:
        indexes = [
            models.Index(fields=["bare_name"], name="search_bare_name"),
            # Every search reads all the entries that are waiting to be filed, so few may wait.
            GinIndex(
                models.Func("text", function="search_grams"), name="search_grams", gin_pending_list_limit=256
            ),
        ]

    def __str__(self) -> str:
        return self.text


class CustomerRow(Row):
    """A row that is written only under its customer's lock."""

    customer = models.ForeignKey(
        Customer, models.PROTECT, verbose_name=_("customer"), related_name="%(class)ss"
    )

    class Meta:
        abstract = True


class EmailChange(CustomerRow):
    """A new main address that the customer asked for. It counts only once it is confirmed from that address."""

    new_email = models.EmailField()
    old_contacts = ArrayField(models.EmailField(), help_text="When it was asked for, the main one first.")
    asked_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True, help_text="Confirmed, replaced or called off.")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(closed_at=None)


class TimelineEntry(CustomerRow):
    insert_order: ClassVar[int] = 2

    at = models.DateTimeField(_("time"))
    kind = models.CharField(max_length=60)
    data = models.JSONField(default=dict)
    actor = models.TextField(_("who"))

    class Meta:
        indexes = [
            models.Index(fields=["customer", "at"], condition=~Q(actor="system"), name="entry_by_a_person")
        ]
        triggers = [append_only()]

    def text(self, currency: str) -> str:
        return phrases.word(self.kind, self.data, currency)


class StaffTask(Row):
    """Something only a person can settle. Raising it again while it is open does nothing."""

    insert_order: ClassVar[int] = 2
    skips_repeats: ClassVar[bool] = True

    customer = models.ForeignKey(
        Customer, models.PROTECT, verbose_name=_("customer"), null=True, blank=True, related_name="tasks"
    )
    kind = models.CharField(max_length=60)
    about = models.CharField(max_length=200, help_text="The id of what it concerns.")
    data = models.JSONField(default=dict)
    blocks_billing = models.BooleanField(_("billing is waiting"), default=False)
    opened_at = models.DateTimeField(_("opened"))
    closed_at = models.DateTimeField(_("closed"), null=True, blank=True)
    closed_by = models.TextField(_("closed by"), blank=True)

    class Meta:
        verbose_name = _("task")
        verbose_name_plural = _("tasks")
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "about"], condition=Q(closed_at=None), name="one_open_task"
            )
        ]

    def __str__(self) -> str:
        return phrases.word(self.kind, self.data, self.customer.currency if self.customer else "RUB")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(closed_at=None)
