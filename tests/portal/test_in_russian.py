"""Whole tasks in a real browser, with each page held to axe and to the size of a finger.

By default a few pages are inspected, on a phone. With `--long` all are, on a laptop too, and `--gallery` keeps
their pictures.
"""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from billing import balance
from core import clock
from customers.links import portal_url
from notifications.models import Message
from portal.links import checkout_url
from subscriptions.models import PromoCode
from tests.portal.browsing import charged
from tests.story import moment, roubles, work_until
from tests.support import b2b
from tests.support.browser import LAPTOP, PHONE, scrolls_sideways, serious_findings
from tests.support.variants import is_long

# A box that is ticked is pressed by its whole label.
TOO_SMALL = """() => [...document.querySelectorAll("a, button, select, textarea, input:not([type=hidden])")]
    .map((one) => one.closest("label") || one)
    .filter((one) => one.checkVisibility())
    .filter((one) => Math.min(one.getBoundingClientRect().width, one.getBoundingClientRect().height) < 44)
    .map((one) => one.outerHTML.slice(0, 100))"""
STRETCHED = """() => [...document.querySelectorAll(".badge")]
    .filter((one) => one.offsetHeight > 45 || (one.innerText.length < 12 && one.offsetHeight > 26))
    .map((one) => one.innerText)"""


class Visitor:
    def __init__(self, page, gallery):
        self.page, self.faults = page, []
        self.pictures = gallery and Path(gallery).with_suffix("")

    def press(self, *names):
        for name in names:
            self.page.get_by_role("button", name=name).or_(
                self.page.get_by_role("link", name=name)
            ).first.click()

    def sees(self, name, text, *, usual=False):
        expect(self.page.locator("body")).to_contain_text(text)
        for size in (LAPTOP, PHONE) if is_long() else (PHONE,) if usual else ():
            self.page.set_viewport_size(size)
            found = [*serious_findings(self.page), *scrolls_sideways(self.page)]
            found += [*self.page.evaluate(TOO_SMALL), *self.page.evaluate(STRETCHED)]
            self.faults += [f"{name} at {size['width']}: {one}" for one in found]
            if self.pictures:
                self.page.screenshot(path=self.pictures / f"{size['width']}-{name}.png", full_page=True)


@pytest.fixture
def visitor(open_window, pytestconfig):
    found = Visitor(open_window(viewport=PHONE, locale="ru"), pytestconfig.getoption("gallery"))
    yield found
    assert not found.faults, "\n".join(found.faults)


def test_declined_paid_upgraded_cancelled_and_subscribed_again(story, visitor):
    page, press, sees = visitor.page, visitor.press, visitor.sees
    plan, anna = story.plan("big", 1500, name="Бизнес"), story.customer(language="ru", name="Анна Орлова")
    story.plan("max", 3000, name="Максимум")
    page.goto(checkout_url(anna.id, plan, 1, clock.now()))
    sees("checkout", "К оплате сегодня")
    page.get_by_role("checkbox").check()
    press("Оплатить 1", "отказ")
    sees("declined", "Деньги не списаны")
    press("Вернуться к счёту")
    expect(page.get_by_role("checkbox")).to_be_checked()
    sees("pay", "Подписка начнётся после оплаты", usual=True)
    press("Оплатить картой", "Оплатить тестовой картой")
    sees("paid", "Подписка оплачена до 1 марта")

    page.goto(portal_url(anna.id, clock.now()))
    press("Сменить тариф")
    page.get_by_label("Максимум").check()
    sees("change", "в месяц за место")
    press("Рассчитать")
    sees("preview", "Мы спишем деньги")
    press("Подтвердить изменение")
    sees("upgraded", "Теперь действует тариф «Максимум»")
    press("Управлять подпиской")
    sees("home", "1 марта 2027", usual=True)
    press("Отменить подписку")
    sees("cancel", "можно передумать")
    press("Отменить подписку")
    sees("cancelled", "Почему вы уходите")

    story.jump_to("03-02")
    story.tick(whole_beat=False)
    page.goto(portal_url(anna.id, clock.now()))
    sees("ended", "Подписка закончилась")
    press("Подписаться снова")
    sees("plans", "Максимум")
    press("Максимум", "Оплатить 3", "Оплатить тестовой картой")
    sees("again", "Подписка оплачена до 2 апреля")
    assert charged(anna) == [1500, 1500, 3000]


@pytest.mark.long_run
def test_every_other_page_and_the_letters(story, visitor):
    page, press, sees = visitor.page, visitor.press, visitor.sees
    story.metered_plan("api", 1000, included=100, can_pause=True, name="Разработчик")
    story.add_on("disk", 200, name="Диск 100 ГБ")
    PromoCode.objects.create(code="SPRING", percent=10, periods=3)
    firm = b2b.company(
        story, "card", card=["ok", "card_expired"], plan="api", language="ru", paid_until="02-01"
    )
    story.tick(whole_beat=False)
    firm.use(150)
    with firm.acting() as account:
        balance.give_credit(account, roubles(100), "Sorry")
    home = portal_url(firm.id, clock.now())
    for name, *buttons, text in (
        ("usage", "Потребление", "Лимит расходов"),
        ("cap", "Потребление", "Установить лимит", "Лимит расходов"),
        ("add-ons", "Опции", "Диск 100 ГБ"),
        ("promo-code", "промокод", "Промокод"),
        ("method", "Способ оплаты", "Как платить"),
        ("pause", "Поставить на паузу", "Дата возобновления"),
        ("remove-card", "Удалить карту", "Новых списаний не будет"),
        ("balance", "Пополнить", "История операций"),
        ("receipts", "Кассовые чеки", "Продажа"),
        ("details", "Изменить реквизиты", "ИНН"),
        ("saved", "Изменить реквизиты", "Сохранить", "Реквизиты сохранены"),
        ("signed-out", "Выйти", "Вы вышли"),
    ):
        page.goto(home)
        press(*buttons)
        sees(name, text)
    page.get_by_role("textbox").fill(firm.customer.email)
    page.keyboard.press("Enter")
    sees("link-sent", "Указать другой адрес")

    firm.subscribe("start", "card", paid_until="03-01")
    work_until(moment("03-02"))
    page.goto(portal_url(firm.id, clock.now()))
    sees("past-due", "Просрочена")
    page.goto(f"{firm.invoices[-1].pay_url}/all")
    sees("pay-all", "Всё, что нужно оплатить")
    press("Сохранить карту")
    page.get_by_role("checkbox").check()
    sees("card", "спишутся с новой карты")
    press("Перейти на страницу банка")
    page.select_option("#later", "insufficient_funds")
    press("Сохранить тестовую карту")
    sees("new-card-declined", "Платёж новой картой отклонён")
    press("Оплатить")
    sees("company-on-a-card", "Чтобы не заплатить дважды")
    press("Изменить способ оплаты")
    page.get_by_label("перевод").check()
    press("Сохранить")
    page.goto(next(one for one in firm.invoices if one.is_open).pay_url)
    sees("bank-details", "40702810200000000001")
    press("Мы уже оплатили")
    sees("we-have-paid", "платёжного поручения")
    press("Назад", "Оплатить через СБП")
    sees("sbp", "Осталось минут")
    page.goto("/pay/nothing")
    sees("not-found", "страницы")

    story.subscriber("transfer", paid_until="03-08", kind="company", language="ru", name="ООО «Василёк»")
    work_until(moment("03-03"))
    for kind, letter in {one.kind: one for one in Message.mailed().order_by("pk")}.items():
        page.goto("about:blank")
        page.set_content(letter.html)
        sees(f"letter-{kind}", letter.subject)
