"""The addresses of the staff's pages, for tests that visit them all."""

from django.urls import reverse

from backoffice import places
from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from dunning.models import Policy
from reports.catalogue import REPORTS
from tests.support.staff import screens


def tabs():
    entries = [*(entry for group in places.SIDEBAR for entry in group), *places.SETTINGS]
    return list(dict.fromkeys(tab.url for entry in entries for tab in entry.tabs))


def every_page():
    """Every tab and list, a row of each screen, each report's rows, and each action that some row offers."""
    policy = Policy.objects.first().pk
    pages = [
        *tabs(),
        *map(list_url, screens()),
        *(url_of(row) for model in screens() if (row := model.objects.first())),
        *(reverse("admin:report_rows", args=[slug]) for slug in REPORTS),
        *(reverse(f"admin:{name}", args=[policy]) for name in ("policy_editor", "policy_letters")),
        reverse("admin:acts-archive"),
    ]
    for action, _perform in ACTIONS.values():
        targets = action.on.objects.order_by("-pk")[:100] if action.on else [None]
        pages += next(([action.url(target)] for target in targets if action.offered(target)), [])
    return list(dict.fromkeys(pages))
