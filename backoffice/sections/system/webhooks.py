from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, first_hour
from backoffice.display import Column
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel, panel
from backoffice.remedies import remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.system.api_keys import shown_once
from backoffice.staff_actions import Action, Call
from core.copy_guard import COPY, is_copy
from core.refusals import Refusal
from notifications.models import EVENT_TYPES, Endpoint, Event, Webhook
from notifications.webhooks import endpoints, retries
from notifications.webhooks.request import send

TEST_EVENT = "webhook.test"
REMEDIES = [remedy(retries.GAVE_UP, "resend-missed", on=Endpoint)]


class Endpoints(Screen):
    model = Endpoint
    when_empty = _("Add your product's address, and it will be told when access or a payment changes.")
    needs = Ability.ADMINISTER
    columns = [
        "url",
        Column(_("event types"), lambda endpoint: ", ".join(endpoint.event_types) or _("Every event")),
        "requests_at_once",
        "created_at",
    ]


class Deliveries(Screen):
    model = Webhook
    starts_at = "notifications_endpoint_changelist"
    when_empty = _("Each event sent to your product will be here, with the answer. Add an endpoint first.")
    needs = Ability.ADMINISTER
    related = ["endpoint", "event__customer"]
    columns = [
        Column(_("event"), lambda webhook: webhook.event.type),
        Column(_("customer"), lambda webhook: display.link(webhook.event.customer)),
        Column(_("webhook endpoint"), lambda webhook: display.link(webhook.endpoint)),
        Column(_("status"), display.status, "status"),
        "tries",
        "tried_at",
        "error",
    ]
    details = [
        Column(_("data"), lambda webhook: display.link(webhook.event, webhook.event.id)),
        Column(_("next try"), lambda webhook: webhook.due_at),
        "gives_up_at",
    ]
    list_filter = ["status", "endpoint"]
    search_fields = [f"event__{field}" for field in display.OWNER_SEARCH]


@panel(Endpoint, 10)
def of_endpoint(request: HttpRequest, endpoint: Endpoint) -> Panel | None:
    query = f"endpoint__id__exact={endpoint.pk}"
    return listing(request, Webhook, lambda rows: rows.filter(endpoint=endpoint), query=query)


@panel(Event, 20)
def of_event(request: HttpRequest, event: Event) -> Panel | None:
    return listing(request, Webhook, lambda rows: rows.filter(event=event), limit=endpoints.MAX_ENDPOINTS)


class EndpointForm(StaffModelForm):
    event_types = forms.MultipleChoiceField(
        label=_("event types"),
        required=False,
        choices=[(name, name) for name in EVENT_TYPES],
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
        help_text=_(
            "Tick none to get every event, and any added later. "
            "For access alone, subscription.access_changed is enough."
        ),
        error_messages={"invalid_choice": _("There is no event type “%(value)s”. Tick those in the list.")},
    )

    class Meta:
        model = Endpoint
        fields = ["url", "event_types", "requests_at_once"]


class TestFailed(Refusal):
    code = "webhook_test_failed"


@Action("add-endpoint", _("Add an endpoint"), Ability.ADMINISTER, above=Endpoint, form=EndpointForm)
def add(call: Call) -> Panel:
    return shown_once(endpoints.add(**call.data).secret)


@Action(
    "test-endpoint",
    _("Send a test event"),
    Ability.ADMINISTER,
    on=Endpoint,
    explanation=_(
        "A signed event of the type webhook.test, with no data. Your product should answer with 2xx."
    ),
    # No transaction waits for the product.
    in_batches=True,
    order=5,
)
def send_test(call: Call) -> str:
    if is_copy():
        raise TestFailed(str(COPY))
    if failure := send(call.target, Event(type=TEST_EVENT, at=call.now, data={})):
        raise TestFailed(gettext("The test event was not taken: %(error)s") % {"error": failure.error})
    first_hour.note_passed("webhook", call.target.url)
    return gettext("Your product took the test event.")


@Action("edit-endpoint", _("Edit"), Ability.ADMINISTER, on=Endpoint, form=EndpointForm, order=10)
def edit(call: Call) -> None:
    endpoints.change(call.target, **call.data)


@Action(
    "rotate-secret",
    _("Replace the secret"),
    Ability.ADMINISTER,
    on=Endpoint,
    explanation=_("The old secret stops at once. Webhooks that the product refuses meanwhile are retried."),
    dangerous=True,
)
def rotate_secret(call: Call) -> Panel:
    endpoints.rotate_secret(call.target)
    return shown_once(call.target.secret)


@Action("remove-endpoint", _("Remove"), Ability.ADMINISTER, on=Endpoint, dangerous=True)
def remove(call: Call) -> None:
    endpoints.remove(call.target, now=call.now, actor=call.actor)


@Action("resend-missed", _("Resend all that it missed"), Ability.ADMINISTER, on=Endpoint)
def resend_missed(call: Call) -> str:
    count = endpoints.resend_failed(call.target, now=call.now, actor=call.actor)
    return gettext("Webhooks queued again: %(count)s.") % {"count": count}


@Action("resend-webhook", _("Resend"), Ability.ADMINISTER, on=Webhook, in_rows=True)
def resend(call: Call) -> None:
    endpoints.resend(Webhook.objects.filter(pk=call.target.pk), now=call.now, actor=call.actor)
