"""What the product, payers, gateways and staff do, through HTTP and commands. They are as stubborn as real ones:
whatever fails is tried again, under the same idempotency key.

An errand is a generator, which yields when it must wait for the billing clock to move.
"""

import re
import threading
import time
from collections import deque
from datetime import timedelta
from decimal import Decimal
from html import unescape
from urllib.parse import urlsplit
from uuid import uuid4

import httpx2
from stdnum.ru import inn

from billing_project.local.processes import LaunchError
from tests.chaos.instants import Work
from tests.support import exchange_files

# In kopecks.
PURCHASE, REFUND, TOP_UP, SPENT, TRANSFER = 30_000, 10_000, 50_000, 20_000, 500_000
STUBBORN_SECONDS = 600


def roubles(kopecks):
    return f"{kopecks / 100:.2f}"


def kopecks(text):
    return int(Decimal(text) * 100)


class Errands:
    """`doors` has `request(gateway, method, path, ...)` and `command(*arguments)`."""

    def __init__(self, doors, world, population, api_key, folder):
        self.doors, self.world, self.population, self.folder = doors, world, population, folder
        self.headers, self.chance = {"Authorization": f"Bearer {api_key}"}, world.chance
        self.buyers, self.is_over = deque(), False

    def leading_to(self, work):
        """An errand in which that work is done."""
        by_sbp = self.chance.random() < 0.5
        return {
            Work.CHARGE: self.buy,
            Work.SBP_CHARGE: lambda: self.buy(by_sbp=True),
            Work.PAGE: self.pay_by_link,
            Work.SBP_LINK: lambda: self.pay_by_link(by_sbp=True),
            Work.CAPTURE: lambda: self.pay_by_link(gateway="yookassa"),
            Work.QUESTION: lambda: self.pay_by_link(by_sbp=by_sbp),
            Work.REFUND: self.refund,
            Work.REFUND_REQUEST: self.refund,
            Work.RECEIPT: lambda: self.top_up_and_spend(by_sbp=by_sbp),
            Work.USAGE: self.report_usage,
            Work.STATEMENT: self.pay_by_transfer,
            Work.PLAN_CHANGE: self.upgrade,
            Work.BILLING: self.subscribe,
        }.get(work, lambda: self.buy(by_sbp=by_sbp))()

    def buy(self, *, by_sbp=False):
        if person := self.population.take_spare(is_account=by_sbp):
            self._invoice(person, PURCHASE, "card")
            person.charges.append(PURCHASE)
            self.buyers.append(person)
        yield from ()

    def pay_by_link(self, *, by_sbp=False, gateway=""):
        person = self._new_customer(gateway)
        person.charges.append(PURCHASE)
        yield from self._pay(person, self._invoice(person, PURCHASE, "link"), by_sbp)
        self.buyers.append(person)

    def top_up_and_spend(self, *, by_sbp=False):
        """Spending an advance takes a fiscal receipt that goes by itself."""
        person = self._new_customer()
        invoice = self.api(person, "POST", f"/customers/{person.name}/top-ups", {"amount": roubles(TOP_UP)})
        person.invoices.append(invoice["number"])
        person.charges.append(TOP_UP)
        yield from self._pay(person, invoice, by_sbp)
        self._invoice(person, SPENT, "balance")
        person.offsets.append(SPENT)

    def refund(self):
        """Of a part, so that the gateway would make it twice if asked to. One that is said to have failed is asked
        for anew."""
        try:
            person = self.buyers.popleft()
        except IndexError:
            yield from self.buy()
            return
        person.refunds.append(REFUND)
        while not (payments := self.api(person, "GET", f"/payments?customer={person.name}")["items"]):
            yield
        path = f"/payments/{payments[0]['id']}/refunds"
        while True:
            statuses = {refund["status"] for refund in self.api(person, "GET", path)["items"]}
            if not statuses & {"pending", "succeeded"}:
                refused = ("refund_failed", "gateway_down")
                statuses = {
                    self.api(person, "POST", path, {"amount": roubles(REFUND)}, refused).get("status")
                }
            if "succeeded" in statuses:
                return
            yield

    def report_usage(self):
        """Half of it is late: for yesterday, which may be in a period that is being billed or has been."""
        events, metered = [], self.population.metered
        for person in metered:
            for at in (self.world.now - timedelta(days=1), self.world.now):
                event = {"id": str(uuid4()), "customer": person.name, "meter": "calls", "at": at.isoformat()}
                person.usage[event["id"]] = quantity = self.chance.randint(1, 3)
                events.append(event | {"quantity": quantity})
        for first in range(0, len(events), 500):
            # Events have ids of their own, so products send them with no key.
            batch = {"events": events[first : first + 500]}
            self.api(self.chance.choice(metered), "POST", "/usage", batch, key=False)
        yield from ()

    def subscribe(self):
        if person := self.population.take_spare():
            person.subscribe(self.world.now.date())
            self._subscribe(person, person.renews_on)
        yield from ()

    def upgrade(self):
        if person := self.population.take_spare():
            subscription = self._subscribe(person, self.world.now.date() + timedelta(days=27))
            quote = self.api(person, "POST", f"/subscriptions/{subscription['id']}/change", {"plan": "max"})
            person.plan = "max"
            person.invoices.append(quote["invoice"]["number"])
            person.charges.append(kopecks(quote["total"]))
        yield from ()

    def pay_by_transfer(self):
        """Two companies pay, and the accountant imports the statement until the command says that it has."""
        today, documents, payers = f"{self.world.now:%d.%m.%Y}", [], []
        for _ in range(2):
            payers.append(person := self._new_customer(is_company=True))
            purpose = f"Оплата по счёту № {self._invoice(person, TRANSFER, 'transfer')['number']}"
            person.transfers.append(TRANSFER)
            order = {"Номер": person.name[1:], "Сумма": roubles(TRANSFER), "ПлательщикИНН": _inn_of(person)}
            dates = {"Дата": today, "ДатаПоступило": today}
            documents.append(exchange_files.document(**order, **dates, НазначениеПлатежа=purpose))
        dates = dict.fromkeys(("ДатаСоздания", "ДатаНачала", "ДатаКонца"), today)
        file = self.folder / f"statement-{payers[0].name}.txt"
        file.write_bytes(exchange_files.exchange_file(*documents, **dates).encode("cp1251"))
        self._insist(f"Importing {file}", lambda: self.doors.command("import_statement", str(file)))
        for person in payers:
            person.transferred_at = self.world.now
        file.unlink()
        yield from ()

    def crowd(self):
        """The product asks each web server about more customers at once than it has threads."""
        for gateway in list(self.world.gateways) * 12:
            asking = (gateway, "GET", "/api/v1/customers/c1/access")
            threading.Thread(
                target=self._try, args=asking, kwargs={"headers": self.headers}, daemon=True
            ).start()

    def deliver_callbacks(self):
        """Each stays in the queue until it is taken."""
        while self.world.callbacks:
            name, delivery = self.world.callbacks[0]
            path, headers = (
                f"/callbacks/{name}/{delivery.topic}".rstrip("/"),
                {"X-Forwarded-For": delivery.sender},
            )
            reply = self._send(name, "POST", path, content=delivery.body, headers=delivery.headers | headers)
            _require(reply, reply.status_code == 200)
            self.world.callbacks.popleft()

    def api(self, person, method, path, body=None, refusals=(), *, key=True):
        headers = self.headers | ({"Idempotency-Key": str(uuid4())} if key and body else {})
        reply = self._send(person.gateway, method, f"/api/v1{path}", json=body, headers=headers)
        _require(reply, reply.is_success or reply.json()["code"] in refusals)
        return reply.json()

    def _pay(self, person, invoice, by_sbp):
        """Until the invoice's page says that it is paid. Whoever has paid and is still asked to, pays the other way."""
        path = urlsplit(invoice["pay_url"]).path
        while True:
            for _impatient_try in range(2):
                page = self._visit(person, "GET", path)
                if "badge paid" in page.text:
                    return
                if 'name="sbp"' in page.text and self._press_pay(person, path, by_sbp):
                    by_sbp = not by_sbp
            if "badge paid" in self._visit(person, "GET", path).text:
                return
            yield

    def _press_pay(self, person, path, by_sbp):
        """Returns whether the payer's bank took the money."""
        reply = self._visit(person, "POST", path, data={"sbp": "1"} if by_sbp else {"card": "1"})
        shown = reply.headers.get("Location", "")
        if "/result/" in shown:
            shown = unescape(self._visit(person, "GET", urlsplit(shown).path).text)
        for gateway in self.world.gateways.values():
            if (link := re.search(rf"{gateway.url}/pay/[\w-]+", shown)) and gateway.pay_page(link[0]):
                back = gateway.ways_back.get(link[0]) or urlsplit(reply.headers["Location"]).path
                # One in four closes the tab, and nobody reloads a page that has failed.
                if self.chance.random() < 0.75:
                    self._try(person.gateway, "GET", back)
                return True
        return False

    def _visit(self, person, method, path, **options):
        reply = self._send(person.gateway, method, path, **options)
        _require(reply, reply.status_code in (200, 302, 409))
        return reply

    def _new_customer(self, gateway="", *, is_company=False):
        person = self.population.new(gateway)
        facts = {"id": person.name, "name": person.name, "email": person.email, "language": "en"}
        company = {"kind": "company", "inn": _inn_of(person)} if is_company else {}
        self.api(person, "POST", "/customers", facts | company)
        return person

    def _invoice(self, person, amount, collection):
        lines = [{"description": "A report", "amount": roubles(amount)}]
        order = {"customer": person.name, "collection": collection, "lines": lines}
        invoice = self.api(person, "POST", "/invoices", order)
        person.invoices.append(invoice["number"])
        return invoice

    def _subscribe(self, person, paid_until):
        terms = {"customer": person.name, "plan": "pro", "collection": "card", "paid_until": str(paid_until)}
        return self.api(person, "POST", "/subscriptions", terms)

    def _send(self, gateway, method, path, **options):
        return self._insist(f"{method} {path}", lambda: self._try(gateway, method, path, **options))

    def _try(self, gateway, method, path, **options):
        try:
            reply = self.doors.request(gateway, method, path, **options)
        except httpx2.TransportError:
            return None
        return None if reply.is_server_error else reply

    def _insist(self, what, attempt):
        ends = time.monotonic() + STUBBORN_SECONDS
        while not (result := attempt()):
            if self.is_over or time.monotonic() > ends:
                raise LaunchError(f"{what} kept failing.")
            time.sleep(0.25)
        return result


def _inn_of(person):
    digits = f"77{int(person.name[1:]):07}"
    return digits + inn.calc_company_check_digit(digits)


def _require(reply, is_expected):
    if not is_expected:
        raise LaunchError(
            f"{reply.request.method} {reply.request.url} got {reply.status_code}: {reply.text[:500]}"
        )
