from playwright.sync_api import expect

from payments.models.bank import BankStatement
from tests.story import day
from tests.support import b2b
from tests.support.exchange_files import PAYER_INN


def test_the_managers_morning(open_window, story, manager, late_company, let_invoices_fall_due):
    matched = late_company("Pays properly", PAYER_INN)
    reviewed = late_company("Parent pays", "7703000038")
    confirmed, extended = late_company("Sent an order"), late_company("Asks for time")
    let_invoices_fall_due()
    statement = b2b.statement(
        "02-01",
        "03-04",
        b2b.credit("03-03", 1000, f"Оплата по сч. №{matched.invoices[0].number}"),
        b2b.credit("03-04", 1000, f"По счёту {reviewed.invoices[0].number}", inn=b2b.OTHER_INN),
    )
    manager.user.set_password("secret")
    manager.user.save()
    page = open_window(locale="en")
    page.goto("/")
    page.get_by_label("Username").fill("manager")
    page.locator("[name=password]").fill("secret")
    page.get_by_role("button", name="Log in").click()
    debtors = page.locator("section", has_text="My overdue invoices").locator("tbody tr")
    expect(debtors).to_have_count(4)

    page.get_by_role("link", name="Upload a statement").click()
    page.wait_for_url("**/upload-statement/*")
    file = {"name": "kl_to_1c.txt", "mimeType": "text/plain"}
    page.get_by_label("Statement file").set_input_files(file | {"buffer": statement[:-40]})
    expect(page.get_by_role("alert")).to_contain_text("cut off", timeout=20_000)
    page.get_by_label("Statement file").set_input_files(file | {"buffer": statement})
    expect(page.get_by_text("Nothing is imported yet")).to_be_visible()
    assert not BankStatement.objects.exists()
    page.get_by_role("button", name="Go ahead").click()
    expect(debtors).to_have_count(3)

    page.get_by_role("link", name="Review the transfers").click()
    page.get_by_role("row").filter(has_text="Parent pays").get_by_role("button", name="Accept").click()
    expect(page.get_by_text("No transfer is waiting for review.")).to_be_visible()

    page.get_by_role("link", name="Today").first.click()
    debtors.filter(has_text="Sent an order").get_by_role("link", name="Confirm payment").click()
    page.get_by_label("Reference").fill("Order 17")
    page.get_by_role("button", name="Confirm payment").click()
    expect(debtors).to_have_count(1)

    debtors.get_by_role("link", name="Extend grace").click()
    page.get_by_label("Extend until").fill("2027-03-25")
    page.get_by_label("Reason").fill("Their accountant is away")
    page.get_by_role("button", name="Extend grace").click()
    expect(debtors).to_contain_text("Asks for time")
    story.tick()
    page.reload()
    expect(debtors).to_contain_text("25 Mar 2027")

    assert [company.status for company in (matched, reviewed, confirmed)] == ["active"] * 3
    assert (b2b.money_held(), extended.subscription.grace_ends_on) == (3000, day("03-25"))
