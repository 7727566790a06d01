from datetime import date

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice.display import amount
from backoffice.forms import MoneyField, ReasonForm, price_in
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call
from billing import prices
from core import clock
from subscriptions.models import Plan
from subscriptions.opening import DATE_RANGE


class MoveForm(ReasonForm):
    price = MoneyField(label=_("new price per seat"), allow_zero=True)
    old_price = MoneyField(
        label=_("only those who now pay"),
        allow_zero=True,
        required=False,
        help_text=_("Leave empty to move everyone who has no negotiated price."),
    )
    from_date = forms.DateField(label=_("not before"))
    negotiated_too = forms.BooleanField(
        label=_("Move negotiated prices too, planned ones included"), required=False
    )
    field_order = ["price", "old_price", "negotiated_too", "from_date"]

    def prepare(self) -> None:
        self.initial = {"price": self.target.price, "from_date": clock.now().date()}
        for name in ("price", "old_price"):
            price_in(self.fields[name], self.target.currency)

    def clean_from_date(self) -> date:
        day: date = self.cleaned_data["from_date"]
        if day - clock.now().date() > DATE_RANGE:
            raise forms.ValidationError(_("The date is more than twenty years from today."))
        return day


def _move(call: Call) -> prices.Move:
    return prices.Move(call.target, **{name: value for name, value in call.data.items() if name != "reason"})


def _who_moves(call: Call) -> Panel:
    price, currency = call.data["price"], call.target.currency
    groups = sorted(prices.who_moves(_move(call), call.now).items())
    rows = [[amount(old, currency), amount(price, currency), count] for old, count in groups]
    return Panel(
        _("What will happen"),
        note="" if rows else _("No subscription would change."),
        headings=[_("price per seat"), _("new price per seat"), _("subscriptions")],
        rows=rows,
    )


@Action(
    "move-subscribers",
    _("Move subscribers to a new price"),
    Ability.SET_RULES,
    on=Plan,
    form=MoveForm,
    offered=lambda plan: prices.has_subscribers(plan),
    explanation=_(
        "It starts with a period not yet paid for, and is announced by letter. A rise waits a week. It replaces "
        "a move that has not taken effect: to call that off, move to the present price."
    ),
    preview=_who_moves,
    in_batches=True,
)
def move(call: Call) -> str:
    count = prices.move_subscribers(_move(call), reason=call.data["reason"], now=call.now, actor=call.actor)
    return gettext("Subscriptions moved to the new price: %(count)s.") % {"count": count}
