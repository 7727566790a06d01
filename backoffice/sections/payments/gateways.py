"""Each card gateway's address and state, and the button that tries its connection."""

from collections.abc import Iterator

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, one_click, staff_actions
from backoffice.forms import StaffForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call
from core import money
from core.workdays import DAY
from payments import registry
from payments.attempts import breaker
from payments.gateways.base import Gateway
from payments.methods import invalid_cards
from payments.models import Card, GatewayState
from payments.reconciliation import daily

Fact = tuple[object, object]


@navigation.page(
    "gateways/",
    "gateways",
    needs=Ability.VIEW,
)
def gateways_page(request: HttpRequest) -> HttpResponse:
    states = breaker.load_states()
    panels = [_panel(request, states.get(name) or GatewayState(name=name)) for name in registry.names()]
    if not panels:
        panels = [
            Panel(
                note=_("No gateway is configured, so neither cards nor SBP are taken. Set BILLING_GATEWAYS.")
            )
        ]
    return navigation.render(request, gettext("Payment gateways"), panels=[*panels, *_gone()])


def _panel(request: HttpRequest, state: GatewayState) -> Panel:
    try:
        gateway = registry.gateway(state.name)
    except registry.Misconfigured as fault:
        return Panel(state.name, facts=[(_("error"), str(fault))], alarming=True)
    currencies = [code for code in money.CURRENCIES if gateway.takes(code)]
    facts: list[Fact] = [
        *_standing(state),
        (_("mode"), _("live") if gateway.live else _("test")),
        (_("currency"), ", ".join(currencies)),
        (_("callback URL"), registry.callback_url(state.name)),
        (_("connection check"), _last_check(state)),
        (_("reconciled through"), _reconciled(gateway, state)),
    ]
    return Panel(
        state.name,
        facts=facts,
        buttons=[
            *(_remedies(request, state.name) if state.refuses_cards else ()),
            one_click.button(request, "check-gateway", None, gateway=state.name),
            display.copy_button(registry.callback_url(state.name), _("Copy the callback URL")),
        ],
        alarming=any(
            (
                state.down_since,
                state.unasked_since,
                state.refuses_cards,
                state.check_error,
                state.comparison_error,
            )
        ),
    )


def _remedies(request: HttpRequest, name: str) -> list[str]:
    return [
        one_click.button(request, "gateway-mended", None, gateway=name),
        *staff_actions.buttons(request, "cards-are-invalid"),
    ]


def _standing(state: GatewayState) -> Iterator[Fact]:
    if state.refuses_cards and not state.down_since:
        advice = _(
            "Its credentials may be another shop's, or test keys. Nobody is chased over these cards, "
            "and each is tried again once a day. If the credentials are right, say that the cards really are invalid."
        )
        yield _("status"), display.with_note(display.badge(_("Calls saved cards invalid"), "bad"), advice)
        yield _("since"), state.cards_doubted_since
        yield _("cards"), invalid_cards.waiting(state.name).values("card").distinct().count()
        return
    if state.unasked_since and not state.down_since:
        yield _("status"), display.badge(_("Charges wait until it says what it took"), "bad")
        return
    if not state.down_since:
        yield _("status"), display.badge(_("Charges are sent"), "good")
        return
    yield _("status"), display.with_note(display.badge(_("Down: charges are paused"), "bad"), state.outage)
    yield _("since"), state.down_since
    yield _("next try"), state.probe_at


def _last_check(state: GatewayState) -> object:
    if not state.checked_at:
        return _("Not run yet")
    verdict = display.badge(_("error"), "bad") if state.check_error else display.badge(_("No errors"), "good")
    return display.with_note(verdict, display.show(state.checked_at), state.check_error)


def _reconciled(gateway: Gateway, state: GatewayState) -> object:
    if not daily.is_possible(gateway):
        return _("This gateway cannot be reconciled with.")
    through = state.compared_until - DAY if state.compared_until else None
    return display.with_note(display.show(through), state.comparison_error)


def _gone() -> Iterator[Panel]:
    left_behind = Card.objects.filter(removed_at=None).exclude(gateway__in=registry.names())
    note = _(
        "It is no longer in BILLING_GATEWAYS, so the cards and SBP accounts saved there cannot be charged."
    )
    for name in left_behind.values_list("gateway", flat=True).distinct():
        count = left_behind.filter(gateway=name).count()
        yield Panel(name, note=note, facts=[(_("cards and SBP accounts"), count)], alarming=True)


class GatewayForm(StaffForm):
    gateway = forms.ChoiceField(
        label=_("gateway"), choices=lambda: [(name, name) for name in registry.names()]
    )


def _doubted_gateways() -> list[tuple[str, str]]:
    return [(name, name) for name, state in breaker.load_states().items() if state.cards_doubted_since]


class DoubtedGatewayForm(StaffForm):
    gateway = forms.ChoiceField(label=_("gateway"), choices=_doubted_gateways)


@Action(
    "check-gateway",
    _("Check connection"),
    Ability.OPERATE,
    form=GatewayForm,
    explanation=_("Tries the address and the credentials. No money moves."),
    in_batches=True,
)
def check(call: Call) -> str:
    if error := breaker.check(call.data["gateway"], call.now):
        # Not a refusal, which would leave the page that shows the result.
        failure = gettext("The check failed. %(error)s") % {"error": error}
        messages.error(call.form.request, f"{call.data['gateway']}: {failure}")
        return ""
    return gettext("“%(gateway)s” answers and accepts the credentials.") % call.data


@Action(
    "gateway-mended",
    _("It is mended"),
    Ability.OPERATE,
    form=GatewayForm,
    explanation=_("The cards are tried again. If they are still called invalid, nobody is chased for it."),
    in_batches=True,
)
def mended(call: Call) -> str:
    invalid_cards.say_mended(call.data["gateway"], call.now, call.actor)
    return gettext("The cards at “%(gateway)s” will be tried again.") % call.data


@Action(
    "cards-are-invalid",
    _("The cards really are invalid"),
    Ability.OPERATE,
    form=DoubtedGatewayForm,
    explanation=_(
        "Each card is tried once more. If it is still called invalid, its owner is asked for another."
    ),
    dangerous=True,
    in_batches=True,
)
def really_invalid(call: Call) -> str:
    invalid_cards.believe(call.data["gateway"], call.now, call.actor)
    return gettext("The cards at “%(gateway)s” will be tried again.") % call.data
