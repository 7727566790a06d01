from playwright.sync_api import expect

from sandbox import travel
from subscriptions.models import Subscription
from tests.story import moment
from tests.support.browser import LAPTOP, scrolls_sideways, serious_findings
from tests.support.factories import UserFactory

STRIPE = """\
id,Customer ID,Customer Email,Plan,Quantity,Currency,Interval,Amount,Status,Current Period Start (UTC),Current Period End (UTC),Customer Name
sub_1,cus_A1,anna@example.com,price_1Mx,1,rub,month,990.00,active,2027-01-09 22:30,2027-02-09 22:30,Анна Орлова
sub_2,cus_A2,boris@example.com,price_1Mx,2,rub,month,790.00,past_due,2027-01-15 10:00,2027-02-15 10:00,Борис Ким
"""  # noqa: E501


def test_a_new_owner_goes_from_nothing_to_billing(open_window, smtp, start_receiver):
    travel.move(moment("02-01"), run=False)
    UserFactory(username="owner", password="secret", email="owner@example.com", role="administrator")
    product, page = start_receiver(), open_window(viewport=LAPTOP, locale="ru")

    def press(name, step=None):
        (page.locator(f"#{step}") if step else page).locator("a.act, button").filter(
            has_text=name
        ).first.click()

    def is_done(step):
        expect(page.locator(f"#{step}.step-done")).to_be_visible()

    page.goto("/")
    page.locator("[name=username]").fill("owner")
    page.locator("[name=password]").fill("secret")
    page.locator("[name=password]").press("Enter")
    expect(page.get_by_text("Пройдено шагов: 0 из 12")).to_be_visible()
    assert (scrolls_sideways(page), serious_findings(page)) == ([], [])

    press("Заполнить", "seller")
    page.locator("[name=name]").fill("ООО «Пример»")
    page.get_by_label("ИНН").fill("1234567894")
    press("Сохранить")
    is_done("seller")
    press("Добавить расчётный счёт", "account")
    page.locator("[name=number]").fill("40702810200000000001")
    page.get_by_label("БИК").fill("044525225")
    press("Сохранить")
    press("Выбрать", "transfers")
    page.get_by_role("radio").first.check()
    press("Сохранить")
    press("Добавить тариф", "plans")
    for name, value in {"name": "Профи", "code": "pro", "price": "990"}.items():
        page.locator(f"[name={name}]").fill(value)
    press("Сохранить")
    is_done("plans")
    for name, step in [
        ("Проверить связь", "gateway"),
        ("Отправить пробное письмо", "letter"),
        ("Отправить пробное оповещение", "alerts"),
    ]:
        press(name, step)
        page.wait_for_url("**/do/**")
        press(name)
        is_done(step)
    assert [letter["To"] for letter in smtp.inbox] == ["owner@example.com"] * 2

    press("API нам не нужен", "key")
    press("Всё-таки нужно", "key")
    press("Выпустить ключ", "key")
    page.locator("[name=name]").fill("Сайт")
    press("Сохранить")
    expect(page.get_by_text("Скопируйте секрет")).to_be_visible()
    press("Назад")
    press("Добавить адрес", "webhook")
    page.locator("[name=url]").fill(product.url)
    page.get_by_label("subscription.access_changed").check()
    press("Сохранить")
    expect(page.get_by_text("Скопируйте секрет")).to_be_visible()
    press("Назад")
    press("Отправить пробное событие", "webhook")
    page.wait_for_url("**/do/**")
    press("Отправить пробное событие")
    is_done("webhook")

    press("Загрузить файл", "import")
    page.wait_for_url("**/import/**")
    page.get_by_label("Файл с подписчиками").set_input_files(
        {"name": "subscriptions.csv", "mimeType": "text/csv", "buffer": STRIPE.encode()}
    )
    expect(page.get_by_text("Это выгрузка из Stripe")).to_be_visible()
    press("Показать результат")
    expect(page.locator("#result")).to_contain_text("Здесь нет тарифа 'price_1Mx'")
    page.get_by_label("price_1Mx").select_option("pro")
    press("Показать результат")
    expect(page.locator("#result")).to_contain_text("790,00")
    assert (scrolls_sideways(page), serious_findings(page)) == ([], [])
    page.get_by_role("button", name="Импортировать").dblclick()
    expect(page.get_by_role("row", name="Борис Ким")).to_contain_text("580,00")
    press("Прогноз верен")
    assert Subscription.objects.filter(awaiting_release=True).count() == 2
    press("Запустить всё импортированное")
    page.wait_for_url("**/do/**")
    press("Запустить всё импортированное")
    expect(page.get_by_role("heading", level=1)).to_have_text("Сегодня")
    expect(page.get_by_text("Настройка не закончена")).to_have_count(0)
    assert Subscription.objects.filter(awaiting_release=False).count() == 2
