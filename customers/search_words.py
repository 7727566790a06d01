"""The text in which staff find a customer: how PostgreSQL makes it, and how what they type is brought to match.

For «ООО «Урал-Сервис»», 7701007776, acc-17, buh@ural.ru the text is
" ооо урал сервис уралсервис 7701007776 acc 17 buh@ural ru ", and the bare name is "уралсервис".
"""

import re
import string
import unicodedata

import pgtrigger

_SOURCES = ("name", "inn", "external_id", "email", "extra_emails")

# Spelled out, so that nothing here depends on what the database's locale takes for a letter.
_HYPHENS = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_SIGNS = string.punctuation.replace("@", "").replace("-", "") + _HYPHENS + "«»„“”‘’№…\u00a0\u202f\t\r\n"
_SMALL = "абвгдежзийклмнопрстуфхцчшщъыьэюя"
_FROM, _TO = _SMALL.upper() + "Ёё" + _SIGNS, _SMALL + "ее" + " " * len(_SIGNS)
_FOLDING = str.maketrans(_FROM, _TO)

_LEGAL_FORMS = (
    "общество с ограниченной ответственностью|(?:(?:публичное|закрытое|открытое) )?акционерное общество|"
    "индивидуальный предприниматель|ооо|ooo|оао|зао|пао|нао|ао|ип|ано|нко|гуп|муп|фгуп|тоо|llc|ltd|inc|gmbh"
)
_LEGAL_FORM = re.compile(rf" (?:{_LEGAL_FORMS})(?= )")
_TAX_LABELS = re.compile(r"\b(?:инн|inn)(?:\W*кпп)?(?![^\W\d])|(?:\bкпп\W*|(?<=\d{10})\s*/\s*)\d{9}\b")


def fold(typed: str) -> str:
    return " ".join(unicodedata.normalize("NFC", typed).translate(_FOLDING).lower().split())


def bare_name(typed: str) -> str:
    """With no legal form, signs or spaces, since nobody hears those on the phone."""
    return _LEGAL_FORM.sub("", f" {fold(typed)} ").replace(" ", "")


def parts(typed: str) -> list[str]:
    """What a customer's text must all contain. One or two letters stand for the beginning of a word."""
    text = _TAX_LABELS.sub(" ", typed.lower()).strip() or typed
    if fold(text).replace(" ", "").isdecimal() and not re.search(r"[-/.]", text):
        return _as_sought([fold(text).replace(" ", "")])
    addresses = [fold(word) for word in text.split() if "@" in word]
    others = fold(" ".join(word for word in text.split() if "@" not in word))
    # People get the legal form wrong, or give one where the name has none.
    telling = _LEGAL_FORM.sub("", f" {others} ").split()
    return _as_sought([*addresses, *telling] or others.split())


def _as_sought(words: list[str]) -> list[str]:
    wanted = (word for word in dict.fromkeys(words) if word.strip("@ "))
    return [word if len(word) > 2 else f" {word}" for word in wanted]


def grams(part: str) -> list[str]:
    """The keys under which the index has every text with this part. `search_grams` makes them in the database."""
    return [part[start : start + 3] for start in range(max(len(part) - 2, 1))]


def _folded(text: str) -> str:
    # By code points, since triggers and queries each give some of these signs a meaning.
    before, after = ("".join(f"\\{ord(sign):04x}" for sign in signs) for signs in (_FROM, _TO))
    spaced = f"lower(translate(normalize(' ' || {text} || ' '), U&'{before}', U&'{after}'))"
    return f"regexp_replace({spaced}, '  +', ' ', 'g')"


def writing(customers: str) -> str:
    """SQL that stores the text of these customers, which are a table or a subquery."""
    # "Строй-Монтаж" sounds like "Строймонтаж", so the words that hyphens join stand in both spellings.
    joined = f"translate(substring(name from '[^ ]*[{_HYPHENS}].*'), '{_HYPHENS}', '')"
    everything = (
        f"concat_ws(' ', name, {joined}, inn, external_id, email, array_to_string(extra_emails, ' '))"
    )
    bare = f"replace(regexp_replace({_folded('name')}, '{_LEGAL_FORM.pattern}', '', 'g'), ' ', '')"
    return (
        "INSERT INTO customers_searchtext (customer_id, bare_name, text) "
        f"SELECT id, {bare}, {_folded(everything)} FROM {customers} AS customer "
        "ON CONFLICT (customer_id) DO UPDATE SET bare_name = excluded.bare_name, text = excluded.text"
    )


def triggers() -> list[pgtrigger.Trigger]:
    """For the customers' table, so that no way of writing a customer can leave the text behind."""
    func = f"{writing('(SELECT NEW.*)')}; RETURN NULL;"
    changed = pgtrigger.AnyChange(*_SOURCES)
    return [
        pgtrigger.Trigger(name="searchable", when=pgtrigger.After, operation=pgtrigger.Insert, func=func),
        pgtrigger.Trigger(
            name="still_searchable",
            when=pgtrigger.After,
            operation=pgtrigger.UpdateOf(*_SOURCES),  # type: ignore[no-untyped-call]
            condition=changed,
            func=func,
        ),
    ]
