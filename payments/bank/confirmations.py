"""Recognising a transfer that was confirmed by hand, or imported, before its statement came."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from payments.bank import lookalikes
from payments.bank.formats.statement import Transfer
from payments.bank.lookalikes import NEAR, Booked, Books, share_an_order
from payments.bank.matching.invoice_index import Ledger
from payments.bank.matching.matcher import invoices_named, is_doubtful, names_an_invoice
from payments.bank.matching.verdict import Candidate
from payments.models import Payment


class Confirmations:
    """Each confirmation stands for one transfer at most: `claim` uses it up."""

    def __init__(self, booked: Iterable[Booked], invoices: Sequence[Candidate]) -> None:
        self._books = Books(booked)
        self._ledger = Ledger(invoices)
        # A purpose may name a void invoice whose debt has passed to the one issued in its place.
        self._owed = Counter[Hashable]()
        for invoice in invoices:
            self._owed[invoice.receivable_id] += invoice.balance

    def claim(self, transfer: Transfer, *, only_cited: bool) -> list[Payment]:
        """The confirmations that are beyond doubt this transfer, if any.

        Offer all transfers with `only_cited` first, so that a lookalike cannot take another's confirmation.
        """
        if not self._books or is_doubtful(transfer):
            return []
        new = lookalikes.of_transfer(transfer, self._named(transfer))
        payers = [
            old
            for old in self._books.about(new)
            if old.payment.customer.inn == transfer.payer_inn and abs(old.day - new.day) <= NEAR
        ]
        choices = []
        if names_an_invoice(transfer) or new.invoices:
            possible = [old for old in payers if old.meant_for in new.invoices]
            could_be_new = self._owed_on(new.invoices) >= transfer.amount
        else:
            payers = [old for old in payers if not old.payment.customer.inn_typed_by_customer]
            choices.append([old for old in payers if share_an_order(old, new)])
            possible = [old for old in payers if old.amount == transfer.amount]
            could_be_new = bool(self._ledger.payers_with_that_balance(transfer, 1))
        choices.append([old for old in possible if share_an_order(old, new)])
        if new.invoices or not could_be_new:
            choices.append([old for old in possible if old.day in new.span])
        if not (only_cited or could_be_new):
            choices.append(possible)
        for chosen in choices:
            if sum(old.amount for old in chosen) == transfer.amount:
                for old in chosen:
                    self._books.remove(old)
                return [old.payment for old in chosen]
        return []

    def suspects(
        self,
        transfer: Transfer,
        *,
        by_hand: bool = False,
        invoices: Iterable[Hashable] = (),
        customers: Iterable[Hashable] = (),
    ) -> list[Booked]:
        """The confirmations that may be this transfer, so that booking it could count the money twice.

        `invoices`, by their `receivable_id`, and `customers` are those that a person means to book it to.
        """
        if not self._books:
            return []
        new = lookalikes.of_transfer(transfer, {*self._named(transfer), *invoices}, customers)
        return self._books.alike(new, by_hand=by_hand, overpays=transfer.amount > self._owed_on(new.invoices))

    def _named(self, transfer: Transfer) -> set[Hashable]:
        return {invoice.receivable_id for invoice in invoices_named(transfer, self._ledger)}

    def _owed_on(self, invoices: Iterable[Hashable]) -> int:
        return sum(self._owed[receivable_id] for receivable_id in invoices)
