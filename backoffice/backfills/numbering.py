"""Moving the invoice counter."""

from core.refusals import Refusal
from invoices.models import FIRST_NUMBER, Counter, Invoice

# Far from the column's limit, and still a number that a payer can type.
LARGEST = 10**15
_SERIES = Invoice._meta.db_table


def next_number() -> int:
    counter = Counter.objects.filter(series=_SERIES).first()
    return counter.last + 1 if counter else FIRST_NUMBER


def set_next_number(number: int) -> bool:
    """Start a new gap-free run of numbers. Returns False if that is done already. Needs a transaction.

    The counter only moves forward, so an imported number that was below it stays below it.
    """
    if number > LARGEST:
        raise Refusal(f"The number can be {LARGEST} at most.")
    Counter.take(_SERIES, 0)  # creates the row if need be, and locks it
    counter = Counter.objects.get(series=_SERIES)
    if number in (counter.first, counter.last + 1):
        return False
    if number <= counter.last:
        raise Refusal(f"The next number is {counter.last + 1}, and it can only move forward.")
    # check_billing looks for gaps in the present run only, so a move must not hide one.
    issued = Invoice.objects.filter(serial__range=(counter.first, counter.last)).count()
    if issued != counter.last - counter.first + 1:
        raise Refusal("The numbers issued so far have a gap. Run check_billing.")
    counter.first, counter.last = number, number - 1
    counter.save()
    return True
