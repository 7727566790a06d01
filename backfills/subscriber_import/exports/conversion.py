"""What every export needs once its rows are read: plans for its items, and one row for each customer and plan."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from django.utils.translation import gettext as _

from backfills.subscriber_import.exports.entries import CellReader, Entry, Fault, Item, NeverBegan
from backfills.subscriber_import.plan_names import PlanNames
from backfills.subscriber_import.values import Spelling
from backfills.tables.cells import quote
from backfills.tables.reader import RowError, Table
from core import money
from customers.models import Customer
from subscriptions.models import Plan

# An export repeats these on each subscription, as they were when it began.
_DETAILS = ("name", "email", "kind")
_CARD = ("gateway", "card_token", "gateway_customer")
# A price this many times the plan's is more likely to be in cents than agreed.
_IMPLAUSIBLE = 50


def convert(
    table: Table, read: Callable[[Entry, CellReader], None], names: PlanNames, spelling: Spelling
) -> list[RowError]:
    """Rewrites the table's rows, and adds to its errors. Returns the warnings."""
    reader = CellReader(table, spelling)
    ids = {str(cell) for cell in table.cells("customer_id")}
    known = set(Customer.objects.filter(external_id__in=ids).values_list("external_id", flat=True))
    warnings: list[RowError] = []

    @contextmanager
    def faults_noted(entry: Entry) -> Iterator[None]:
        try:
            yield
        except NeverBegan:
            warnings.append(RowError(entry.row.number, _("Left out: this subscription never began.")))
        except Fault as fault:
            # History can be done without, unless it ends something that an earlier import began.
            if entry.has_ended and str(entry.row.cells.get("customer_id")) not in known:
                message = _("Left out, since it has ended. %(fault)s") % {"fault": fault}
                warnings.append(RowError(entry.row.number, message))
            else:
                table.errors.append(RowError(entry.row.number, str(fault)))

    subscriptions: dict[object, Entry] = {}
    for entry in map(Entry, table.rows):
        with faults_noted(entry):
            read(entry, reader)
            key = (entry.row.cells.get("customer_id"), entry.subscription_id or entry.row.number)
            if (first := subscriptions.setdefault(key, entry)) is not entry:
                first.items += entry.items
    by_customer = defaultdict(list)
    for entry in subscriptions.values():
        with faults_noted(entry):
            _name_plans(entry, names, reader)
            by_customer[entry.row.cells.get("customer_id", entry.row.number)].append(entry)
    kept = [entry for entries in by_customer.values() for entry in _one_for_each_plan(entries, warnings)]
    warnings += [RowError(one.row.number, text) for one in kept if not one.has_ended for text in one.warnings]
    table.rows = sorted((entry.row for entry in kept), key=lambda row: row.number)
    return warnings


def _name_plans(entry: Entry, names: PlanNames, reader: CellReader) -> None:
    found = [(item, names.find(item.name, item.other_names, entry.period)) for item in entry.items]
    for item, plan in found:
        if not plan:
            message = _(
                "No plan here is known as %(name)s with this period. "
                "Create it, or choose one under Plans (in the command, with --plan)."
            )
            raise Fault(message % {"name": quote(item.name)})
    items = [(item, plan) for item, plan in found if plan]
    bases = [(item, plan) for item, plan in items if not plan.is_add_on]
    if not items:
        return
    if len(bases) != 1:
        message = _("A subscription has one base plan, and add-ons. This one has: %(listed)s.")
        raise Fault(message % {"listed": ", ".join(plan.code for _item, plan in items)})
    [(item, plan)] = bases
    is_longer = entry.days_in_period > 1.5 * plan.nominal_days + 2
    if is_longer or (entry.period and not entry.period.fits(plan)):
        raise Fault(
            _("Its period is not that of the plan %(code)s. Choose a plan with the same period.")
            % {"code": plan.code}
        )
    # A sign in the cell must fit the plan, which was not known when the cell was first read.
    reader.amount(entry.row.cells.get("price"), plan.currency)
    price = _price_per_seat(entry, item, plan)
    add_ons = [(one, its) for one, its in items if its.is_add_on]
    entry.put(plan=plan.code, quantity=item.quantity, price=None if price is None else money.to_text(price))
    if add_ons:
        entry.put(add_ons="; ".join(f"{its.code} x {one.quantity}" for one, its in add_ons))
    for one, its in add_ons:
        if one.amount not in (None, its.price * (1 if one.is_per_seat else one.quantity)):
            entry.warnings.append(
                _("The add-on %(code)s is billed at its price here, not the file's.") % {"code": its.code}
            )


def _price_per_seat(entry: Entry, item: Item, plan: Plan) -> int | None:
    if item.amount is None:
        return None
    is_total = not item.is_per_seat or item.amount == plan.price * item.quantity
    price, rest = divmod(item.amount, item.quantity) if is_total else (item.amount, 0)
    facts = {"price": money.to_text(price), "code": plan.code, "usual": money.to_text(plan.price)}
    if price != plan.price and "currency" not in entry.row.cells:
        raise Fault(
            _(
                "Its price is %(price)s, that of %(code)s is %(usual)s, and the file names no currency. "
                "Export the currency too, or leave the price column out."
            )
            % facts
        )
    if plan.price and price >= _IMPLAUSIBLE * plan.price:
        raise Fault(
            _(
                "Its price is %(price)s, and that of %(code)s is %(usual)s. "
                "If it is in cents, leave the price column out."
            )
            % facts
        )
    if rest or (item.quantity > 1 and not is_total and price != plan.price):
        entry.warnings.append(_("Each seat is billed at %(price)s.") % {"price": facts["price"]})
    return price


def _one_for_each_plan(entries: list[Entry], warnings: list[RowError]) -> Iterable[Entry]:
    """One customer's entries, less those that ended and were taken up again, all with the leading one's details."""

    def lead(entry: Entry) -> tuple[bool, date]:
        paid_until = entry.row.cells.get("paid_until")
        return not entry.has_ended, paid_until if isinstance(paid_until, date) else date.min

    entries = sorted(entries, key=lead, reverse=True)
    details = {name: entries[0].row.cells.get(name) for name in _DETAILS}
    card = next((one.row.cells for one in entries if "card_token" in one.row.cells), {})
    plans = set()
    for entry in entries:
        cells = entry.row.cells
        if entry.has_ended and cells.get("plan") in plans:
            warnings.append(
                RowError(entry.row.number, _("Left out: the customer took this plan again later."))
            )
            continue
        plans.add(cells.get("plan"))
        entry.put(**details)
        if cells.get("card_token") not in (None, card.get("card_token")):
            entry.put(collection="link", **dict.fromkeys(_CARD))
            entry.warnings.append(
                _("A customer has one saved card here, so this subscription will get a payment link.")
            )
        yield entry
