"""Steps that stories about refunds and disputes share. Amounts are roubles."""

from datetime import timedelta

from core import clock, money
from invoices.models import CreditNote
from monitoring import watchdog
from payments.disputes import handling
from payments.models import Dispute, Payment, Refund
from payments.refunds import requests
from tests.story import day, roubles


def payments_of(subscriber):
    return list(Payment.objects.filter(customer=subscriber.id).order_by("pk"))


def refund(subscriber, amount, *, payment=None, reference=None, **options):
    """To the card, or with a `reference` by transfer. By default of the latest payment."""
    payment = payment or payments_of(subscriber)[-1]
    with subscriber.acting("staff:anna") as account:
        payment = account.get(Payment, payment.id)
        if reference is None:
            made = requests.to_card(account, payment, amount=roubles(amount), **options)
        else:
            made = requests.by_transfer(
                account, payment, amount=roubles(amount), reference=reference, **options
            )
    return Refund.objects.get(pk=made.pk)


def refunds_of(subscriber):
    """Like ["300.00 gateway succeeded"]."""
    made = Refund.objects.filter(customer=subscriber.id).order_by("pk")
    return [f"{money.to_text(each.amount)} {each.method} {each.state}" for each in made]


def credit_notes(subscriber):
    notes = CreditNote.objects.filter(customer=subscriber.id).order_by("pk")
    return [money.to_text(note.amount) for note in notes]


def enter_dispute(subscriber, respond_by, *, amount=None, payment=None):
    payment = payment or payments_of(subscriber)[-1]
    with subscriber.acting("staff:anna") as account:
        return handling.enter(
            account,
            account.get(Payment, payment.id),
            amount=roubles(amount) if amount else payment.amount,
            respond_by=day(respond_by),
            reason="Not recognised",
            reference="CB-77",
        )


def on_dispute(subscriber, step, *args):
    with subscriber.acting("staff:anna") as account:
        step(account, account.get(Dispute, dispute_of(subscriber).id), *args)


def dispute_of(subscriber):
    return Dispute.objects.get(customer=subscriber.id)


def failing():
    now = clock.now()
    return [finding.name for finding in watchdog.findings(now) + watchdog.audit_findings(now)]


def add_refund_and_dispute(story):
    payer = story.subscriber("card", card=["ok"], paid_until=str(clock.now().date()))
    story.tick()
    refund(payer, 100)
    enter_dispute(payer, str(clock.now().date() + timedelta(days=10)))
    story.tick()
    return payer
