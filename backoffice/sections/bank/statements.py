"""Bank statements: bringing one in, and which days they cover."""

from collections import defaultdict
from typing import cast
from uuid import UUID

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column, amount
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.bank import transfers
from backoffice.sections.invoices.documents import DaysForm
from backoffice.staff_actions import Action, Call
from core.files import MEGABYTE
from customers.models import BankAccount
from invoices.models import Invoice
from payments.bank import coverage, importing, review
from payments.bank.formats.exchange_file import MAX_BYTES
from payments.models.bank import BankPoll, BankStatement, BankTransfer

MOST_PREVIEWED = 100
Outcome = BankTransfer.Outcome


class Statements(Screen):
    model = BankStatement
    when_empty = _("Upload a statement from your bank, and its transfers will pay their invoices.")
    columns = [
        Column(_("bank statement"), str),
        "first_date",
        "last_date",
        "incoming",
        "known",
        "imported_at",
        Column(_("imported by"), lambda statement: display.who(statement.imported_by)),
        Column(_("warnings"), lambda statement: " ".join(statement.warnings)),
    ]
    list_filter = ["source"]

    def above_list(self, request: HttpRequest) -> list[Panel]:
        return [covered_days()]


def covered_days() -> Panel:
    through, gaps = coverage.by_account(), defaultdict(list)
    for gap in coverage.gaps():
        gaps[gap.account].append(f"{gap.first_date:%d.%m.%Y}–{gap.last_date:%d.%m.%Y}")
    errors = dict(BankPoll.objects.values_list("account", "error"))
    rows = [
        [number, through.get(number), ", ".join(gaps[number]), errors.get(number)]
        for number in BankAccount.objects.order_by("pk").values_list("number", flat=True)
    ]
    return Panel(
        _("days covered by statements"),
        note=_(
            "Once statements are imported, no payer by transfer loses access until they cover the last working day."
        ),
        headings=[_("account number"), _("complete through"), _("missing days"), _("error from the bank")],
        rows=rows,
        alarming=any(gaps.values()) or any(errors.values()),
    )


@panel(BankStatement, 10)
def its_transfers(request: HttpRequest, statement: BankStatement) -> Panel | None:
    query = f"statement={statement.pk}"
    return listing(
        request, BankTransfer, lambda rows: rows.filter(statement=statement), query=query, limit=50
    )


class UploadForm(StaffForm):
    file = forms.FileField(
        label=_("statement file"), help_text=_("In the bank, export the statement for 1C: kl_to_1c.txt.")
    )

    def clean_file(self) -> UploadedFile:
        file = cast(UploadedFile, self.cleaned_data["file"])
        if (file.size or 0) > MAX_BYTES:
            too_large = gettext("The file is larger than %(most)s MB. Export fewer days at a time.")
            raise forms.ValidationError(too_large % {"most": MAX_BYTES // MEGABYTE})
        return file


def _import(call: Call, *, dry_run: bool) -> importing.Summary:
    file = call.data["file"]
    file.seek(0)
    return importing.import_file(file.read(), name=file.name, now=call.now, actor=call.actor, dry_run=dry_run)


def _preview(call: Call) -> Panel:
    summary = _import(call, dry_run=True)
    statement, counts = summary.statement, summary.counts
    shown = sorted(summary.transfers, key=lambda row: row.outcome != Outcome.REVIEW)[:MOST_PREVIEWED]
    paid: dict[UUID, list[UUID]] = defaultdict(list)
    for share in summary.shares:
        paid[share.transfer.id] += [invoice_id for invoice_id, _amount in share.invoices]
    invoices = Invoice.objects.in_bulk([pk for row in shown for pk in paid[row.id]])
    return Panel(
        _("Nothing is imported yet"),
        note=" ".join(statement.warnings),
        facts=[
            (_("first day"), statement.first_date),
            (_("last day"), statement.last_date),
            (_("incoming transfers"), statement.incoming),
            *((_("total"), amount(total, currency)) for currency, total in summary.totals.items()),
            (_("already known"), statement.known),
            (_("matched"), counts[Outcome.BOOKED] + counts[Outcome.LINKED]),
            (_("for review"), counts[Outcome.REVIEW]),
        ],
        headings=[*(column.label for column in transfers.AS_READ), _("outcome"), _("invoice")],
        rows=[
            [
                *(column.read(row) for column in transfers.AS_READ),
                transfers.outcome(row),
                ", ".join(invoices[pk].number for pk in paid[row.id]),
            ]
            for row in shown
        ],
        text=gettext("Only the first %(most)s are listed.") % {"most": MOST_PREVIEWED}
        if len(summary.transfers) > MOST_PREVIEWED
        else "",
        alarming=bool(statement.warnings),
    )


@Action(
    "upload-statement",
    _("Upload a statement"),
    Ability.CONFIRM_PAYMENTS,
    above=BankStatement,
    form=UploadForm,
    explanation=_("Statements may overlap or repeat: each transfer is booked once."),
    preview=_preview,
    order=10,
)
def upload(call: Call) -> str:
    summary = _import(call, dry_run=False).as_json()
    return (
        gettext("Imported. Matched: %(matched)s. For review: %(review)s. Already known: %(known)s.") % summary
    )


class VouchForm(DaysForm):
    account = forms.ModelChoiceField(BankAccount.objects.order_by("pk"), label=_("account number"))

    def prepare(self) -> None:
        for gap in coverage.gaps()[:1]:
            account = BankAccount.objects.get(number=gap.account)
            self.initial = vars(gap) | {"account": account.pk}


@Action(
    "vouch-for-days",
    _("Mark days as empty"),
    Ability.KEEP_BOOKS,
    above=BankStatement,
    form=VouchForm,
    explanation=_(
        "Only if you know that nothing arrived on these days. Dunning stops waiting for their statement."
    ),
)
def vouch(call: Call) -> None:
    days = call.data
    review.vouch_for_days(days["account"].number, days["first_date"], days["last_date"], now=call.now)
