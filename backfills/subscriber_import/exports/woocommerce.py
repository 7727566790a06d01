"""The file of the WooCommerce Subscriptions Importer and Exporter. Its times are in UTC, and do not say so."""

import re

from django.utils.translation import gettext as _

from backfills.subscriber_import.exports.entries import CellReader, Entry, Fault, Item, NeverBegan, ends_later
from backfills.subscriber_import.plan_names import Period
from backfills.tables.headers import Export
from core import money
from payments import registry
from payments.gateways.stripe import Stripe
from subscriptions.models import Plan

EXPORT = Export(
    "WooCommerce",
    marks=("subscription_status", "next_payment_date"),
    titles={
        "name": (
            "billing_first_name",
            "billing_last_name",
            "billing_company",
            "billing_email",
            "customer_email",
        ),
        "email": ("billing_email", "customer_email"),
        "plan": ("order_items",),
        "paid_until": ("next_payment_date",),
        "status": ("subscription_status",),
        "trial_ends": ("trial_end_date",),
        "price": ("order_total",),
        "currency": ("order_currency",),
    },
    in_utc=True,
)

# On hold is where a renewal that was not paid leaves it, with no access.
_STATUSES = {
    "active": "active",
    "on-hold": "suspended",
    "pending-cancel": "cancelling",
    "cancelled": "cancelled",
    "expired": "cancelled",
    "switched": "cancelled",
}
_NOT_BEGUN = ("pending", "trash", "draft", "auto-draft")
_BY_TRANSFER = ("bacs", "cheque")
# "product_id:17|name:Pro|quantity:2|total:1639.34|tax:360.66;product_id:18|…". A name may hold either separator.
_NEXT_ITEM = re.compile(r";(?=(?:product_id|name):)")
_NEXT_FACT = re.compile(r"\|(?=\w+:)")


def read(entry: Entry, reader: CellReader) -> None:
    cells = entry.row.cells
    written = str(cells.get("status", "")).lower().removeprefix("wc-")
    if written in _NOT_BEGUN:
        raise NeverBegan
    entry.put(status=_STATUSES.get(written, cells.get("status")))
    if str(cells.get("customer_id")) == "0":
        raise Fault(
            _("The subscription belongs to no user of the shop. Take the customer's id from another column.")
        )
    _read_dates(entry, reader)
    _read_customer(entry, reader)
    unit, count = entry.text("billing_period").lower(), entry.text("billing_interval") or "1"
    if unit in Plan.Interval.values and re.fullmatch(r"[1-9]\d{0,2}", count):
        entry.period = Period(unit, int(count))
    if "plan" in cells:
        _read_items(entry, reader)
    _read_payment(entry)


def _read_dates(entry: Entry, reader: CellReader) -> None:
    row, status = entry.row, entry.row.cells.get("status")
    renewal, trial_end = reader.day_of(row, "paid_until"), reader.day_of(row, "trial_ends")
    ends_on = reader.day(row, "end_date")
    paid_until = renewal or ends_on
    if status in ("cancelling", "cancelled"):
        paid_until = ends_on or renewal
    if status in ("suspended", "cancelled") and (not paid_until or (status == "suspended" and not renewal)):
        paid_until = reader.day(row, "last_payment_date") or reader.day(row, "start_date")
    if paid_until and ends_on and ends_on > paid_until:
        entry.warnings.append(ends_later(ends_on))
        ends_on = None
    if status == "active" and trial_end and trial_end == paid_until:
        entry.put(status="trialing")
    entry.put(
        paid_until=paid_until,
        cancel_on=reader.day_of(row, "cancel_on") or ends_on,
        trial_ends=trial_end if trial_end and paid_until and trial_end <= paid_until else None,
    )


def _read_customer(entry: Entry, reader: CellReader) -> None:
    cells = entry.row.cells
    entry.put(email=cells.get("email") or entry.text("customer_email"))
    if reader.takes("name", "billing_first_name"):
        person = f"{entry.text('billing_first_name')} {entry.text('billing_last_name')}".strip()
        entry.put(name=entry.text("billing_company") or person or cells.get("email"))
        if entry.text("billing_company"):
            cells.setdefault("kind", "company")


def _read_items(entry: Entry, reader: CellReader) -> None:
    cells = entry.row.cells
    for text in _NEXT_ITEM.split(str(cells["plan"])):
        facts = _facts(text)
        names = [facts[key] for key in ("name", "product_id") if facts.get(key)] or [text]
        total = reader.amount(facts.get("total"))
        amount = None if total is None else total + (reader.amount(facts.get("tax")) or 0)
        # One product may be sold by the month and by the year, which are two plans here.
        name = f"{names[0]} / {entry.period}" if entry.period else names[0]
        seats = reader.quantity(facts.get("quantity") or cells.get("quantity"))
        entry.items.append(Item(name, names, seats, amount, is_per_seat=False))
    paid = reader.amount(cells.get("price"))
    if not reader.takes("price", "order_total"):
        for item in entry.items:
            item.amount, item.is_per_seat = paid, True
    elif len(entry.items) == 1 and paid is not None:
        entry.items[0].amount = paid
    elif paid not in (None, items := sum(item.amount or 0 for item in entry.items)):
        message = _("Its items come to %(items)s of the %(total)s that it paid. The rest is not billed here.")
        entry.warnings.append(message % {"items": money.to_text(items), "total": cells["price"]})


def _read_payment(entry: Entry) -> None:
    cells, method = entry.row.cells, entry.text("payment_method").lower()
    meta = _facts(entry.text("payment_method_post_meta"))
    token = meta.get("_stripe_source_id") or entry.text("meta:_stripe_source_id")
    holder = meta.get("_stripe_customer_id") or entry.text("meta:_stripe_customer_id")
    is_manual = entry.text("requires_manual_renewal").lower() in ("true", "1")
    if "card_token" in cells:
        cells.setdefault("collection", "card")
    elif method in _BY_TRANSFER:
        cells.setdefault("collection", "transfer")
    elif method.startswith("stripe") and token and holder and not is_manual and not entry.has_ended:
        if gateways := [name for name in registry.names() if isinstance(registry.gateway(name), Stripe)]:
            entry.put(card_token=token, gateway_customer=holder)
            cells.setdefault("collection", "card")
            # With two accounts at Stripe, only a person knows which one holds the card.
            if len(gateways) == 1:
                cells.setdefault("gateway", gateways[0])
        else:
            entry.warnings.append(
                _("Its card is saved at Stripe, which is not set up here, so it will get a payment link.")
            )


def _facts(text: str) -> dict[str, str]:
    return {
        key: value.strip() for key, _colon, value in (one.partition(":") for one in _NEXT_FACT.split(text))
    }
