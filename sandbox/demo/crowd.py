"""The customers who give the demo data its year of history. Everyone is made up.

They all renew on one day of the month, so a month of theirs takes a few batches, however many they are.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import count, cycle

from stdnum.ru import inn

from billing.cancellation import Leaving
from payments.gateways.base import Method
from sandbox.demo import acts
from sandbox.demo.cast import NO_MONEY, Member, firm
from subscriptions.cycle import Cycle

# How many people sign up in each month, oldest first.
SIGN_UPS = (3, 2, 3, 3, 4, 3, 4, 5, 4, 5, 6, 6, 7)
# Days from a renewal. Trials start, and plans change, on the first; transfers are invoiced on the second.
MID_PERIOD, INVOICING = -14, -10
# Where the clock stops, so that retries, notices and suspensions fall on their policy's days.
RHYTHM = (MID_PERIOD, INVOICING, 0, 1, 3, 5, 7)

_FIRST_NAMES = ("Иван", "Елена", "Павел", "Нина", "Олег", "Ирина", "Тимур", "Софья", "Роман", "Алина")
_SURNAMES = ("Тестов", "Пробников", "Образчиков", "Наброскин", "Заготовкин", "Моделев", "Выдумкин")
_FIRMS = ("Астра", "Берёза", "Вереск", "Георгин", "Дубрава", "Ель", "Жасмин", "Ирис", "Клён", "Липа", "Мята")
# Documents and files have to cope with these.
_UNUSUAL_NAMES = {
    "Астра": 'ООО "Астра & Партнёры <Север>"',
    "Ель": "Общество с ограниченной ответственностью «Межрегиональное научно-производственное объединение по "
    "выращиванию, хранению и доставке новогодних деревьев „Ель“»",
    "Жасмин": "ООО «Жасмин 茉莉 Çay»",
}
_MAINSTAYS = {"Агат": 24, "Берилл": 9, "Гранат": 14, "Жемчуг": 8, "Изумруд": 12, "Кварц": 10, "Лазурит": 16}
_MAINSTAYS |= {"Малахит": 9, "Нефрит": 15, "Оникс": 11, "Рубин": 18, "Сапфир": 13, "Топаз": 20}
_PLANS = ("pro", "start", "pro", "start", "pro", "start", "pro-year")
_REASONS = (
    (Leaving.TOO_EXPENSIVE, "Для одного человека дороговато."),
    (Leaving.NOT_USED, "Проект закончился."),
    (Leaving.MISSING_FEATURES, "Не хватает выгрузки в 1С."),
    (Leaving.TOO_EXPENSIVE, ""),
    (Leaving.SWITCHED, ""),
    (Leaving.PROBLEMS, "Медленно открываются большие проекты."),
)


def renewals(today: date) -> list[int]:
    """In days from today. The last is long enough ago for its chase to be over."""
    last = today - timedelta(days=12)
    monthly = Cycle("month", 1, last, anchor_day=min(last.day, 28))
    return [(monthly.boundary(-back) - today).days for back in reversed(range(len(SIGN_UPS)))]


def members(today: date) -> list[Member]:
    days = renewals(today)
    return [*_people(days), *_firms(days), *_mainstays(days)]


def _people(days: list[int]) -> Iterator[Member]:
    numbers, reasons = count(), cycle(_REASONS)
    for month, sign_ups in enumerate(SIGN_UPS):
        for number in (next(numbers) for _ in range(sign_ups)):
            plan = _PLANS[number % len(_PLANS)]
            surname = _SURNAMES[(number + number // 10) % len(_SURNAMES)] + ("а" if number % 2 else "")
            member = Member(
                f"person-{number + 1}",
                f"{_FIRST_NAMES[number % len(_FIRST_NAMES)]} {surname}",
                plan,
                "card",
                joins=days[month] + (MID_PERIOD if plan == "pro" else 0),
                card=["ok"],
                method=Method.SBP if number % 11 == 6 else Method.CARD,
                promo_code="WELCOME20" if number % 6 == 5 else "",
            )
            paid = 1 + number % 3
            if plan != "pro-year" and (later := days[month + paid :]):
                member = _with_a_turn(member, number, ["ok"] * paid, later, reasons)
            yield member


def _with_a_turn(
    member: Member, number: int, paid: list[str], later: list[int], reasons: Iterator[tuple[Leaving, str]]
) -> Member:
    """What happens around the renewal `later[0]`, after some months that were paid without trouble."""
    due, before = later[0], later[0] + MID_PERIOD
    match number % 11:
        case 0 | 7:
            return replace(
                member, card=[*paid, NO_MONEY, "ok", "ok", "ok", *[NO_MONEY] * (1 + number % 3), "ok"]
            )
        case 1 | 8:
            return replace(member, does={before: acts.moves(to="pro" if member.plan == "start" else "start")})
        case 2 | 9:
            return replace(member, does={before: acts.cancels(*next(reasons))})
        case 3:
            return replace(member, card=[*paid, NO_MONEY], policy="three-strikes" if number % 2 else "")
        case 4:
            return replace(member, card=[*paid, "card_expired"], does={due + 5: acts.replaces_card()})
        case 5:
            returns = {day: acts.comes_back("start") for day in later[2:3]}
            return replace(member, does={before: acts.cancels(*next(reasons)), **returns})
        case 10:
            return replace(member, card=[*paid, "permission_revoked"])
    return member


def _firms(days: list[int]) -> Iterator[Member]:
    for number, name in enumerate(_FIRMS):
        own = days[number + 1 :]
        # The first payment sets the renewal day, so it must fall on the common one. Later ones may be late.
        lateness = [0, *((0, 0, 3, 0, 7)[(number + month) % 5] for month in range(1, len(own)))]
        does = {due + late: acts.pays() for due, late in zip(own, lateness, strict=True)}
        seats = 1 + number % 2
        if number in (0, 3, 6):
            does |= {own[3] + MID_PERIOD: acts.moves(seats=seats + 1), own[3] + INVOICING: acts.pays()}
        elif number == 1:
            does[own[6] + MID_PERIOD] = acts.moves(seats=1)
        elif number == 2:
            does = {day: act for day, act in does.items() if day < own[4]}
            does[own[5] + 7] = acts.is_written_off("Компания ликвидирована.")
        elif number == 4:
            does[own[5] + MID_PERIOD] = acts.cancels(
                Leaving.SWITCHED, "Перешли на систему головной компании."
            )
        elif number == 7:
            does = {day: act for day, act in does.items() if day < own[-2]}
        yield firm(
            f"firm-{number + 1}",
            _UNUSUAL_NAMES.get(name, f"ООО «{name}»"),
            inn=_inn(100 + number),
            contract=f"{number + 1}/С от 12.01.2024",
            joins=own[0] + INVOICING,
            seats=seats,
            does=does,
        )


def _mainstays(days: list[int]) -> Iterator[Member]:
    """One a month, with many seats and a card that works. Without them most of the money would be overdue."""
    for number, (day, (name, seats)) in enumerate(zip(days, _MAINSTAYS.items(), strict=True)):
        yield firm(
            f"mainstay-{number + 1}",
            f"АО «{name}»",
            inn=_inn(200 + number),
            joins=day,
            collection="card",
            card=["ok"],
            seats=seats,
        )


def _inn(number: int) -> str:
    digits = f"9600{number:05}"
    return digits + inn.calc_company_check_digit(digits)
