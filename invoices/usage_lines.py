"""Usage as invoice lines, each of which says how its amount was reached."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from uuid import UUID

from babel.numbers import format_currency, format_decimal
from django.utils import translation
from django.utils.translation import gettext as _

from core import money
from core.phrases import active_language, show_date, show_money
from customers.batch import Account
from invoices import accruals
from invoices.lines import Line
from invoices.models import Accrual, Invoice, InvoiceLine
from subscriptions import agreements, catalogue, metering
from subscriptions.cycle import Cycle, Span
from subscriptions.metering import Reading
from subscriptions.models import Meter, Subscription, UsagePeriod
from subscriptions.tariffs import Tariff, quotation


def take(account: Account, subscription: Subscription) -> list[Line]:
    """The lines for all that is unbilled in its periods that are over. They count as billed from here on."""
    lines = []
    for reading in metering.over(account, subscription):
        if reading.unbilled:
            lines.append(_line(account, reading))
        reading.period.billed, reading.period.wants_invoice = reading.amount, False
    return lines


def put_back(account: Account, invoice: Invoice) -> None:
    """Have the usage on an invoice that is being withdrawn billed again, less what was refunded or written off."""
    net = defaultdict[UUID, int](int)
    for row in accruals.of_invoice(account, invoice) if invoice.receivable.rates else ():
        if row.usage_period_id and row.reason != Accrual.Reason.GIVEN:
            net[row.usage_period_id] += row.amount
    for pk, amount in net.items():
        metering.put_back(account, account.get(UsagePeriod, pk), amount)


def rates_billed(account: Account, lines: Sequence[Line]) -> list[str]:
    periods = (account.get(UsagePeriod, line.usage_period_id) for line in lines if line.usage_period_id)
    meters = account.batch.shared(catalogue.load_meters) if lines else {}
    return sorted({quotation(meters[period.meter_id].code, Tariff.of(period.tariff)) for period in periods})


def title(account: Account, subscription: Subscription, lines: Sequence[Line]) -> str:
    """It names the plan that was held on the last of these days, which may have been left since."""
    spans = [line.days for line in lines if line.days]
    last_day = max(span.last_day for span in spans)
    held_on = min(last_day, agreements.day_in_force(account, subscription))
    with translation.override(account.customer.language):
        return _("Usage of “%(plan)s”, %(start)s – %(end)s") % {
            "plan": agreements.schedule(account, subscription).on(held_on).rate.plan.name,
            "start": show_date(min(span.start for span in spans)),
            "end": show_date(last_day),
        }


def show_quantity(quantity: Decimal, meter: Meter | None = None) -> str:
    number = format_decimal(quantity.normalize(), locale=active_language(), decimal_quantization=False)
    return f"{number} {meter.unit}" if meter and meter.unit else number


def show_unit_price(price: Decimal, currency: str) -> str:
    return money.spaced(
        format_currency(price.normalize(), currency, locale=active_language(), decimal_quantization=False)
    )


def workings(reading: Reading, currency: str) -> str:
    """Like "1,500 GB used, 1,000 included; 500 × ₽0.10"."""
    parts = [_("%(quantity)s used") % {"quantity": show_quantity(reading.quantity, reading.meter)}]
    if reading.tariff.included:
        parts[0] += ", " + _("%(quantity)s included") % {"quantity": show_quantity(reading.tariff.included)}
    if reading.is_free:
        return "; ".join([*parts, _("free during the trial")])
    if steps := reading.tariff.steps(reading.quantity):
        parts.append(
            " + ".join(
                f"{show_quantity(units)} × {show_unit_price(price, currency)}" for units, price in steps
            )
        )
    if reading.level_shared:
        parts.append(
            _("%(amount)s of it is billed for the period's other days")
            % {"amount": show_money(reading.level_shared, currency)}
        )
    if reading.cost > reading.amount:
        parts.append(
            _("%(amount)s over the spending cap is not billed")
            % {"amount": show_money(reading.cost - reading.amount, currency)}
        )
    if reading.period.billed:
        parts.append(
            _("%(amount)s was billed before") % {"amount": show_money(reading.period.billed, currency)}
        )
    return "; ".join(parts)


def described(reading: Reading, currency: str) -> str:
    """With the meter and its days."""
    days = f"{show_date(reading.period.start)} – {show_date(reading.period.span.last_day)}"
    return f"{reading.meter.name}, {days}: {workings(reading, currency)}"


def rates(meter: Meter, tariff: Tariff, currency: str) -> str:
    """Like "Traffic: 100 GB included, then ₽0.10 each up to 1,000, then ₽0.05 each." A unit may end in a full stop."""
    parts = [_("%(quantity)s included") % {"quantity": show_quantity(tariff.included, meter)}] * bool(
        tariff.included
    )
    for tier in tariff.tiers:
        facts = {"price": show_unit_price(tier.unit_price, currency), "unit": meter.unit or _("unit")}
        if tier.up_to is None:
            parts.append(_("%(price)s per %(unit)s") % facts)
        elif tier.up_to > tariff.included:
            parts.append(
                _("%(price)s per %(unit)s up to %(quantity)s")
                % {**facts, "quantity": show_quantity(tier.up_to)}
            )
    return f"{meter.name}: " + _(", then ").join(parts).removesuffix(".") + "."


def _line(account: Account, reading: Reading) -> Line:
    period = reading.period
    with translation.override(account.customer.language):
        description = described(reading, account.customer.currency)
    return Line(
        InvoiceLine.Kind.USAGE,
        description,
        reading.unbilled,
        period.vat_rate,
        days=period.span,
        usage_period_id=period.id,
        weights=_by_month(account, reading),
    )


def _by_month(account: Account, reading: Reading) -> list[tuple[Span, int]]:
    """A sum is revenue of the months in which it was used. A level is spread over its whole period."""
    months, used = Cycle("month", 1, date(2000, 1, 1), 1), defaultdict[Span, int](int)
    for day, quantity in reading.by_day.items() if reading.meter.aggregation == Meter.Aggregation.SUM else ():
        if quantity and (days := months.around(day).within(reading.period.span)):
            used[days] += int(quantity.scaleb(6))
    if not (reading.period.billed and len(used) > 1):
        return list(used.items())
    # For late events: each month's share of the whole cost, less what it has had.
    due = dict(zip(used, money.scale(list(used.values()), reading.amount), strict=True))
    for row in accruals.uncancelled(account.find(Accrual, usage_period_id=reading.period.id)):
        if row.span in due and not row.credit_note_id:
            due[row.span] -= row.amount
    return [(days, amount) for days, amount in due.items() if amount > 0] or list(used.items())
