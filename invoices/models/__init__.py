from invoices.models.accruals import Accrual
from invoices.models.acts import Act, ActLine
from invoices.models.invoices import (
    BALANCE,
    OWED,
    CreditNote,
    GivenCredit,
    Invoice,
    InvoiceLine,
    Receivable,
    new_token,
)
from invoices.models.numbers import FIRST_NUMBER, Counter, Numbered

__all__ = [
    "BALANCE",
    "FIRST_NUMBER",
    "OWED",
    "Accrual",
    "Act",
    "ActLine",
    "Counter",
    "CreditNote",
    "GivenCredit",
    "Invoice",
    "InvoiceLine",
    "Numbered",
    "Receivable",
    "new_token",
]
