"""Letters as the real composers write them, to a made-up customer who is never saved."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext as _

from billing import cancellation, signup
from billing.forecasts import forecast
from billing.letters import COMPOSERS
from core import workdays
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer
from customers.seller import gaps, load_seller_details
from dunning import holds, kinds, policies, seller_gaps
from dunning.models import LONGEST, Policy, PolicyAssignment, PolicyVersion
from invoices import ledger
from invoices.models import FIRST_NUMBER, Invoice
from notifications import mail, wording
from notifications.models import Message, Wording
from notifications.outbox import Letter, Skip, Wait
from notifications.wording import Placeholders
from payments import registry, settlement
from payments.models import Card, Consent, Payment
from subscriptions import catalogue
from subscriptions.models import Collection, Plan

_ALWAYS = ("customer", "seller", "subject")
_INVOICE = (*_ALWAYS, "amount", "invoice", "due_date")
# The letters that the seller can reword.
PLACEHOLDERS = {
    kinds.INVOICE: Placeholders(_INVOICE, required=("amount", "due_date")),
    kinds.UPCOMING: Placeholders(_ALWAYS),
    kinds.OVERDUE: Placeholders(_INVOICE, required=("amount",)),
    kinds.FINAL_WARNING: Placeholders((*_INVOICE, "closing_day"), required=("amount",)),
    kinds.GRACE_EXTENDED: Placeholders(_INVOICE),
    kinds.SUSPENDED: Placeholders((*_ALWAYS, "plan", "closing_day"), required=("closing_day",)),
    kinds.RETENTION_WARNING: Placeholders(_ALWAYS),
    cancellation.CANCELLED_LETTER: Placeholders(_ALWAYS),
    settlement.RECEIPT_LETTER: Placeholders(_ALWAYS),
    kinds.TRIAL_ENDING: Placeholders(_INVOICE),
    kinds.TRIAL_ENDED: Placeholders(_ALWAYS),
    kinds.CARD_EXPIRING: Placeholders(_ALWAYS),
}


@dataclass(frozen=True)
class Sample:
    kind: str
    day: int  # from the first due date
    letter: Letter
    customer: Customer

    def render(self, own: Wording | None) -> tuple[str, str]:
        """The subject and the HTML, in the seller's words if any. Raises `wording.Unusable`."""
        seller = load_seller_details()
        with translation.override(self.customer.language):
            letter = wording.apply(own, self.letter, self.customer, seller) if own else self.letter
            return letter.subject, mail.as_html(letter, self.customer, seller)


def usual_collection(version: PolicyVersion) -> str:
    if version.suspend_day is None:
        return Collection.POSTPAID
    return Collection.CARD if version.charge_days else Collection.TRANSFER


def of_policy(version: PolicyVersion, collection: str, language: str, now: datetime) -> list[Sample]:
    """Every letter that a customer who never pays gets, in order."""
    with forecast.read_only():
        scene = _Scene(version, language, now)
        scene.subscribe(collection)
        scene.play(3 * LONGEST + version.retention_days, until=cancellation.CANCELLED_LETTER)
    due = min(invoice.due_date for invoice in scene.account.rows(Invoice))
    return [replace(one, day=one.day - (due - now.date()).days) for one in scene.samples]


def of_kind(kind: str, language: str, now: datetime) -> Sample:
    """One letter of a kind in `PLACEHOLDERS`, under a calendar that sends them all."""
    version = PolicyVersion(policy=Policy(), number=1, reminder_days=[-3], notice_days=[1, 5], suspend_day=9)
    with forecast.read_only():
        scene = _Scene(version, language, now)
        account = scene.account
        if kind in (kinds.TRIAL_ENDING, kinds.TRIAL_ENDED):
            signup.subscribe(account, scene.plan, collection=Collection.LINK)
        elif kind == kinds.CARD_EXPIRING:
            scene.subscribe(Collection.CARD)
            card = account.rows(Card)[0] if account.rows(Card) else scene.add_card("")
            card.expires_on = account.today + timedelta(days=7)
        else:
            scene.subscribe(Collection.TRANSFER)
        if kind in (kinds.GRACE_EXTENDED, settlement.RECEIPT_LETTER):
            scene.play(LONGEST, until=kinds.FINAL_WARNING)
            invoice = ledger.open_invoices(account)[0]
            if kind == kinds.GRACE_EXTENDED:
                holds.extend_grace(account, invoice, account.today + timedelta(days=21), "")
            else:
                settlement.book(
                    account,
                    amount=invoice.balance,
                    source=Payment.Source.MANUAL,
                    received_on=account.today,
                    invoices=[invoice],
                    reference="1",
                )
        scene.play(LONGEST, until=kind)
    return scene.samples[-1]


class _Scene:
    """A batch of one new customer, with one plan and one policy, that is never flushed."""

    def __init__(self, version: PolicyVersion, language: str, now: datetime) -> None:
        self.start, self.samples = now.date(), list[Sample]()
        with translation.override(language):
            self.plan = Plan(code="sample plan", name=_("Sample plan"), price=150_000, trial_days=14)
            customer = Customer(name=_("Sample Customer"), email="customer@example.com", language=language)
        batch = Batch([], now=workdays.morning_of(now.date(), now), actor=SYSTEM)
        self.account = batch.add_customer(customer)
        batch.assume(gaps, list[str]())
        batch.assume(seller_gaps.transfers_unseen, False)
        batch.assume(catalogue.load_plans, {**catalogue.load_plans(), self.plan.id: self.plan})
        everyone: dict[UUID | str, UUID] = dict.fromkeys(PolicyAssignment.Default.values, version.policy_id)
        batch.assume(policies.load_catalogue, policies.Catalogue({}, {}, everyone).with_draft(version))

    def subscribe(self, collection: str) -> None:
        if collection == Collection.CARD and (gateway := registry.name_for(self.plan.currency)):
            self.add_card(gateway)
        renews_on = self.start + timedelta(days=0 if collection == Collection.POSTPAID else 31)
        signup.subscribe(self.account, self.plan, collection=collection, paid_until=renews_on)

    def add_card(self, gateway: str) -> Card:
        now, consent = self.account.now, Consent()
        return self.account.add(
            Card(gateway=gateway, brand="Mir", last4="0000", consent_id=consent.id, saved_at=now)
        )

    def play(self, days: int, *, until: str) -> None:
        """Run the forecast a day at a time, until a letter of that kind has been written."""
        composers = dict.fromkeys(COMPOSERS, self._compose)
        for _day in range(days):
            forecast.forecast(self.account, 0, composers=composers)
            if until in {sample.kind for sample in self.samples}:
                return
            self.account.batch.now += timedelta(days=1)

    def _compose(self, account: Account, message: Message) -> Letter | Skip | Wait:
        for serial, invoice in enumerate(account.rows(Invoice), FIRST_NUMBER):
            invoice.number = str(serial)
        answer = COMPOSERS[message.kind](account, message)
        if isinstance(answer, Letter):
            # Its real address would lead to an invoice or a portal that does not exist.
            letter = replace(answer, link=answer.link and (answer.link[0], "#"))
            self.samples.append(
                Sample(message.kind, (account.today - self.start).days, letter, account.customer)
            )
        return answer
