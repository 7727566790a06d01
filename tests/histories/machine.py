"""Everything that can happen to a few customers, in any order, through the real engine on PostgreSQL."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import partial

from django.test import Client
from django.urls import reverse

from api import keys
from billing import prices
from billing.engine import tick
from core import clock, workdays
from core.models import Controls, Presence
from core.nudges import Queue
from core.refusals import Refusal
from customers.models import BankAccount, Seller
from dunning import charges
from dunning.models import Hold
from notifications import email_change
from notifications.models import Message
from payments.attempts import pages
from payments.methods import cards, invalid_cards
from payments.models import Attempt, Card, Consent, Payment, Receipt
from payments.models.bank import BankTransfer
from portal.consents import covered_by_new_card
from sandbox import gateway, travel
from sandbox.models import TestCharge
from tests.histories import catalogue, promises, world
from tests.histories.doors import OverHttp
from tests.histories.operations import WHY, either, shares, who
from tests.histories.search import event, rule
from tests.histories.selling import Selling
from tests.story import Story, work_until
from tests.support import b2b
from tests.support.api import Api
from tests.support.database import empty_database
from tests.support.factories import BankAccountFactory
from tests.support.staff import Staff

INNS = ("7701000019", "7702000020", "7707083893")
# Above the numbers that other confirmations give.
FIRST_ORDER = 1001
send_callback = gateway._call_back

page_outcomes = ["ok", "ok", "lost_reply", "insufficient_funds", *gateway.SLOW, None]
kinds = ["card", "sbp"]
consents = ["pro", *catalogue.CONSENTS]
smtp_refusals = [
    (550, b"5.1.1 No such user"),
    (450, b"4.2.2 Mailbox full"),
    (550, b"5.1.0 Sender address rejected"),
]
terms = [
    *[("card", "three-strikes"), ("card", None)] * 2,
    *[("transfer", None), ("link", "three-strikes"), ("postpaid", None), ("link", None)],
]


def card_outcomes(random):
    return random.choices(
        ["ok", "lost_reply", *["insufficient_funds"] * 4, *gateway.OUTCOMES], k=random.randint(1, 3)
    )


class WorkStopped(BaseException):
    pass


class History(OverHttp, Selling):
    """A person's action runs no tick, so that it can fall between any two pieces of background work."""

    def begin(self, cast):
        empty_database()
        self.world = world.current = world.World()
        story = Story()
        self.plans, self.policies = catalogue.store()
        self.admin, self.api = Staff("administrator"), Api(keys.issue("product")[1])
        b2b.upload("01-25", "01-31")
        self.cast = [story.customer(inn=inn, kind="company") for inn in INNS[: len(cast)]]
        self.customers = [subscriber.id for subscriber in self.cast]
        for index, ((collection, policy), plan, outcomes, names) in enumerate(cast):
            self.card_is_added_in_the_portal(index, outcomes, names)
            self.subscribes(index, plan, collection, paid_days=1, policy=policy, door="api")

    @staticmethod
    def draw_cast(random, size, first_pays_by):
        first = [one for one in terms if first_pays_by in (None, one[0])]
        return [
            (
                random.choice(among),
                random.choice(["weekly", "weekly", "pro"]),
                card_outcomes(random),
                random.choice(consents),
            )
            for among in [first, *[terms] * (size - 1)]
        ]

    # Time and outages

    @event(hours=[24, 24, 72, 1, 13, 24 * 8])
    def time_passes(self, hours):
        with self.nobody_acts():
            work_until(clock.now() + timedelta(hours=hours))
        if workdays.is_daytime(clock.now()) and hours >= 24:
            promises.nothing_is_left_undone()
            promises.every_used_advance_is_offset()
            self.check_nothing_is_late()

    @event(work=["letter", "letter", "charge"])
    def time_passes_until_work_is_queued(self, work):
        """The next steps then fall between a decision and its carrying out."""
        waiting = (
            Message.objects.filter(due_at__isnull=False, sent_at=None)
            if work == "letter"
            else Attempt.objects.filter(state__in=["queued", "in_doubt"])
        )
        new = waiting.exclude(pk__in=[row.pk for row in waiting])

        def tick_once():
            done = Counter()
            for part in (partial(tick.drain, Queue.CUSTOMERS), partial(tick.work_through, messages=False)):
                done += part()
                if new.exists():
                    raise WorkStopped
            return done + tick.work_through()

        with self.nobody_acts(), suppress(WorkStopped):
            travel.move(clock.now() + timedelta(days=8), tick_once=tick_once)

    @event(
        3,
        days=[1, 3, 9, 20],
        queues=lambda random: random.choices([*Queue.__members__], k=random.randint(0, 3)),
    )
    def workers_are_away_then_do_part_of_the_work(self, days, queues):
        travel.move(clock.now() + timedelta(days=days), run=False)
        for queue in ["CUSTOMERS", *queues]:
            tick.WORK[Queue[queue]]()
        # The reference counts a rise from its letter, and the engine from the step that follows.
        if Message.objects.filter(kind=prices.LETTER, sent_at=clock.now()).exists():
            tick.WORK[Queue.CUSTOMERS]()

    @event(
        trouble=["refusing", "unreachable", "silent about pages", "another shop's"],
        hours=[3, 26],
    )
    def gateway_is_down(self, trouble, hours):
        self.world.gateway_trouble = trouble
        work_until(clock.now() + timedelta(hours=hours))
        self.world.gateway_trouble = ""

    @event()
    def staff_say_that_the_gateway_is_mended(self):
        invalid_cards.say_mended(gateway.NAME, clock.now(), "staff:anna")

    @event(8, days=[1, 3, 9])
    def mail_is_down(self, days):
        self.world.mail_is_down = True
        self._tick_daily(days)
        self.world.mail_is_down = False

    @event(who=who, reply=smtp_refusals, days=[1, 4])
    def address_is_refused(self, who, reply, days):
        self.world.refusals = {self.cast[who].customer.email: reply}
        self._tick_daily(days)
        self.world.refusals = {}

    @event(days=[1, 3])
    def seller_has_no_bank_account(self, days):
        BankAccount.objects.all().delete()
        self._tick_daily(days)
        BankAccountFactory(seller=Seller.load())

    @event()
    def worker_dies_mid_charge(self):
        self.world.gateway_trouble = "worker dies"
        with suppress(world.WorkerKilled):
            work_until(clock.now() + timedelta(days=1))
        self.world.gateway_trouble = ""
        for model in travel.leased_models():
            model.objects.update(leased_until=None)

    @event(2)
    def server_is_restarted(self):
        """Nothing is lost, so the gateway's list must not be taken for a sign that the database went back."""
        Presence.objects.update(server_run="the last run")

    @event(backwards=either)
    def callbacks_arrive_late_and_again(self, backwards):
        for order_key in self.world.callbacks[-6:][:: -1 if backwards else 1]:
            send_callback(order_key)

    # Cards

    @event(2, who=who, outcomes=card_outcomes, kind=kinds)
    def card_is_replaced(self, who, outcomes, kind="card"):
        self._withdraw_consent(who)
        self.cast[who].save_card(*outcomes, kind=kind)

    @event(2, who=who, outcomes=card_outcomes, names=consents)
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

    @event(2, who=who)
    def card_is_removed(self, who):
        self._withdraw_consent(who)
        with self.cast[who].acting() as account:
            cards.remove(account)

    @rule(4, who=who)
    def card_is_tried_again(self, who):
        if invoice := self._open_invoice(who):
            with suppress(Refusal):
                attempt = b2b.on_invoice(self.cast[who], charges.retry, invoice)
                self.audits[invoice.customer_id].asked_for.add(attempt.id)
                self.accepted["retry"] += 1

    @rule(5, who=who, outcome=page_outcomes, keep=either, by_sbp=either)
    def payment_page_is_opened(self, who, outcome, keep, by_sbp=False):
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
                self.accepted["page"] += 1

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

    @event(2, trouble=["refusing", "losing replies", "losing requests", "rejecting"])
    def till_is_in_trouble(self, trouble):
        """Through the next two days, after which staff send again what it has rejected."""
        self.world.till_trouble = trouble
        self._tick_daily(2)
        self.world.till_trouble = ""
        for receipt in Receipt.objects.filter(state="failed").order_by("pk"):
            assert self.staff("send-receipt-again", receipt, note="It is not in the cabinet")

    @event(5)
    def till_will_lose_its_next_reply(self):
        """Whenever that is: few receipts are sent on their own, so two days of trouble seldom meet one."""
        self.world.till_replies_to_lose += 1

    # Other money

    @rule(2, who=who, share=shares, door=["admin", "api"])
    def payment_is_confirmed_by_hand(self, who, share, door="admin"):
        if invoice := self._open_invoice(who):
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

    @event(5, who=who, share=shares, names_invoice=either)
    def transfer_is_sent(self, who, share, names_invoice):
        if invoice := self._open_invoice(who):
            number = invoice.number if names_invoice else None
            amount = max(round(invoice.balance * share), 1)
            self.world.transfers.append(world.Transfer(clock.now().date(), INNS[who], amount, number))

    @event(5)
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
        if invoice := self._open_invoice(who):
            day = clock.now().date() + timedelta(days=3)
            before = Hold.objects.count()
            Client().post(reverse(f"portal:{page}", args=[invoice.token]), {"day": day})
            self.accepted[page] += Hold.objects.count() > before

    @rule(who=who)
    def customer_cancels_and_subscribes_again(self, who):
        """The old invoice's charge may be on its way."""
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
            self.accepted["email"] += 1

    # Checks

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

    def _open_invoice(self, who):
        return next((invoice for invoice in self.cast[who].invoices if invoice.is_open), None)
