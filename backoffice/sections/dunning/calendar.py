from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backoffice import panels
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call, buttons
from core import clock
from core.models import DayCorrection
from dunning import policies
from invoices import calendar_gaps


class Corrections(Screen):
    model = DayCorrection
    when_empty = _("Russian holidays are built in. Add a correction if the government moves a day off.")
    columns = ["date", "is_working"]
    ordering = ["-date"]

    def above_list(self, request: HttpRequest) -> list[Panel]:
        return [warning] if (warning := _unknown_year()) else []


@panel(panels.HOME, 5, needs=Ability.KEEP_BOOKS)
def on_the_desk(request: HttpRequest) -> Panel | None:
    return _unknown_year(*buttons(request, "correct-day"))


def _unknown_year(*remedies: str) -> Panel | None:
    year = calendar_gaps.unknown_year(clock.now().date())
    if year is None:
        return None
    title = _("The days off of %(year)s are not known") % {"year": year}
    advice = _(
        "A due date may fall on a day off. Enter the days that the government has moved, "
        "or upgrade the holidays package."
    )
    return Panel(title, note=advice, buttons=remedies, alarming=True)


class CorrectionForm(StaffModelForm):
    class Meta:
        model = DayCorrection
        fields = ["date", "is_working"]


@Action(
    "correct-day",
    _("Correct a day"),
    Ability.KEEP_BOOKS,
    above=DayCorrection,
    form=CorrectionForm,
    explanation=_("For a day that the official calendar has wrong. Issued invoices keep their due dates."),
)
def add(call: Call) -> None:
    call.form.save()
    policies.wake_everyone(call.now)


@Action("remove-correction", _("Remove"), Ability.KEEP_BOOKS, on=DayCorrection, in_rows=True, dangerous=True)
def remove(call: Call) -> None:
    DayCorrection.objects.filter(pk=call.target.pk).delete()
    policies.wake_everyone(call.now)
