from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router
from pydantic import Field, StrictBool

from api import lookups, replies
from api.base import Input
from api.errors import Invalid
from api.fields import Line, one_of
from core import clock
from customers import models
from invoices.acts import due

router = Router(tags=["Seller"])

_ACCOUNT_FIELDS = ("number", "bik", "bank", "corr_account")
_LEFT_ALONE_UNLESS_GIVEN = (
    "email",
    "director",
    "accountant",
    "transfers_known_by",
    "asks_consent_to_one_offs",
    "edo_id",
    "acts_by",
    "mails_acts",
)


class BankAccount(Input):
    number: Line
    bik: Line | None = None
    bank: Line | None = None
    corr_account: Line | None = None


class SellerDetails(Input):
    name: Line
    inn: Line = Field(min_length=1)
    kpp: Line | None = None
    address: Line | None = None
    email: Line | None = None
    director: Line | None = None
    accountant: Line | None = None
    transfers_known_by: models.Seller.TransfersKnownBy | None = Field(
        None, description="In live mode, no transfer is chased until this is set or a statement is imported."
    )
    asks_consent_to_one_offs: StrictBool | None = Field(
        None, description="Whether the consent to save a card also covers one-off invoices."
    )
    edo_id: Line | None = Field(None, description="The seller's id at its operator of electronic documents.")
    acts_by: Annotated[models.Seller.ActsBy, one_of(models.Seller.ActsBy.values)] | None = None
    mails_acts: StrictBool | None = Field(None, description="Whether each act is mailed as it is issued.")
    bank_accounts: list[BankAccount] = Field(max_length=20, description="The first is printed on invoices.")


class FieldWarning(replies.Reply):
    field: str
    message: str


class Seller(replies.Reply):
    name: str
    inn: str
    kpp: str
    address: str
    email: str
    director: str
    accountant: str
    transfers_known_by: str
    asks_consent_to_one_offs: bool
    edo_id: str
    acts_by: str
    mails_acts: bool
    bank_accounts: list[BankAccount]
    warnings: list[FieldWarning]


@router.get("/seller", response=Seller)
def get_seller(request: HttpRequest) -> dict[str, Any]:
    return _describe(lookups.one(models.Seller.objects.defer("logo")))


@router.put("/seller", response=Seller)
def set_seller(request: HttpRequest, body: SellerDetails) -> dict[str, Any]:
    """An account number whose check digit does not fit its BIK is saved, and named under `warnings`."""
    seller, _created = models.Seller.objects.select_for_update().get_or_create(pk=1)
    acts_were_by = seller.acts_by
    for name, value in body.model_dump(exclude={"bank_accounts"}).items():
        if name in body.model_fields_set or name not in _LEFT_ALONE_UNLESS_GIVEN:
            setattr(seller, name, value or getattr(models.Seller(), name))
    seller.clean_fields(exclude=["logo"])
    accounts = [
        models.BankAccount(seller=seller, **given.model_dump(exclude_none=True))
        for given in body.bank_accounts
    ]
    _check(accounts)
    seller.save()
    if seller.acts_by != acts_were_by:
        due.look_at_everyone(clock.now().date())
    # Their order is that of their keys, so they are written afresh.
    seller.bank_accounts.all().delete()
    models.BankAccount.objects.bulk_create(accounts)
    return _describe(seller)


def _check(accounts: list[models.BankAccount]) -> None:
    for place, account in enumerate(accounts):
        try:
            account.clean_fields()
        except ValidationError as error:
            raise Invalid(_by_field(place, error)) from None
        if account.number in (earlier.number for earlier in accounts[:place]):
            raise Invalid({f"bank_accounts.{place}.number": _("This account is listed twice.")})


def _by_field(place: int, error: ValidationError) -> dict[str, str]:
    return {f"bank_accounts.{place}.{name}": " ".join(texts) for name, texts in error.message_dict.items()}


def _describe(seller: models.Seller) -> dict[str, Any]:
    accounts = list(seller.bank_accounts.order_by("pk"))
    warnings: dict[str, str] = {}
    for place, account in enumerate(accounts):
        try:
            account.clean()
        except ValidationError as error:
            warnings |= _by_field(place, error)
    return {
        **seller.details(),
        **{name: getattr(seller, name) for name in _LEFT_ALONE_UNLESS_GIVEN},
        "bank_accounts": [{name: getattr(account, name) for name in _ACCOUNT_FIELDS} for account in accounts],
        "warnings": [{"field": field, "message": message} for field, message in warnings.items()],
    }
