"""Comparing the product's periods of usage, and what it shows of them, with the reference's."""

from fractions import Fraction
from math import inf

from subscriptions import catalogue, metering
from tests.histories.reference.usage import unbilled


def closed(account, reference, row, *, is_ending):
    """The reference's reading for a period that the product has just stored."""
    code = account.batch.shared(catalogue.load_meters)[row.meter_id].code
    if not any(one.start == row.start for one in reference.usage.over):
        reference.usage.close(row.start, is_ending=is_ending)
    own = [one for one in reference.usage.over if (one.start, one.tariff.meter.code) == (row.start, code)]
    assert own, f"wrong usage: {code} is not metered from {row.start}"
    [reading] = own
    stored = (row.end, Fraction(row.tariff["included"]), inf if row.cap is None else row.cap)
    expected = (reading.end, reading.tariff.included, reading.cap)
    assert stored == expected, f"wrong usage: {code} from {row.start} has {stored}, not {expected}"
    return reading


def check_usage_so_far(account, customer, references, slack):
    """What the portal, the API and the reminders show."""
    readings, running = metering.readings(account), customer.running()
    shown = {
        (one.period.subscription_id, one.meter.code, one.period.start, one.period.end): (
            one.quantity,
            one.amount,
        )
        for one in readings
        if one.is_running and not one.is_free and one.period.start <= account.today
    }
    expected = {
        (pk, one.tariff.meter.code, one.start, one.end): (one.quantity, amount)
        for pk, reference in references.items()
        for one, amount in unbilled(reference.usage.over + running[reference]).items()
        if one in running[reference] and one.start <= account.today
    }
    assert shown == expected, f"wrong usage so far: {shown}, not {expected}"
    total = sum(one.unbilled for one in readings)
    assert abs(total - customer.unbilled()) <= slack, (
        f"wrong usage: {total} unbilled, not {customer.unbilled()}"
    )
