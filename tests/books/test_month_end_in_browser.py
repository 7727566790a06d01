import zipfile

from openpyxl import load_workbook
from playwright.sync_api import expect

from billing.engine import tick
from customers.models import Seller
from reports.models import Closing
from tests.support import b2b, books
from tests.support.browser import scrolls_sideways


def test_an_accountant_closes_february(laptop, story, staff):
    def press(name, role="link", within=None):
        (within or page.locator("#content")).get_by_role(role, name=name, exact=True).click()

    def download(name):
        with page.expect_download() as started:
            press(name)
        return started.value.path().open("rb")

    Seller.objects.update(director="Петров П. П.")
    b2b.company(story, "card", "", name="ООО «Без реквизитов»", card=["ok"], paid_until=None)
    by_transfer = b2b.company(story, None, kpp="770101001")
    b2b.bill(by_transfer, 500)
    tick.run()
    story.jump_to("03-01")
    b2b.upload("02-01", "02-09")
    tick.run()
    from_parent = b2b.credit("02-10", 500, f"По счёту {by_transfer.invoices[0].number}", inn=b2b.OTHER_INN)
    statement = {
        "name": "kl_to_1c.txt",
        "mimeType": "text/plain",
        "buffer": b2b.statement("02-10", "02-28", from_parent),
    }

    page = laptop(staff("accountant"))
    page.goto("/admin/")
    press("Закрытие месяца", within=page.locator("#sidebar"))
    obstacles = page.locator("section", has_text="Что мешает").locator("tbody tr")
    expect(obstacles).to_have_count(2)
    assert scrolls_sideways(page) == []

    press("Загрузить выписку")
    page.get_by_label("Файл выписки").set_input_files(statement)
    press("Применить", "button")
    press("Разобрать")
    page.get_by_role("button", name="Принять").first.click()
    expect(page.get_by_text("Неразобранных переводов нет")).to_be_visible()
    press("Закрытие месяца", within=page.locator("#sidebar"))

    press("Заполнить")
    page.get_by_label("ИНН").fill("7731000016")
    page.get_by_label("КПП").fill("770201001")
    press("Сохранить", "button")
    expect(page.get_by_text("всё в порядке")).to_be_visible()

    expect(page.get_by_text("Акты сходятся с выручкой")).to_be_visible()
    assert books.sales_in(books.one_c(download("Файл для 1С").read()))["acts"] == 1500_00
    assert len(zipfile.ZipFile(download("УПД для оператора ЭДО (ZIP)")).namelist()) == 2
    assert load_workbook(download("Скачать XLSX")).active.max_row > 4
    press("Разослать акты")
    press("Показать результат", "button")
    press("Применить", "button")
    expect(page.get_by_text("Отправлено компаниям: 2 из 2")).to_be_visible()

    press("Закрыть месяц")
    press("Закрыть месяц", "button")
    expect(page.get_by_role("heading", level=1)).to_have_text("Месяц закрыт: февраль 2027")
    assert [(str(one.month), one.closed_by) for one in Closing.objects.all()] == [
        ("2027-02-01", "staff:accountant")
    ]
