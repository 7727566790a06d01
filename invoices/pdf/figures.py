"""Sums and dates as the forms spell them."""

from datetime import date

from babel import Locale
from babel.dates import format_date
from babel.numbers import format_decimal, get_currency_name
from num2words import num2words

from core import money

_ROUBLES = {"one": "рубль", "few": "рубля", "many": "рублей"}
_KOPECKS = {"one": "копейка", "few": "копейки", "many": "копеек"}
_russian_plural = Locale("ru").plural_form


def figure(minor: int, language: str) -> str:
    return format_decimal(money.to_decimal(minor), "#,##0.00", locale=language)


def currency_label(currency: str, language: str) -> str:
    return "руб." if (currency, language) == ("RUB", "ru") else currency


def sum_with_currency(minor: int, currency: str, language: str) -> str:
    return f"{figure(minor, language)}\N{NO-BREAK SPACE}{currency_label(currency, language)}"


def in_words(minor: int, currency: str) -> str:
    """In Russian, with the kopecks in digits: "Одна тысяча двести рублей 05 копеек"."""
    whole, fraction = divmod(abs(minor), 100)
    number = f"{'минус ' if minor < 0 else ''}{num2words(whole, lang='ru')}".capitalize()
    if currency != "RUB":
        return f"{number} {get_currency_name(currency, whole, 'ru')} и {fraction:02}/100"
    return f"{number} {_ROUBLES[_russian_plural(whole)]} {fraction:02} {_KOPECKS[_russian_plural(fraction)]}"


def long_date(day: date, language: str) -> str:
    return format_date(day, "d MMMM y\N{NO-BREAK SPACE}'г.'" if language == "ru" else "d MMMM y", language)


def short_date(day: date, language: str) -> str:
    return format_date(day, "dd.MM.y" if language == "ru" else "d MMM y", language)
