"""The admin in Russian on a small laptop and on a phone."""

import pytest
from playwright.sync_api import expect

from backoffice.display import list_url, url_of
from invoices.models import Invoice
from tests.support import b2b
from tests.support.browser import PHONE, scrolls_sideways, serious_findings
from tests.support.staff_pages import add_one_of_everything, every_page, tabs
from tests.support.variants import is_long

pytestmark = pytest.mark.long_run

LONG = {
    "name": "Общество с ограниченной ответственностью «Уралэлектротехмонтажавтоматика-Сервис»",
    "email": "accounts.payable.department@uralelektrotekhmontazhavtomatika.example.com",
}


def test_pages_fit_the_screen_and_pass_axe_and_menus_work_by_keyboard(laptop, story, boss):
    if is_long():
        add_one_of_everything(story, 1, **LONG)
    firm = b2b.company(story, **LONG)
    story.jump_to("02-19")
    story.tick()
    story.jump_to("03-05")
    story.tick()
    page, overdue = laptop(boss), f"{list_url(Invoice)}?overdue=b2b"
    main = ["/admin/", url_of(firm.customer), *(tabs() if is_long() else []), overdue]
    for address in [*(every_page() if is_long() else ["/admin/customers/customer/"]), *main]:
        page.goto(address)
        assert scrolls_sideways(page) == [], address
        assert page.locator(".is-stacked").count() == 0, address
        assert address not in main or serious_findings(page) == [], address

    row = page.locator("#result_list tbody tr").last
    expect(row.locator(".act:visible")).to_have_count(2)
    opener, items = row.get_by_role("button", name="Другие действия"), row.locator(".menu .act")
    opener.press("Enter")
    expect(items.first).to_be_focused()
    page.keyboard.press("ArrowUp")
    expect(items.last).to_be_focused()
    expect(row.locator(".menu")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    expect(items.first).to_be_hidden()
    expect(opener).to_be_focused()

    page.set_viewport_size(PHONE)
    page.get_by_role("button", name="Разделы").click()
    page.get_by_role("link", name="Сегодня").click()
    debt = page.locator("tr", has_text="Уралэлектро").first
    expect(debt).to_be_visible()
    assert scrolls_sideways(page) == []
    debt.get_by_role("button", name="Другие действия").click()
    expect(debt.locator(".menu")).to_be_in_viewport(ratio=1)
