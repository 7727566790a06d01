"""Declaring what staff can do. Every change made in the admin is one of these; `confirmation.py` runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from backoffice import contents, display
from backoffice.forms import KnowsTarget, StaffForm
from backoffice.panels import Panel
from backoffice.roles import Ability, can
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from payments import settlement


class NotOffered(Refusal):
    code = "not_offered"
    message = _("This can no longer be done: things have changed since the page was opened.")


@dataclass(frozen=True)
class Call:
    target: Any  # None unless the action is `on` a model
    form: Any  # valid
    now: datetime
    actor: str

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.form.cleaned_data)


# Nothing, a message, a row to open or link to, or a panel to show this once.
Outcome = StrOrPromise | Model | Panel | None
F = TypeVar("F", bound=Callable[..., Outcome])


@dataclass(frozen=True)
class Action:
    """It decorates a function of one `Call`, which may raise `Refusal` or `ValidationError`."""

    slug: str
    title: StrOrPromise
    needs: Ability
    on: type[Model] | None = None  # acts on one row of this model, with a button on the row's page
    above: type[Model] | None = None  # acts on no row, with a button above this model's list
    form: type[KnowsTarget] = StaffForm
    offered: Callable[[Any], object] = lambda target: True  # with `in_rows`, it must make no query
    explanation: StrOrPromise = ""
    preview: Callable[[Call], Panel] | None = None  # must be seen, unchanged, before the action is done
    in_rows: bool = False
    in_toolbar: bool = True  # on the row's page; False if a panel there has the button
    dangerous: bool = False
    in_batches: bool = False  # commits as it goes, so it must be harmless to repeat
    order: int = 50

    do_not_call_in_templates = True

    def __call__(self, perform: F) -> F:
        return contents.describe(perform, (self, perform))

    def url(self, target: Model | None = None) -> str:
        return reverse("admin:action", args=[self.slug, *([target.pk] if target else [])])


class AccountAction(Action):
    """For a customer or one of their rows. The function takes (account, row, cleaned data) under the lock."""

    def __call__(self, perform: F) -> F:
        def under_lock(call: Call) -> Outcome:
            is_customer = isinstance(call.target, Customer)
            customer_id = call.target.id if is_customer else call.target.customer_id
            with settlement.acting_on(customer_id, now=call.now, actor=call.actor) as account:
                return perform(account, self._reread(account, call.target), call.data)

        return contents.describe(perform, (self, under_lock))

    def _reread(self, account: Account, target: Any) -> Any:
        row = account.customer if isinstance(target, Customer) else account.get(type(target), target.id)
        if not self.offered(row):
            raise NotOffered
        return row


def buttons(
    request: HttpRequest, *slugs: str, target: Model | None = None, assume_offered: bool = False
) -> list[str]:
    """Those of the named actions that this person may do now. Each leads back to the present page."""
    back = urlencode({"next": request.get_full_path()})
    return [
        format_html(
            '<a class="act{}" href="{}?{}">{}</a>',
            " act-dangerous" if action.dangerous else "",
            action.url(target),
            back,
            action.title,
        )
        for action in (contents.site().staff_actions[slug][0] for slug in slugs)
        if can(request, action.needs) and (assume_offered or action.offered(target))
    ]


def first_button(request: HttpRequest, *slugs: str, target: Model | None = None) -> str:
    """The first of the named actions that this person may do now, or nothing."""
    return next(iter(buttons(request, *slugs, target=target)), "")


def row_button(request: HttpRequest, slug: str, target: Model, label: StrOrPromise, **given: object) -> str:
    """For one row of a panel. The action's form finds `given` in the address."""
    action = contents.site().staff_actions[slug][0]
    query = urlencode(
        {**{name: str(value) for name, value in given.items()}, "next": request.get_full_path()}
    )
    return display.button(f"{action.url(target)}?{query}", label) if can(request, action.needs) else ""


def slugs_where(wanted: Callable[[Action], bool]) -> list[str]:
    found = (action for action, _perform in contents.site().staff_actions.values() if wanted(action))
    return [action.slug for action in sorted(found, key=lambda action: (action.dangerous, action.order))]
