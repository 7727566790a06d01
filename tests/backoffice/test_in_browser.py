import pytest
from playwright.sync_api import expect

from payments.models import Payment


@pytest.mark.long_run
def test_a_manager_confirms_a_part_payment_with_a_double_click(open_window, debtor, staff):
    manager = staff("manager").user
    manager.set_password("secret")
    manager.save()
    page = open_window(locale="en", permissions=["clipboard-read", "clipboard-write"])
    page.goto("/")
    page.get_by_label("Username").fill("manager")
    page.locator("[name=password]").fill("secret")
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Overdue B2B").click()
    page.wait_for_url("**overdue=b2b")
    page.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == debtor.invoices[0].pay_url

    page.get_by_role("link", name="Confirm payment").click()
    page.get_by_label("Amount").fill("400")
    page.get_by_label("Reference").fill("Order 17")
    page.get_by_role("button", name="Confirm payment").dblclick()

    expect(page.locator("#result_list")).to_contain_text("600.00")
    assert [payment.amount for payment in Payment.objects.all()] == [40000]
