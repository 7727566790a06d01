"""The export of the Subscriptions list in Stripe's dashboard. It has a row for each item, and no cards."""

import re

from django.utils.translation import gettext as _

from backfills.subscriber_import.exports.entries import CellReader, Entry, Fault, Item, NeverBegan, ends_later
from backfills.subscriber_import.plan_names import Period
from backfills.tables.cells import quote
from backfills.tables.headers import Export

_PERIOD_END = "Current Period End"

EXPORT = Export(
    "Stripe",
    marks=(_PERIOD_END, "Status"),
    titles={
        "name": ("Customer Description", "Customer Email"),
        "email": ("Customer Email",),
        "plan": ("Price ID", "Product"),
        "paid_until": (_PERIOD_END,),
        "trial_ends": ("Trial End",),
        "price": ("Amount",),
    },
)

_INTERVAL = re.compile(r"(?:every )?(?:([1-9]\d{0,2}) )?(day|week|month|year)(?:s|ly)?")
# Stripe moves the period on whether or not it was paid for.
_NOT_PAID = {"past_due": "past_due", "unpaid": "suspended", "paused": "suspended"}
_YES = ("true", "1", "yes", "истина")


def read(entry: Entry, reader: CellReader) -> None:
    cells = entry.row.cells
    status = str(cells.get("status", "")).lower().replace(" ", "_")
    if status.startswith("incomplete"):
        raise NeverBegan
    _read_dates(entry, reader, status)
    entry.subscription_id = entry.text("id")
    entry.put(name=cells.get("name") or entry.text("Customer Description") or cells.get("email"))
    if found := _INTERVAL.fullmatch(entry.text("Interval").lower()):
        count = found[1] or entry.text("Interval Count")
        entry.period = Period(found[2], int(count) if re.fullmatch(r"[1-9]\d{0,2}", count) else None)
    if "plan" in cells:
        others = [name for name in (entry.text("Product"), entry.text("Product ID")) if name]
        seats, amount = reader.quantity(cells.get("quantity")), reader.amount(cells.get("price"))
        # One product may be sold by the month and by the year, which are two plans here.
        is_product = entry.period and reader.takes("plan", "Product")
        name = f"{cells['plan']} / {entry.period}" if is_product else str(cells["plan"])
        entry.items = [Item(name, others, seats, amount, is_per_seat=True)]
    if "card_token" in cells:
        cells.setdefault("collection", "card")
        cells.setdefault("gateway_customer", entry.text("Customer ID"))
    if coupon := entry.text("Coupon"):
        message = _(
            "The file does not say what the coupon %(coupon)s takes off. Give the discount here before release."
        )
        entry.warnings += [message % {"coupon": quote(coupon)}] * ("discount_percent" not in cells)
    added_tax = entry.text("Tax Percent") or entry.text("Exclusive Tax Rate")
    if added_tax.strip("0.,") or entry.text("Automatic Tax Enabled").lower() in _YES:
        entry.warnings.append(_("Stripe may add tax on top of this price. Here a price includes its tax."))


def _read_dates(entry: Entry, reader: CellReader, status: str) -> None:
    row = entry.row
    start, paid_until = reader.day(row, "Current Period Start"), reader.day_of(row, "paid_until")
    trial_end = reader.day_of(row, "trial_ends")
    if not paid_until:
        return
    if start and reader.takes("paid_until", _PERIOD_END) and trial_end != paid_until and status != "trialing":
        entry.days_in_period = (paid_until - start).days
    ends_on = (
        paid_until if entry.text("Cancel At Period End").lower() in _YES else reader.day(row, "Cancel At")
    )
    if status in ("canceled", "cancelled"):
        ends_on = reader.day(row, "Ended At") or ends_on or reader.day(row, "Canceled At") or paid_until
        paid_until = min(paid_until, ends_on)
        entry.put(status="cancelled")
    elif status in _NOT_PAID:
        if reader.takes("paid_until", _PERIOD_END):
            if not start:
                raise Fault(_("Its period is not paid for. Export the column Current Period Start too."))
            paid_until = start
        entry.put(status=_NOT_PAID[status])
        if ends_on:
            ends_on = paid_until
            entry.warnings.append(_("It is being cancelled, so its unpaid period is not billed here."))
    elif ends_on and ends_on > paid_until:
        entry.warnings.append(ends_later(ends_on))
        ends_on = None
    entry.put(
        paid_until=paid_until,
        cancel_on=reader.day_of(row, "cancel_on") or ends_on,
        trial_ends=trial_end if trial_end and trial_end <= paid_until else None,
    )
