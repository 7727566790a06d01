from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from backoffice.display import Column
from backoffice.forms import StaffModelForm
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call, NotOffered
from billing.plans import meter_in_use
from subscriptions.models import Meter, Plan

FROZEN_IN_USE = ["code", "aggregation"]
_UNIT = _("unit of measure")


def plans_with(meter: Meter) -> QuerySet[Plan]:
    return Plan.objects.filter(usage__contains=[{"meter": meter.code}])


def _require_unused(meter: Meter) -> None:
    # The lock waits for first events that are being committed just now.
    if any(map(meter_in_use, Meter.objects.select_for_update().filter(pk=meter.pk))):
        raise NotOffered


class Meters(Screen):
    model = Meter
    when_empty = _(
        "A meter counts what a customer uses, such as calls or gigabytes. You need one only to charge for usage."
    )
    columns = ["name", "code", Column(_UNIT, lambda meter: meter.unit), "aggregation"]
    ordering = ["name"]
    search_fields = ["name", "code"]


class MeterForm(StaffModelForm):
    class Meta:
        model = Meter
        fields = ["name", "code", "unit", "aggregation"]
        labels = {"unit": _UNIT}
        help_texts = {"code": _("The product names the meter by this code when it reports usage.")}

    def prepare(self) -> None:
        if self.target and meter_in_use(self.target):
            for name in FROZEN_IN_USE:
                self.fields[name].disabled = True
                self.fields[name].help_text = _("Fixed, because the meter is on a plan or has counted usage.")


@Action("add-meter", _("Add a meter"), Ability.SET_RULES, above=Meter, form=MeterForm)
@Action("edit-meter", _("Edit"), Ability.SET_RULES, on=Meter, form=MeterForm, order=10)
def save(call: Call) -> Meter:
    if call.target and set(FROZEN_IN_USE) & set(call.form.changed_data):
        _require_unused(call.target)
    meter: Meter = call.form.save()
    return meter


@Action(
    "remove-meter",
    _("Remove"),
    Ability.SET_RULES,
    on=Meter,
    offered=lambda meter: not meter_in_use(meter),
    dangerous=True,
)
def remove(call: Call) -> None:
    _require_unused(call.target)
    Meter.objects.filter(pk=call.target.pk).delete()
