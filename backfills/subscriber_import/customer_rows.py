"""Applies what a row says about the customer: details, opening credit and the saved card."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, time

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backfills.subscriber_import import records
from backfills.subscriber_import.columns import title
from backfills.subscriber_import.managers import Managers
from backfills.subscriber_import.subscriber_file import DETAILS, SubscriberRow
from backfills.subscriber_import.summary import Summary
from core import money
from core.phrases import phrase
from customers.batch import Account, Batch
from customers.models import Customer
from invoices.acts import due
from payments import settlement
from payments.bank import late_imports
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Card, Consent, Payment
from payments.models.cards import ANY_RATES
from subscriptions import states

DETAILS_UPDATED = phrase("import.customer_updated", _("An import changed the customer's %(columns)s."))
CONSENT_ADDED = phrase("import.consent_added", _("An import recorded consent to automatic charges."))


@dataclass(frozen=True)
class Attested:
    """Who vouches for what the file cannot show. Empty where nobody does."""

    consent: str = ""  # of cards with no consent date
    usage: str = ""
    one_offs: str = ""


def create(batch: Batch, row: SubscriberRow, managers: Managers) -> Account:
    details = {name: value for name in DETAILS if (value := getattr(row, name))}
    details["kind"] = row.kind or (
        Customer.Kind.COMPANY if len(row.inn or "") == 10 else Customer.Kind.PERSON
    )
    manager_id = managers.user_id(row.manager) if row.manager else None
    account = batch.add_customer(
        Customer(external_id=row.customer_id, currency=row.plan.currency, manager_id=manager_id, **details)
    )
    records.remember(account, manager=row.manager, manager_id=manager_id, **details)
    return account


def update(account: Account, row: SubscriberRow, managers: Managers, summary: Summary) -> bool:
    """Take the details that the file has changed and nobody has changed here. Returns whether there were any."""
    customer, last = account.customer, records.recall(account) or {}
    changed, kept = [], []
    for name in DETAILS:
        said, here = getattr(row, name), getattr(customer, name)
        if not said or said == last.get(name):
            continue
        if here not in (said, last.get(name, "")):
            kept.append(name)
            continue
        if here != said:
            setattr(customer, name, said)
            changed.append(name)
        records.remember(account, **{name: said})
    if "kind" in changed:
        due.look_again(account)
    if row.inn and row.inn == customer.inn and customer.inn_typed_by_customer:
        # The seller's own file vouches for it.
        customer.inn_typed_by_customer = False
        changed.append("inn")
    if row.manager and row.manager != last.get("manager"):
        if customer.manager_id != last.get("manager_id"):
            kept.append("manager")
        else:
            manager_id = managers.user_id(row.manager)
            changed += ["manager"] * (manager_id != customer.manager_id)
            customer.manager_id = manager_id
            records.remember(account, manager=row.manager, manager_id=manager_id)
    if kept:
        summary.warn(
            row.number, (gettext("Kept the %(listed)s set here.") % {"listed": ", ".join(map(title, kept))})
        )
    if changed:
        account.record(DETAILS_UPDATED, columns=", ".join(dict.fromkeys(changed)))
    return bool(changed)


def book_credit(account: Account, row: SubscriberRow, summary: Summary) -> bool:
    """A customer has one opening balance for good, whatever became of it."""
    booked = (records.recall(account) or {}).get("credit")
    if booked and row.credit not in (None, booked):
        summary.warn(
            row.number,
            (
                gettext("credit was booked once, as %(booked)s, and is not changed.")
                % {"booked": money.to_text(booked)}
            ),
        )
    if booked or not row.credit:
        return False
    if alike := late_imports.perhaps_booked_as(account, row.credit):
        days = ", ".join(str(payment.received_on) for payment in alike)
        summary.warn(
            row.number,
            (
                gettext(
                    "credit is not booked: it may be the money booked here on %(days)s. If it is not, "
                    "confirm it by hand."
                )
                % {"days": days}
            ),
        )
        return False
    settlement.book(
        account,
        amount=row.credit,
        source=Payment.Source.OPENING,
        received_on=account.today,
        external_id=str(account.customer.id),
    )
    records.remember(account, credit=row.credit)
    return True


def save_card(account: Account, row: SubscriberRow, attested: Attested, summary: Summary) -> bool:
    """Save the row's card, unless a card was saved, removed or stopped here."""
    if not (row.gateway and row.card_token and states.live_subscriptions(account)):
        return False
    account.batch.once(_load_removed_cards)
    details = SavedCard(
        row.card_token,
        row.gateway_customer or "",
        last4=row.card_last4 or "",
        expiry_year=row.card_expires.year if row.card_expires else None,
        expiry_month=row.card_expires.month if row.card_expires else None,
    )
    card = cards.current(account)
    imported_id = (records.recall(account) or {}).get("card_id")
    if account.rows(Card) and not (card and str(card.id) == imported_id and not card.stopped_by):
        summary.warn(
            row.number, gettext("card_token is not used: the card was removed, replaced or stopped here.")
        )
        return False
    if card:
        held = card.for_gateway()
        if (card.gateway, held.token) == (row.gateway, details.token):
            return _complete_card(account, card, row, attested)
    card = cards.save(account, row.gateway, details, _consent(account, row, attested))
    records.remember(account, card_id=str(card.id))
    return True


def _complete_card(account: Account, card: Card, row: SubscriberRow, attested: Attested) -> bool:
    before = (card.gateway_customer, card.consent_id, card.last4, card.expires_on)
    card.last4 = card.last4 or row.card_last4 or ""
    if row.card_expires:
        # A renewed card keeps its token, so an older file must not take the later date back.
        last_day = row.card_expires.replace(day=monthrange(row.card_expires.year, row.card_expires.month)[1])
        card.expires_on = max(last_day, card.expires_on or last_day)
    card.gateway_customer = row.gateway_customer or card.gateway_customer
    if not card.consent_id:
        consent = _consent(account, row, attested)
    else:
        consent = _widened(account, card, attested) if attested.usage or attested.one_offs else None
    if consent:
        card.consent_id = consent.id
        account.record(CONSENT_ADDED)
    return before != (card.gateway_customer, card.consent_id, card.last4, card.expires_on)


def _consent(account: Account, row: SubscriberRow, attested: Attested) -> Consent | None:
    if row.consent_date:
        given_at = datetime.combine(row.consent_date, time(), timezone.get_default_timezone())
        consent = Consent(source=Consent.Source.IMPORT, given_at=given_at, wording="")
    elif attested.consent:
        consent = Consent(source=Consent.Source.ATTESTED, given_at=account.now, wording=attested.consent)
    else:
        return None
    _cover(consent, attested)
    return account.add(consent)


def _widened(account: Account, card: Card, attested: Attested) -> Consent | None:
    """A consent is never rewritten, so this is a new one. What the customer ticked here is theirs to widen."""
    old = cards.consent_of(account, card)
    if old.source not in (Consent.Source.IMPORT, Consent.Source.ATTESTED):
        return None
    names = ("source", "given_at", "wording", "rates", "covers_one_offs")
    new = Consent(**{name: getattr(old, name) for name in names})
    _cover(new, attested)
    return account.add(new) if new.wording != old.wording else None


def _cover(consent: Consent, attested: Attested) -> None:
    said = [consent.wording]
    if attested.usage and ANY_RATES not in consent.rates:
        consent.rates = [ANY_RATES]
        said.append(f"Usage: {attested.usage}")
    if attested.one_offs and not consent.covers_one_offs:
        consent.covers_one_offs = True
        said.append(f"One-off charges: {attested.one_offs}")
    consent.wording = "\n".join(filter(None, said))


def _load_removed_cards(batch: Batch) -> None:
    batch.load(Card, Q(removed_at__isnull=False))
