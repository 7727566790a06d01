"""Receivables, accruals, terms and concessions for what 0.1.0 stored as columns on invoices and subscriptions.

Nothing about a subscription has changed since its `touched_at`, so its terms are stated from that day. Earlier
days keep their accruals, and are never rated again.
"""

import calendar
from collections import defaultdict
from datetime import date, timedelta
from itertools import accumulate, pairwise
from types import SimpleNamespace
from uuid import UUID

from django.db import migrations
from django.db.models import Count
from django.utils import timezone

from core.migrating import in_batches, insert, keys_checked_afterwards, new_row, read

BATCH = 500
DAY = timedelta(days=1)
FILLED = (
    "subscriptions_terms",
    "subscriptions_period",
    "invoices_receivable",
    "invoices_accrual",
    "invoices_invoice",
    "dunning_case",
    "payments_attempt",
)

LINK_THE_REST = """
UPDATE invoices_invoice SET receivable_id = overlay(coalesce(original_id, id)::text placing '8' from 15)::uuid
WHERE receivable_id IS NULL;
ANALYZE invoices_invoice;

DELETE FROM dunning_case older USING invoices_invoice its, invoices_invoice later, dunning_case newer
WHERE its.id = older.invoice_id AND later.receivable_id = its.receivable_id AND later.id > its.id
    AND newer.invoice_id = later.id;
UPDATE dunning_case SET receivable_id = invoice.receivable_id FROM invoices_invoice invoice WHERE invoice.id = invoice_id;

-- A reissue could leave two unresolved charges for one obligation. The index takes the first that was sent.
UPDATE payments_attempt attempt SET receivable_id = invoice.receivable_id FROM invoices_invoice invoice
WHERE invoice.id = attempt.invoice_id AND (attempt.state NOT IN ('queued', 'in_doubt') OR attempt.id IN (
    SELECT DISTINCT ON (its.receivable_id) unresolved.id
    FROM payments_attempt unresolved JOIN invoices_invoice its ON its.id = unresolved.invoice_id
    WHERE unresolved.state IN ('queued', 'in_doubt') ORDER BY its.receivable_id, unresolved.state, unresolved.id
));

UPDATE payments_refund SET has_ended_access = true WHERE ends_access AND outflow_id IS NOT NULL;
"""

# These now have steps that come before the look that was planned for them, if any was.
WAKE = """
UPDATE customers_customer customer SET next_action_at = least(next_action_at, invoice.issued_at)
FROM invoices_invoice invoice
JOIN invoices_receivable owed ON owed.id = invoice.receivable_id
JOIN subscriptions_subscription s ON s.id = owed.subscription_id
WHERE invoice.customer_id = customer.id AND invoice.status = 'open'
    AND (s.status = 'cancelled' OR owed.binding_on IS NULL AND invoice.by_transfer)
"""


def beside(pk, offset=0):
    """Another id that sorts where this one does: it differs in the version digit."""
    return UUID(int=(pk.int & ~(0xF << 76) | 8 << 76) + offset)


def share(amount, part, whole):
    rounded = (2 * abs(amount) * part + whole) // (2 * whole)
    return rounded if amount >= 0 else -rounded


def scale(parts, total):
    marks = [share(running, total, sum(parts)) for running in accumulate(parts, initial=0)]
    return [after - before for before, after in pairwise(marks)]


def period_around(plan, anchor, anchor_day, day):
    if plan.interval in ("day", "week"):
        length = timedelta(days=plan.interval_count * (7 if plan.interval == "week" else 1))
        start = anchor + (day - anchor) // length * length
        return start, start + length
    months = plan.interval_count * (12 if plan.interval == "year" else 1)

    def boundary(index):
        year, month = divmod(anchor.year * 12 + anchor.month - 1 + index * months, 12)
        return date(year, month + 1, min(anchor_day, calendar.monthrange(year, month + 1)[1]))

    index = ((day.year - anchor.year) * 12 + day.month - anchor.month) // months
    index -= boundary(index) > day
    return boundary(index), boundary(index + 1)


def by(field, rows):
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, field)].append(row)
    return groups


class Filling:
    """One batch of customers."""

    def __init__(self, apps, customer_ids, plans, moved_prices):
        self.apps, self.plans, self.moved_prices, self.new = apps, plans, moved_prices, defaultdict(list)

        def load(label, *left_out):
            rows = apps.get_model(label).objects.filter(customer_id__in=customer_ids)
            return list(read(rows, *left_out))

        self.subscriptions = {row.id: row for row in load("subscriptions.Subscription")}
        periods, changes = load("subscriptions.Period"), load("subscriptions.PlanChange")
        self.periods, self.periods_billed = by("subscription_id", periods), by("invoice_id", periods)
        self.changes, self.changes_billed = by("subscription_id", changes), by("invoice_id", changes)
        self.cases = by("invoice_id", load("dunning.Case"))
        self.lines = by("invoice_id", load("invoices.InvoiceLine", "description"))
        self.notes = by("invoice_id", load("invoices.CreditNote", "reason"))
        self.chains = defaultdict(list)
        for invoice in load("invoices.Invoice", "seller", "buyer"):
            self.chains[invoice.original_id or invoice.id].append(invoice)
        # By period: the terms of its charges, and the accruals that have been put in it.
        self.rates, self.accrued = {}, defaultdict(list)
        self.superseded, self.lengthened, self.paid_elsewhere = [], [], []

    def add(self, label, owner, **fields):
        row = new_row(self.apps.get_model(label), customer_id=owner.customer_id, **fields)
        self.new[label].append(row)
        return row

    def run(self):
        for subscription in self.subscriptions.values():
            self.state_terms(subscription)
        for chain in self.chains.values():
            strays = self.strays(chain)
            receivable = self.state_obligation([invoice for invoice in chain if invoice not in strays])
            for invoice in strays:
                self.state_stray(invoice)
            for invoice in chain:
                self.accrue(receivable, invoice)
        for period in self.paid_elsewhere:
            self.accrue_paid_elsewhere(period)
        stored = self.apps.get_model("subscriptions.Period").objects
        stored.filter(pk__in=self.superseded).update(superseded=True)
        for pk, end in self.lengthened:
            stored.filter(pk=pk).update(end=end)
        for label, rows in self.new.items():
            insert(self.apps.get_model(label), rows)

    # Terms and concessions

    def state_terms(self, s):
        since = timezone.localdate(s.touched_at)
        live = sorted((p for p in self.periods[s.id] if not p.superseded), key=lambda p: p.start)
        # A postpaid subscription had periods for days that were used on earlier terms and not billed yet.
        used = [p for p in live if p.start >= s.billed_until]
        self.superseded += [p.id for p in used]
        self.periods[s.id] = billed = [p for p in live if p not in used]
        ahead = [p for p in billed if p.end > since]
        free = [p for p in ahead if not (p.invoice_id or p.price)]
        anchor, anchor_day = self.first_anchor(s, billed, free)

        def terms(kind, day, **fields):
            return self.add(
                "subscriptions.Terms", s, subscription_id=s.id, kind=kind, starts_on=day, **fields
            )

        def concede(kind, day, **size):
            self.add(
                "subscriptions.Concession",
                s,
                subscription_id=s.id,
                kind=kind,
                given_on=since,
                starts_on=day,
                **size,
            )

        first = (used or [s])[0]
        start = {
            "plan_id": first.plan_id,
            "quantity": first.quantity,
            "price": first.price,
            "anchor_day": anchor_day,
        }
        if s.first_plan_id not in (None, first.plan_id):
            # Its trial stays used.
            terms("start", anchor, **start | {"plan_id": s.first_plan_id, "state": "withdrawn"})
        terms("start", anchor, negotiated=self.was_negotiated(s), **start)
        for before, after in pairwise([*used, s]):
            for kind, fields in self.wishes(before, after):
                terms(kind, before.end, **fields)

        if s.trial_ends_on and since < s.trial_ends_on <= s.paid_until:
            concede("trial", since, days=(s.trial_ends_on - since).days)
        for period in free:
            concede("gift", period.start, days=(period.end - period.start).days)
        for period in ahead:
            if period.discount_percent and period not in free and s.collection != "postpaid":
                concede("discount", period.start, percent=period.discount_percent, periods=1)
        if s.discount_periods:
            concede("discount", s.billed_until, percent=s.discount_percent, periods=s.discount_periods)

        # After the discounts, which a planned change of interval ends only if it is the later row.
        planned = self.state_changes(s, terms)
        for period in ahead if s.collection != "postpaid" else ():
            self.rates[period.id] = [s, *(held for day, held in planned if day <= period.start)][-1]
        self.paid_elsewhere += [p for p in ahead if p.price and not p.invoice_id]
        if s.status not in ("pending", "trialing", "cancelled"):
            self.find_days_paid_elsewhere(s, max(since, s.trial_ends_on or since), anchor, anchor_day)

    def first_anchor(self, s, billed, free):
        """Free days moved the anchor, and the days before them belong to the cycle that it had."""
        if not free or all(
            period_around(self.plans[s.plan_id], s.anchor, s.anchor_day, day)[0] == day
            for day in (free[0].start, free[-1].end)
        ):
            return s.anchor, s.anchor_day
        day = free[0].start
        before = [p.start.day for p in billed if p.end == day and (day + DAY).day == 1]
        return day, max([day.day, *before])

    def was_negotiated(self, s):
        """0.1.0 did not record it. A price that several subscriptions were given is taken for a price move."""
        if s.price == self.plans[s.plan_id].price or (s.plan_id, s.price) in self.moved_prices:
            return False
        was_set = any(
            c.price_only and (c.plan_id, c.price) == (s.plan_id, s.price) for c in self.changes[s.id]
        )
        return was_set or s.imported_plan_id == s.plan_id

    def wishes(self, before, after):
        if (after.plan_id, after.price) != (before.plan_id, before.price):
            kind = "price" if after.plan_id == before.plan_id else "plan"
            yield kind, {"plan_id": after.plan_id, "price": after.price}
        if after.quantity != before.quantity:
            yield "seats", {"quantity": after.quantity}

    def state_changes(self, s, terms):
        """Returns the terms that will hold from each planned day."""
        held, planned = s, []
        for change in sorted(self.changes[s.id], key=lambda change: change.effective_date):
            day, is_planned = change.effective_date, change.state == "planned"
            state = {"planned": "agreed", "awaiting_payment": "offered"}.get(change.state, "withdrawn")
            common = {"state": state, "waits_for_period": change.state != "awaiting_payment"}
            before = held if is_planned else s
            after = SimpleNamespace(plan_id=before.plan_id, quantity=before.quantity, price=before.price)
            if change.price_only:
                offer = (change.plan_id, change.price)
                negotiated = (
                    offer not in self.moved_prices and change.price != self.plans[change.plan_id].price
                )
                # Its letter names it by its id.
                terms(
                    "price",
                    day,
                    id=change.id,
                    plan_id=change.plan_id,
                    price=change.price,
                    negotiated=negotiated,
                    **common,
                )
                after.price = change.price if change.plan_id == before.plan_id else before.price
            elif state == "withdrawn":
                terms("plan", day, plan_id=change.plan_id, price=change.price, **common)
                terms("seats", day, quantity=change.quantity, **common)
            else:
                after.plan_id, after.quantity = change.plan_id, change.quantity
                after.price = before.price if change.plan_id == before.plan_id else change.price
                for kind, fields in self.wishes(before, after):
                    terms(kind, day, **fields, **common)
            if is_planned:
                planned.append((day, held := after))
        return planned

    def find_days_paid_elsewhere(self, s, day, anchor, anchor_day):
        periods = self.periods[s.id]
        while day < s.paid_until:
            if covering := [p for p in periods if p.start <= day < p.end]:
                day = covering[0].end
                continue
            start, end = period_around(self.plans[s.plan_id], anchor, anchor_day, day)
            until = min(end, s.paid_until, *(p.start for p in periods if p.start > day))
            terms = {
                "plan_id": s.plan_id,
                "quantity": s.quantity,
                "price": s.price,
                "whole_days": (end - start).days,
            }
            period = self.add("subscriptions.Period", s, subscription_id=s.id, start=day, end=until, **terms)
            periods.append(period)
            self.paid_elsewhere.append(period)
            day = until

    # Receivables

    def strays(self, chain):
        """An invoice whose balance had been reissued was open again if its money was taken back. 0.1.0 chased it
        and its own reissues apart from the rest, as debts that cost no access."""
        billing = [i for i in chain if self.periods_billed[i.id] or self.changes_billed[i.id]]
        main = (billing or [i for i in chain if i.status == "open"] or chain)[-1]
        return [i for i in chain if i is not main and (i.status == "open" or i.id > main.id)]

    def state_stray(self, invoice):
        receivable = self.state_obligation([invoice])
        receivable.id, receivable.subscription_id, receivable.reason = beside(invoice.id, 1), None, "one_off"
        stored = self.apps.get_model("invoices.Invoice").objects
        stored.filter(pk=invoice.id).update(receivable_id=receivable.id)

    def state_obligation(self, chain):
        first, last = chain[0], chain[-1]

        def gather(groups):
            return [row for invoice in chain for row in groups[invoice.id]]

        periods, changes = gather(self.periods_billed), gather(self.changes_billed)
        links = [
            row.subscription_id for row in (*periods, *changes, *gather(self.cases)) if row.subscription_id
        ]
        s = self.subscriptions[links[0]] if links else None
        live = sorted((p for p in periods if not p.superseded), key=lambda p: p.start)
        if len(live) > 1:
            # An invoice in arrears had a period for each of its rates.
            self.superseded += [p.id for p in live[1:]]
            self.lengthened.append((live[0].id, live[-1].end))
        period = live[0] if live else next(reversed(periods), None)
        became_debt_on = min((i.became_debt_on for i in chain if i.became_debt_on), default=None)
        overdue_since = min((i.overdue_since for i in chain if i.overdue_since), default=None)
        key = first.original_id or first.id
        by_period = period and last.period_start and not last.reopenings
        return self.add(
            "invoices.Receivable",
            first,
            id=beside(key),
            subscription_id=s and s.id,
            period_id=period and period.id,
            reason=self.reason(first, s, changes, was_offer=became_debt_on or not last.is_debt),
            opened_on=first.issue_date,
            binding_on=(became_debt_on or first.issue_date) if last.is_debt else None,
            day_zero=last.reopened_on or last.due_date,
            overdue_since=last.overdue_since if last.status == "open" else overdue_since,
            settled_on=last.closed_at and timezone.localdate(last.closed_at),
            round=last.reopenings,
            reopened_on=last.reopened_on,
            thread=f"{s.id}/{last.period_start}" if by_period else f"{key}/{last.reopenings}",
            priced_until=next((change.covers_until for change in changes), None),
            awaiting_release=last.awaiting_release,
        )

    def reason(self, invoice, s, changes, *, was_offer):
        if changes or any(line.kind == "unused_days" for line in self.lines[invoice.id]):
            return "upgrade"
        if was_offer:
            if (
                s
                and s.status != "pending"
                and (s.status == "trialing" or s.trial_ends_on == invoice.period_start)
            ):
                return "trial_end"
            return "return" if s and s.imported_plan_id else "sign_up"
        if s:
            return "arrears" if s.collection == "postpaid" else "renewal"
        return "one_off" if invoice.serial else "imported"

    # Accruals

    def accrue(self, receivable, invoice):
        is_offered = any(change.state == "awaiting_payment" for change in self.changes_billed[invoice.id])
        if invoice.status == "void" or is_offered:
            return
        lines = [line for line in self.lines[invoice.id] if line.kind != "carried"]
        own = self.periods_billed[invoice.id]
        # Paid late, the one period printed was replaced by another.
        moved = len(own) > 1 and sum(line.kind == "period" for line in lines) == 1
        repriced = {(line.service_start, line.service_end) for line in lines if line.kind == "upgrade"}
        rows = []
        for line in lines:
            start = line.service_start or invoice.issue_date
            end = max(line.service_end or start, start + DAY)
            period_id = source = None
            if line.kind == "period":
                if moved:
                    start, end = own[-1].start, own[-1].start + timedelta(days=own[-1].whole_days)
                period_id = receivable.period_id
                source = next((p for p in reversed(own) if p.start == start), None)
            elif (start, end) in repriced:
                source = next((p for p in self.periods[receivable.subscription_id] if p.end == end), None)
                period_id = source and source.id
            reason = (
                "unused"
                if line.kind == "unused_days"
                else "charge"
                if source or not period_id
                else "reissued"
            )
            rows.append(
                self.add(
                    "invoices.Accrual",
                    invoice,
                    id=beside(line.id),
                    subscription_id=receivable.subscription_id,
                    period_id=period_id,
                    invoice_id=invoice.id,
                    reason=reason,
                    booked_on=invoice.issue_date,
                    start=start,
                    end=end,
                    amount=line.amount,
                    vat_rate=line.vat_rate,
                    vat=line.vat,
                    **(self.rate_of(source) if source else {"quantity": line.quantity}),
                )
            )
        rows += [row for note in self.notes[invoice.id] for row in self.reverse(note, list(rows), receivable)]
        for row in rows:
            self.accrued[row.period_id].append(row)

    def rate_of(self, period):
        held = self.rates.get(period.id, period)
        terms = {"plan_id": held.plan_id, "quantity": held.quantity, "price": held.price}
        return terms | {"discount_percent": period.discount_percent}

    def reverse(self, note, charges, receivable):
        groups = defaultdict(list)
        for row in charges:
            groups[(row.start, row.end) if receivable.subscription_id else row.id].append(row)
        gaining = [rows for rows in groups.values() if sum(row.amount for row in rows) > 0] or [charges]
        weights = [max(sum(row.amount for row in rows), 1) for rows in gaining]
        waited = note.kind == "correction" and receivable.reason == "upgrade"
        shares = zip(gaining, scale(weights, note.amount), scale(weights, note.vat), strict=True)
        for index, (rows, amount, vat) in enumerate(shares):
            charge = max(rows, key=lambda row: row.amount)
            cut_short = waited and charge.start < note.issue_date < charge.end
            same = (
                "subscription_id",
                "period_id",
                "invoice_id",
                "start",
                "vat_rate",
                "plan_id",
                "quantity",
                "price",
            )
            yield self.add(
                "invoices.Accrual",
                note,
                id=beside(note.id, index),
                credit_note_id=note.id,
                reverses_id=charge.id,
                reason="waited" if waited else note.kind,
                booked_on=note.issue_date,
                end=note.issue_date if cut_short else charge.end,
                amount=-amount,
                vat=-vat,
                **{name: getattr(charge, name) for name in same},
            )

    def accrue_paid_elsewhere(self, period):
        """With any upgrades of these days, it comes to what the days were held at."""
        worth = share(period.price * period.quantity, (period.end - period.start).days, period.whole_days)
        for row in self.accrued[period.id]:
            days = (min(row.end, period.end) - max(row.start, period.start)).days
            worth -= share(row.amount, max(days, 0), (row.end - row.start).days)
        plan = self.plans[period.plan_id]
        self.add(
            "invoices.Accrual",
            period,
            subscription_id=period.subscription_id,
            period_id=period.id,
            reason="charge",
            booked_on=period.start,
            start=period.start,
            end=period.end,
            amount=worth,
            vat_rate=plan.next_vat if plan.next_vat_from and period.start >= plan.next_vat_from else plan.vat,
            vat=0,
            **self.rate_of(period),
        )


def fill(apps, schema_editor):
    plans = apps.get_model("subscriptions.Plan").objects.in_bulk()
    prices = (
        apps.get_model("subscriptions.PlanChange")
        .objects.filter(price_only=True)
        .values_list("plan", "price")
    )
    given = prices.annotate(holders=Count("subscription", distinct=True)).filter(holders__gt=1)
    moved_prices = {(plan_id, price) for plan_id, price, _holders in given}
    ids = list(apps.get_model("customers.Customer").objects.order_by("pk").values_list("pk", flat=True))
    with keys_checked_afterwards(*FILLED):
        for batch in in_batches(ids, len(ids), BATCH, "customers"):
            Filling(apps, batch, plans, moved_prices).run()
        schema_editor.execute(LINK_THE_REST, None)


def take_from_habit(apps, schema_editor):
    """A seller who has booked transfers has shown how they become known. Any other is asked when one is late."""
    sellers = apps.get_model("customers", "Seller").objects.filter(transfers_known_by="")
    if apps.get_model("payments", "BankStatement").objects.exists():
        sellers.update(transfers_known_by="statements")
    elif apps.get_model("payments", "Payment").objects.filter(source="manual").exists():
        sellers.update(transfers_known_by="by_hand")


class Migration(migrations.Migration):
    dependencies = [
        ("dunning", "0003_release_0_2"),
        ("payments", "0002_release_0_2"),
    ]

    operations = [
        migrations.RunPython(fill),
        migrations.RunSQL(WAKE),
        migrations.RunPython(take_from_habit),
    ]
