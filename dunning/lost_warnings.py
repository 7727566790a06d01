"""A warning that no address took is sent again once the customer has an address that may take it."""

from customers.batch import Account
from dunning import cases, kinds
from invoices import receivables
from notifications import addresses, delivery
from notifications.models import Message
from subscriptions import states
from subscriptions.models import Status

_WARNINGS = (kinds.OVERDUE, kinds.FINAL_WARNING)


def send_again(account: Account) -> None:
    """The customer then has the policy's full gap after it, as after any final warning that goes out late."""
    addresses.close_tasks_of_former_contacts(account)
    for subscription in states.live_subscriptions(account):
        if subscription.status != Status.PAST_DUE:
            continue
        overdue = receivables.overdue_invoices(account, subscription)
        threads = [invoice.receivable.thread for invoice in overdue]
        for thread in (*threads, *cases.breach_threads(account, subscription)):
            warnings = [letter for letter in cases.letters(account, thread) if letter.kind in _WARNINGS]
            for latest in warnings[-1:]:
                if latest.status == Message.Status.REJECTED and delivery.has_untried_contact(account, latest):
                    delivery.queue_again(account, latest)
