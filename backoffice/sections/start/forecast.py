"""What billing will do with the imported subscriptions once they are released."""

from datetime import timedelta

from django.core.paginator import Paginator
from django.db.models import Count, Exists, Min, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import contents, display, first_hour, navigation, one_click
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call
from billing.forecasts import forecast
from billing.forecasts.forecast import Outlook
from core import clock, phrases
from core.models import Controls
from customers.batch import Account
from customers.models import Customer, StaffTask
from dunning import brakes
from invoices.models import Receivable
from payments.models import Card
from subscriptions.models import Collection, Status, Subscription

DAYS = 35
# Each is played day by day while a person waits for the page.
_CUSTOMERS_A_PAGE = 25


@navigation.page("import/forecast/", "import-forecast", needs=Ability.OPERATE)
def forecast_page(request: HttpRequest) -> HttpResponse:
    title = _("The forecast")
    if not brakes.anything_unreleased():
        way_on = display.button(
            reverse("admin:subscriptions_subscription_changelist"), _("subscriptions").capitalize()
        )
        return navigation.render(
            request,
            title,
            panels=[Panel(note=_("Nothing imported is waiting for release."), buttons=[way_on])],
        )
    home = reverse("admin:index")
    release = contents.site().staff_actions["release-all"][0]
    if "forecast" in [step.key for step in first_hour.left_to_do()]:
        main = one_click.button(request, "accept-forecast", None)
    else:
        main = display.button(f"{release.url()}?{urlencode({'next': home})}", release.title)
    toolbar = display.toolbar(main, display.button(home, _("Come back to it later")))
    return navigation.render(request, title, buttons=toolbar, panels=[_in_all(), _by_customer(request)])


def _in_all() -> Panel:
    today = clock.now().date()
    cards = Card.objects.filter(customer=OuterRef("customer"), removed_at=None, consent__isnull=False)
    renews = Q(status__in=[Status.TRIALING, Status.ACTIVE], cancel_on=None, paused_until=None)
    by_card = Q(Exists(cards), collection=Collection.CARD)
    by_transfer = Q(collection__in=[Collection.TRANSFER, Collection.POSTPAID])
    figures = [
        (_("subscriptions waiting for release"), Q()),
        (_("renewal is due already"), renews & Q(billed_until__lte=today)),
        (
            gettext("renew within %(days)s days") % {"days": DAYS},
            renews & Q(billed_until__gt=today, billed_until__lte=today + timedelta(days=DAYS)),
        ),
        (_("will not be renewed, or are paused"), ~renews),
        (_("will be charged to a saved card"), renews & by_card),
        (_("will get a payment link"), renews & ~by_card & ~by_transfer),
        (_("will get an invoice for a transfer"), renews & by_transfer),
    ]
    counts = Subscription.objects.filter(awaiting_release=True).aggregate(
        **{f"n{at}": Count("pk", filter=which or None) for at, (_label, which) in enumerate(figures)}
    )
    note = _("Nobody is billed or written to until you release them.")
    if Controls.load().paused:
        note = _("Billing is paused, so nothing happens even after release, until it is resumed.")
    return Panel(note=note, facts=[(label, counts[f"n{at}"]) for at, (label, _which) in enumerate(figures)])


def _by_customer(request: HttpRequest) -> Panel:
    waiting = Customer.objects.filter(
        Q(pk__in=Subscription.objects.filter(awaiting_release=True).values("customer"))
        | Q(pk__in=Receivable.objects.filter(awaiting_release=True).values("customer"))
    )
    renewal = Min(
        "subscriptions__billed_until", filter=Q(subscriptions__status__in=[Status.TRIALING, Status.ACTIVE])
    )
    ids = waiting.annotate(renewal=renewal).order_by("renewal", "pk").values_list("pk", flat=True)
    page = Paginator(ids, _CUSTOMERS_A_PAGE).get_page(request.GET.get("page"))
    outlooks = forecast.forecast_many(list(page), now=clock.now(), days=DAYS, suppose=_release)
    turns = [(page.has_previous(), -1, _("Sooner")), (page.has_next(), 1, _("Later"))]
    note = gettext("Customers %(first)s to %(last)s of %(count)s, the soonest renewal first.")
    return Panel(
        gettext("The next %(days)s days, if they are released today") % {"days": DAYS},
        note=note % {"first": page.start_index(), "last": page.end_index(), "count": page.paginator.count},
        headings=[_("customer"), _("what happens")],
        rows=[[display.link(one.account.customer), _steps(one)] for one in outlooks],
        buttons=[display.button(f"?page={page.number + by}", label) for there, by, label in turns if there],
    )


def _release(account: Account) -> None:
    imported: list[Subscription | Receivable] = [*account.rows(Subscription), *account.rows(Receivable)]
    for row in imported:
        row.awaiting_release = False


def _steps(outlook: Outlook) -> str:
    """The forecast supposes that nobody pays, so what follows the first day that asks for money is folded away."""
    if outlook.error:
        return display.with_note(display.badge(_("error"), "bad"), outlook.error.strip().splitlines()[-1])
    currency = outlook.account.customer.currency
    asked_on = next((one.at.date() for one in outlook.planned if one.kind == forecast.INVOICE), None)
    sure = [one for one in outlook.planned if not asked_on or one.at.date() <= asked_on]

    def lines(planned: list[forecast.Planned]) -> str:
        said = ((display.show(one.at.date()), one.text(currency)) for one in planned)
        return format_html_join("", "<div>{} · {}</div>", said)

    tasks = [task for task in outlook.account.rows(StaffTask) if task.blocks_billing and not task.closed_at]
    waits = format_html_join(
        "",
        "<div>{} {}</div>",
        (
            (display.badge(_("Waits for staff"), "warning"), phrases.word(task.kind, task.data, currency))
            for task in tasks
        ),
    )
    later = [one for one in outlook.planned if one not in sure]
    folded = (
        format_html(
            '<details><summary class="link">{}</summary>{}</details>', _("If they do not pay"), lines(later)
        )
        if later
        else ""
    )
    return (
        format_html("{}{}{}", waits, lines(sure), folded)
        if tasks or outlook.planned
        else gettext("Nothing in these days.")
    )


@Action(
    "accept-forecast",
    _("The forecast is right"),
    Ability.OPERATE,
    offered=lambda nothing: brakes.anything_unreleased(),
)
def accept(call: Call) -> str:
    first_hour.note_passed("forecast", first_hour.imported_so_far())
    return gettext("Now stop billing in the old system, and release the subscriptions here.")
