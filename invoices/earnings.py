"""What an invoice has earned, and in which months. Revenue by days served, acts and retail sales all read this.

Rows are named tuples. An invoice's has its receivable's reason and first day, and its customer's kind.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import add, attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from core import money
from core.workdays import DAY
from customers.models import Customer
from invoices import spreading
from invoices.models import Accrual, Invoice, Receivable
from invoices.spreading import Part, Spread
from subscriptions.cycle import Span

Measure = Callable[[Any], int]

# These come off the days still to be served, as far as those go.
GIVEN_BACK = (Accrual.Reason.REFUND, Accrual.Reason.UNSERVED)
# The most kopecks by which one charge or credit note can be off what its days come to here.
_ROUNDING = 2


class Earned(NamedTuple):
    """A piece of one charge, within one calendar month."""

    charge: Any
    span: Span
    net: int
    vat: int
    is_kept: bool = False  # paid for days after an early end, and not given back
    is_excess: bool = False  # of a reduction larger than all the charges, so with no days of theirs
    put_off_to: date = date.min  # a later month in which it counts

    @property
    def month(self) -> date:
        return max(self.span.start.replace(day=1), self.put_off_to)

    @property
    def amount(self) -> int:
        return self.net + self.vat

    def within(self, days: Span) -> "Earned | None":
        if not (span := self.span.within(days)):
            return None
        marks = [(day - self.span.start).days for day in (span.start, span.end)]
        net, vat = (
            money.share(whole, marks[1], self.span.days) - money.share(whole, marks[0], self.span.days)
            for whole in (self.net, self.vat)
        )
        return self._replace(span=span, net=net, vat=vat)


class Reduction(NamedTuple):
    credit_note_id: UUID
    reason: str
    day: date


@dataclass
class Sold:
    """An invoice's usage, or all the rest of it."""

    served: list[tuple[Any, int]] = field(default_factory=list)
    reductions: Counter[Reduction] = field(default_factory=Counter)
    # By id, the rows that came after a credit note, and the last such note. It took nothing off them.
    came_after: dict[UUID, Reduction] = field(default_factory=dict)
    # The same sale with its VAT, if this is the money or the VAT of days handed in at another rate. Either can
    # cancel out, as from 1,000 with no VAT to 1,220 at 22%, and then cannot tell what a credit note took off each.
    gross: "Sold | None" = None

    def left(self, note_ids: Container[UUID] | None = None) -> int:
        """After these credit notes, or all."""
        taken = (
            n for one, n in self.reductions.items() if note_ids is None or one.credit_note_id in note_ids
        )
        return sum(amount for _row, amount in self.served) - sum(taken)

    def schedule(self, spread: Spread, ended_on: date = date.max) -> list[Part]:
        """The days after `ended_on` were never served, so they go back first however late the refund."""
        if self.gross:
            return self._in_step_with(self.gross, spread, ended_on)

        def added(after: Reduction | None) -> list[Part]:
            return [
                Part(part.month, part.span, part.amount, row)
                for row, amount in self.served
                if self.came_after.get(row.id) == after
                for part in spread(Span(row.start, row.end), amount)
            ]

        parts = added(None)
        for reduction, amount in self.reductions.items():
            past, to_come = spreading.split(parts, min(reduction.day, ended_on))
            if reduction.reason in GIVEN_BACK:
                order = [to_come, past]
            else:
                order = [past, to_come] if reduction.reason == Accrual.Reason.WAITED else [parts]
            slack = _ROUNDING * (len(self.served) + len(self.reductions))
            left = spreading.take_whole(amount, *order, slack=slack) if len(order) > 1 else None
            parts = left or spreading.take_off(amount, *order, otherwise_on=reduction.day)
            parts += added(reduction)
        return parts

    def _in_step_with(self, gross: "Sold", spread: Spread, ended_on: date) -> list[Part]:
        """Each month of a charge keeps the same share as in `gross`. Odd kopecks go to the last month, whose act is
        the least likely to be signed."""
        own, whole, so_far = self._billed(spread), gross._billed(spread), Counter[object]()
        parts = []
        for part in gross.schedule(spread, ended_on):
            key = (part.row and part.row.id, part.month)
            if not whole[key]:
                # Nothing was taken off it, so its kopecks of VAT stand.
                parts.append(part._replace(amount=own.pop(key, 0)))
                continue
            marks = [so_far[key], so_far[key] + part.amount]
            so_far[key] += part.amount
            before, after = (money.share(own[key], mark, whole[key]) for mark in marks)
            parts.append(part._replace(amount=after - before))
        odd = self.left() - sum(part.amount for part in parts)
        bearing = [part for part in parts if part.row and own[part.row.id, part.month]] or parts
        taker = max(bearing, key=lambda part: (bool(part.amount), part.month, abs(part.amount)))
        return [part._replace(amount=part.amount + odd) if part is taker else part for part in parts]

    def _billed(self, spread: Spread) -> Counter[object]:
        found = Counter[object]()
        for row, amount in self.served:
            for part in spread(Span(row.start, row.end), amount):
                found[row.id, part.month] += part.amount
        return found


def by_invoice(
    invoices: Sequence[Any], rows: Mapping[UUID, Sequence[Any]], ended: Mapping[UUID, date]
) -> defaultdict[UUID, list[Earned]]:
    """`invoices` are all those of some customers, oldest first, `rows` their uncancelled accruals, and `ended` the
    day on which each cancelled subscription ended."""
    chains, found = defaultdict[UUID, list[Any]](list), defaultdict[UUID, list[Earned]](list)
    for invoice in invoices:
        if invoice.status != Invoice.Status.VOID:
            chains[invoice.receivable_id].append(invoice)
    # A customer's retail sales cannot make up for a shortfall in their acts.
    books = defaultdict[tuple[UUID, bool], list[list[Earned]]](list)
    for chain in chains.values():
        is_retail = chain[0].customer__kind == Customer.Kind.PERSON and not any(
            one.by_transfer for one in chain
        )
        for invoice, own in zip(chain, _of_receivable(chain, rows, ended), strict=True):
            found[invoice.id] = own
            books[invoice.customer_id, is_retail].append(own)
    for earned in books.values():
        even_out(earned)
    return found


def even_out(earned: list[list[Earned]]) -> None:
    """Make each month of these invoices one that an act can state."""
    _gather_kopecks(earned)
    _put_off_shortfalls(earned)


def _of_receivable(
    chain: Sequence[Any], rows: Mapping[UUID, Sequence[Any]], ended: Mapping[UUID, date]
) -> list[list[Earned]]:
    """For each of its invoices. Any after the first asks for a balance that was written off another."""
    counts = counts_when_issued(chain[0]) or all(one.status != Invoice.Status.OPEN for one in chain)
    found = [of_one(rows[one.id], ended_on(rows[one.id], ended), counts=counts) for one in chain]
    if len(chain) > 1:
        unsplit = [row for row in rows[chain[0].id] if row.reason != Accrual.Reason.WRITE_OFF]
        parts = [piece for own in found for piece in own]
        found[-1] += _kopecks_back(of_one(unsplit, ended_on(unsplit, ended), counts=counts), parts, found[-1])
    return found


def of_one(rows: Sequence[Any], end: date, *, counts: bool = True) -> list[Earned]:
    """Nothing is served after an early end, so money that the seller keeps for those days is earned on that day."""
    found = []
    for piece in by_days(rows, end, counts=counts):
        if piece.span.end <= end or piece.charge.usage_period_id or piece.is_excess:
            found.append(piece)
            continue
        served, kept = piece.within(Span(date.min, end)), piece.within(Span(end, date.max))
        assert kept
        kept = kept._replace(span=spreading.one_day(end), is_kept=True)
        found += [one for one in (served, kept) if one and one.amount]
    return found


def by_days(rows: Sequence[Any], ended_on: date, *, counts: bool = True) -> list[Earned]:
    """An invoice's earnings on the days that it is for. Money and its VAT are spread apart, so that each adds up to
    the invoice's own."""
    is_credited = any(row.credit_note_id for row in rows)
    if (
        is_credited
        and has_days_at_several_rates(rows)
        and not (sum(map(net, rows)) or sum(row.vat for row in rows))
    ):
        # Its days would still cancel out, but not at each rate.
        return []
    found = [
        Earned(row, part.span, part.amount, 0, is_excess=not part.row)
        for row, part in _parts(rows, net, counts, ended_on)
    ]
    if any(row.vat for row in rows):
        taxes = _parts(rows, attrgetter("vat"), counts, ended_on)
        found += [Earned(row, part.span, 0, part.amount, is_excess=not part.row) for row, part in taxes]
    return found


def _kopecks_back(whole: list[Earned], parts: list[Earned], own: list[Earned]) -> list[Earned]:
    """A sum's parts are each rounded, which can shift a kopeck between months whose acts are signed already.
    These pieces, modelled on `own`, shift it back. There are none if anything more than that has changed."""

    def place(piece: Earned) -> tuple[date, bool, str]:
        return piece.month, bool(piece.charge.usage_period_id), piece.charge.vat_rate

    nets, vats = Counter[object](), Counter[object]()
    for sign, pieces in ((1, whole), (-1, parts)):
        for piece in pieces:
            nets[place(piece)] += sign * piece.net
            vats[place(piece)] += sign * piece.vat
    models: dict[object, Earned] = {place(piece): piece for piece in own}
    shifted = [key for key in nets if nets[key] or vats[key]]
    is_rounding = all(key in models and abs(nets[key]) + abs(vats[key]) <= len(parts) for key in shifted)
    if nets.total() or vats.total() or not is_rounding:
        return []
    return [models[key]._replace(net=nets[key], vat=vats[key]) for key in shifted]


def _gather_kopecks(earned: list[list[Earned]]) -> None:
    """Days that were billed and then handed in are rounded twice, which can leave kopecks in a month that sold
    nothing at their rate of VAT. No УПД can state those, so they go to the last month that did, or else the next
    one, or else to the first at that rate, where they cancel out."""
    groups = defaultdict[tuple[str, date], list[Earned]](list)
    for piece in (piece for own in earned for piece in own):
        groups[piece.charge.vat_rate, piece.month].append(piece)
    odd = {key: (sum(one.net for one in own), sum(one.vat for one in own)) for key, own in groups.items()}
    sold = {
        key
        for key, pieces in groups.items()
        if max(map(abs, odd[key])) > len(pieces) or all(one.charge.amount >= 0 for one in pieces)
    }
    for rate, month in sorted(key for key in groups if key not in sold and any(odd[key])):
        odd_net, odd_vat = odd[rate, month]
        for own in reversed(earned):
            days = {one.month: one for one in own if one.charge.vat_rate == rate}
            if month in days and len(days) > 1:
                to = min(days, key=lambda one: _rank(one, month, is_sold=(rate, one) in sold))
                own.append(days[month]._replace(net=-odd_net, vat=-odd_vat))
                own.append(days[to]._replace(net=odd_net, vat=odd_vat))
                break


def _rank(taker: date, month: date, *, is_sold: bool) -> tuple[int, int]:
    return (int(taker > month), abs(taker - month).days) if is_sold else (2, taker.toordinal())


def _put_off_shortfalls(earned: list[list[Earned]]) -> None:
    """A move to a longer period can hand in more of a month than the customer's invoices earned in it: those days
    were paid for by given credit, say, or in another system. No act can be for less than nothing, in all or at one
    rate of VAT, so the move's part of such a month counts in the next one."""
    moves = [own for own in earned if any(one.charge.reason == Accrual.Reason.UNUSED for one in own)]
    every_rate = sorted({one.charge.vat_rate for own in earned for one in own}) if moves else []
    for month in sorted({one.month for own in moves for one in own}):
        following = spreading.next_month(month)
        for rates in (every_rate, *([rate] for rate in every_rate)):
            days = (one for own in earned for one in own if _is_in(one, month, rates))
            if sum(one.amount for one in days if not one.charge.usage_period_id) >= 0:
                continue
            for own in moves:
                now, then = (
                    sum(one.amount for one in own if _is_in(one, m, rates)) for m in (month, following)
                )
                if now < 0 < then:
                    own[:] = [
                        one._replace(put_off_to=following) if _is_in(one, month, rates) else one
                        for one in own
                    ]


def _is_in(piece: Earned, month: date, vat_rates: Container[str]) -> bool:
    return piece.month == month and piece.charge.vat_rate in vat_rates


def has_days_at_several_rates(rows: Sequence[Any]) -> bool:
    """Whether an invoice with no usage has several rates of VAT, and is not all for the same days."""
    charges = [row for row in rows if not row.credit_note_id]
    return (
        len({row.vat_rate for row in charges}) > 1
        and len({(row.start, row.end) for row in charges}) > 1
        and not any(row.usage_period_id for row in charges)
    )


def counts_when_issued(invoice: Any) -> bool:
    """Any other is a prepayment, and counts once nothing is left to pay on its receivable."""
    reason = invoice.receivable__reason
    if reason == Receivable.Reason.IMPORTED:
        # It is in arrears if its days were over, or ended that day, when it was first issued.
        return invoice.period_end is None or bool(invoice.period_end <= invoice.receivable__opened_on + DAY)
    return reason in (Receivable.Reason.ARREARS, Receivable.Reason.USAGE, Receivable.Reason.ONE_OFF)


def ended_on(rows: Sequence[Any], ended: Mapping[UUID, date]) -> date:
    """Of the subscription that an invoice's accruals are for."""
    return ended.get(rows[0].subscription_id, date.max) if rows else date.max


def net(row: Any) -> int:
    return int(row.amount - row.vat)


def split(rows: Sequence[Any], measure: Measure = net) -> tuple[Sold, Sold]:
    """Usage, and the rest. What is given back comes off usage only when nothing else is left. But with several
    rates of VAT it comes off each as its credit note says, or one rate's tax would land on another's sum."""
    has_one_rate = len({row.vat_rate for row in rows}) == 1
    usage, rest = Sold(), Sold()
    whole, of_usage = Counter[Reduction](), Counter[Reduction]()
    for row in rows:
        if not row.credit_note_id:
            (usage if row.usage_period_id else rest).served.append((row, measure(row)))
            if whole and row.reason == Accrual.Reason.RERATED:
                rest.came_after[row.id] = next(reversed(whole))
            continue
        reduction = Reduction(row.credit_note_id, row.reason, _counts_from(row, rows))
        whole[reduction] -= measure(row)
        if row.usage_period_id and not (has_one_rate and row.reason in GIVEN_BACK):
            of_usage[reduction] -= measure(row)
    for reduction, amount in whole.items():
        share = min(max(of_usage[reduction], amount - rest.left()), usage.left()) if usage.served else 0
        usage.reductions[reduction], rest.reductions[reduction] = share, amount - share
    hands_in = not has_one_rate and any(row.amount < 0 for row, _amount in rest.served)
    if whole and hands_in and any(amount != row.amount for row, amount in rest.served):
        rest.gross = split(rows, attrgetter("amount"))[1]
    return usage, rest


def written_off(rows: Sequence[Any], column: str, shares: list[int], is_usage: Sequence[bool]) -> list[int]:
    """These shares of an invoice's balance, with no more on the rest than refunds have left of it. See `split`."""
    used = [share * flag for share, flag in zip(shares, is_usage, strict=True)]
    others = [share - own for share, own in zip(shares, used, strict=True)]
    if not any(used) or (left := max(split(rows, attrgetter(column))[1].left(), 0)) >= sum(others):
        return shares
    return list(map(add, money.scale(others, left), money.scale(used, sum(shares) - left)))


def _counts_from(credit: Any, rows: Sequence[Any]) -> date:
    """A credit for days that will not be served spares those before them, even if they are still to come."""
    booked_on: date = credit.booked_on
    if credit.reason != Accrual.Reason.UNSERVED:
        return booked_on
    alike = (row for row in rows if (row.reason, row.booked_on) == (credit.reason, booked_on))
    first: date = min(row.start for row in alike if row.credit_note_id == credit.credit_note_id)
    return max(first, booked_on)


def _parts(rows: Sequence[Any], measure: Measure, counts: bool, ended_on: date) -> Iterator[tuple[Any, Part]]:
    usage, rest = split(rows, measure)
    sold = rest.schedule(spreading.by_days, ended_on) if counts else []
    # Usage is over by the time it is billed, so it does not wait for the renewal beside it to be paid.
    for part in [*usage.schedule(spreading.by_days), *sold]:
        if part.amount:
            yield part.row or max(rows, key=measure), part
