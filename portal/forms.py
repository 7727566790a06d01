import hashlib
from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from billing.cancellation import Leaving
from customers.models import Customer
from portal import wording
from portal.consents import Draft
from subscriptions.models import MAX_QUANTITY, Plan
from subscriptions.rating import Rate


class ConsentForm(forms.Form):
    """The box is never ticked for the customer, and a tick counts only for the words that stood beside it."""

    consent = forms.BooleanField(error_messages={"required": _("Tick the box to go on.")})
    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, draft: Draft, *, required: bool) -> None:
        digest = hashlib.sha256(draft.wording.encode()).hexdigest()[:16]
        self.outdated = bool(data and data.get("consent") and data.get("shown", digest) != digest)
        if data is not None:
            data = data.copy()
            data["shown"] = digest
            if self.outdated:
                del data["consent"]
        super().__init__(data, initial={"shown": digest})
        self.draft = draft
        self.fields["consent"].label, self.fields["consent"].required = draft.wording, required

    def clean(self) -> None:
        if self.outdated:
            raise forms.ValidationError(_("The figures have changed since you saw them."))


class MethodForm(ConsentForm):
    collection = forms.ChoiceField(label=_("How to pay"), widget=forms.RadioSelect)
    field_order = ["collection", "consent"]

    def __init__(self, data: Any, draft: Draft, choices: list[tuple[str, str]], current: str) -> None:
        super().__init__(data, draft, required=False)
        self.fields["collection"].choices, self.fields["collection"].initial = choices, current  # type: ignore[attr-defined]

    def clean_consent(self) -> bool:
        if self.data.get("collection") == "card" and not self.cleaned_data["consent"]:
            raise forms.ValidationError(_("Tick the box to pay by a saved card."))
        return bool(self.cleaned_data["consent"])


class ChangeForm(forms.Form):
    plan = forms.ChoiceField(label=_("Plan"), widget=forms.RadioSelect)
    quantity = forms.IntegerField(label=_("Seats"), min_value=1, max_value=MAX_QUANTITY)
    next_period = forms.BooleanField(label=_("Wait until the next period"), required=False)

    def __init__(self, data: Any, plans: Iterable[Rate], held: Rate) -> None:
        super().__init__(data, initial={"plan": held.plan.code, "quantity": held.quantity})
        self.plans: dict[str, Plan] = {one.plan.code: one.plan for one in plans}
        self.fields["plan"].choices = [  # type: ignore[attr-defined]
            (
                one.plan.code,
                _("%(plan)s: %(price)s per seat") % {"plan": one.plan.name, "price": wording.price(one)},
            )
            for one in plans
        ]

    def clean_plan(self) -> Plan:
        return self.plans[self.cleaned_data["plan"]]


class LeavingForm(forms.Form):
    reason = forms.ChoiceField(label=_("The main reason"), choices=Leaving.choices, widget=forms.RadioSelect)
    comment = forms.CharField(
        label=_("Anything to add?"), required=False, max_length=1000, widget=forms.Textarea({"rows": 3})
    )


class DetailsForm(forms.ModelForm[Customer]):
    class Meta:
        model = Customer
        fields = ["name", "email", "inn", "kpp", "address", "language"]

    def clean_inn(self) -> str:
        """Bank transfers are matched by INN, so another customer's would draw their money here."""
        inn: str = self.cleaned_data["inn"]
        # One that somebody else merely typed proves nothing, and must not keep its real holder out.
        holders = Customer.objects.filter(inn=inn, inn_typed_by_customer=False)
        if inn and inn != self.instance.inn and holders.exists():
            raise forms.ValidationError(_("This INN cannot be set here. Please write to support."))
        return inn


class EmailForm(forms.Form):
    email = forms.EmailField(label=_("Your email"), widget=forms.EmailInput({"autocomplete": "email"}))


class PaidForm(forms.Form):
    note = forms.CharField(label=_("Number and date of the payment order"), required=False, max_length=200)


class PromiseForm(forms.Form):
    day = forms.DateField(label=_("We will pay by"), widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
