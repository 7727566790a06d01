"""Starting a charge on a saved card. Only dunning may import this."""

from customers.batch import Account
from invoices.models import Invoice
from payments.attempts import in_flight, orders
from payments.models import Attempt, Card
from subscriptions.models import Subscription


def start(
    account: Account, invoice: Invoice, subscription: Subscription | None, card: Card, *, scheduled: bool
) -> Attempt:
    """Commit the intent. A gateway worker checks again, just before sending, that it is still wanted."""
    for page in in_flight.open_pages(account, invoice):
        # The customer may have paid there without our hearing of it. The charge waits for the answer.
        page.due_at = account.now
    return orders.add_attempt(
        account,
        invoice,
        gateway=card.gateway,
        kind=Attempt.Kind.SCHEDULED if scheduled else Attempt.Kind.IMMEDIATE,
        state=Attempt.State.QUEUED,
        subscription_id=subscription.id if subscription else None,
        card_id=card.id,
        method=card.kind,
        scheduled_on=account.today if scheduled else None,
        due_at=account.now,
    )
