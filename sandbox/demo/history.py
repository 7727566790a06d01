"""The tick of a day long past: the real engine's work, except that letters are recorded and not sent."""

from dataclasses import replace

from django.utils import translation

from billing.engine import agenda, tick
from billing.letters import COMPOSERS
from core import clock
from customers import locking
from customers.batch import Account
from customers.models import Customer
from customers.seller import load_seller_details
from notifications import delivery, mail
from notifications.models import Message
from notifications.outbox import Letter
from payments.attempts import dispatch
from reports import act_issuing


def catch_up() -> None:
    """In the order of `tick.run`: money, then customers, then letters, then acts."""
    while _call_gateways() or _step_customers() or _record_letters() or act_issuing.issue_due(clock.now()):
        pass


def _call_gateways() -> bool:
    return agenda.is_due(agenda.read().gateways) and bool(dispatch.work_on_gateways())


def _step_customers() -> bool:
    return Customer.objects.filter(next_action_at__lte=clock.now()).exists() and bool(
        tick.work_on_customers()
    )


def _record_letters() -> bool:
    now = clock.now()
    due = dict(Message.objects.filter(due_at__lte=now).order_by("pk").values_list("id", "customer_id"))
    if due:
        with locking.locked_batch(due.values(), now=now, wake=False) as batch:
            batch.load_ids(Message, due)
            for message_id, customer_id in due.items():
                account = batch.accounts[customer_id]
                _record(account, account.get(Message, message_id))
    return bool(due)


def _record(account: Account, message: Message) -> None:
    if message.sent_with:
        return
    answer = delivery.compose(account, message, COMPOSERS[message.kind])
    delivery.record(account, message, answer)
    if isinstance(answer, Letter):
        seller = account.batch.shared(load_seller_details)
        with translation.override(account.customer.language):
            email = mail.build(replace(answer, attachments=()), message, account.customer, seller)
        delivery.keep_copy(message, email)
    if message.thread or (isinstance(answer, Letter) and answer.carries):
        # The chase may be waiting for this letter.
        account.customer.next_action_at = account.now
