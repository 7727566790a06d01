import re

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backoffice.display import list_url, url_of
from backoffice.roles import Ability
from backoffice.site import ACTIONS
from billing.engine import step
from core import clock
from core.models import Heartbeat
from customers import links
from customers.models import Customer
from dunning import brakes
from invoices.models import Invoice
from notifications.models import Message
from tests.story import everything_stored
from tests.support.staff import GRANTED, screens
from tests.support.staff_pages import add_one_of_everything
from tests.support.variants import long_except


@pytest.mark.parametrize("language", long_except(["ru", "en"], "ru"))
def test_every_page_opens_and_changes_nothing(story, boss, language):
    add_one_of_everything(story, 1)
    boss.post("/staff-language/", {"language": language})
    before = everything_stored()
    pages = [
        "/admin/",
        "/admin/status/",
        "/admin/seller/",
        "/admin/gateways/",
        "/admin/review/",
        "/admin/pdf/acts/",
        "/admin/month-end/",
    ]
    for model in screens():
        pages += [list_url(model), f"{list_url(model)}?q=1", url_of(model.objects.first())]
    for action, _perform in ACTIONS.values():
        target = action.on and action.on.objects.first()
        pages += [action.url(target)] if action.offered(target) else []
    for page in pages:
        html = boss.read(page)
        assert ("Sandbox. Its clock" if language == "en" else "Песочница") in html, page
        assert not re.search(r'<(script|link|img)[^>]+(src|href)="(https?:)?//', html), page
    assert everything_stored() == before


def test_an_actions_page_explains_it_and_names_its_button(debtor, boss):
    html = boss.read(ACTIONS["cancel-now"][0].url(debtor.subscription))
    assert "Access ends now" in html
    assert re.search(r"<button[^>]*>\s*Cancel at once", html)


@pytest.mark.long_run
def test_no_list_makes_a_query_per_row(story, boss):
    def queries(page):
        with CaptureQueriesContext(connection) as made:
            boss.read(page)
        return len(made)

    pages = [*map(list_url, screens()), "/admin/", "/admin/review/"]
    add_one_of_everything(story, 1)
    add_one_of_everything(story, 2)
    few = {page: queries(page) for page in pages}
    add_one_of_everything(story, 3)
    assert {page: queries(page) for page in pages} == few


@pytest.mark.parametrize("role", long_except(GRANTED, "accountant"))
@pytest.mark.long_run
def test_a_role_reaches_only_what_it_is_granted(story, staff, role):
    add_one_of_everything(story, 1)
    person, before = staff(role), everything_stored()
    for model in screens():
        wanted = 200 if admin.site.get_model_admin(model).needs.name in GRANTED[role] else 403
        for page in (list_url(model), f"{list_url(model)}export/", url_of(model.objects.first())):
            assert person.get(page).status_code == wanted, page
    for action, _perform in ACTIONS.values():
        url = action.url(action.on and action.on.objects.first())
        if action.needs.name in GRANTED[role]:
            assert person.get(url).status_code in (200, 302), url
        else:
            assert (person.get(url).status_code, person.post(url).status_code) == (403, 403), url
    assert everything_stored() == before


def test_every_action_needs_more_than_viewing(staff):
    assert [slug for slug, (action, _perform) in ACTIONS.items() if action.needs == Ability.VIEW] == []


def test_staff_with_no_role_are_sent_to_log_in(staff, client):
    assert client.get("/").url == "/admin/"
    for visitor in (client, staff("no-such-role")):
        for page in ("/admin/", "/admin/status/", "/admin/do/pause/", list_url(Invoice)):
            assert visitor.get(page).url.startswith("/admin/login/")


def test_even_a_superuser_cannot_edit_or_delete_the_books(debtor, staff):
    root, page = staff("superuser"), url_of(debtor.invoices[0])
    before = everything_stored()
    root.post(page, {"status": "paid", "paid": 100000})
    root.post(page.replace("change", "delete"), {"post": "yes"})
    selection = {"action": "delete_selected", "_selected_action": debtor.invoices[0].pk, "post": "yes"}
    root.post(list_url(Invoice), selection)
    assert everything_stored() == before


def test_the_overdue_list_shows_what_a_manager_needs(story, debtor, staff):
    story.subscriber("link", paid_until="03-05", name="A late person")
    story.tick()
    manager = staff("manager")
    Customer.objects.update(manager=manager.user)
    html = manager.read(f"{list_url(Invoice)}?overdue=b2b")
    assert "A late person" not in html
    closes = debtor.subscription.grace_ends_on
    for wanted in ("Ёлочка", "1,000.00", ">4<", f"{closes.day} Mar 2027", debtor.invoices[0].pay_url):
        assert wanted in html
    assert debtor.invoices[0].token not in staff("read-only").read(list_url(Invoice))


def test_search_finds_a_customer_by_anything_staff_know(story, debtor, boss):
    story.customer("other", name="Somebody else")
    for words in ("ёЛОЧКА", "1234567894", "C1@example.com", "c1", debtor.invoices[0].number):
        for model in (Customer, Invoice):
            html = boss.get(list_url(model), {"q": words}).text
            assert "Ёлочка" in html
            assert "Somebody else" not in html


@pytest.mark.long_run
def test_every_filter_of_every_list_works(story, boss):
    add_one_of_everything(story, 1)
    for model in screens():
        changelist = boss.get(list_url(model)).context["cl"]
        for spec in changelist.filter_specs:
            boss.read(list_url(model) + list(spec.choices(changelist))[-1]["query_string"])


def test_a_hidden_field_cannot_be_used_as_a_filter(debtor, boss):
    assert boss.get(list_url(Invoice), {"token__startswith": "a"}).status_code == 400
    assert "Ёлочка" in boss.read(f"{list_url(Invoice)}?customer={debtor.id}")


def test_the_timeline_tells_the_past_and_the_future(debtor, boss):
    html = boss.read(url_of(debtor.customer))
    assert html.index("Suspended (non-payment)") < html.index("Invoice 10001 issued")


def test_a_parked_customers_page_opens_and_shows_the_error(story, debtor, boss, monkeypatch):
    monkeypatch.setattr(step, "step", lambda account: 1 / 0)
    story.expects_parking = True
    boss.do("refuse-charges", debtor.customer)
    story.tick()
    Heartbeat.record("some.chore", error="The chore broke")
    assert "ZeroDivisionError" in boss.read(url_of(debtor.customer))
    assert all(text in boss.read("/admin/status/") for text in ("Ёлочка", "The chore broke"))


def test_system_status_names_every_chore_in_words(boss, settings):
    for chore in settings.BILLING_CHORES:
        Heartbeat.record(chore)
    page = boss.read("/admin/status/")
    assert "Updating reports" in page
    assert [chore for chore in settings.BILLING_CHORES if re.search(rf">\s*{chore}\s*<", page)] == []


def test_a_letter_runs_no_script_and_hides_its_links_from_readers(debtor, staff):
    letter, portal = debtor.messages[0], links.portal_url(debtor.id, clock.now())
    Message.objects.filter(pk=letter.pk).update(html=f'{letter.html}"><script>x()</script>', text=portal)
    html = staff("manager").read(url_of(letter))
    assert "<script>x()" not in html
    assert 'sandbox="allow-popups allow-popups-to-escape-sandbox"' in html
    assert portal in html
    assert portal not in staff("accountant").read(url_of(letter))
    assert debtor.invoices[0].token not in staff("read-only").read(url_of(letter))


def test_the_pause_shows_on_every_page(debtor, boss):
    brakes.pause("Moving house", now=clock.now(), actor="staff:anna")
    for page in ("/admin/", list_url(Invoice), url_of(debtor.customer), "/admin/password_change/"):
        assert "Moving house" in boss.read(page)
