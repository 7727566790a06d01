"""The demo data's seller, and the customers who show each state today.

Everyone is made up. Days count from today; amounts are roubles.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from billing.cancellation import Leaving
from payments.gateways.base import Method
from sandbox.demo import acts
from sandbox.demo.catalogue import PLATFORM_OPENS
from sandbox.mail import DEMO_DOMAIN

SELLER = {
    "name": "ООО «Облачный Пример»",
    "inn": "9600000016",
    "kpp": "960001001",
    "address": "г. Примерск, ул. Образцовая, д. 1",
    "email": "support@example.com",
    "director": "Образцов П. П.",
    "accountant": "Счётова А. А.",
    "transfers_known_by": "by_hand",
}
BANK_ACCOUNT = {
    "number": "40702810900000000001",
    "bik": "040000000",
    "bank": "АО «Банк Образец»",
    "corr_account": "30101810800000000000",
}
MANAGER = {
    "username": acts.MANAGER_LOGIN,
    "first_name": "Ольга",
    "last_name": "Примерова",
    "email": f"{acts.MANAGER_LOGIN}@{DEMO_DOMAIN}",
}


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    plan: str
    collection: str
    joins: int
    # None starts from scratch, with a trial or a first invoice.
    paid_until: int | None = None
    kind: str = "person"
    inn: str = ""
    contract: str = ""
    language: str = "ru"
    seats: int = 1
    policy: str = ""
    card: Sequence[str] = ()
    method: str = Method.CARD
    # It is billed for the month before `paid_until` too, which `does` must pay.
    has_paid_before: bool = False
    key_account: bool = False
    add_ons: Mapping[str, int] = field(default_factory=dict)
    promo_code: str = ""
    does: Mapping[int, acts.Act] = field(default_factory=dict)


firm = partial(Member, plan="business", collection="transfer", kind="company")
NO_MONEY = "insufficient_funds"
# Last month's invoice is out by the first of these days, unless that month was short.
_LAST_MONTH = {-40: acts.pays(), -26: acts.pays()}
regular = partial(firm, joins=-55, has_paid_before=True, does=_LAST_MONTH)
MEMBERS = [
    # Paying on time.
    Member("anna", "Анна Примерова", "pro", "card", -66, -55, card=["ok"]),
    Member("alex", "Alex Sample", "pro", "card", -45, -40, card=["ok"], language="en"),
    Member("sofia", "Софья Быстрова", "pro", "card", -45, -40, card=["ok"], method=Method.SBP),
    Member("fedor", "Фёдор Бесплатнов", "free", "link", -45),
    firm(
        "romashka",
        "ООО «Ромашка»",
        inn="9600000023",
        joins=-66,
        paid_until=-55,
        seats=3,
        does={-55: acts.pays(), -26: acts.pays()},
    ),
    # For the month's close: a sole trader, and a company that gave no details.
    firm(
        "orlova", "ИП Примерова Ирина Петровна", inn="960000000162", joins=-66, collection="card", card=["ok"]
    ),
    firm("nezabudka", "ООО «Незабудка»", joins=-66, collection="card", card=["ok"]),
    # Declined once, then paid by the retry.
    Member("boris", "Борис Образцов", "start", "card", -45, -40, card=["ok", NO_MONEY, "ok"]),
    # Paid too much, and has credit even where holidays have brought the next invoice forward.
    firm("vasilek", "ООО «Василёк»", inn="9600000030", joins=-26, paid_until=-12, does={-12: acts.pays(230)}),
    # With add-ons, and with promo codes.
    Member(
        "nika",
        "Ника Добавкина",
        "pro",
        "card",
        -45,
        -40,
        card=["ok"],
        add_ons={"disk": 2},
        promo_code="PARTNER",
        does={-5: acts.takes_add_on("support", 1)},
    ),
    Member("oleg", "Олег Вебинаров", "start", "card", -45, -40, card=["ok"], promo_code="WEBINAR"),
    # Paying for usage: one near the end of its allowance, with a top-up, and one at its spending cap.
    firm(
        "vektor",
        "ООО «Вектор»",
        inn="9600000129",
        plan="platform",
        collection="card",
        card=["ok"],
        joins=PLATFORM_OPENS,
        paid_until=-40,
        does={
            -40: acts.uses(requests=240_000, storage=64),
            -26: acts.tops_up(20_000),
            -12: acts.pays(),
            -8: acts.uses(requests=51_000, storage=38),
            -2: acts.uses(requests=35_500, storage=41),
        },
    ),
    firm(
        "impuls",
        "ООО «Импульс»",
        inn="9600000136",
        plan="platform",
        collection="card",
        card=["ok"],
        joins=-12,
        does={
            -10: acts.sets_cap(5000),
            -6: acts.uses(requests=180_000),
            -2: acts.uses(requests=210_000),
            -1: acts.tops_up(10_000),
        },
    ),
    # Given credit, and a pause.
    Member(
        "polina",
        "Полина Бонусова",
        "start",
        "card",
        -26,
        card=["ok"],
        does={-3: acts.gets_credit(300, "Извините за сбой в выгрузке.")},
    ),
    Member("roman", "Роман Отпускников", "pro", "card", -45, -40, card=["ok"], does={-26: acts.pauses(60)}),
    # Not paying yet.
    Member("vera", "Вера Пробная", "pro", "card", -4, card=["ok"]),
    Member("gleb", "Глеб Черновиков", "pro", "link", -8),
    Member("daria", "Дарья Новичкова", "start", "link", -2),
    firm(
        "lutik",
        "ООО «Лютик»",
        inn="9600000048",
        joins=-2,
        paid_until=8,
        seats=2,
        does={
            -1: acts.is_paid_for(
                "ООО «Лютик Холдинг»", "9600000168", "Оплата за ООО «Лютик» по счёту № {number}"
            )
        },
    ),
    # In grace.
    Member("egor", "Егор Забывалов", "pro", "card", -12, -2, card=[NO_MONEY]),
    Member("zoya", "Зоя Шаблонова", "start", "link", -12, -4),
    regular("oduvanchik", "ООО «Одуванчик»", inn="9600000055", paid_until=-3, seats=2),
    regular(
        "landysh",
        "АО «Ландыш»",
        inn="9600000062",
        paid_until=-5,
        seats=4,
        does={**_LAST_MONTH, -4: acts.pays(60)},
    ),
    regular(
        "library",
        "МБУ «Библиотека города Примерска»",
        inn="9600000070",
        paid_until=-12,
        does={-40: acts.pays()},
        kind="government",
    ),
    firm("klever", "ООО «Клевер»", inn="9600000087", collection="postpaid", joins=-55, seats=4),
    # Held: one by a promise, and a key account by its manager.
    regular(
        "pion",
        "ООО «Пион»",
        inn="9600000104",
        paid_until=-6,
        seats=3,
        does={**_LAST_MONTH, -1: acts.promises(6, "Бухгалтер вернулась из отпуска, оплатят на неделе.")},
    ),
    regular(
        "kedr",
        "ПАО «Кедр»",
        inn="9600000111",
        paid_until=-8,
        seats=6,
        key_account=True,
        does={
            **_LAST_MONTH,
            -2: acts.gets_more_time(45, "Переподписываем договор, оплата после согласования."),
        },
    ),
    # Suspended.
    Member("ilya", "Илья Макетов", "pro", "card", -12, -8, card=[NO_MONEY], policy="three-strikes"),
    Member("kira", "Кира Эскизова", "start", "card", -26, -12, card=["card_expired"]),
    regular(
        "repeinik",
        "ООО «Репейник»",
        inn="9600000094",
        joins=-66,
        paid_until=-26,
        seats=2,
        does={-55: acts.pays()},
    ),
    # Leaving, and gone.
    Member(
        "lev", "Лев Прощаев", "pro", "card", -26, -12, card=["ok"], does={-2: acts.cancels(Leaving.NOT_USED)}
    ),
    Member(
        "maria",
        "Мария Условная",
        "start",
        "card",
        -66,
        -55,
        card=["ok"],
        does={-40: acts.cancels(Leaving.TOO_EXPENSIVE)},
    ),
]
