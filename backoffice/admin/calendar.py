from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from backoffice import navigation
from backoffice.forms import StaffModelForm
from backoffice.navigation import Menu
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call
from core.models import DayCorrection
from dunning import policies


@admin.register(DayCorrection)
class Corrections(Screen):
    menu = Menu(navigation.SETTINGS, 50, "calendar_month", _("Working days"))
    columns = ["date", "is_working"]
    ordering = ["-date"]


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
