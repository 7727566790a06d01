from typing import Any

from customers.models import BankAccount, Seller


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
