"""Reading what a report was asked for, from the admin's address or the API's."""

from datetime import date
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils.translation import gettext_lazy as _

from customers.models import CURRENCY_CHOICES
from reports import months
from reports.journal.postings import Basis
from reports.shapes import Query, Report
from reports.tables.recovery import Split

MOST_MONTHS = 120
_SANE = [MinValueValidator(date(1990, 1, 1)), MaxValueValidator(date(2199, 12, 31))]


def month_field(label: Any, *, required: bool = False) -> forms.DateField:
    return forms.DateField(
        label=label,
        required=required,
        input_formats=["%Y-%m", "%m.%Y"],
        validators=_SANE,
        error_messages={"invalid": _("Give a month such as 2027-03.")},
        widget=forms.DateInput({"type": "month"}, "%Y-%m"),
    )


class QueryForm(forms.Form):
    """Has only the fields that its report reads. Whatever is left out has a default."""

    to = month_field(_("last month"))
    as_of = forms.DateField(
        label=_("at the end of"),
        required=False,
        input_formats=["%Y-%m-%d", "%d.%m.%Y"],
        validators=_SANE,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
    )
    basis = forms.ChoiceField(label=_("recognition"), required=False, choices=Basis.choices)
    by = forms.ChoiceField(label=_("split by"), required=False, choices=Split.choices)
    currency = forms.ChoiceField(label=_("currency"), required=False, choices=CURRENCY_CHOICES)
    part = forms.CharField(required=False, max_length=80, widget=forms.HiddenInput)

    def __init__(self, report: Report, today: date, data: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.report, self.today = report, today
        known = {"from": month_field(_("first month")), **self.fields}
        self.fields = {name: known[name] for name in (*report.options, "currency", "part")}

    def clean_part(self) -> str:
        part: str = self.cleaned_data["part"]
        if part and self.report.parts is not None and part not in self.report.parts:
            raise forms.ValidationError(_("This report has no such figure."))
        return part

    def clean(self) -> None:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        this_month = months.of(self.today)
        last = given.pop("to", None) or max(this_month, given.get("from", this_month))
        first = given.pop("from", None) or months.shift(last, 1 - self.report.months_shown)
        if not 0 < len(months.between(first, last)) <= MOST_MONTHS:
            self.add_error("to", _("Ask for 1 to 120 months, with the first no later than the last."))
        self.query = Query(self.today, first, last, **{"as_of": self.today, **given})


def values_of(report: Report, query: Query) -> dict[str, str]:
    """What `QueryForm` would read this query from."""
    dates = {"from": f"{query.first:%Y-%m}", "to": f"{query.last:%Y-%m}", "as_of": str(query.as_of)}
    values = {name: dates.get(name) or getattr(query, name) for name in (*report.options, "currency", "part")}
    return {name: value for name, value in values.items() if value}
