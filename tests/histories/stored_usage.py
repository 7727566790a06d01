"""The three tables that take usage in, for the histories in memory. Those on PostgreSQL use the real ones."""

from decimal import Decimal

from subscriptions import catalogue, metering


class StoredUsage:
    def __init__(self, batch):
        self.batch = batch
        self.ids, self.days, self.arrivals = set(), {}, {}
        self.read_afresh()

    def record(self, customer_id, events):
        meters = {meter.code: meter for meter in self.batch.shared(catalogue.load_meters).values()}
        before = len(self.ids)
        for event in events:
            if event.id not in self.ids:
                self.ids.add(event.id)
                self._count(customer_id, meters[event.meter], event)
        self.read_afresh()
        return len(self.ids) - before

    def days_from(self, since):
        return [
            (customer_id, meter_id, day, quantity)
            for (day, customer_id, meter_id), (_at, quantity) in sorted(self.days.items())
            if day >= since.get(customer_id, day.max)
        ]

    def notice_arrivals(self, customer):
        if day := self.arrivals.pop(customer.id, None):
            customer.usage_from, customer.next_action_at = (
                min(day, customer.usage_from or day),
                self.batch.now,
            )
            self.read_afresh()

    def read_afresh(self):
        """A real batch reads usage once, and lasts for one transaction."""
        self.batch.facts.pop(metering._nothing_loaded, None)
        self.batch._shared.pop(metering._load_arrivals, None)

    def _count(self, customer_id, meter, event):
        day = event.at.date()
        at, old = self.days.get((day, customer_id, meter.id), (event.at, Decimal()))
        ways = {
            "sum": old + event.quantity,
            "max": max(old, event.quantity),
            "last": event.quantity if event.at >= at else old,
        }
        self.days[day, customer_id, meter.id] = max(at, event.at), ways[meter.aggregation]
        self.arrivals[customer_id] = min(day, self.arrivals.get(customer_id, day))
