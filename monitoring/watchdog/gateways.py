"""Whether charges reach a gateway and come back with a verdict."""

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _

from core import money
from customers.models import StaffTask
from invoices.models import Invoice, Receivable
from monitoring.watchdog.checks import PATIENCE, About, Moment, Trouble, among, watch
from payments import registry
from payments.attempts.breaker import GATEWAY_TROUBLE
from payments.gateways.base import STAYS_OPEN
from payments.methods import invalid_cards
from payments.models import Attempt, Card, GatewayState
from subscriptions.models import Collection

# One payer's page may fail by chance; nobody retries it, so its age says nothing.
MOST_REFUSED_PAGES = 2


@watch(_("It is still not known whether money was taken"), About.CUSTOMERS)
def attempts_in_doubt(moment: Moment) -> Trouble | None:
    long_ago = moment.now - PATIENCE
    unsettled = Attempt.objects.filter(
        Q(expires_at=None, first_sent_at__lte=long_ago) | Q(expires_at__lte=long_ago),
        state__in=[Attempt.State.IN_DOUBT, Attempt.State.OPEN],
        due_at__isnull=False,
    )
    return among(unsettled, since="first_sent_at", naming="customer__external_id")


@watch(_("A gateway is not taking charges"), About.CUSTOMERS)
def gateway_refusing(moment: Moment) -> Trouble | None:
    refused = Attempt.objects.filter(state=Attempt.State.NOT_SENT, invoice__status=Invoice.Status.OPEN)
    taken_since = Attempt.objects.filter(invoice=OuterRef("invoice"), pk__gt=OuterRef("pk")).exclude(
        state__in=[Attempt.State.NOT_SENT, Attempt.State.QUEUED, Attempt.State.DROPPED]
    )
    # The task closes as soon as that gateway gives any verdict.
    unanswered = StaffTask.objects.filter(
        kind=GATEWAY_TROUBLE,
        about=OuterRef("gateway"),
        closed_at=None,
        opened_at__lte=OuterRef("finished_at"),
    )
    # Any other charge is repeated only if the customer asks, so its age says nothing once the gateway works.
    is_retried = Q(invoice__receivable__round=0) & (
        Q(subscription__collection=Collection.CARD) | Q(invoice__receivable__by_card=True)
    )
    charges = refused.filter(
        Q(
            kind=Attempt.Kind.SCHEDULED,
            subscription__collection=Collection.CARD,
            finished_at__lte=moment.cutoff,
        )
        | Q(kind=Attempt.Kind.IMMEDIATE, finished_at__lte=moment.now - PATIENCE),
        is_retried | Exists(unanswered),
        ~Exists(taken_since.exclude(kind=Attempt.Kind.PAGE)),
        card__removed_at=None,
        card__stopped_by="",
    ).exclude(code__in=[*invalid_cards.CODES, STAYS_OPEN])
    if trouble := among(charges, since="finished_at", naming="gateway"):
        return trouble
    pages = refused.filter(Exists(unanswered), kind=Attempt.Kind.PAGE)
    # Dunning waits for that task, whatever another gateway says of their card, so a single debtor matters.
    held = pages.exclude(invoice__receivable__reason=Receivable.Reason.TOP_UP).filter(
        ~Exists(taken_since.filter(kind=Attempt.Kind.PAGE)),
        invoice__due_date__lt=moment.day,
        finished_at__lte=moment.now - PATIENCE,
    )
    if trouble := among(held, since="finished_at", naming="gateway"):
        return trouble
    trouble = among(pages.filter(~Exists(taken_since)), since="finished_at", naming="gateway")
    return trouble if trouble and trouble.count > MOST_REFUSED_PAGES else None


@watch(_("A gateway calls one saved card after another invalid"))
def cards_called_invalid(moment: Moment) -> Trouble | None:
    doubted = GatewayState.objects.filter(
        name__in=registry.names(), cards_doubted_since__isnull=False, said_mended=False
    )
    return among(doubted, since="cards_doubted_since", naming="name")


@watch(_("Overdue invoices cannot be paid: no gateway takes their currency"), About.INVOICES)
def invoices_without_gateway(moment: Moment) -> Trouble | None:
    taken = [currency for currency in money.CURRENCIES if registry.name_for(currency)]
    late = Invoice.objects.filter(status=Invoice.Status.OPEN, due_date__lt=moment.now.date())
    # An index alone has the currencies, so most days no invoice need be read.
    if not (others := set(late.values_list("currency", flat=True).distinct()).difference(taken)):
        return None
    unpayable = late.filter(currency__in=others, by_transfer=False, receivable__awaiting_release=False)
    return among(unpayable.exclude(receivable__reason=Receivable.Reason.TOP_UP), since=None, naming="number")


@watch(_("Saved cards belong to a gateway that is not configured"), About.CUSTOMERS)
def cards_without_gateway(moment: Moment) -> Trouble | None:
    chargeable = Card.objects.filter(removed_at=None, consent__isnull=False, stopped_by="")
    return among(chargeable.exclude(gateway__in=registry.names()), since=None, naming="gateway")


@watch(_("Unfinished payments belong to a gateway that is not configured"), About.CUSTOMERS)
def attempts_without_gateway(moment: Moment) -> Trouble | None:
    unfinished = Attempt.objects.filter(due_at__isnull=False)
    return among(unfinished.exclude(gateway__in=registry.names()), since="created_at", naming="gateway")


@watch(_("A gateway is down, and charges to it are paused"))
def gateway_down(moment: Moment) -> Trouble | None:
    down = GatewayState.objects.filter(name__in=registry.names(), down_since__lte=moment.now - PATIENCE)
    return among(down, since="down_since", naming="name")


@watch(_("Reconciliation with a gateway is failing"))
def reconciliation_failing(moment: Moment) -> Trouble | None:
    failing = GatewayState.objects.filter(name__in=registry.names()).exclude(comparison_error="")
    errors = [f"{state.name}: {state.comparison_error}" for state in failing]
    return Trouble(len(errors), detail="; ".join(errors)) if errors else None
