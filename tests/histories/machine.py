"""Everything that can happen to a few subscribers, in any order, through the real engine."""

import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from billing import cancellation, changes, concessions, corrections, prices
from billing.engine import tick
from core import clock, workdays
from core.nudges import Queue
from core.refusals import Refusal
from customers.models import BankAccount, Seller
from dunning import charges, holds
from notifications import email_change
from payments import manual
from payments.attempts import pages
from payments.methods import cards, invalid_cards
from payments.models import Card, Consent, Payment
from payments.refunds import requests as refunds
from portal import consents
from sandbox import gateway, travel
from sandbox.models import TestCharge
from subscriptions.models import Plan
from tests.histories import promises, world
from tests.story import Story
from tests.support import b2b
from tests.support.database import empty_database
from tests.support.factories import BankAccountFactory

INNS = ("7701000019", "7702000020", "7707083893")
# Above the numbers that other confirmations give.
FIRST_ORDER = 1001
send_callback = gateway._call_back

who = st.sampled_from(range(len(INNS)))
card_outcomes = st.lists(
    st.sampled_from(["insufficient_funds", "lost_reply", *gateway.OUTCOMES]), min_size=1, max_size=3
)
page_outcomes = st.sampled_from(["ok", "lost_reply", "insufficient_funds", None])
smtp_refusals = st.sampled_from(
    [(550, b"5.1.1 No such user"), (450, b"4.2.2 Mailbox full"), (550, b"5.1.0 Sender address rejected")]
)
share = st.sampled_from([1, 0.4, 1.5])
plans = st.sampled_from(["weekly", "pro", "start", "yearly"])
card_terms = st.sampled_from([("card", "three-strikes"), ("card", None)])
other_terms = st.sampled_from(
    [("transfer", None), ("link", "three-strikes"), ("postpaid", None), ("link", None)]
)
# Every history has a card payer: most ways to break a promise need one.
casts = st.tuples(
    *(
        st.tuples(terms, st.sampled_from(["weekly", "pro"]), card_outcomes)
        for terms in (card_terms, other_terms, card_terms | other_terms)
    )
)


class History(RuleBasedStateMachine):
    """A person's action runs no tick, so that it can fall between any two pieces of background work."""

    @initialize(cast=casts)
    def begin(self, cast):
        empty_database()
        self.world = world.current = world.World()
        story = Story()
        story.plan("weekly", 300, interval="week")
        story.plan("yearly", 20_000, interval="year")
        b2b.upload("01-25", "01-31")
        self.cast = [
            story.subscriber(
                collection, policy=policy, plan=plan, card=card, paid_until="02-02", inn=inn, kind="company"
            )
            for inn, ((collection, policy), plan, card) in zip(INNS, cast, strict=False)
        ]

    # Time and outages

    @rule(hours=st.sampled_from([24, 72, 1, 13, 24 * 8]))
    def time_passes(self, hours):
        travel.move(clock.now() + timedelta(hours=hours))
        if workdays.is_daytime(clock.now()) and hours >= 24:
            promises.nothing_is_left_undone()

    @rule(days=st.sampled_from([1, 3, 9]), queues=st.lists(st.sampled_from(Queue), max_size=3))
    def workers_are_away_then_do_part_of_the_work(self, days, queues):
        travel.move(clock.now() + timedelta(days=days), run=False)
        for queue in [Queue.CUSTOMERS, *queues]:
            tick.WORK[queue]()

    @rule(
        trouble=st.sampled_from(["refusing", "unreachable", "silent about pages", "another shop's"]),
        hours=st.sampled_from([3, 26]),
    )
    def gateway_is_down(self, trouble, hours):
        self.world.gateway_trouble = trouble
        travel.move(clock.now() + timedelta(hours=hours))
        self.world.gateway_trouble = ""

    @rule()
    def staff_say_that_the_gateway_is_mended(self):
        invalid_cards.say_mended(gateway.NAME, clock.now(), "staff:anna")

    @rule(days=st.sampled_from([1, 3]))
    def mail_is_down(self, days):
        self.world.mail_is_down = True
        self._tick_daily(days)
        self.world.mail_is_down = False

    @rule(who=who, reply=smtp_refusals, days=st.sampled_from([1, 4]))
    def address_is_refused(self, who, reply, days):
        self.world.refusals = {self.cast[self._debtor(who)].customer.email: reply}
        self._tick_daily(days)
        self.world.refusals = {}

    @rule(days=st.sampled_from([1, 3]))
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

    @rule(backwards=st.booleans())
    def callbacks_arrive_late_and_again(self, backwards):
        for order_key in self.world.callbacks[-6:][:: -1 if backwards else 1]:
            send_callback(order_key)

    # Cards

    @rule(who=who, outcomes=card_outcomes)
    def card_is_replaced(self, who, outcomes):
        self._withdraw_consent(who)
        self.cast[who].save_card(*outcomes)

    @rule(who=who, outcomes=card_outcomes)
    def card_is_added_in_the_portal(self, who, outcomes):
        self._withdraw_consent(who)
        with self.cast[who].acting() as account:
            covered = [subscription.id for subscription in consents.covered_by_new_card(account)]
            consent = Consent(source=Consent.Source.PAGE, given_at=account.now, subscription_ids=covered)
            cards.save(account, gateway.NAME, gateway.issue_card(outcomes), account.add(consent))

    @rule(who=who)
    def card_is_removed(self, who):
        self._withdraw_consent(who)
        with self.cast[who].acting() as account:
            cards.remove(account)

    @rule(who=who)
    def card_is_tried_again(self, who):
        self._on_open_invoice(who, charges.retry)

    @rule(who=who, outcome=page_outcomes, keep=st.booleans(), impatient=st.booleans())
    def payment_page_is_opened(self, who, outcome, keep, impatient=False):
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
                )
                if outcome:
                    gateway.complete_page(url.rpartition("/")[2], outcome)
            if impatient:
                self.card_is_tried_again(who)

    # Refunds

    @rule(who=who, share=share, trouble=st.sampled_from(["ok", "lost_reply", "lost_request", "refused"]))
    def card_payment_is_refunded(self, who, share, trouble):
        def refund(account, payment):
            TestCharge.objects.filter(pk=payment.external_id).update(refund_outcomes=[trouble])
            refunds.to_card(account, payment, amount=round(payment.left * share))

        self._on_last_payment(who, "card", refund)

    @rule(who=who, source=st.sampled_from(["bank", "manual", "card"]), share=share, ends_access=st.booleans())
    def payment_is_refunded_by_transfer(self, who, source, share, ends_access):
        def refund(account, payment):
            amount = round(payment.left * share)
            refunds.by_transfer(account, payment, amount=amount, reference="", ends_access=ends_access)

        self._on_last_payment(who, source, refund)

    # Other money

    @rule(who=who, share=share)
    def payment_is_confirmed_by_hand(self, who, share):
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            with suppress(Refusal):
                self.cast[who].pay(round(invoice.balance * share / 100 + 0.01, 2), invoice=invoice)

    @rule(dated=st.booleans())
    def last_transfer_is_confirmed_by_hand(self, dated):
        """Before its statement or after it, on the invoice that is open by now or else the latest."""
        for number, transfer in list(enumerate(self.world.transfers, FIRST_ORDER))[-1:]:
            who = INNS.index(transfer.inn)
            confirm = partial(
                manual.confirm,
                amount=transfer.amount,
                reference=f"п/п {number}",
                received_on=transfer.posted_on if dated else None,
            )
            with suppress(Refusal):
                b2b.on_invoice(
                    self.cast[who], confirm, self._open_invoice(who) or self.cast[who].invoices[-1]
                )

    @rule(who=who)
    def confirmation_is_reversed(self, who):
        self._on_last_payment(
            who, "manual", lambda account, payment: manual.reverse(account, payment, "Typo")
        )

    @rule(who=who, share=share, names_invoice=st.booleans())
    def transfer_is_sent(self, who, share, names_invoice):
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            number = invoice.number if names_invoice else None
            amount = max(round(invoice.balance * share), 1)
            self.world.transfers.append(world.Transfer(clock.now().date(), INNS[who], amount, number))

    @rule()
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

    # The subscription

    @rule(who=who, plan=plans, seats=st.sampled_from([1, 3]))
    def plan_is_changed(self, who, plan, seats):
        self._on_subscription(who, changes.change, plan=Plan.objects.get(code=plan), quantity=seats)

    @rule(who=who, action=st.sampled_from([cancellation.cancel, cancellation.resume, changes.undo]))
    def customer_changes_their_mind(self, who, action):
        self._on_subscription(who, action)

    @rule(who=who, action=st.sampled_from(["extend", "reissue", "write off", "gift"]))
    def staff_step_in(self, who, action):
        if action == "gift":
            self._on_subscription(who, concessions.give_free_days, days=3, reason="Outage")
        elif action == "extend":
            self._on_open_invoice(who, holds.extend_grace, clock.now().date() + timedelta(days=12), "Asked")
        elif action == "reissue":
            self._on_open_invoice(who, corrections.reissue, "New address")
        else:
            self._on_open_invoice(who, corrections.write_off, "Goodwill", corrections.Choice.GRANT)

    @rule(who=who, action=st.sampled_from(["discount", "price", "card", "link", "transfer", "again"]))
    def terms_are_changed(self, who, action):
        """Each can replace an invoice whose charge is on its way."""
        who = self._debtor(who)
        if action == "discount":
            self._on_subscription(who, concessions.give_discount, percent=10, periods=2, reason="Loyal")
        elif action == "price":
            self._on_subscription(who, prices.agree_price, price=25_000, reason="Agreed")
        elif action == "again":
            old = self.cast[who].subscription
            self._on_subscription(who, cancellation.cancel)
            with suppress(Refusal):
                self.cast[who].subscribe(old.plan.code, old.collection)
        else:
            self._on_subscription(who, concessions.set_collection, collection=action)

    @rule(who=who, confirmed=st.booleans())
    def email_is_changed(self, who, confirmed):
        address = f"{self.cast[who].external_id}+{len(self.world.mail)}@example.com"
        with suppress(Refusal), self.cast[who].acting() as account:
            email_change.ask(account, address)
            if confirmed:
                email_change.confirm(account, email_change.waiting(account).id)

    @invariant()
    def promises_are_kept(self):
        promises.nobody_is_charged_twice_or_without_consent(self.world)
        promises.nobody_who_has_paid_is_threatened(self.world)
        promises.nobody_who_has_paid_is_cut_off(self.world)
        promises.nobody_is_cut_off_unwarned(self.world)
        promises.every_rouble_is_somewhere(self.world)
        promises.no_transfer_is_booked_twice()
        promises.no_letter_comes_twice(self.world)
        promises.nothing_is_refunded_twice_or_off_the_books()

    def teardown(self):
        """A week goes by, so that what the last steps have set off can show."""
        if sys.exception() is None:
            self.time_passes(24 * 8)
            self.promises_are_kept()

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

    def _on_open_invoice(self, who, action, *arguments):
        who = self._debtor(who)
        if invoice := self._open_invoice(who):
            with suppress(Refusal):
                b2b.on_invoice(self.cast[who], action, invoice, *arguments)

    def _on_subscription(self, who, action, **arguments):
        with suppress(Refusal):
            self.cast[who].do(action, **arguments)

    def _on_last_payment(self, who, source, action):
        if payment := self.cast[who].customer.payments.filter(source=source).order_by("pk").last():
            with suppress(Refusal), self.cast[who].acting("staff:anna") as account:
                action(account, account.get(Payment, payment.id))
