"""Everything that can happen to a few customers, in any order, through the real engine on PostgreSQL.

Staff post the admin's forms, the product calls the API, and customers post the portal's.
"""

import secrets
from contextlib import suppress
from datetime import date, timedelta

from django.contrib.admin.models import LogEntry
from django.db.models import Model
from django.test import Client
from django.urls import reverse

from api import keys
from billing import prices
from billing.engine import tick
from core import clock, money, workdays
from core.models import Controls, Presence
from core.nudges import Queue
from core.refusals import Refusal
from customers import locking
from customers.models import BankAccount, Seller
from dunning import charges
from notifications import email_change
from notifications.models import Message
from payments.attempts import pages
from payments.methods import cards, invalid_cards
from payments.models import Attempt, Card, Consent, Payment, Receipt
from payments.models.bank import BankTransfer
from portal.consents import covered_by_new_card
from portal.rendering import address
from sandbox import gateway, travel
from sandbox.models import TestCharge
from subscriptions.models import Plan
from tests.histories import catalogue, promises, world
from tests.histories.operations import WHY, consents, either, shares, who
from tests.histories.search import rule
from tests.histories.selling import Selling
from tests.story import Story
from tests.support import b2b
from tests.support.api import Api
from tests.support.database import empty_database
from tests.support.factories import BankAccountFactory
from tests.support.staff import Staff

INNS = ("7701000019", "7702000020", "7707083893")
# Above the numbers that other confirmations give.
FIRST_ORDER = 1001
send_callback = gateway._call_back

# By the admin's name for the same thing.
PORTAL_PAGES = {
    "change-plan": "change",
    "undo-change": "undo_change",
    "set-collection": "method",
    "cancel": "cancel",
    "resume": "resume",
    "invoice-to-return": "return",
    "set-add-on": "add_ons",
    "use-promo-code": "promo_code",
    "set-cap": "cap",
    "lift-cap": "cap",
    "pause-subscription": "pause",
    "move-pause": "pause",
    "call-off-pause": "end_pause",
    "end-pause": "end_pause",
    "top-up": "balance",
}
API_CALLS = {
    "subscribe": ("POST", "/subscriptions"),
    "change-plan": ("POST", "/subscriptions/{id}/change"),
    "undo-change": ("DELETE", "/subscriptions/{id}/change"),
    "cancel": ("POST", "/subscriptions/{id}/cancel"),
    "resume": ("POST", "/subscriptions/{id}/resume"),
    "confirm-payment": ("POST", "/invoices/{number}/payments"),
    "refund": ("POST", "/payments/{id}/refunds"),
    "record-refund": ("POST", "/payments/{id}/refunds"),
    "set-add-on": ("PUT", "/subscriptions/{id}/add-ons/{plan}"),
    "use-promo-code": ("POST", "/subscriptions/{id}/promo-code"),
    "set-cap": ("PUT", "/subscriptions/{id}/usage-cap"),
    "lift-cap": ("DELETE", "/subscriptions/{id}/usage-cap"),
    "pause-subscription": ("POST", "/subscriptions/{id}/pause"),
    "move-pause": ("POST", "/subscriptions/{id}/pause"),
    "call-off-pause": ("DELETE", "/subscriptions/{id}/pause"),
    "end-pause": ("DELETE", "/subscriptions/{id}/pause"),
    "top-up": ("POST", "/customers/{id}/top-ups"),
    "give-credit": ("POST", "/customers/{id}/credit"),
    "sell": ("POST", "/invoices"),
}
API_NAMES = {"ends_access": "end_access", "received_on": "date", "cap": "amount"}

page_outcomes = ["ok", "ok", "lost_reply", "insufficient_funds", *gateway.SLOW, None]
kinds = ["card", "sbp"]
smtp_refusals = [
    (550, b"5.1.1 No such user"),
    (450, b"4.2.2 Mailbox full"),
    (550, b"5.1.0 Sender address rejected"),
]
card_terms = [("card", "three-strikes"), ("card", None)]
other_terms = [("transfer", None), ("link", "three-strikes"), ("postpaid", None), ("link", None)]


def card_outcomes(random):
    return random.choices(
        ["ok", "insufficient_funds", "lost_reply", *gateway.OUTCOMES], k=random.randint(1, 3)
    )


def casts(random):
    """Every history has a card payer: most ways to break a promise need one."""
    return [
        (random.choice(terms), random.choice(["weekly", "pro"]), card_outcomes(random))
        for terms in (card_terms, other_terms, card_terms + other_terms)
    ]


class History(Selling):
    """A person's action runs no tick, so that it can fall between any two pieces of background work."""

    STEPS = 30

    def begin(self, cast):
        empty_database()
        self.world = world.current = world.World()
        story = Story()
        self.plans, self.policies = catalogue.store()
        self.admin, self.api = Staff("administrator"), Api(keys.issue("product")[1])
        b2b.upload("01-25", "01-31")
        self.cast = [story.customer(inn=inn, kind="company") for inn in INNS[: len(cast)]]
        self.customers = [subscriber.id for subscriber in self.cast]
        for index, ((collection, policy), plan, card) in enumerate(cast):
            self.cast[index].save_card(*card)
            self.subscribes(index, plan, collection, paid_days=1, policy=policy, door="api")

    begin.choices = {"cast": casts}

    # Time and outages

    @rule(14, hours=[24, 72, 1, 13, 24 * 8])
    def time_passes(self, hours):
        with self.nobody_acts():
            travel.move(clock.now() + timedelta(hours=hours))
        if workdays.is_daytime(clock.now()) and hours >= 24:
            promises.nothing_is_left_undone()
            promises.every_used_advance_is_offset()
            self.check_nothing_is_late()

    @rule(
        3, days=[1, 3, 9], queues=lambda random: random.choices([*Queue.__members__], k=random.randint(0, 3))
    )
    def workers_are_away_then_do_part_of_the_work(self, days, queues):
        travel.move(clock.now() + timedelta(days=days), run=False)
        for queue in ["CUSTOMERS", *queues]:
            tick.WORK[Queue[queue]]()
        # The reference counts a rise from its letter, and the engine from the step that follows.
        if Message.objects.filter(kind=prices.LETTER, sent_at=clock.now()).exists():
            tick.WORK[Queue.CUSTOMERS]()

    @rule(
        trouble=["refusing", "unreachable", "silent about pages", "another shop's"],
        hours=[3, 26],
    )
    def gateway_is_down(self, trouble, hours):
        self.world.gateway_trouble = trouble
        travel.move(clock.now() + timedelta(hours=hours))
        self.world.gateway_trouble = ""

    @rule()
    def staff_say_that_the_gateway_is_mended(self):
        invalid_cards.say_mended(gateway.NAME, clock.now(), "staff:anna")

    @rule(3, days=[1, 3, 9])
    def mail_is_down(self, days):
        self.world.mail_is_down = True
        self._tick_daily(days)
        self.world.mail_is_down = False

    @rule(who=who, reply=smtp_refusals, days=[1, 4])
    def address_is_refused(self, who, reply, days):
        self.world.refusals = {self.cast[self._debtor(who)].customer.email: reply}
        self._tick_daily(days)
        self.world.refusals = {}

    @rule(days=[1, 3])
    def seller_has_no_bank_account(self, days):
        BankAccount.objects.all().delete()
        self._tick_daily(days)
        BankAccountFactory(seller=Seller.load())

    @rule()
    def worker_dies_mid_charge(self):
        self.world.gateway_trouble = "worker dies"
        with suppress(world.WorkerKilled):
            travel.move(clock.now() + timedelta(days=1))
        self.world.gateway_trouble = ""
        for model in travel.leased_models():
            model.objects.update(leased_until=None)

    @rule(2)
    def server_is_restarted(self):
        """Nothing is lost, so the gateway's list must not be taken for a sign that the database went back."""
        Presence.objects.update(server_run="the last run")

    @rule(backwards=either)
    def callbacks_arrive_late_and_again(self, backwards):
        for order_key in self.world.callbacks[-6:][:: -1 if backwards else 1]:
            send_callback(order_key)

    # Cards

    @rule(2, who=who, outcomes=card_outcomes, kind=kinds)
    def card_is_replaced(self, who, outcomes, kind="card"):
        self._withdraw_consent(who)
        self.cast[who].save_card(*outcomes, kind=kind)

    @rule(2, who=who, outcomes=card_outcomes, names=consents)
    def card_is_added_in_the_portal(self, who, outcomes, names="plans"):
        self._withdraw_consent(who)
        with self.cast[who].acting() as account:
            covered = [subscription.id for subscription in covered_by_new_card(account)]
            consent = Consent(
                source=Consent.Source.PAGE,
                given_at=account.now,
                subscription_ids=covered,
                **catalogue.CONSENTS[names],
            )
            cards.save(account, gateway.NAME, gateway.issue_card(outcomes), account.add(consent))

    @rule(2, who=who)
    def card_is_removed(self, who):
        self._withdraw_consent(who)
        with self.cast[who].acting() as account:
            cards.remove(account)

    @rule(2, who=who)
    def card_is_tried_again(self, who):
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            with suppress(Refusal):
                attempt = b2b.on_invoice(self.cast[who], charges.retry, invoice)
                self.audits[invoice.customer_id].asked_for.add(attempt.id)

    @rule(5, who=who, outcome=page_outcomes, keep=either, impatient=[True, True, False], by_sbp=either)
    def payment_page_is_opened(self, who, outcome, keep, impatient=False, by_sbp=False):
        """An impatient customer sees no change, and has the saved card tried as well."""
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            consent = Consent(source=Consent.Source.SANDBOX, given_at=clock.now()) if keep else None
            with suppress(Refusal):
                url = pages.open_page(
                    invoice.customer_id,
                    now=clock.now(),
                    return_url="/",
                    invoice_id=invoice.id,
                    consent=consent,
                    by_sbp=by_sbp,
                )
                if url == "/":
                    # Our own page, which shows the link to the bank.
                    url = Attempt.objects.filter(invoice=invoice.id, state="open").latest("pk").url
                if outcome:
                    gateway.complete_page(url.rpartition("/")[2], outcome)
            if impatient:
                self.card_is_tried_again(who)

    # Refunds

    @rule(who=who, share=shares, trouble=["ok", "lost_reply", "lost_request", "refused"])
    def card_refund_meets_trouble(self, who, share, trouble):
        if payment := self._payment(who, 0, lambda one: one.left and one.source == "card")[1]:
            TestCharge.objects.filter(pk=payment.external_id).update(refund_outcomes=[trouble])
            self.staff("refund", payment, amount=max(round(payment.left * share), 1), **WHY)

    @rule(who=who, share=shares)
    def card_payment_is_refunded_by_transfer(self, who, share):
        if payment := self._payment(who, 0, lambda one: one.left and one.source == "card")[1]:
            amount = max(round(payment.left * share), 1)
            self.staff("record-refund", payment, amount=amount, reference=f"Return of {payment.left}", **WHY)

    # Fiscal receipts

    @rule(2, trouble=["refusing", "losing replies", "losing requests", "rejecting"])
    def till_is_in_trouble(self, trouble):
        """Through the next two days, after which staff send again what it has rejected."""
        self.world.till_trouble = trouble
        self._tick_daily(2)
        self.world.till_trouble = ""
        for receipt in Receipt.objects.filter(state="failed").order_by("pk"):
            assert self.staff("send-receipt-again", receipt, note="It is not in the cabinet")

    @rule(5)
    def till_will_lose_its_next_reply(self):
        """Whenever that is: few receipts are sent on their own, so two days of trouble seldom meet one."""
        self.world.till_replies_to_lose += 1

    # Other money
    @rule(6, who=who, share=shares, door=["admin", "api"])
    def payment_is_confirmed_by_hand(self, who, share, door="admin"):
        if invoice := self._open_invoice(self._debtor(who)):
            paid = {"amount": max(round(invoice.balance * share), 1), "received_on": clock.now().date()}
            self._ask(
                door, "confirm-payment", invoice, reference=f"order {Payment.objects.count() + 1}", **paid
            )

    @rule(2, dated=either, door=["admin", "api"])
    def last_transfer_is_confirmed_by_hand(self, dated, door):
        """Before its statement or after it, on the invoice that is open by now or else the latest."""
        for number, transfer in list(enumerate(self.world.transfers, FIRST_ORDER))[-1:]:
            who = INNS.index(transfer.inn)
            # The admin's form comes with today filled in.
            day = transfer.posted_on if dated else clock.now().date() if door == "admin" else None
            invoice = self._open_invoice(who) or self.cast[who].invoices[-1]
            paid = {"amount": transfer.amount, "reference": f"п/п {number}", "received_on": day}
            self._ask(door, "confirm-payment", invoice, **paid)

    @rule(5, who=who, share=shares, names_invoice=either)
    def transfer_is_sent(self, who, share, names_invoice):
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            number = invoice.number if names_invoice else None
            amount = max(round(invoice.balance * share), 1)
            self.world.transfers.append(world.Transfer(clock.now().date(), INNS[who], amount, number))

    @rule(5)
    def statement_is_imported(self):
        """It ends yesterday, and repeats all the earlier ones."""
        yesterday = clock.now().date() - workdays.DAY
        posted = [transfer for transfer in self.world.transfers if transfer.posted_on <= yesterday]
        documents = [
            b2b.credit(
                str(transfer.posted_on),
                f"{transfer.amount / 100:.2f}",
                f"Оплата по счёту № {transfer.invoice}" if transfer.invoice else "За услуги",
                number=str(number),
                inn=transfer.inn,
            )
            for number, transfer in enumerate(posted, FIRST_ORDER)
        ]
        b2b.upload("01-25", str(yesterday), *documents)
        self.world.stated = len(posted)

    @rule(2)
    def match_is_undone(self):
        if transfer := BankTransfer.objects.exclude(outcome="review").order_by("pk").last():
            self.staff("undo-transfer", transfer, **WHY)

    @rule(2)
    def transfer_in_review_is_put_on_a_balance(self):
        if transfer := BankTransfer.objects.filter(outcome="review").order_by("pk").first():
            self.staff("credit-transfer", transfer, customer=transfer.payer_inn)

    @rule(who=who, page=["say_paid", "promise"])
    def customer_asks_for_time(self, who, page):
        if invoice := self._open_invoice(self._debtor(who)):
            day = clock.now().date() + timedelta(days=3)
            Client().post(reverse(f"portal:{page}", args=[invoice.token]), {"day": day})

    @rule(who=who)
    def customer_cancels_and_subscribes_again(self, who):
        """The old invoice's charge may be on its way."""
        who = self._debtor(who)
        if old := self._subscription(who, 0)[1]:
            self.cancels(who, 0, "api")
            self.subscribes(who, old.plan.code, old.collection)

    @rule(who=who, confirmed=either)
    def email_is_changed(self, who, confirmed):
        address = f"{self.cast[who].external_id}+{len(self.world.mail)}@example.com"
        with suppress(Refusal), self.cast[who].acting() as account:
            email_change.ask(account, address)
            if confirmed:
                email_change.confirm(account, email_change.waiting(account).id)

    # The ways in

    def account(self, who):
        return locking.snapshot(self.customers[who], now=clock.now())

    def staff(self, slug, target, **data):
        form = {"once": secrets.token_hex(16)}
        for index, line in enumerate(data.pop("lines", [])):
            form |= {f"{name}_{index}": value for name, value in _in_roubles(line).items()}
        form |= {f"add_on_{plan.code}": number for plan, number in data.pop("add_ons", {}).items()}
        form |= {name: getattr(value, "pk", value) for name, value in _in_roubles(data).items()}
        before = LogEntry.objects.count()
        answer = self.admin.send(slug, target, **form)
        if answer.status_code == 200 and answer.context.get("preview"):
            answer = self.admin.send(slug, target, **form, seen=answer.context["seen"])
        assert answer.status_code in (200, 302), answer.text
        if answer.status_code == 200:
            assert set(errors := answer.context["form"].errors) == {"__all__"}, errors
        done = LogEntry.objects.count() > before
        if done and slug == "approve-suspension":
            self.world.approved.add(target.customer_id)
        self.accepted[slug] += done
        return done

    def customer(self, door, slug, row, **data):
        if door == "portal":
            done = self._post_to_portal(PORTAL_PAGES[slug], row, data)
        else:
            done = self._call_api(*API_CALLS[slug], row, data)
        self.accepted[f"{door} {slug}"] += done
        return done

    def book(self, invoice, amount):
        paid = {"amount": amount, "received_on": clock.now().date()}
        self.staff("confirm-payment", invoice, reference=f"order {Payment.objects.count() + 1}", **paid)

    def record(self, events):
        sent = [
            {**event._asdict(), "quantity": str(event.quantity), "at": event.at.isoformat()}
            for event in events
        ]
        return self.api.post("/usage", {"events": sent})["accepted"]

    def check(self):
        promises.nobody_is_charged_twice_or_without_consent(self.world)
        promises.nobody_who_has_paid_is_threatened(self.world)
        promises.nobody_who_has_paid_is_cut_off(self.world)
        promises.nobody_is_cut_off_unwarned(self.world)
        promises.every_rouble_is_somewhere(self.world)
        promises.no_transfer_is_booked_twice()
        assert not Controls.load().paused, "billing paused itself"
        promises.no_letter_comes_twice(self.world)
        promises.nothing_is_refunded_twice_or_off_the_books()
        promises.receipts_add_up_and_none_is_issued_twice(self.world)
        super().check()

    def finish(self):
        """A week goes by, so that what the last steps have set off can show."""
        self.time_passes(24 * 8)
        self.check()

    def _tick_daily(self, days):
        """The clock does not stop for each retry of what is failing."""
        for _ in range(days):
            travel.move(clock.now() + timedelta(days=1), run=False)
            tick.run()

    def _withdraw_consent(self, who):
        for card in Card.objects.filter(customer=self.cast[who].id, removed_at=None):
            self.world.withdrawn_tokens.add(card.for_gateway().token)

    def _debtor(self, who):
        """This subscriber or, if they owe nothing, one who does, so that few steps are wasted."""
        return next((one for one in (who, *range(len(self.cast))) if self._open_invoice(one)), who)

    def _open_invoice(self, who):
        return next((invoice for invoice in self.cast[who].invoices if invoice.is_open), None)

    def _post_to_portal(self, page, row, data):
        browser, customer = Client(), getattr(row, "customer", row)
        browser.get(self.api.post(f"/customers/{customer.external_id}/portal")["url"])
        url = address(customer.id, page, *([] if row is customer else [row.id]))
        fields = {name: _as_json(value) for name, value in _in_roubles(data).items() if value is not False}
        answer = browser.post(url, fields)
        if answer.status_code == 200:
            answer = browser.post(url, answer.context["hidden"])
        assert answer.status_code in (302, 400, 409), answer.text
        assert "sign-in" not in answer.get("Location", "")
        return answer.status_code == 302

    def _call_api(self, method, path, row, data):
        body = {API_NAMES.get(name, name): _as_json(value) for name, value in _in_roubles(data).items()}
        if body.pop("next_period", False):
            body["when"] = "next_period"
        if path in ("/subscriptions", "/invoices"):
            body["customer"] = row.external_id
        if "lines" in body:
            body["lines"] = [_in_roubles(line) for line in body["lines"]]
        if "add_ons" in body:
            body["add_ons"] = [
                {"plan": plan.code, "quantity": number} for plan, number in body["add_ons"].items()
            ]
        names = {**vars(row), "id": row.external_id if "/customers" in path else row.id}
        answer = self.api.send(method, path.format(**names, plan=body.pop("add_on", "")), body or None)
        assert answer.status_code < 500, answer.text
        assert answer.json().get("code") != "invalid_request", answer.text
        return answer.status_code < 300


def _in_roubles(data):
    given = {name: value for name, value in data.items() if value not in (None, "")}
    return given | {name: money.to_text(given[name]) for name in ("amount", "price", "cap") if name in given}


def _as_json(value):
    if isinstance(value, Model):
        return value.code if isinstance(value, Plan) else value.number
    return str(value) if isinstance(value, date) else value
