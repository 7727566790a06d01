"""Moving the invoice counter."""

from django.db import connection
from django.db.models import BigIntegerField, Max
from django.db.models.functions import Cast

from core.refusals import Refusal
from invoices.models import FIRST_NUMBER, Counter, Invoice

# Far from the column's limit, and still a number that a payer can type.
LARGEST = 10**15 - 1
# What the counter could ever print. "0042" and "A-42" can never clash with it.
COUNTABLE = r"^[1-9][0-9]{0,14}$"
_SERIES = Invoice._meta.db_table


def hold_floor() -> int:
    """The next number. Until the caller's transaction ends it can only rise, so lower ones are free to import.

    The counter itself is not locked: invoicing goes on during a long import.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('invoice numbers'))")
    counter = Counter.objects.filter(series=_SERIES).first()
    return counter.last + 1 if counter else FIRST_NUMBER


def set_next_number(number: int) -> bool:
    """Start a new gap-free run of numbers. Returns False if that is done already. Needs a transaction."""
    if not 0 < number <= LARGEST:
        raise Refusal(f"The number must be from 1 to {LARGEST}.")
    hold_floor()
    # Taking none creates the row if need be, and locks it.
    upcoming, counter = Counter.take(_SERIES, 0).stop, Counter.objects.get(series=_SERIES)
    if number in (counter.first, upcoming):
        return False
    taken = Invoice.objects.filter(number__regex=COUNTABLE).aggregate(
        top=Max(Cast("number", BigIntegerField()))
    )
    if number <= (taken["top"] or 0):
        raise Refusal(f"There is already an invoice {taken['top']}, so the next number must be higher.")
    # check_billing looks for gaps in the present run only, so a move must not hide one.
    if (
        Invoice.objects.filter(serial__range=(counter.first, counter.last)).count()
        != upcoming - counter.first
    ):
        raise Refusal("The numbers issued so far have a gap. Run check_billing.")
    counter.origin, counter.first, counter.last = number, number, number - 1
    counter.save()
    return True
