"""Importing a statement: all of it or nothing. A preview takes the same decisions and stops short of writing."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import cast
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money
from core.collector import Collector
from core.files import UnreadableFile
from core.refusals import Refusal
from customers import locking
from customers.models import BankAccount, Seller
from invoices.models import Invoice
from payments.bank import booking, candidates, coverage, repeats
from payments.bank.booking import Share
from payments.bank.formats import exchange_file
from payments.bank.formats.remarks import RefusedStatement, Remark, Wording
from payments.bank.formats.statement import Statement
from payments.bank.labels import Cause
from payments.bank.matching.flags import Flag
from payments.bank.matching.invoice_index import Ledger
from payments.bank.matching.matcher import invoices_named, match_transfers
from payments.models.bank import BankStatement, BankTransfer, IgnoreRule

Outcome = BankTransfer.Outcome


class BadStatement(Refusal):
    code = "bad_statement"


@dataclass(frozen=True)
class Summary:
    """In a preview, `statement` and `transfers` are not saved."""

    statement: BankStatement
    totals: dict[str, int]  # of all incoming transfers, known ones too, by currency
    transfers: list[BankTransfer]  # the new ones, each with its outcome and reason
    shares: list[Share]  # where their money goes

    @property
    def counts(self) -> Counter[str]:
        return Counter(transfer.outcome for transfer in self.transfers)

    def as_json(self) -> dict[str, int | str]:
        """Currencies are never added up: of several, the total is that of the roubles."""
        currency = next(iter(self.totals)) if len(self.totals) == 1 else "RUB"
        counts = self.counts
        return {
            "incoming": self.statement.incoming,
            "incoming_total": money.to_text(self.totals.get(currency, 0)),
            "new": len(self.transfers),
            "known": self.statement.known,
            "matched": counts[Outcome.BOOKED] + counts[Outcome.LINKED],
            "review": counts[Outcome.REVIEW],
        }


def import_file(data: bytes, *, name: str, now: datetime, actor: str, dry_run: bool = False) -> Summary:
    """Raises `BadStatement`, with the cause, for a file that cannot be imported."""
    accounts = list(BankAccount.objects.values_list("number", flat=True))
    if not accounts:
        raise BadStatement(_("The seller has no bank account yet. Add it before importing a statement."))
    try:
        read = exchange_file.read_statement(
            data, own_accounts=accounts, own_inn=Seller.load().inn, today=now.date()
        )
    except RefusedStatement as refusal:
        raise BadStatement(gettext(refusal.remark.wording.value) % refusal.remark.values) from refusal
    except UnreadableFile as error:
        raise BadStatement(str(error)) from error
    # A file's name need not be valid text.
    name = "".join(filter(str.isprintable, name))[:200]
    record = BankStatement(
        source=BankStatement.Source.FILE, file_name=name, imported_at=now, imported_by=actor
    )
    return import_statement(read, record, dry_run=dry_run)


def import_statement(read: Statement, record: BankStatement, *, dry_run: bool = False) -> Summary:
    """`record` is unsaved, and says where the statement came from, who brought it and when."""
    now, actor = record.imported_at, record.imported_by
    with booking.exclusively():
        rows = repeats.new_rows(read.incoming, record.source)
        covered_before = coverage.load_runs()
        covered = coverage.extended(covered_before, read.coverage)
        _describe(record, read, rows, coverage.gaps(covered))
        if not dry_run:
            # Waking locks them, in one go and before their invoices are read, so the decisions cannot go stale.
            concerned = Q(inn__in=candidates.payers(row.as_read() for row in rows))
            locking.wake(
                concerned | awaiting_statements(now) if covered != covered_before else concerned, now
            )
        shares = _decide(rows, now=now, actor=actor)
        is_news = rows or covered != covered_before or record.source == BankStatement.Source.FILE
        if is_news and not dry_run:
            collector = Collector()
            for row in (record, *rows):
                collector.add(row)
            collector.flush()
            coverage.store(covered)
            booking.book(shares, now=now, actor=actor)
    return Summary(record, read.incoming_totals, rows, shares)


def awaiting_statements(now: datetime) -> Q:
    """The customers whose dunning may be held for want of a statement."""
    due = Invoice.objects.filter(status=Invoice.Status.OPEN, by_transfer=True, due_date__lte=now.date())
    return Q(pk__in=due.values("customer"))


def _describe(
    record: BankStatement, read: Statement, rows: list[BankTransfer], gaps: list[coverage.Gap]
) -> None:
    record.incoming, record.known = len(read.incoming), len(read.incoming) - len(rows)
    record.first_date = min((each.first_date for each in read.coverage), default=None)
    record.last_date = max((each.last_date for each in read.coverage), default=None)
    missing = [
        Remark(
            Wording.GAP,
            {
                "account": gap.account,
                "first": f"{gap.first_date:%d.%m.%Y}",
                "last": f"{gap.last_date:%d.%m.%Y}",
            },
        )
        for gap in gaps
    ]
    record.remarks = [[remark.wording.name, dict(remark.values)] for remark in (*read.warnings, *missing)]
    for row in rows:
        row.statement_id = record.id


def _decide(rows: list[BankTransfer], *, now: datetime, actor: str) -> list[Share]:
    """Give each row its outcome and reason."""
    undecided = {row: row.as_read() for row in rows if not row.resembles_id}
    invoices = candidates.invoices_for(list(undecided.values()))
    confirmations = candidates.confirmations_for(list(undecided.values()), invoices)
    shares = []
    for only_cited in (True, False):
        for row, transfer in list(undecided.items()):
            if payments := confirmations.claim(transfer, only_cited=only_cited):
                row.outcome, row.reason = Outcome.LINKED, Cause.CONFIRMED
                shares += booking.links(row, payments)
                del undecided[row]
    for row, transfer in list(undecided.items()):
        if confirmations.suspects(transfer):
            row.reason = Cause.PERHAPS_CONFIRMED
            del undecided[row]

    owners = {cast(UUID, invoice.id): cast(UUID, invoice.customer_id) for invoice in invoices}
    for row, verdict in zip(undecided, match_transfers(list(undecided.values()), invoices), strict=True):
        row.reason = verdict.reason
        if verdict.certain:
            row.outcome = Outcome.BOOKED
            shares += booking.shares_of(row, verdict.certain, owners)

    rules, ledger = list(IgnoreRule.objects.all()), Ledger(invoices)
    for row in rows:
        if row.outcome == Outcome.REVIEW and any(rule.covers(row) for rule in rules):
            row.outcome, row.reason = Outcome.IGNORED, Cause.RULE
        if row.outcome == Outcome.REVIEW:
            row.queued_on = now.date()
            named = [] if Flag.ACQUIRING in row.flags else invoices_named(row.as_read(), ledger)
            row.named_customers = sorted({owners[cast(UUID, one.id)] for one in named if one.is_open})
        else:
            row.decided_at, row.decided_by = now, actor
    return shares
