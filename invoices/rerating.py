"""Money is taken off days that an upgrade has since handed in for days at another rate of VAT.

Their tax went back with the upgrade, and cannot go back twice. So that much comes off the days that replaced them:
the upgrade gets two accruals that cancel out, one at each rate. Its invoice stays as it was issued.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from operator import attrgetter

from core import money
from customers.batch import Account
from invoices import accruals, earnings, spreading
from invoices.accruals import ALL_DAYS
from invoices.acts import due
from invoices.models import Accrual, Invoice, Receivable
from subscriptions.cycle import Span
from subscriptions.models import Subscription

# The most kopecks by which rounding sets a month's days apart from what was handed in for them.
_ROUNDING = 3


def follow(account: Account, lowered: Sequence[Accrual], amount: int, cause: Accrual) -> int:
    """`amount` has come off an invoice whose accruals were `lowered`. The new ones point at `cause`. Returns their
    VAT."""
    charges = [row for row in lowered if row.period_id and not row.credit_note_id]
    if not charges or not (pk := charges[0].subscription_id):
        return 0
    rows = accruals.uncancelled(account.find(Accrual, subscription_id=pk))
    days = Span(min(row.start for row in charges), max(row.end for row in charges))
    # Off an upgrade, a sum takes more than itself from the days that it bills.
    billed, total = sum(max(row.amount, 0) for row in charges), sum(row.amount for row in charges)
    most = money.share(amount, billed, total) if total > 0 else billed
    moved, vat = Counter[object](), 0
    for handed_in in [row for row in rows if _hands_in(row) and row.span.within(days)]:
        upgrade = handed_in.invoice_id
        assert upgrade
        if upgrade == cause.invoice_id or not (rates := _replacing_rates(rows, handed_in)):
            continue
        ended_on = account.get(Subscription, pk).ended_on or date.max
        # What a later upgrade bills at that rate may be in another act, so it makes up for nothing.
        owed = {one: account.get(Invoice, one).receivable_id for row in rows if (one := row.invoice_id)}
        for span in _stretches(rows, handed_in.span):
            for vat_rate in rates:
                own = [row for row in rows if row.invoice_id == upgrade]
                so_far = [row for row in rows if not row.invoice_id or owed[row.invoice_id] <= owed[upgrade]]
                short, short_vat = (-n for n in _left(so_far, handed_in.vat_rate, span, ended_on))
                part = min(
                    short,
                    -min(_left(own, handed_in.vat_rate, one, ended_on)[0] for one in (span, ALL_DAYS)),
                    _left(own, vat_rate, ALL_DAYS, ended_on)[0],
                    most + _ROUNDING - moved[upgrade],
                )
                if part <= _ROUNDING:
                    continue
                moved[upgrade] += part
                same = {"start": span.start, "end": span.end, "booked_on": account.today}
                for sums in (
                    {"amount": part, "vat": money.share(short_vat, part, short)},
                    {"amount": -part, "vat": -money.included_vat(part, vat_rate), "vat_rate": vat_rate},
                ):
                    new = accruals.repeat(
                        account,
                        handed_in,
                        reason=Accrual.Reason.RERATED,
                        reverses_id=cause.id,
                        discounted=0,
                        **same,
                        **sums,
                    )
                    rows.append(new)
                    vat += new.vat
    if moved:
        due.look_again(account)
    return vat


def caused_by(own: Accrual) -> list[Accrual]:
    """For the first accrual of a stored credit note. A reissue repeats accruals, so only the originals count."""
    theirs = Accrual.objects.filter(customer=own.customer_id).order_by("pk")
    alike = list(
        theirs.filter(reverses=own.reverses_id, reason=own.reason, booked_on=own.booked_on, amount=own.amount)
    )
    original = alike[[row for row in alike if row.invoice_id == own.invoice_id].index(own)]
    return list(theirs.filter(reason=Accrual.Reason.RERATED, reverses=original.id, invoice__lt=original.id))


def taken_off_move(account: Account, rows: Sequence[Accrual], days: Span) -> list[Accrual]:
    """`rows` are of one item and period. If a move to another interval began that period, these came off its
    `days` under the period before."""
    invoices = (account.get(Invoice, pk) for pk in {row.invoice_id for row in rows if row.invoice_id})
    return [
        row
        for invoice in invoices
        if invoice.receivable.reason == Receivable.Reason.UPGRADE
        for row in accruals.of_invoice(account, invoice)
        if row.reason == Accrual.Reason.RERATED and row.amount < 0 and row.span.within(days)
        if row.period_id != rows[0].period_id and row.add_on_id == rows[0].add_on_id
        if row.vat_rate in accruals.worth_by_vat_rate(rows, days)
    ]


def keep_months(account: Account, taken: Accrual, handed_in: Accrual) -> None:
    """An upgrade has what was `taken` as a discount on all the days `handed_in`. This puts it back in its month."""
    own = [row for row in account.loaded(Accrual) if row.invoice_id == handed_in.invoice_id]
    month, amount = taken.span.within(handed_in.span), -accruals.worth([taken], handed_in.span)
    assert month
    for new_rate in _replacing_rates(own, handed_in)[:1]:
        for period_id, days, part in (
            (taken.period_id, month, amount),
            (handed_in.period_id, handed_in.span, -amount),
        ):
            for vat_rate, signed in ((taken.vat_rate, part), (new_rate, -part)):
                accruals.repeat(
                    account,
                    handed_in,
                    reason=Accrual.Reason.RERATED,
                    period_id=period_id,
                    start=days.start,
                    end=days.end,
                    amount=signed,
                    vat_rate=vat_rate,
                    vat=money.included_vat(signed, vat_rate),
                    discounted=0,
                )


def _hands_in(row: Accrual) -> bool:
    """An upgrade's balance that was reissued does so too."""
    return row.amount < 0 and row.reason in (Accrual.Reason.UNUSED, Accrual.Reason.REISSUED)


def _stretches(rows: Sequence[Accrual], days: Span) -> list[Span]:
    """Cut at each month and each later upgrade: a refund comes off the days to come, which that has handed on."""
    starts = {part.span.start for part in spreading.by_days(days, 0)}
    starts |= {row.start for row in rows if _hands_in(row) and days.start < row.start < days.end}
    return [Span(*pair) for pair in pairwise([*sorted(starts), days.end])]


def _replacing_rates(rows: Sequence[Accrual], handed_in: Accrual) -> list[str]:
    """What its invoice bills at, the same item first, as far as its own rate."""
    billed = [
        row
        for row in rows
        if row.invoice_id == handed_in.invoice_id
        and row.reason in (Accrual.Reason.CHARGE, Accrual.Reason.REISSUED)
        and row.amount > 0
    ]
    billed.sort(key=lambda row: row.add_on_id != handed_in.add_on_id)
    rates = list(dict.fromkeys([*(row.vat_rate for row in billed), handed_in.vat_rate]))
    return rates[: rates.index(handed_in.vat_rate)]


def _left(rows: Sequence[Accrual], vat_rate: str, days: Span, ended_on: date) -> tuple[int, int]:
    """What these days earn at this rate, and the VAT in it."""

    def parts(measure: earnings.Measure) -> Iterator[int]:
        for pk in {row.invoice_id for row in rows if row.span.within(days)}:
            _usage, sold = earnings.split([row for row in rows if row.invoice_id == pk], measure)
            within = spreading.within(sold.schedule(spreading.by_days, ended_on), days)
            yield from (part.amount for part in within if part.row and part.row.vat_rate == vat_rate)

    vat = sum(parts(attrgetter("vat")))
    return sum(parts(earnings.net)) + vat, vat
