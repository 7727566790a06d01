"""The addresses of the staff's pages, for tests that visit them all."""

from django.urls import reverse

from api import keys
from backoffice import places
from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from core import clock
from core.models import DayCorrection
from customers.models import StaffTask
from dunning.models import Policy
from notifications.models import Endpoint, Event, Webhook
from payments.models import Attempt, Difference, ReceivedCallback
from payments.models.bank import IgnoreRule
from reports.catalogue import REPORTS
from subscriptions.models import Meter, PromoCode
from tests.story import day
from tests.support import b2b
from tests.support.books import add_act
from tests.support.refunds import add_refund_and_dispute
from tests.support.staff import screens


def tabs():
    return list(dict.fromkeys(tab.url for _entry, tab in places.TABS))


def every_page():
    """Every tab and list, a row of each screen, each report's rows, and each action that some row offers."""
    policies = Policy.objects.values_list("pk", flat=True)
    pages = [
        *tabs(),
        *map(list_url, screens()),
        *(url_of(row) for model in screens() if (row := model.objects.first())),
        *(reverse("admin:report_rows", args=[slug]) for slug in REPORTS),
        *(reverse("admin:policy_editor", args=[policy]) for policy in policies),
        reverse("admin:policy_letters", args=[policies[0]]),
        reverse("admin:acts-archive"),
    ]
    for action, _perform in ACTIONS.values():
        targets = action.on.objects.order_by("-pk")[:100] if action.on else [None]
        pages += next(([action.url(target)] for target in targets if action.offered(target)), [])
    return list(dict.fromkeys(pages))


def add_one_of_everything(story, number, **customer):
    payer = story.subscriber(
        "card", card=["insufficient_funds"], paid_until="02-01", policy="consumer", **customer
    )
    story.tick()
    payer.pay(100)
    add_refund_and_dispute(story)
    add_act(story)
    Meter.objects.create(code=f"meter{number}", name="Calls")
    promo, disk = PromoCode.objects.create(code=f"P{number}", percent=10), story.add_on(f"disk{number}", 100)
    payer.subscribe("start", "link", paid_until="03-01", add_ons={disk.code: 2}, promo_code=promo.code)
    b2b.upload("01-01", "01-31", b2b.credit("01-20", number, "Аванс"))
    IgnoreRule.objects.create(words=f"rule {number}", created_at=clock.now())
    keys.issue(f"key {number}")
    DayCorrection.objects.create(date=day(f"06-1{number}"), is_working=True)
    StaffTask.objects.create(customer=payer.customer, kind="call", about=number, opened_at=clock.now())
    ReceivedCallback.objects.create(
        gateway="sandbox", received_at=clock.now(), state="applied", attempt=Attempt.objects.last(), body="{}"
    )
    Difference.objects.create(
        gateway="sandbox",
        kind="unbooked",
        external_id=number,
        amount=100,
        currency="RUB",
        paid_on=day("02-01"),
        customer=payer.customer,
        found_at=clock.now(),
    )
    # Never sent: the tick is not run while this webhook is due.
    endpoint = Endpoint.objects.create(url=f"http://127.0.0.1:9/{number}", event_types=["unused.event"])
    Webhook.objects.create(endpoint=endpoint, event=Event.objects.last(), status="failed", due_at=None)
