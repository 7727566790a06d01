"""Turning drafts into numbered acts, and sending them."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money
from core.chunks import chunked
from core.phrases import phrase, show_date
from customers import locking, seller
from customers.batch import Account
from invoices.acts import parties, printing
from invoices.acts.drafts import Draft
from invoices.models import Act, ActLine
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, letter_kind, publish, queue_letter, skip_reason

ISSUED = phrase("act.issued", _("Act %(number)s of %(act_date)s issued for %(amount)s."))
CORRECTED = phrase("act.corrected", _("Correction %(number)s changes an act by %(amount)s."))
LETTER = letter_kind("act", _("act of services"))
WITHDRAWN = skip_reason("document_withdrawn", _("the document was withdrawn before the letter left"))
# An individual who turns out to be a company gets acts for years back, which nobody is waiting for.
WORTH_MAILING = timedelta(days=62)


def issue(account: Account, draft: Draft, *, mailing: bool, corrected: Act | None = None) -> Act:
    customer, details = account.customer, account.batch.shared(seller.load_seller_details)
    buyer = {**customer.details(), "contract": customer.contract}
    if corrected and parties.is_another(corrected.buyer, customer.inn):
        # Only the party that signed an act can agree to its correction.
        buyer = corrected.buyer
    elif corrected and corrected.buyer.get("contract"):
        buyer["contract"] = corrected.buyer["contract"]
    act = account.add(
        Act(
            corrects_id=draft.corrects_id,
            issue_date=draft.issue_date,
            issued_at=account.now,
            currency=customer.currency,
            seller={**details, "bank_account": None},
            buyer=buyer,
            total=draft.total,
            vat=draft.vat,
        )
    )
    for line in draft.lines:
        account.add(ActLine(act_id=act.id, **vars(line)))
    if act.is_correction:
        account.record(CORRECTED, number=act.eventual_number, amount=act.total)
    else:
        account.record(ISSUED, number=act.eventual_number, act_date=act.issue_date, amount=act.total)
    if draft.is_history:
        # An import sends no letter or webhook for what it brings in.
        return act
    publish(account, ISSUED, describe(act, corrected.number if corrected else None))
    is_recent = any(line.end and line.end >= account.today - WORTH_MAILING for line in draft.lines)
    if mailing and (is_recent or act.is_correction or draft.is_restated):
        queue_letter(account, LETTER, act.id, daytime_only=True)
    return act


def describe(act: Act, corrected_number: str | None) -> dict[str, Any]:
    """An act as the product sees it, in events and in the API."""
    return {
        "number": act.eventual_number,
        "date": act.issue_date,
        "kind": "correction" if act.is_correction else "act",
        "corrects": corrected_number,
        "currency": act.currency,
        "total": money.to_text(act.total),
        "vat": money.to_text(act.vat),
    }


def send(account: Account, act_id: UUID) -> None:
    """Even if it was sent before. Asking twice within a minute sends one letter."""
    queue_letter(account, LETTER, act_id, occasion=account.now.isoformat(timespec="minutes"))


def is_sent() -> Exists:
    """For a query of acts. A letter that waits in the outbox counts."""
    letters = Message.objects.filter(customer=OuterRef("customer"), kind=LETTER, about=OuterRef("pk"))
    return Exists(letters.exclude(status=Message.Status.SKIPPED))


def unsent(acts: QuerySet[Act]) -> QuerySet[Act]:
    return acts.exclude(is_sent())


def send_unsent(act_ids: Iterable[UUID], *, now: datetime, actor: str) -> int:
    """Returns how many it queued."""
    pairs = list(
        Act.objects.filter(pk__in=list(act_ids)).order_by("customer_id").values_list("customer_id", "pk")
    )
    queued = 0
    for group in chunked(pairs, settings.BILLING_BATCH_SIZE):
        owners = {customer_id for customer_id, _pk in group}
        with locking.locked_batch(owners, now=now, actor=actor, wake=False) as batch:
            left = unsent(Act.objects.filter(pk__in=[pk for _customer_id, pk in group]))
            for customer_id, pk in left.order_by("pk").values_list("customer_id", "pk"):
                send(batch.accounts[customer_id], pk)
                queued += 1
    return queued


def _letter(account: Account, message: Message) -> Letter | Skip:
    if not (act := Act.objects.filter(pk=message.about).first()):
        return WITHDRAWN
    facts = {"number": act.number, "date": show_date(act.issue_date)}
    if act.is_correction:
        subject = gettext("Correction no. %(number)s to an act of services")
        text = gettext(
            "A correction of %(date)s to an act of services is attached. Please sign it and send us a copy."
        )
    else:
        subject = gettext("Act of services no. %(number)s")
        text = gettext("The act of services of %(date)s is attached. Please sign it and send us a copy.")
    return Letter(subject % facts, [text % facts], attachments=[printing.pdf(act)])


COMPOSERS: dict[str, Composer] = {LETTER: _letter}
