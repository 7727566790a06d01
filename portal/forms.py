import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from billing.cancellation import Leaving
from core import money
from customers.models import Customer
from payments.models import Attempt
from portal import pricing
from portal.consents import Draft
from subscriptions.models import MAX_QUANTITY, Plan, PromoCode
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

    def recall(self, earlier: Attempt | None) -> None:
        """After a decline, the customer's own tick is put back, if the words beside it are the same."""
        if earlier and earlier.consent and earlier.consent.wording == self.draft.wording:
            self.initial["consent"] = True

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
                _("%(plan)s: %(price)s per seat") % {"plan": one.plan.name, "price": pricing.price(one)}
                if one.amount
                else f"{one.plan.name}: {pricing.price(one)}",
            )
            for one in plans
        ]

    def clean_plan(self) -> Plan:
        return self.plans[self.cleaned_data["plan"]]


class PromoCodeField(forms.CharField):
    def __init__(self, *, required: bool) -> None:
        typing = forms.TextInput({"autocomplete": "off", "autocapitalize": "characters"})
        super().__init__(label=_("Promo code"), max_length=40, required=required, widget=typing)

    def clean(self, value: Any) -> str:
        return PromoCode.spelled(super().clean(value))


class AmountField(forms.CharField):
    """Typed in whole currency units, with a comma or a point; cleaned to minor units."""

    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})

    def clean(self, value: Any) -> int | None:
        if not (text := "".join(super().clean(value).split()).replace(",", ".")):
            return None
        if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]{1,2})?", text):
            raise forms.ValidationError(_("Write an amount such as 1500 or 1500.50."))
        return money.to_minor(Decimal(text))


class ChoicesForm(forms.Form):
    """What a checkout leaves to the customer. It is always bound: a field that was not sent is as the link has it."""

    def __init__(
        self,
        data: Any,
        base: Rate,
        offered: Iterable[Plan],
        add_ons: Mapping[Plan, int],
        promo_code: str | None,
    ) -> None:
        """With None for `promo_code`, none is asked for."""
        self.given, self.offered = add_ons, {f"add_on_{plan.code}": plan for plan in offered}
        usual = {name: add_ons.get(plan, 0) for name, plan in self.offered.items()} | {
            "promo_code": promo_code
        }
        super().__init__({name: (data or {}).get(name, value) for name, value in usual.items()})
        for name, plan in self.offered.items():
            self.fields[name] = forms.IntegerField(
                label=f"{plan.name}: {pricing.add_on_price(base, plan)}",
                min_value=0,
                max_value=MAX_QUANTITY,
                required=False,
            )
        if promo_code is not None:
            self.fields["promo_code"] = PromoCodeField(required=False)

    @property
    def add_ons(self) -> dict[Plan, int]:
        chosen = {plan: self.cleaned_data.get(name) or 0 for name, plan in self.offered.items()}
        return {plan: count for plan, count in {**self.given, **chosen}.items() if count}

    @property
    def promo_code(self) -> str:
        return str(self.cleaned_data.get("promo_code", ""))

    def drop_promo_code(self, reason: str) -> None:
        """The field is emptied, so that the next press goes on at the price shown."""
        facts = {"code": self.promo_code, "reason": reason}
        self.data = {**self.data, "promo_code": ""}
        self.add_error("promo_code", _("“%(code)s” was not applied. %(reason)s") % facts)


class AddOnForm(forms.Form):
    add_on = forms.CharField(widget=forms.HiddenInput)
    quantity = forms.IntegerField(label=_("Quantity"), min_value=0, max_value=MAX_QUANTITY)

    def __init__(self, data: Any, add_on: Plan, held: int) -> None:
        initial = {"add_on": add_on.code, "quantity": held or 1}
        super().__init__(data, initial=initial, auto_id=f"{add_on.code}_%s")
        self.most = MAX_QUANTITY if add_on.is_public else held

    def clean_quantity(self) -> int:
        if self.cleaned_data["quantity"] > self.most:
            raise forms.ValidationError(_("To add more of this, please write to support."))
        return int(self.cleaned_data["quantity"])


class PromoCodeForm(forms.Form):
    code = PromoCodeField(required=True)


class PauseForm(forms.Form):
    until = forms.DateField(label=_("Resume on"), widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))

    def __init__(self, data: Any, *, earliest: date, latest: date, initial: date) -> None:
        super().__init__(data, initial={"until": initial})
        self.fields["until"].widget.attrs |= {"min": str(earliest), "max": str(latest)}


class CapForm(forms.Form):
    cap = AmountField(required=False)

    def __init__(self, data: Any, cap: int | None, currency: str) -> None:
        super().__init__(data, initial={"cap": "" if cap is None else money.to_text(cap)})
        self.fields["cap"].label = _("Spending cap, %(currency)s") % {"currency": currency}


class TopUpForm(forms.Form):
    amount = AmountField()

    def __init__(self, data: Any, currency: str) -> None:
        super().__init__(data)
        self.fields["amount"].label = _("Amount, %(currency)s") % {"currency": currency}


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
