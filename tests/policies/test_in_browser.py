import pytest
from playwright.sync_api import expect

from backoffice.display import url_of
from dunning.models import Policy

pytestmark = pytest.mark.long_run


def test_an_administrator_lengthens_grace_on_the_calendar(open_window, site, debtor, boss):
    policy, page = Policy.objects.get(code="business"), open_window(locale="en")
    page.context.add_cookies(
        [{"name": name, "value": one.value, "url": site} for name, one in boss.cookies.items()]
    )
    page.goto(url_of(policy))
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_role("button", name="Grace ends on day: 15").click()
    page.get_by_role("button", name="Overdue notice days: 8").click()
    page.get_by_role("button", name="Overdue notice days: 12").click()
    expect(page.locator("[name=notice_days]")).to_have_value("1, 4, 12")

    page.get_by_role("button", name="Show the result first").click()
    page.wait_for_selector("#preview")
    expect(page.locator(".debtor summary")).to_contain_text("access closes: 11 Mar 2027 → 16 Mar 2027")
    page.get_by_text("Day 12: final warning").click()
    expect(page.frame_locator("iframe[title^='Final notice']").locator("body")).to_contain_text(
        "access will close on"
    )
    page.get_by_label("Move them").check()
    page.get_by_role("button", name="Save the new version").click()
    page.wait_for_url(f"**{url_of(policy)}")
    expect(page.get_by_text("Version 2 is saved")).to_be_visible()
    latest = policy.versions.latest("number")
    assert (latest.notice_days, latest.suspend_day, latest.moves_cases) == ([1, 4, 12], 15, True)
