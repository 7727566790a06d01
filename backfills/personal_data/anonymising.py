"""Erasing who a customer was, while amounts, dates and numbers stay in the books."""

import json
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db import transaction
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from api.models import StoredAnswer
from backfills.personal_data.personal_fields import ANONYMISED_ID, DELETED, ERASED, GONE
from backfills.personal_data.stored_rows import rows_about
from backfills.progress import Track, silently
from billing import balance
from core import cipher
from core.leases import unleased
from core.models import unfrozen
from core.phrases import phrase, show_date
from core.refusals import Refusal
from customers import locking
from customers.batch import Account
from customers.models import Customer, Seller
from invoices import ledger
from invoices.acts import drafting
from invoices.acts.drafts import Dating
from notifications import delivery
from notifications.models import Endpoint, Event, Message, Webhook
from payments.bank.booking import exclusively
from payments.methods import cards
from payments.models import Attempt, Dispute, Receipt, Refund
from payments.models.bank import BankTransfer, IgnoreRule
from payments.models.receipts import UNFINISHED
from subscriptions import metering, states

ANONYMISED = phrase("customer.anonymised", _("Personal data erased."))

Rows = dict[type[Model], QuerySet[Any]]


class StillInUse(Refusal):
    code = "customer_in_use"


def is_anonymised(customer: Customer) -> bool:
    return customer.external_id == f"{ANONYMISED_ID}{customer.id.hex}"


def anonymise(customer_id: UUID, *, now: datetime, actor: str, track: Track = silently) -> dict[str, int]:
    """All or nothing, and for good. Returns how many rows of each model were rewritten or deleted."""
    with transaction.atomic(), exclusively():
        with locking.locked(customer_id, now=now, actor=actor, wake=False) as account:
            customer = account.customer
            _check_finished(account, rows_about(customer))
            for letter in account.batch.load(
                Message, Q(status=Message.Status.QUEUED) | Q(due_at__isnull=False)
            ):
                delivery.call_off(account, letter)
            cards.remove(account)
            # Nobody is left to spend it, or to be told that it runs low.
            customer.low_balance = None
            if customer.given_credit:
                balance.withdraw_credit(account, customer.given_credit, GONE)
            if not is_anonymised(customer):
                account.record(ANONYMISED)
        # The customer's lock is held until the outer transaction ends.
        found = rows_about(customer)
        _forget_elsewhere(customer, found)
        if apps.is_installed("sandbox"):
            pages = apps.get_model("sandbox.testpage")
            found[pages] = pages.objects.filter(order_key__in=found[Attempt].values("pk"))
        counts = {model._meta.label_lower: _erase(rows) for model, rows in track([*found.items()], "Erasing")}
    return {label: count for label, count in counts.items() if count}


def _check_finished(account: Account, found: Rows) -> None:
    if states.live_subscriptions(account):
        raise StillInUse(_("The customer has a live subscription. Cancel it first."))
    if ledger.open_invoices(account):
        raise StillInUse(_("The customer has an open invoice. It must be paid, voided or written off first."))
    if metering.unbilled(account):
        raise StillInUse(_("The customer has usage that is about to be invoiced. Settle that invoice first."))
    if found[BankTransfer].filter(outcome=BankTransfer.Outcome.REVIEW).exists():
        raise StillInUse(_("A transfer from this customer is waiting for review. Settle it first."))
    if found[Dispute].filter(state=Dispute.State.OPEN).exists():
        raise StillInUse(
            _("The customer has an open dispute, and this data is the evidence. Close it first.")
        )
    # The product could not tell whose data to delete from an event that no longer names the customer.
    untold = found[Webhook].filter(status=Webhook.Status.QUEUED).exists() or (
        Endpoint.objects.exists() and found[Event].filter(position=None).exists()
    )
    being_sent = found[Message].exclude(unleased()).exists()
    at_gateway = any(found[model].filter(due_at__isnull=False).exists() for model in (Attempt, Refund))
    if (
        found[Receipt]
        .filter(Q(state__in=[*UNFINISHED, Receipt.State.FAILED]) | Q(offset_at__isnull=False))
        .exists()
    ):
        raise StillInUse(
            _("A fiscal receipt is still to be issued for this customer, and needs their email.")
        )
    if (act_day := _next_act_day(account)) < date.max:
        message = _("An act is still to be issued for this customer on %(date)s, and needs their details.")
        raise StillInUse(message % {"date": show_date(act_day)})
    if untold or being_sent or at_gateway:
        raise StillInUse(
            _("A payment, a letter or a webhook of this customer is under way. Try again later.")
        )


def _next_act_day(account: Account) -> date:
    customer, by_month = account.customer, Seller.load().acts_by == Seller.ActsBy.MONTH
    dating = Dating(account.today, date.min)
    due, next_day = drafting.Sales([customer.id]).drafts(customer, dating, by_month=by_month)
    return account.today if due else next_day


def _erase(rows: QuerySet[Any]) -> int:
    model = rows.model
    if model._meta.label_lower in DELETED:
        return rows.delete()[0]
    if not (rules := ERASED.get(model._meta.label_lower)):
        return 0
    rewritten = list(rows)
    for row in rewritten:
        for name, new in rules.items():
            setattr(row, name, new(row) if callable(new) else new)
    with unfrozen(model):
        model._default_manager.bulk_update(rewritten, list(rules), batch_size=200)
    return len(rewritten)


def _forget_elsewhere(customer: Customer, found: Rows) -> None:
    """Rows that name the customer without pointing at them."""
    if not Customer.objects.filter(inn=customer.inn).exclude(pk=customer.pk).exclude(inn="").exists():
        accounts = set(found[BankTransfer].values_list("payer_account", flat=True))
        # An INN that the customer typed may be a stranger's.
        inns = set() if customer.inn_typed_by_customer else {customer.inn} - {""}
        their_rules = Q(payer_inn__in=inns) | Q(payer_account__in=accounts - {""})
        IgnoreRule.objects.filter(their_rules).delete()
    names = {json.dumps(customer.external_id, ensure_ascii=escaped) for escaped in (True, False)}
    for answer in StoredAnswer.objects.iterator():
        body = cipher.decrypt(answer.encrypted_body)
        if any(name in body for name in names):
            # The key stays, so that a late repeat of the request still does nothing.
            StoredAnswer.objects.filter(pk=answer.pk).update(encrypted_body=cipher.encrypt("{}"))
