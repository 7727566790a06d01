"""Days that an upgrade hands in earn nothing at their old rate of VAT, whatever happens to the invoices for them.

Money that is taken off such days cannot take their tax back a second time. So it comes off the days that replaced them:
the upgrade gets two accruals that cancel out, one at each rate. Its invoice stays as it was issued.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, pairwise
from uuid import UUID

from core import money
from customers.batch import Account
from invoices import accruals, earnings, spreading
from invoices.acts import due
from invoices.earnings import Earned
from invoices.models import Accrual, Invoice
from subscriptions.cycle import Span
from subscriptions.models import Subscription

_BILLING = (Accrual.Reason.CHARGE, Accrual.Reason.REISSUED)


def follow(account: Account, lowered: Sequence[Accrual], cause: Accrual, *, ends_on: date = date.max) -> int:
    """Money has come off the invoices whose accruals were `lowered`. The new ones point at `cause`. Returns their
    VAT. `ends_on` is for a subscription that is about to end."""
    charges = [row for row in lowered if row.period_id and not row.credit_note_id]
    if not charges or not (pk := charges[0].subscription_id):
        return 0
    days, vat = Span(min(row.start for row in charges), max(row.end for row in charges)), 0
    for upgrade in _upgrades(account, pk, ends_on):
        if any(row.span.within(days) for row in upgrade.handed_in):
            vat += sum(row.vat for row in upgrade.rerate(cause))
            # A move to a longer period passes on what it cannot bear to the upgrades of that period.
            days = Span(days.start, max(days.end, *(row.end for row in upgrade.own)))
    return vat


def begin(account: Account, invoice: Invoice, subscription_id: UUID) -> None:
    """For an upgrade that has just been accrued. Its lines hand in the same for each day, which those may not earn."""
    for upgrade in _upgrades(account, subscription_id):
        if upgrade.own[0].invoice_id == invoice.id:
            upgrade.rerate(None)


def earned_by(account: Account, charge: Accrual, days: Span) -> Counter[str]:
    """What these days of its item earn at each rate, less the kopecks that rounding leaves."""
    rows = accruals.uncancelled(account.find(Accrual, subscription_id=charge.subscription_id))
    left = _of_item(rows, date.max, charge.add_on_id, days)
    return Counter({rate: one.amount for rate, one in left.items() if not one.is_rounding})


def caused_by(own: Accrual) -> list[Accrual]:
    """For the first accrual of a stored credit note. A reissue repeats accruals, so only the originals count."""
    theirs = Accrual.objects.filter(customer=own.customer_id).order_by("pk")
    alike = list(
        theirs.filter(reverses=own.reverses_id, reason=own.reason, booked_on=own.booked_on, amount=own.amount)
    )
    original = alike[[row for row in alike if row.invoice_id == own.invoice_id].index(own)]
    return list(theirs.filter(reason=Accrual.Reason.RERATED, reverses=original.id, invoice__lt=original.id))


@dataclass
class _Left:
    amount: int = 0
    vat: int = 0
    pieces: int = 0

    @property
    def is_rounding(self) -> bool:
        """Each piece can be a kopeck off."""
        return abs(self.amount) <= self.pieces


@dataclass
class _Upgrade:
    account: Account
    own: list[Accrual]
    # What a later upgrade bills may be in another act, so it makes up for nothing.
    earlier: list[Accrual]
    ended_on: date

    @property
    def handed_in(self) -> list[Accrual]:
        """A row for each item and span."""
        return list({(row.add_on_id, row.span): row for row in self.own if _hands_in(row)}.values())

    def rerate(self, cause: Accrual | None) -> list[Accrual]:
        """Returns the new accruals. Only a new upgrade, which has no `cause`, takes more than it had handed in:
        later, days earn at the old rate again as far as the upgrade is refunded."""
        known, cuts = len(self.own), self._cuts()
        for row in self.handed_in:
            for days in _stretches(row.span, cuts):
                for vat_rate, left in _of_item(
                    [*self.earlier, *self.own], self.ended_on, row.add_on_id, days
                ).items():
                    if not left.is_rounding and (left.amount < 0 or not cause):
                        self._move(row, days, vat_rate, left, cause)
        # What is left is a discount that earlier days could not bear, or the kopecks of a rate that sold nothing.
        for row in self.handed_in:
            for days in _stretches(row.span):
                month = _of_month([*self.earlier, *self.own], self.ended_on, days.start.replace(day=1))
                has_sales = not all(left.is_rounding for left in month.values())
                for vat_rate, left in month.items():
                    if has_sales and (left.amount < 0 or left.is_rounding) and (left.amount or left.vat):
                        self._move(row, days, vat_rate, left, cause)
        return self.own[known:]

    def _cuts(self) -> set[date]:
        """Days earn alike between these: a refund comes off the days to come, and an upgrade hands them on."""
        rows = self.account.find(Accrual, subscription_id=self.own[0].subscription_id)
        return {row.booked_on if row.credit_note_id else row.start for row in rows if row.period_id}

    def _move(
        self, handed_in: Accrual, days: Span, vat_rate: str, left: _Left, cause: Accrual | None
    ) -> None:
        """Onto the rate of what replaces those days, as far as the upgrade earns at that."""
        billed = [row for row in self.own if row.reason in _BILLING and row.amount > 0]
        billed.sort(key=lambda row: (row.add_on_id != handed_in.add_on_id, not row.span.within(days)))
        amount, vat = -left.amount, -left.vat
        for new_rate in dict.fromkeys(row.vat_rate for row in billed):
            if new_rate == vat_rate:
                return
            own = earnings.by_days(self.own, self.ended_on)
            if (room := sum(one.amount for one in own if one.charge.vat_rate == new_rate)) <= 0:
                continue
            part = min(amount, room)
            tax = vat if part == amount else money.share(vat, part, amount)
            for sums in (
                {"amount": part, "vat": tax, "vat_rate": vat_rate},
                {"amount": -part, "vat": -money.included_vat(part, new_rate), "vat_rate": new_rate},
            ):
                new = accruals.repeat(
                    self.account,
                    handed_in,
                    reason=Accrual.Reason.RERATED,
                    reverses_id=cause.id if cause else handed_in.reverses_id,
                    booked_on=self.account.today,
                    start=days.start,
                    end=days.end,
                    discounted=0,
                    **sums,
                )
                self.own.append(new)
            due.look_again(self.account)
            amount, vat = amount - part, vat - tax
            if not amount:
                return


def _upgrades(account: Account, subscription_id: UUID, ends_on: date = date.max) -> Iterator[_Upgrade]:
    """Oldest first. A reissued invoice is as old as the one it replaces."""
    rows = accruals.uncancelled(account.find(Accrual, subscription_id=subscription_id))
    if len({row.vat_rate for row in rows}) == 1 or not any(map(_hands_in, rows)):
        return
    by_invoice = _by_invoice(rows)
    earlier = by_invoice.pop(None, [])
    ended_on = account.get(Subscription, subscription_id).ended_on or ends_on
    invoices = {invoice.id: invoice for invoice in account.find(Invoice, customer_id=account.customer.id)}
    for pk in sorted(filter(None, by_invoice), key=lambda pk: (invoices[pk].receivable_id, pk)):
        own = by_invoice[pk]
        if any(map(_hands_in, own)):
            yield _Upgrade(account, own, earlier, ended_on)
        earlier = [*earlier, *own]


def _hands_in(row: Accrual) -> bool:
    """An upgrade's balance that was reissued does so too."""
    return row.amount < 0 and row.reason in (Accrual.Reason.UNUSED, Accrual.Reason.REISSUED)


def _stretches(days: Span, cuts: Iterable[date] = ()) -> list[Span]:
    """Cut at each month as well."""
    starts = {part.span.start for part in spreading.by_days(days, 0)}
    starts |= {day for day in cuts if days.start < day < days.end}
    return [Span(*pair) for pair in pairwise([*sorted(starts), days.end])]


def _by_invoice(rows: Iterable[Accrual]) -> dict[UUID | None, list[Accrual]]:
    """Days that were paid for in another system have no invoice."""
    found = defaultdict[UUID | None, list[Accrual]](list)
    for row in rows:
        found[row.invoice_id].append(row)
    return found


def _of_item(rows: Sequence[Accrual], ended_on: date, add_on_id: UUID | None, days: Span) -> dict[str, _Left]:
    earned = chain.from_iterable(earnings.by_days(own, ended_on) for own in _by_invoice(rows).values())
    pieces = (one for one in earned if one.charge.period_id and one.charge.add_on_id == add_on_id)
    return _by_rate(part for one in pieces if (part := one.within(days)))


def _of_month(rows: Sequence[Accrual], ended_on: date, month: date) -> dict[str, _Left]:
    """As its act will have it."""
    earned = [earnings.of_one(own, ended_on) for own in _by_invoice(rows).values()]
    earnings.even_out(earned)
    return _by_rate(one for one in chain(*earned) if one.month == month and not one.charge.usage_period_id)


def _by_rate(pieces: Iterable[Earned]) -> dict[str, _Left]:
    found = defaultdict[str, _Left](_Left)
    for piece in pieces:
        left = found[piece.charge.vat_rate]
        left.amount, left.vat, left.pieces = left.amount + piece.amount, left.vat + piece.vat, left.pieces + 1
    return found
