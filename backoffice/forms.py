"""Forms of staff actions."""

import copy
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backfills.tables.cells import BadCell
from backfills.tables.numbers import read_amount
from core import money


class KnowsTarget(forms.BaseForm):
    def __init__(self, *args: Any, request: HttpRequest, target: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.request, self.target = request, target
        for field in self.fields.values():
            if isinstance(field, forms.DateField):
                field.widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
        self.prepare()

    def prepare(self) -> None:
        """Set initial values and choices from `self.target`."""


class StaffForm(KnowsTarget, forms.Form):
    pass


class StaffModelForm(KnowsTarget, forms.ModelForm[Any]):
    """Edits a copy of the target if that is of its model, and otherwise makes a new row."""

    def __init__(self, *args: Any, target: Any, **kwargs: Any) -> None:
        instance = copy.copy(target) if type(target) is self._meta.model else None
        super().__init__(*args, target=target, instance=instance, **kwargs)


class ReasonForm(StaffForm):
    reason = forms.CharField(label=_("reason"), max_length=300)


class MoneyField(forms.CharField):
    """Typed in roubles, with a comma or a point; cleaned to kopecks."""

    def __init__(self, *, allow_zero: bool = False, **kwargs: Any) -> None:
        super().__init__(widget=forms.TextInput({"inputmode": "decimal", "autocomplete": "off"}), **kwargs)
        self.least = 0 if allow_zero else 1
        self.currency: str | None = None

    def prepare_value(self, value: Any) -> Any:
        return money.to_text(value) if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        if not (text := super().clean(self.prepare_value(value))):
            return None
        try:
            minor = read_amount(text, decimal_mark=None, currency=self.currency)
        except BadCell as error:
            raise forms.ValidationError(_("Write an amount such as 1500 or 1500.50.")) from error
        if minor < self.least:
            raise forms.ValidationError(_("This amount is too small."))
        return minor


def expect_currency(field: forms.Field, currency: str) -> None:
    """Have a `MoneyField` refuse an amount typed with the sign of another currency."""
    assert isinstance(field, MoneyField)
    field.currency = currency


def price_in(field: forms.Field, currency: str) -> None:
    """Like `expect_currency`, and names the currency beside the field."""
    expect_currency(field, currency)
    field.label = f"{field.label}, {currency}"
