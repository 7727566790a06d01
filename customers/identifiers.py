"""The product's id for a customer, and Russian tax and bank identifiers."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from stdnum.ru import inn

# An id may hold slashes, so one that ended in such a word would read as another customer's sub-address in the API.
_SUB_ADDRESSES = (
    "access",
    "activity",
    "balance",
    "card",
    "checkout",
    "credit",
    "messages",
    "portal",
    "timeline",
    "top-ups",
    "usage",
)


def validate_customer_id(value: str) -> None:
    parts = value.split("/")
    # HTTP clients and proxies rewrite an address with an empty part, "." or "..".
    if {"", ".", ".."} & set(parts) or (len(parts) > 1 and parts[-1] in _SUB_ADDRESSES):
        raise ValidationError(_("This id is empty, or could not be told apart in a URL."))
    if len(value) > 100:
        raise ValidationError(_("An id has 100 characters at most."))


def validate_inn(value: str) -> None:
    if not re.fullmatch(r"[0-9]{10}|[0-9]{12}", value):
        raise ValidationError(_("An INN has 10 digits for a company and 12 for a person."))
    if not inn.is_valid(value) or not value.strip("0"):
        raise ValidationError(_("The INN's check digit does not match. Look for a typo."))


def validate_kpp(value: str) -> None:
    if not re.fullmatch(r"[0-9]{4}[0-9A-Z]{2}[0-9]{3}", value):
        raise ValidationError(_("A KPP has 9 digits; the fifth and sixth may be capital Latin letters."))


def validate_bik(value: str) -> None:
    if not re.fullmatch(r"[0-9]{9}", value):
        raise ValidationError(_("A BIK has 9 digits."))


def validate_account_number(value: str) -> None:
    if not re.fullmatch(r"[0-9]{20}", value):
        raise ValidationError(_("An account number has 20 digits."))


def account_fits_bik(number: str, bik: str, *, correspondent: bool = False) -> bool:
    """The Bank of Russia's check digit. Treasury accounts do not follow it."""
    if not bik.startswith("04"):
        return True
    prefix = "0" + bik[4:6] if correspondent else bik[6:]
    return sum(int(digit) * (7, 1, 3)[place % 3] for place, digit in enumerate(prefix + number)) % 10 == 0
