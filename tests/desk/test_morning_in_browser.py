"""A manager's morning on a laptop, in Russian, with nothing but the screens."""

from playwright.sync_api import expect

from payments.models.bank import BankStatement
from tests.story import day
from tests.support import b2b
from tests.support.browser import LAPTOP, PHONE, scrolls_sideways, serious_findings
from tests.support.exchange_files import PAYER_INN

URAL = "ООО «Уралтехмонтаж-Сервис»"


def choose(row, action):
    row.get_by_role("button", name="Другие действия").click()
    row.get_by_role("link", name=action).click()


def test_the_managers_morning(open_window, story, manager, late_company, let_invoices_fall_due):
    matched = late_company("Pays properly", PAYER_INN)
    reviewed = late_company("Parent pays", "7703000038")
    confirmed, extended = late_company("Sent an order"), late_company("Asks for time")
    phones = late_company(URAL, "7701007776")
    let_invoices_fall_due()
    statement = b2b.statement(
        "02-01",
        "03-04",
        b2b.credit("03-03", 1000, f"Оплата по сч. №{matched.invoices[0].number}"),
        b2b.credit("03-04", 1000, f"По счёту {reviewed.invoices[0].number}", inn=b2b.OTHER_INN),
    )
    manager.user.set_password("secret")
    manager.user.save()
    page = open_window(locale="ru", viewport=LAPTOP)
    page.goto("/")
    page.get_by_label("Имя пользователя").fill("manager")
    page.locator("[name=password]").fill("secret")
    page.get_by_role("button", name="Войти").click()
    debtors = page.locator("section", has_text="Мои просроченные счета").locator("tbody tr")
    expect(debtors).to_have_count(5)
    expect(debtors.last.get_by_role("link", name="Записать звонок")).to_be_in_viewport()
    assert (scrolls_sideways(page), serious_findings(page)) == ([], [])

    page.get_by_role("link", name="Загрузить выписку").click()
    page.wait_for_url("**/upload-statement/*")
    file = {"name": "kl_to_1c.txt", "mimeType": "text/plain"}
    page.get_by_label("Файл выписки").set_input_files(file | {"buffer": statement[:-40]})
    expect(page.get_by_role("alert")).to_contain_text("Файл оборван", timeout=20_000)
    page.get_by_label("Файл выписки").set_input_files(file | {"buffer": statement})
    expect(page.get_by_text("Пока ничего не загружено")).to_be_visible()
    assert not BankStatement.objects.exists()
    page.get_by_role("button", name="Применить").click()
    expect(debtors).to_have_count(4)

    page.get_by_role("link", name="Разобрать переводы").click()
    page.get_by_role("row").filter(has_text="Parent pays").get_by_role("button", name="Принять").click()
    expect(page.get_by_text("Неразобранных переводов нет.")).to_be_visible()

    page.get_by_role("link", name="Вернуться к делам на сегодня").click()
    choose(debtors.filter(has_text="Sent an order"), "Подтвердить оплату")
    page.get_by_label("Основание").fill("п/п 17")
    page.get_by_role("button", name="Подтвердить оплату").click()
    expect(debtors).to_have_count(2)

    choose(debtors.filter(has_text="Asks for time"), "Дать отсрочку")
    page.get_by_label("Отсрочка до").fill("2027-03-25")
    page.get_by_label("Причина").fill("Бухгалтер в отпуске")
    page.get_by_role("button", name="Дать отсрочку").click()
    expect(debtors).to_have_count(2)
    story.tick()
    page.reload()
    expect(debtors.filter(has_text="Asks for time")).to_contain_text("25 мар. 2027")

    # A customer phones: they cannot pay an invoice with no KPP, and will on Wednesday.
    page.get_by_role("searchbox").fill("монтаж")
    page.keyboard.press("Enter")
    answer = page.locator("section", has_text="Что дальше")
    expect(answer).to_contain_text("Без оплаты доступ закроется 11 марта")
    expect(answer).to_be_in_viewport(ratio=1)
    assert (scrolls_sideways(page), serious_findings(page)) == ([], [])
    unpaid = page.get_by_role("row").filter(has_text="Подтвердить оплату")
    choose(unpaid, "Исправить реквизиты")
    page.get_by_label("КПП").fill("770101001")
    page.get_by_role("button", name="Сохранить").click()
    expect(page.get_by_text("Счёт 10006 выставлен взамен счёта 10005 и уйдёт клиенту")).to_be_visible()
    choose(unpaid, "Записать обещание")
    page.get_by_label("Оплатить до").fill("2027-03-10")
    page.get_by_role("button", name="Записать обещание").click()
    expect(answer).to_contain_text("Клиент обещал оплатить счёт 10006 не позже 10 марта")

    page.set_viewport_size(PHONE)
    assert scrolls_sideways(page) == []
    page.goto("/admin/")
    assert scrolls_sideways(page) == []
    debtors.filter(has_text=URAL).get_by_role("link", name="Записать звонок").click()
    page.get_by_label("О чём говорили").fill("Новый счёт получили")
    page.get_by_role("button", name="Записать звонок").click()
    expect(debtors.filter(has_text=URAL)).to_contain_text("звонок")

    assert [company.status for company in (matched, reviewed, confirmed)] == ["active"] * 3
    assert (b2b.money_held(), extended.subscription.grace_ends_on) == (3000, day("03-25"))
    assert phones.invoices[-1].buyer["kpp"] == "770101001"
