"""A question before saving an INN that is probably a mistake. Transfers are matched by it."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel
from customers.models import Customer

MOST_SHOWN = 5
COMPANY_INN_LENGTH = 10


class InnCheckingForm(StaffModelForm):
    """For a form of a customer that has `inn`. Both cases can be right, as with a company's branches."""

    namesakes: Sequence[Customer] = ()

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        inn, kind, doubts = data.get("inn"), data.get("kind", self.instance.kind), []
        if not inn:
            return super().clean() or data
        is_new = not self.target or inn != self.target.inn
        if (
            kind == Customer.Kind.PERSON
            and len(inn) == COMPANY_INN_LENGTH
            and (is_new or kind != self.target.kind)
        ):
            doubts.append(_("This is a company's INN, but the customer's kind is Person."))
        if is_new:
            self.namesakes = list(Customer.objects.filter(inn=inn).order_by("pk")[:MOST_SHOWN])
        if self.namesakes:
            doubts.append(_("Another customer has this INN. Check below that you are not adding them twice."))
        # The tick names what it was given for, so it does not cover an INN that is typed afterwards.
        answer = f"{inn}/{kind}"
        if doubts:
            widget = forms.CheckboxSelectMultiple(choices=[(answer, _("The INN is right: save it"))])
            self.fields["inn_is_right"] = forms.Field(
                label=_("if you have checked"), required=False, widget=widget
            )
        if doubts and self.data.get("inn_is_right") != answer:
            self.add_error(None, forms.ValidationError(doubts))
        return super().clean() or data

    def visible_fields(self) -> list[forms.BoundField]:
        return [field for field in super().visible_fields() if field.name != "inn_is_right"]

    @property
    def question(self) -> forms.BoundField | None:
        return self["inn_is_right"] if "inn_is_right" in self.fields else None

    @property
    def panel(self) -> Panel | None:
        rows = [[display.link(one), one.kpp, one.external_id, one.email] for one in self.namesakes]
        headings = [_("customer"), _("KPP"), _("id in the product"), _("email")]
        return (
            Panel(_("Customers with this INN"), headings=headings, rows=rows, alarming=True) if rows else None
        )
