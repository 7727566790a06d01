"""The sidebar, empty lists, refusals, and the way back from an action."""

import html
import re

import pytest
from django.contrib import admin
from django.test import Client
from django.utils.http import urlencode

from backoffice import places
from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from customers.models import BankAccount, Customer
from dunning.models import PolicyVersion
from invoices.models import Invoice
from tests.support import b2b
from tests.support.staff import GRANTED, screens
from tests.support.staff_pages import tabs
from tests.support.variants import long_except


def links(markup):
    return [html.unescape(one) for one in re.findall(r'<a [^>]*href="(/admin/[^"]*)"', markup)]


def sidebar(person):
    return links(re.search(r'<nav id="sidebar".*?</nav>', person.read("/admin/"), re.S)[0])


def test_the_sidebar_is_short_and_fits_the_role(staff):
    manager, accountant = sidebar(staff("manager")), sidebar(staff("accountant"))
    assert len(sidebar(staff("superuser"))) == sum(map(len, places.SIDEBAR)) <= 16
    assert set(accountant) - set(manager) == {"/admin/month-end/"}
    assert set(manager) - set(accountant) == {"/admin/subscriptions/plan/"}


@pytest.mark.parametrize("role", long_except(GRANTED, "read-only"))
@pytest.mark.long_run
def test_clicking_reaches_every_screen_that_a_role_may_open_and_no_other(story, staff, role):
    person, wanted, reached, waiting = staff(role), set(tabs()), set(), {"/admin/"}
    # These two are panels on the pages of the seller and of a policy.
    assert {list_url(model) for model in screens() if model not in (BankAccount, PolicyVersion)} <= wanted
    while waiting:
        reached.add(page := waiting.pop())
        waiting |= wanted & set(links(person.read(page))) - reached
    assert [page for page in wanted - reached if person.get(page).status_code != 403] == []


def test_every_empty_list_gives_a_hint_and_a_next_step(boss):
    for model in screens():
        assert admin.site.get_model_admin(model).when_empty, model
        if not model.objects.exists():
            empty = re.search(r'class="panel empty".*?</section>', boss.read(list_url(model)), re.S)[0]
            assert links(empty), model
    assert "No company is late" in boss.read(f"{list_url(Invoice)}?overdue=b2b")
    nothing = boss.get(list_url(Invoice), {"overdue": "b2b", "q": "nobody"})
    assert "Nothing matches" in nothing.text
    assert nothing.context["reset_url"] == f"{list_url(Invoice)}?overdue=b2b"


def test_a_refusal_says_who_may_and_leads_back(story, staff):
    manager = staff("manager")
    refusal = manager.get("/admin/do/edit-seller/?next=/admin/seller/")
    assert refusal.status_code == 403
    assert "Accountant, Administrator" in refusal.text
    assert '<a class="act" href="/admin/seller/">Go back</a>' in refusal.text
    missing = manager.get(f"{list_url(Invoice)}gone/change/")
    assert (missing.status_code, 'id="sidebar"' in missing.text) == (404, True)
    assert "but have no role yet" in staff("none").get("/admin/", follow=True).text


def test_a_new_password_keeps_this_session_and_ends_the_others(boss):
    elsewhere = Client()
    elsewhere.force_login(boss.user)
    boss.do("edit-user", boss.user, new_password="a long enough one")
    assert (boss.get("/admin/").status_code, elsewhere.get("/admin/").status_code) == (200, 302)
    again = {"old_password": "a long enough one", "new_password1": "an even longer one"}
    boss.post("/admin/password_change/", again | {"new_password2": again["new_password1"]})
    boss.user.refresh_from_db()
    assert (boss.user.check_password("an even longer one"), boss.get("/admin/").status_code) == (True, 200)


def test_only_colleagues_at_work_are_offered_as_managers(story, staff, boss):
    def offered(customer):
        form = boss.get(ACTIONS["edit-customer"][0].url(customer.customer)).context["form"]
        return {user.username for user in form.fields["manager"].queryset}

    staff("none")
    gone, theirs, other = staff("manager").user, story.customer(), story.customer()
    Customer.objects.filter(pk=theirs.id).update(manager=gone)
    gone.is_active = False
    gone.save()
    assert (offered(other), offered(theirs)) == ({"administrator"}, {"administrator", "manager"})


def test_an_action_returns_to_the_list_with_its_filters_and_page(story, boss, monkeypatch):
    def from_page(slug, target, page):
        return f"{ACTIONS[slug][0].url(target)}?{urlencode({'next': page})}"

    monkeypatch.setattr(admin.site.get_model_admin(Invoice), "list_per_page", 1)
    firm = b2b.company(story, None)
    first, second, third = (b2b.bill(firm, amount) for amount in (100, 200, 300))
    here = f"{list_url(Invoice)}?status__exact=open&p=3"
    assert from_page("confirm-payment", first, here) in links(boss.read(here))
    assert boss.get(from_page("confirm-payment", first, here)).context["back"] == here

    assert boss.do("void-invoice", first, came_from=here, reason="A mistake").url == here
    assert list(boss.get(here).context["cl"].result_list) == [second], "the last page that is left"

    assert boss.do("reissue-invoice", second, came_from=here, reason="Details").url == here
    assert url_of(Invoice.objects.latest("pk")) in re.findall(
        r'class="message.*href="([^"]+)"', boss.read(here)
    )

    for elsewhere in (
        "https://example.com/",
        "//example.com/",
        "/\\example.com",
        "/admin/\n",
        "javascript:x",
    ):
        assert boss.get(from_page("resend-invoice", third, elsewhere)).context["back"] == url_of(third)
