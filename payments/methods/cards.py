"""A customer has at most one saved card or SBP account, and it is charged only with recorded consent."""

import calendar
from collections.abc import Container
from datetime import date
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import cipher
from core.phrases import phrase, term, terms
from customers.batch import Account, Batch
from invoices.models import Invoice
from notifications.outbox import letter_kind, publish
from payments import registry
from payments.gateways.base import Method, SavedCard
from payments.models import Attempt, Card, CardDeletion, Consent
from payments.models.cards import ACCOUNT_DECLINES, STOP_CHOICES
from subscriptions import states
from subscriptions.models import Collection

DECLINED_LETTER = letter_kind("card_declined", _("new card was declined"))
SAVED = phrase("card.saved", _("Card %(card)s saved."))
REMOVED = phrase("card.removed", _("Card %(card)s removed; consent to automatic charges withdrawn."))
ACCOUNT_SAVED = phrase(
    "account.saved",
    _("An account in %(bank)s is linked through SBP."),
    _("An account is linked through SBP."),
)
ACCOUNT_REMOVED = phrase(
    "account.removed", _("The SBP account is removed; consent to automatic charges withdrawn.")
)
DECLINE_TERMS = terms("decline", STOP_CHOICES)
ACCOUNT_DECLINE_TERMS = terms("account_decline", (dict(STOP_CHOICES) | ACCOUNT_DECLINES).items())


def why_declined(decline: str, *, by_sbp: bool) -> str:
    return term("account_decline" if by_sbp else "decline", decline)


def could_not_charge(card: Card, decline: str) -> str:
    if card.is_account:
        sentence = gettext("We could not charge your account %(bank)s: %(reason)s.")
    else:
        sentence = gettext("We could not charge your card %(card)s: %(reason)s.")
    return sentence % {
        "card": card,
        "bank": card.in_bank,
        "reason": why_declined(decline, by_sbp=card.is_account),
    }


def describe(card: Card) -> dict[str, str]:
    """As the product sees it, in events and in the API."""
    return {"kind": card.kind, "brand": card.brand, "last4": card.last4, "bank": card.bank}


def current(account: Account) -> Card | None:
    return next((card for card in account.rows(Card) if card.removed_at is None), None)


def chargeable(account: Account) -> Card | None:
    card = current(account)
    return card if card and card.is_chargeable else None


def can_take(card: Card, amount: int) -> bool:
    """SBP refuses a large sum however often it is asked."""
    return not card.is_account or amount <= registry.gateway_or_stand_in(card.gateway).sbp.maximum


def smallest_charge(account: Account) -> int:
    """What asks for less is carried to a later invoice."""
    card, currency = chargeable(account), account.customer.currency
    if (name := card.gateway if card else registry.name_for(currency)) is None:
        return 0
    gateway = registry.gateway_or_stand_in(name)
    return max(gateway.minimum(currency), gateway.sbp.minimum if card and card.is_account else 0)


def has_account(account: Account) -> bool:
    """Whether what is saved is no card, but an account bound through SBP."""
    return bool((card := current(account)) and card.is_account)


def consent_of(account: Account, card: Card) -> Consent:
    assert card.consent_id
    account.batch.once(_load_consents)
    return account.get(Consent, card.consent_id)


def _load_consents(batch: Batch) -> None:
    held = (card for account in batch.accounts.values() for card in account.rows(Card))
    batch.load_ids(Consent, [card.consent_id for card in held])


def was_saved_for(account: Account, card: Card, invoice: Invoice) -> bool:
    """Whether the customer saved it after this invoice was issued. An imported card never was."""
    if card.saved_at <= invoice.issued_at or card.consent_id is None:
        return False
    return account.get(Consent, card.consent_id).source not in (
        Consent.Source.IMPORT,
        Consent.Source.ATTESTED,
    )


def save(account: Account, gateway: str, details: SavedCard, consent: Consent | None) -> Card:
    """Replace the saved card. `consent` must already be in the account; without it the card is never charged."""
    if old := current(account):
        _forget(account, old)
    card = account.add(
        Card(
            gateway=gateway,
            encrypted_token=cipher.encrypt(details.token),
            gateway_customer=details.gateway_customer,
            kind=details.kind,
            bank=details.bank[:100],
            brand=details.brand[:40],
            last4=details.last4,
            expires_on=_last_valid_day(details),
            consent_id=consent.id if consent else None,
            saved_at=account.now,
        )
    )
    if card.is_account:
        account.record(ACCOUNT_SAVED, **({"bank": card.bank} if card.bank else {}))
    else:
        account.record(SAVED, card=str(card))
    publish(account, SAVED, describe(card))
    if consent:
        use_for(account, consent.subscription_ids)
    return card


def update_face(card: Card, shown: SavedCard) -> None:
    """An imported card may have come as a bare token, and a bank may reissue a card under the same one."""
    if card.removed_at is None:
        card.brand, card.last4 = shown.brand[:40] or card.brand, shown.last4[-4:] or card.last4
        card.expires_on = _last_valid_day(shown) or card.expires_on
        if shown.kind == Method.SBP:
            card.kind, card.bank = shown.kind, shown.bank[:100] or card.bank


def use_for(account: Account, subscription_ids: Container[UUID | None]) -> None:
    """Those of these subscriptions that are paid by link become paid by card. Their open invoices stay."""
    for subscription in states.live_subscriptions(account):
        if subscription.id in subscription_ids and subscription.collection == Collection.LINK:
            states.set_collection(account, subscription, Collection.CARD)


def remove(account: Account) -> None:
    """Withdraw consent. It works in every status, and a charge that has not left yet will not."""
    # A page opened earlier may still report a card, however late; it must not be kept.
    account.batch.load(Attempt, Q(consent__isnull=False) & ~Q(state=Attempt.State.SUCCEEDED))
    for attempt in account.rows(Attempt):
        if attempt.state != Attempt.State.SUCCEEDED or attempt.is_binding:
            attempt.consent_id = None
    if card := current(account):
        _forget(account, card)
        if card.is_account:
            account.record(ACCOUNT_REMOVED)
        else:
            account.record(REMOVED, card=str(card))
        publish(account, REMOVED, describe(card))


def discard(account: Account, gateway: str, details: SavedCard) -> None:
    """For a card that the gateway has saved and we must not keep."""
    _delete_at_gateway(account, gateway, cipher.encrypt(details.token), details)


def _delete_at_gateway(account: Account, gateway: str, encrypted_token: str, card: Card | SavedCard) -> None:
    # With no customer at the gateway, the card is attached to nothing there.
    if card.gateway_customer and registry.gateway_or_stand_in(gateway).forgets_cards:
        account.add(
            CardDeletion(
                gateway=gateway,
                encrypted_token=encrypted_token,
                gateway_customer=card.gateway_customer,
                last4=card.last4,
                due_at=account.now,
            )
        )


def _forget(account: Account, card: Card) -> None:
    _delete_at_gateway(account, card.gateway, card.encrypted_token, card)
    card.removed_at, card.encrypted_token = account.now, ""


def _last_valid_day(details: SavedCard) -> date | None:
    year, month = details.expiry_year, details.expiry_month
    return date(year, month, calendar.monthrange(year, month)[1]) if year and month and month <= 12 else None
