import html
import io
import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.test import Client
from openpyxl import load_workbook

from backoffice.roles import Ability
from backoffice.site import ACTIONS
from tests.support.factories import UserFactory


class Staff(Client):
    """A logged-in member of staff who reads English."""

    def __init__(self, role):
        super().__init__(headers={"accept-language": "en"})
        self.user = UserFactory(username=role, role=role, is_superuser=role == "superuser")
        self.force_login(self.user)

    def read(self, url):
        response = self.get(url)
        assert response.status_code == 200, url
        return response.text

    def send(self, slug, target=None, /, *, came_from="", **values):
        return self.post(
            ACTIONS[slug][0].url(target), values, query_params={"next": came_from} if came_from else None
        )

    def do(self, slug, target=None, /, **values):
        """Open the action's page, change some of what it shows, and go through with it."""
        page = self.get(ACTIONS[slug][0].url(target)).context
        shown = {field.name: field.value() for field in page["form"] if field.value() is not None}
        values = {"once": page["once"], **shown, **values}
        response = self.send(slug, target, **values)
        if response.status_code == 200 and response.context.get("preview"):
            response = self.send(slug, target, **values, seen=response.context["seen"])
        return response


@pytest.fixture
def staff(db):
    return Staff


@pytest.fixture
def boss(staff):
    return staff("administrator")


@pytest.fixture
def debtor(story):
    """A company that is four days late with 1,000 roubles."""
    company = story.subscriber("transfer", kind="company", name="ООО «Ёлочка»", inn="1234567894")
    story.run_to("02-19")
    story.jump_to("03-05")
    story.tick()
    return company


DESK = {"VIEW", "CONFIRM_PAYMENTS", "CLOSE_TASKS", "SEND_DOCUMENTS", "SEE_LINKS"}
GRANTED = {
    "read-only": {"VIEW"},
    "manager": {*DESK, "SERVE_CUSTOMERS", "GIVE_CONCESSIONS"},
    "accountant": {*DESK, "KEEP_BOOKS"},
    "administrator": set(Ability.__members__),
    "superuser": set(Ability.__members__),
}


def screens():
    return [model for model in apps.get_models() if admin.site.is_registered(model)]


def sheet_behind(person, page):
    """Follows the page's own button. Each row maps headings to cells."""
    shown = person.get(page)
    links = re.findall(r'href="([^"]*/export/[^"]*)"', shown.text)
    response = person.get(html.unescape(links[0]) if links else shown.context["export_url"])
    assert response["Content-Disposition"].startswith("attachment"), page
    headings, *rows = load_workbook(io.BytesIO(response.content)).active.rows
    return [dict(zip((cell.value for cell in headings), row, strict=True)) for row in rows]
