from collections.abc import Iterable
from datetime import date

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import cipher
from core.models import append_only
from customers.models import CustomerRow
from payments.gateways.base import Decline, Method, SavedCard
from subscriptions import tariffs

DECLINE_CHOICES = [
    (Decline.INSUFFICIENT_FUNDS.value, _("there was not enough money on the card")),
    (Decline.LIMIT_EXCEEDED.value, _("the payment is over the card's limit")),
    (Decline.BANK_UNAVAILABLE.value, _("the card's bank did not answer")),
    (Decline.UNEXPLAINED.value, _("the bank declined it without giving a reason")),
    (Decline.CARD_EXPIRED.value, _("the card has expired")),
    (Decline.CARD_INVALID.value, _("the card's details are no longer valid")),
    (Decline.AUTHENTICATION_REQUIRED.value, _("the bank wants the cardholder to confirm the payment")),
    (Decline.PERMISSION_REVOKED.value, _("automatic payments were turned off for this card")),
    (Decline.CARD_REFUSED.value, _("the bank does not allow this card to be charged")),
]
# Where those words do not fit an account.
ACCOUNT_DECLINES = {
    Decline.INSUFFICIENT_FUNDS.value: _("there was not enough money in the account"),
    Decline.LIMIT_EXCEEDED.value: _("the payment is over the account's limit"),
    Decline.BANK_UNAVAILABLE.value: _("the bank did not answer"),
    Decline.CARD_EXPIRED.value: _("the account's link to us has expired"),
    Decline.CARD_INVALID.value: _("the account is closed, or is no longer linked"),
    Decline.AUTHENTICATION_REQUIRED.value: _("the bank wants the account's owner to confirm the payment"),
    Decline.PERMISSION_REVOKED.value: _("automatic payments were turned off for this account"),
    Decline.CARD_REFUSED.value: _("the bank does not allow this account to be charged"),
}
ANY_RATES = "*"
DISPUTED = "disputed"
STOP_CHOICES = [*DECLINE_CHOICES, (DISPUTED, _("a payment was disputed with the bank"))]


class Consent(CustomerRow):
    """Evidence that the customer agreed to automatic charges."""

    class Source(models.TextChoices):
        PAGE = "page", _("Ticked on a page")
        IMPORT = "import", _("Imported with its date")
        ATTESTED = "attested", _("Vouched for at import")
        SANDBOX = "sandbox", _("Sandbox")

    source = models.CharField(_("source"), max_length=10, choices=Source)
    given_at = models.DateTimeField(_("given at"))
    wording = models.TextField(
        _("wording"), help_text=_("What the customer saw, or who vouches for the consent.")
    )
    amount = models.BigIntegerField(_("amount"), null=True, blank=True)
    interval = models.CharField(_("interval"), max_length=40, blank=True)
    ip_address = models.CharField(_("IP address"), max_length=45, blank=True)
    subscription_ids = ArrayField(
        models.UUIDField(), default=list, blank=True, help_text="The subscriptions that its wording names."
    )

    rates = ArrayField(
        models.TextField(),
        default=list,
        blank=True,
        help_text="Those of usage that it names, each a `tariffs.quotation`; or ANY_RATES.",
    )
    covers_one_offs = models.BooleanField(_("covers one-off charges"), default=False)

    class Meta:
        verbose_name = _("consent")
        verbose_name_plural = _("consents")
        triggers = [append_only()]

    @property
    def meters(self) -> list[str]:
        return sorted({one.split()[0] for one in self.rates})

    def covers_usage(self, rates: Iterable[str]) -> bool:
        return ANY_RATES in self.rates or tariffs.are_within(rates, self.rates)


class Card(CustomerRow):
    """The saved way to pay: a card, or an account bound through SBP."""

    kind = models.CharField(
        _("kind"),
        max_length=4,
        choices=[(Method.CARD.value, _("Card")), (Method.SBP.value, _("SBP"))],
        default=Method.CARD.value,
    )
    bank = models.CharField(max_length=100, blank=True, help_text="Of an account, if the gateway names it.")
    gateway = models.CharField(_("gateway"), max_length=40)
    encrypted_token = models.TextField(
        blank=True, editable=False, help_text="Erased when the card is removed."
    )
    gateway_customer = models.CharField(max_length=200, blank=True)
    brand = models.CharField(max_length=40, blank=True)
    last4 = models.CharField(max_length=4, blank=True)
    expires_on = models.DateField(_("valid through"), null=True, blank=True)
    consent = models.ForeignKey(Consent, models.PROTECT, null=True, blank=True, db_index=False)
    saved_at = models.DateTimeField(_("saved at"))
    removed_at = models.DateTimeField(_("removed at"), null=True, blank=True)
    stopped_by = models.CharField(_("charges stopped"), max_length=40, choices=STOP_CHOICES, blank=True)
    retry_at = models.DateTimeField(
        null=True, blank=True, help_text="The gateway forbids a charge before this."
    )

    class Meta:
        verbose_name = _("card")
        verbose_name_plural = _("cards")
        constraints = [
            models.UniqueConstraint(fields=["customer"], condition=Q(removed_at=None), name="one_card")
        ]
        indexes = [
            models.Index(
                fields=["gateway_customer"], condition=~Q(gateway_customer=""), name="card_gateway_customer"
            ),
            models.Index(
                fields=["gateway"],
                condition=Q(removed_at=None, consent__isnull=False, stopped_by=""),
                name="card_chargeable",
            ),
        ]

    def __str__(self) -> str:
        if self.is_account:
            return gettext("account %(bank)s") % {"bank": self.in_bank}
        return self.brand if self.brand and not self.last4 else f"{self.brand} •••• {self.last4}".strip()

    @property
    def is_account(self) -> bool:
        return self.kind == Method.SBP

    @property
    def in_bank(self) -> str:
        """What follows "account" in a sentence, in whatever grammatical case that word is."""
        return gettext("in %(bank)s") % {"bank": self.bank} if self.bank else gettext("linked through SBP")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(removed_at=None)

    @property
    def is_chargeable(self) -> bool:
        return self.consent_id is not None and self.removed_at is None and not self.stopped_by

    def for_gateway(self) -> SavedCard:
        return SavedCard(cipher.decrypt(self.encrypted_token), self.gateway_customer, kind=self.kind)
