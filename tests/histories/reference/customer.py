"""What a customer's subscriptions share: the usage reported, the promo codes used, and credit from staff."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from .terms import Discount, days
from .usage import unbilled


@dataclass(frozen=True)
class Code:
    discount: Discount
    expires_on: date = date.max
    most_uses: int | None = None
    new_only: bool = False


class Customer:
    def __init__(self):
        self.subscriptions, self.codes_used = [], {}
        self.events, self.claimed = defaultdict(list), set()
        # Less what was withdrawn.
        self.credit_given = 0

    def used(self, meter, at, quantity):
        self.events[meter].append((at, quantity))

    def claim(self, readings, claimed):
        """A day's usage goes to one subscription: that whose period ends first."""
        for reading in readings:
            meter = reading.tariff.meter
            reading.days = {day for day in days(reading.start, reading.end) if (meter, day) not in claimed}
            claimed |= {(meter, day) for day in reading.days}

    def running(self):
        """The readings so far, by subscription."""
        running = {one: one.usage.running() for one in self.subscriptions}
        readings = [reading for own in running.values() for reading in own]
        self.claim(sorted(readings, key=lambda reading: reading.end), set(self.claimed))
        return running

    def unbilled(self):
        return sum(sum(unbilled(one.usage.over + own).values()) for one, own in self.running().items())

    def use_code(self, code, subscription, plan, *, at_sign_up):
        assert code not in self.codes_in_use(), "a promo code was used twice"
        assert subscription.today <= code.expires_on, "an expired promo code was taken"
        assert code.discount.is_for(plan), "a promo code was taken for another plan"
        earlier = [one for one in self.subscriptions if not (at_sign_up and one is subscription)]
        assert not (code.new_only and any(map(_has_begun, earlier))), (
            "a promo code for new customers was taken"
        )
        self.codes_used[code] = subscription

    def codes_in_use(self):
        return [code for code, subscription in self.codes_used.items() if not subscription.never_began]

    def holds_two_of_a_group(self):
        groups = [
            group
            for one in self.subscriptions
            if one.live
            for group in {plan.group for plan in (one.held.plan, *one.plans_to_come())}
            if group
        ]
        return len(groups) > len(set(groups))


def _has_begun(subscription):
    if subscription.live:
        return subscription.status in ("active", "past_due", "paused")
    return any(period.start < subscription.cancel_on for period in subscription.periods)
