from typing import Any

from django.utils.translation import gettext_lazy as _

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


def load_seller_details() -> dict[str, Any]:
    """The seller as an invoice prints it."""
    seller = Seller.objects.defer("logo").first() or Seller()
    account = BankAccount.objects.order_by("pk").values("number", "bik", "bank", "corr_account").first()
    return {
        **seller.details(),
        "email": seller.email,
        "director": seller.director,
        "accountant": seller.accountant,
        "bank_account": account,
    }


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
