"""Staff tasks. One that billing waits for closes only when its cause is dealt with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import contents, display
from backoffice.display import Column
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.staff_actions import Action, Call, buttons
from customers import staff_tasks
from customers.models import Customer, StaffTask
from payments import settlement


def _standing(task: StaffTask) -> str:
    if task.closed_at:
        return display.badge(_("Finished"), "good")
    return display.badge(_("billing is waiting"), "bad") if task.blocks_billing else display.badge(_("To do"))


class ClosedFilter(admin.SimpleListFilter):
    title = _("status")
    parameter_name = "closed"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("no", _("To do")), ("yes", _("Finished"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(closed_at__isnull=self.value() == "no") if self.value() else queryset


class Tasks(Screen):
    model = StaffTask
    starts_at = "index"
    when_empty = _("When billing needs a person's decision, a task appears here and on Today.")
    related = ["customer"]
    columns = [Column(_("task"), str), display.OWNER, Column(_("status"), _standing), "opened_at"]
    details = ["closed_at", Column(_("closed by"), lambda task: display.who(task.closed_by))]
    # PostgreSQL sorts nulls first when descending, so open tasks lead.
    ordering = ["-closed_at", "-blocks_billing", "pk"]
    list_filter = [ClosedFilter, "blocks_billing", "customer__manager"]
    search_fields = display.OWNER_SEARCH

    def title_of(self, row: StaffTask) -> str:
        return gettext("task").capitalize()

    def opening(self, request: HttpRequest, row: StaffTask) -> Panel:
        summary = super().opening(request, row)
        return replace(summary, note=str(row), facts=summary.facts[1:])

    def controls(self, request: HttpRequest, row: Any, slugs: Sequence[str]) -> list[str]:
        """What deals with a task leads, not what merely takes it off the list."""
        found = super().controls(request, row, slugs)
        closing = buttons(request, "close-task", target=row)
        return sorted(found, key=lambda one: (display.is_dangerous(one), one in closing))

    def extra_buttons(self, request: HttpRequest, row: StaffTask) -> list[str]:
        remedy = contents.site().remedies.get(row.kind)
        return remedy.buttons(request, row) if remedy and not row.closed_at else []


@Action(
    "close-task",
    _("Close the task"),
    Ability.CLOSE_TASKS,
    on=StaffTask,
    offered=lambda task: not task.closed_at and not task.blocks_billing,
    in_rows=True,
)
def close(call: Call) -> None:
    task = call.target
    if task.customer_id is None:
        staff_tasks.close_general_task(task.kind, task.about, now=call.now, actor=call.actor)
        return
    with settlement.acting_on(task.customer_id, now=call.now, actor=call.actor) as account:
        staff_tasks.close_task(account, task.kind, task.about)


@panel(Customer, 5)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    query = f"closed=no&customer={customer.pk}"
    return listing(
        request, StaffTask, lambda rows: rows.filter(customer=customer, closed_at=None), query=query
    )
