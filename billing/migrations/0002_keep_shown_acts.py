"""Stores the acts that 0.1.0 made on request, as it would show them today: one for each invoice whose days are over.

Each keeps its invoice's id and number. New acts are numbered from above them, and go on being issued by period.
"""

from collections import Counter, defaultdict
from datetime import date, timedelta
from itertools import accumulate, pairwise

from django.db import migrations
from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from core.migrating import in_batches, insert, keys_checked_afterwards, new_row, read

BATCH = 1000
DAY = timedelta(days=1)

FOLLOW_UP = """
INSERT INTO invoices_counter (series, first, last, origin)
SELECT 'invoices_act', top + 1, top, top + 1 FROM (
    SELECT greatest(max(number::bigint), 10000) AS top FROM invoices_act WHERE number ~ '^[1-9][0-9]{0,14}$'
) AS shown;

UPDATE customers_customer SET acts_due_on = %(never)s WHERE id IN (SELECT customer_id FROM invoices_act);

-- An individual who pays by card needs a look only if a debt was written off, which 0.1.0 left in the act.
UPDATE customers_customer SET acts_due_on = %(today)s WHERE id IN (
    SELECT id FROM customers_customer WHERE kind <> 'person'
    UNION SELECT customer_id FROM invoices_invoice WHERE by_transfer OR written_off > 0
);

INSERT INTO reports_stale SELECT id FROM customers_customer ON CONFLICT DO NOTHING;
"""


def share(amount, part, whole):
    rounded = (2 * abs(amount) * part + whole) // (2 * whole)
    return rounded if amount >= 0 else -rounded


def scale(parts, total):
    whole = sum(parts)
    marks = [share(running, total, whole) if whole else 0 for running in accumulate(parts, initial=0)]
    return [after - before for before, after in pairwise(marks)]


def by_invoice(rows):
    groups = defaultdict(list)
    for row in read(rows):
        groups[row.invoice_id].append(row)
    return groups


def read_clock(connection):
    if "sandbox_clock" in connection.introspection.table_names():
        with connection.cursor() as cursor:
            cursor.execute("SELECT max(at) FROM sandbox_clock")
            return cursor.fetchone()[0] or timezone.now()
    return timezone.now()


def served(apps, today):
    invoices = apps.get_model("invoices.Invoice").objects
    periods = apps.get_model("subscriptions.Period").objects.filter(
        receivable=OuterRef("receivable"), superseded=False
    )
    return (
        invoices.annotate(served_until=Coalesce(Subquery(periods.values("end")), "period_end"))
        .filter(
            Exists(periods) | Q(receivable__reason="upgrade", receivable__period=None),
            served_until__lte=today,
        )
        .exclude(Exists(invoices.filter(receivable=OuterRef("receivable"), pk__gt=OuterRef("pk"))))
        .filter(Q(status__in=["paid", "written_off"]) | Q(status="open", receivable__reason="arrears"))
        .filter(total__gt=F("credited") - F("written_off") + F("carried_in"))
        .order_by("pk")
    )


def lines_of(stored, notes, charges, plans):
    """The columns of each line of the act."""
    services = [line for line in stored if line.kind != "carried"]
    names = ("description", "quantity", "amount", "vat_rate", "vat")
    lines = [{name: getattr(line, name) for name in names} for line in services]
    cancelled = {row.reverses_id for row in charges if row.reason == "moved"}
    left = [row for row in charges if row.reason != "moved" and row.id not in cancelled]
    if len(lines) == len(left) == 1 and left[0].plan_id and left[0].start != services[0].service_start:
        # Paid after a suspension: the invoice keeps its printed dates, but other days were served.
        lines[0] |= {
            "description": f"Подписка «{plans[left[0].plan_id].name}»",
            "start": left[0].start,
            "end": left[0].end,
        }
    amounts, taxes = Counter(), Counter()
    for line in stored:
        amounts[line.vat_rate] += line.amount
        taxes[line.vat_rate] += line.vat
    for note in notes:
        text = f"Уменьшение стоимости по документу № {note.number}"
        shares = zip(
            amounts, scale(amounts.values(), note.amount), scale(taxes.values(), note.vat), strict=True
        )
        lines += [
            {"description": text, "amount": -amount, "vat_rate": rate, "vat": -vat}
            for rate, amount, vat in shares
            if amount or vat
        ]
    return lines


def store_acts(apps, invoices, plans, now):
    def rows(name):
        return apps.get_model(f"invoices.{name}").objects

    act_model, line_model = rows("Act").model, rows("ActLine").model
    theirs = Q(invoice__in=[invoice.pk for invoice in invoices])
    stored = by_invoice(rows("InvoiceLine").filter(theirs))
    notes = by_invoice(rows("CreditNote").filter(theirs).exclude(kind="write_off"))
    charges = by_invoice(rows("Accrual").filter(theirs, credit_note=None))
    acts, act_lines = [], []
    for invoice in invoices:
        lines = lines_of(stored[invoice.pk], notes[invoice.pk], charges[invoice.pk], plans)
        owner = {"customer_id": invoice.customer_id}
        acts.append(
            new_row(
                act_model,
                id=invoice.pk,
                number=invoice.number,
                issue_date=invoice.served_until - DAY,
                issued_at=now,
                currency=invoice.currency,
                seller=invoice.seller,
                buyer=invoice.buyer,
                total=sum(line["amount"] for line in lines),
                vat=sum(line["vat"] for line in lines),
                **owner,
            )
        )
        about = {
            "act_id": invoice.pk,
            "invoice_id": invoice.pk,
            "receivable_id": invoice.receivable_id,
            **owner,
        }
        act_lines += [
            new_row(line_model, item="invoice", item_name="Подписка", **about, **line) for line in lines
        ]
    insert(act_model, acts)
    insert(line_model, act_lines)


def keep(apps, schema_editor):
    sellers = apps.get_model("customers.Seller").objects
    if not (sellers.exists() or apps.get_model("invoices.Invoice").objects.exists()):
        return
    sellers.update_or_create(pk=1, defaults={"acts_by": "period"})
    now = read_clock(schema_editor.connection)
    today = timezone.localdate(now)
    plans, shown = apps.get_model("subscriptions.Plan").objects.in_bulk(), served(apps, today)
    with keys_checked_afterwards("invoices_act", "invoices_actline"):
        for invoices in in_batches(shown.iterator(BATCH), shown.count(), BATCH, "acts"):
            store_acts(apps, invoices, plans, now)
    for statement in filter(str.strip, FOLLOW_UP.split(";")):
        with schema_editor.connection.cursor() as cursor:
            cursor.execute(statement, {"today": today, "never": date.max})


class Migration(migrations.Migration):
    dependencies = [
        ("billing", "0001_fill_the_new_model"),
        ("reports", "0002_release_0_2"),
    ]

    operations = [migrations.RunPython(keep)]
