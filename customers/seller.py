from typing import Any

from django.utils.translation import gettext_lazy as _

from core import compiled
from core.refusals import Refusal
from customers.batch import Batch
from customers.models import BankAccount, Seller

NO_DETAILS = "seller.no_details"
NO_ACCOUNT = "seller.no_account"

# A customer can meet these too, so they give no orders.
_REFUSALS = {
    NO_DETAILS: _("No invoice can be issued until the seller's details are filled in."),
    NO_ACCOUNT: _("An invoice cannot be paid by bank transfer until the seller has named a bank account."),
}


class SellerIncomplete(Refusal):
    code = "seller_incomplete"


_PARTY = ("name", "inn", "kpp", "address", "email", "director", "accountant")
_ACCOUNT = ("number", "bik", "bank", "corr_account")
_party = compiled.values(lambda: Seller.objects.values_list(*_PARTY))
_account = compiled.values(lambda: BankAccount.objects.order_by("pk").values_list(*_ACCOUNT)[:1])


def load_seller_details() -> dict[str, Any]:
    """The seller as an invoice prints it."""
    account = next((dict(zip(_ACCOUNT, row, strict=True)) for row in _account()), None)
    party = next(iter(_party()), [""] * len(_PARTY))
    return {**dict(zip(_PARTY, party, strict=True)), "bank_account": account}


def gaps(batch: Batch) -> list[str]:
    """What an invoice issued now would lack. Pass it to `Batch.once`."""
    details = batch.shared(load_seller_details)
    return [name for name, key in ((NO_DETAILS, "name"), (NO_ACCOUNT, "bank_account")) if not details[key]]


def gap(batch: Batch, *, by_transfer: bool) -> str | None:
    """The first thing that stops an invoice from being issued."""
    return next((name for name in batch.once(gaps) if by_transfer or name == NO_DETAILS), None)


def require(batch: Batch, *, by_transfer: bool) -> None:
    if name := gap(batch, by_transfer=by_transfer):
        raise SellerIncomplete(_REFUSALS[name])
