"""What staff, customers and the product can do to subscriptions, invoices and payments, in memory or on PostgreSQL.

Each operation that is accepted is told to the reference. `who` is a customer, and `which` counts back through
their subscriptions, invoices or payments, so that any call makes sense at any point of a history.
"""

from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

from billing import cancellation, changes, corrections, rebill
from core import clock
from core.refusals import Refusal
from invoices.models import Invoice, InvoiceLine
from payments import settlement
from payments.models import Dispute, Payment, Refund
from subscriptions.models import Subscription
from tests.histories import reference
from tests.histories.audit import Audit, Promise
from tests.histories.catalogue import ADD_ONS, CODES, PLANS
from tests.histories.search import rule

# With every hold that a history can give.
LONGEST_GRACE = timedelta(days=25)
WHY = {"reason": "Asked for"}

who = range(3)
which = [0, 0, 0, 1, 2]
doors = ["admin", "api", "portal"]
plans = ["weekly", "start", "start", "pro", "pro", "team", "team", "quarterly", "yearly"]
collections = ["card", "link", "transfer", "postpaid"]
policies = [None, None, "three-strikes", "business", "consumer"]
prices = [0, 25_000, 50_000, 99_999, 100_000, 250_000]
shares = [1, 1, 0.4, 1.5]
either = [False, True]
seldom = [False, False, False, True]
consents = ["all", "all", "pro", "plans"]


class Operations:
    """A subclass gives `customers`, `plans`, `policies`, `account(who)` to read, and two ways in, each of which
    says whether the request was accepted: `staff(slug, target, **form)` and `customer(door, what, row, **data)`."""

    def __init__(self):
        self.audits, self.accepted, self.last_seen = {}, Counter(), {}

    def look(self, who):
        """The customer's books, once the reference has heard of everything in them."""
        account = self.account(who % len(self.customers))
        audit = self.audits.setdefault(account.customer.id, Audit())
        audit.load(account)
        audit.hear(account)
        return account

    def check(self):
        for who in range(len(self.customers)):
            account = self.last_seen[who] = self.look(who)
            self.audits[account.customer.id].check(account)

    def check_nothing_is_late(self):
        for who in range(len(self.customers)):
            account = self.look(who)
            self.audits[account.customer.id].check_nothing_is_late(account)

    @contextmanager
    def nobody_acts(self):
        """Meanwhile a card's next renewal must come to what a reminder would have said, and grace must run out."""
        began = day_in(0)
        for who in range(len(self.customers)):
            account = self.look(who)
            self.audits[account.customer.id].note_reminders(account)
        yield
        for who in range(len(self.customers)):
            account = self.look(who)
            self.audits[account.customer.id].reminded.clear()
            for one in account.rows(Subscription):
                in_grace = account.today - max(began, clock.day_of(one.status_changed_at))
                if one.status == "past_due" and not one.is_postpaid:
                    assert in_grace <= LONGEST_GRACE, "grace never ends"

    # Subscriptions

    @rule(
        3,
        who=who,
        plan=plans,
        collection=collections,
        seats=[1, 1, 3],
        paid_days=[None, None, 2, 28, 45],
        price=[None, None, None, 33_333],
        percent=[None, None, None, 15],
        add_ons=lambda random: {code: random.choice([1, 2]) for code in ADD_ONS if random.random() < 0.2},
        code=[*[""] * len(CODES) * 2, *CODES],
        policy=policies,
        door=doors[:2],
    )
    def subscribes(
        self,
        who,
        plan,
        collection,
        seats=1,
        paid_days=None,
        price=None,
        percent=None,
        add_ons=None,
        code="",
        policy=None,
        door="admin",
    ):
        account = self.look(who)
        audit, paid_until = self.audits[account.customer.id], paid_days and day_in(paid_days)
        if sum(one.live for one in audit.references.values()) >= 3:
            return
        terms = {"plan": self.plans[plan], "collection": collection, "quantity": seats, "price": price}
        add_ons, percent = add_ons or {}, None if code else percent
        terms |= {
            "add_ons": {self.plans[name]: number for name, number in add_ons.items()},
            "promo_code": code,
        }
        discount = {"discount_percent": percent, "discount_periods": percent and 2}
        if door == "api" and not percent:
            done = self.customer(door, "subscribe", account.customer, paid_until=paid_until, **terms)
        else:
            done = self.staff("subscribe", account.customer, paid_until=paid_until, **terms, **discount)
        if not done:
            return
        new = self.account(who % len(self.customers)).rows(Subscription)[-1]
        audit.references[new.id] = reference.Subscription(
            audit.customer,
            account.today,
            PLANS[plan],
            collection=collection,
            seats=seats,
            price=price,
            add_ons=tuple((ADD_ONS[name], number) for name, number in add_ons.items()),
            paid_until=paid_until,
            trial=new.status == "trialing",
        )
        if percent:
            self._told(new).give_discount(percent, 2)
        if code:
            self._told(new).use_code(CODES[code], at_sign_up=True)
        if policy:
            self.staff("subscription-policy", new, policy=self.policies[policy])

    @rule(
        6,
        who=who,
        which=which,
        plan=[None, None, *plans],
        seats=[None, None, 1, 2, 5],
        wait=seldom,
        door=doors,
    )
    def changes_plan(self, who, which, plan, seats=None, wait=False, door="admin"):
        account, subscription = self._subscription(who, which)
        if not subscription:
            return
        wanted = {
            "plan": self.plans[plan]
            if plan
            else next(p for p in self.plans.values() if p.id == subscription.plan_id),
            "quantity": seats or subscription.quantity,
            "next_period": wait,
        }
        try:
            quote = changes.quote(account, subscription, **wanted)
        except Refusal:
            return
        known = {invoice.id for invoice in account.loaded(Invoice)}
        if self._ask(door, "change-plan", subscription, **wanted):
            change = self._told(subscription).quote(plan and PLANS[plan], seats, next_period=wait)
            self._follow_change(who, account, subscription, quote, change, known)

    def _follow_change(self, who, account, subscription, quote, change, known):
        """Tell the reference, and compare the preview with it and with the invoices that are not `known`."""
        told = self._told(subscription)
        should = change.bill.total if change.bill else 0
        assert abs(quote.total - should) <= len(quote.lines) + told.roundings, (
            f"wrong amount: the preview says {quote.total}, not {should:.2f}"
        )
        assert quote.effective_date == max(change.day, account.today), "the preview was wrong about the day"
        if told.status != "pending" and (told.paid_until >= account.today or told.status == "paused"):
            promise = Promise(quote.next_renewal_date, quote.next_renewal_amount)
            assert promise == Promise(*told.next_renewal(change)), "wrong amount or day of the next renewal"
            if not told.rises_to_announce():
                self.audits[account.customer.id].promises[subscription.id] = promise
        told.change(change)
        after = self.look(who)
        upgrades = [
            invoice.id
            for invoice in after.loaded(Invoice)
            if invoice.receivable.reason == "upgrade"
            and invoice.receivable.subscription_id == subscription.id
            if invoice.id not in known or (told.offer and invoice.id == told.offer.invoice)
        ]
        invoiced = [line.amount for line in after.loaded(InvoiceLine) if line.invoice_id in upgrades]
        assert invoiced == [line.amount for line in quote.lines], "the preview was wrong about the invoice"

    @rule(2, who=who, which=which, door=doors)
    def undoes_change(self, who, which, door="admin"):
        _account, subscription = self._subscription(who, which)
        if subscription and self._ask(door, "undo-change", subscription):
            self._told(subscription).undo_change()

    @rule(2, who=who, which=which, door=doors)
    def cancels(self, who, which, door="admin"):
        account, subscription = self._subscription(who, which)
        shown = subscription and cancellation.end_date(account, subscription)
        if subscription and self._ask(door, "cancel", subscription):
            self._told(subscription).cancel()
            assert self._told(subscription).cancel_on == shown, "the preview was wrong about the last day"

    @rule(2, who=who, which=which, door=doors)
    def resumes(self, who, which, door="admin"):
        _account, subscription = self._subscription(who, which, lambda one: one.cancel_on)
        if subscription and self._ask(door, "resume", subscription):
            self._told(subscription).resume()

    @rule(who=who, which=which, unused_days=["refund", "credit", "keep"])
    def is_cancelled_at_once(self, who, which, unused_days):
        account, subscription = self._subscription(who, which)
        if not subscription:
            return
        shown = sum(amount for _invoice, amount in rebill.days_left(account, subscription))
        before = sum(refund.amount for refund in account.loaded(Refund))
        is_asked = shown or rebill.given_credit_left(account, subscription)
        answer = "credit" if unused_days == "refund" and not shown else unused_days
        if self.staff("cancel-now", subscription, **({"unused_days": answer} if is_asked else {})):
            told = self._told(subscription)
            left = told.days_left()
            assert abs(shown - sum(left.values())) <= told.roundings + len(left), (
                "wrong amount for the days left"
            )
            told.cancel_now(unused_days)
            refunded = sum(refund.amount for refund in self.look(who).loaded(Refund)) - before
            assert refunded <= (shown if unused_days == "refund" else 0), (
                "the preview was wrong about the refund"
            )

    @rule(2, who=who, which=which, collection=collections[:3], door=["admin", "portal"])
    def changes_way_of_paying(self, who, which, collection, door="admin"):
        _account, subscription = self._subscription(who, which)
        # In the portal, choosing a card leads on to the gateway's page.
        door = "admin" if collection == "card" else door
        if subscription and self._ask(door, "set-collection", subscription, collection=collection):
            self._told(subscription, keeps_promise=True).collection = collection

    @rule(3, who=who, which=which, percent=[10, 33, 100], periods=[0, 1, 2, 3])
    def gets_discount(self, who, which, percent, periods):
        _account, subscription = self._subscription(who, which)
        if subscription and self.staff(
            "give-discount", subscription, percent=percent, periods=periods, **WHY
        ):
            self._told(subscription).give_discount(percent, periods)

    @rule(3, who=who, which=which, days=[1, 3, 7, 40])
    def gets_free_days(self, who, which, days):
        _account, subscription = self._subscription(who, which)
        if subscription and self.staff("give-free-days", subscription, days=days, **WHY):
            self._told(subscription).give_free_days(days)

    @rule(3, who=who, which=which, price=prices, in_days=[None, None, 40])
    def gets_price(self, who, which, price, in_days=None):
        _account, subscription = self._subscription(who, which)
        from_date = in_days and day_in(in_days)
        if subscription and self.staff("set-price", subscription, price=price, from_date=from_date, **WHY):
            self._told(subscription).agree_price(price, from_date)

    @rule(2, plan=plans, price=prices, in_days=[0, 0, 40], negotiated_too=seldom)
    def price_is_moved(self, plan, price, in_days=0, negotiated_too=False):
        move = {
            "price": price,
            "old_price": None,
            "from_date": day_in(in_days),
            "negotiated_too": negotiated_too,
        }
        if self.staff("move-subscribers", self.plans[plan], **move, **WHY):
            for audit in self.audits.values():
                for pk in audit.references:
                    told = audit.reference(pk, day_in(0))
                    told.move_price(PLANS[plan], price, day_in(in_days), negotiated_too=negotiated_too)

    @rule(who=who, which=which, policy=policies[2:])
    def gets_policy(self, who, which, policy):
        if subscription := self._subscription(who, which)[1]:
            self.staff("subscription-policy", subscription, policy=self.policies[policy])

    @rule(who=who, door=["admin", "portal"])
    def asks_to_return(self, who, door):
        if subscription := self._subscription(who, 0, lambda one: one.status == "suspended")[1]:
            self._ask(door, "invoice-to-return", subscription)

    @rule(2, who=who, bill=either)
    def missed_periods_are_decided(self, who, bill):
        for subscription in self.look(who).rows(Subscription):
            if subscription.is_running and subscription.billed_until < day_in(-7):
                if bill:
                    self.staff("bill-missed", subscription)
                elif self.staff("skip-missed", subscription):
                    self._told(subscription).skip_missed()

    # Invoices

    @rule(who=who, amount=[5_000, 150_000])
    def gets_one_off_invoice(self, who, amount):
        line = {"description": "Setup", "quantity": 1, "price": amount, "vat_rate": "none"}
        self.staff("issue-invoice", self.look(who).customer, lines=[line], due_date=None)

    @rule(2, who=who, which=which)
    def invoice_is_reissued(self, who, which):
        _account, invoice = self._invoice(who, which, lambda one: one.status != "void")
        if invoice and self.staff("reissue-invoice", invoice, **WHY) and (told := self._told_about(invoice)):
            told.reissue(invoice.id, self._successor(invoice))

    @rule(2, who=who, which=which, choice=["grant", "grant", "cancel", "reissue"])
    def invoice_is_voided(self, who, which, choice):
        account, invoice = self._invoice(who, which, lambda one: one.status != "void")
        asked = {"choice": choice} if invoice and corrections.needs_choice(account, invoice) else {}
        if (
            invoice
            and self.staff("void-invoice", invoice, **asked, **WHY)
            and (told := self._told_about(invoice))
        ):
            if asked.get("choice") == "reissue":
                told.reissue(invoice.id, self._successor(invoice))
            else:
                told.void(invoice.id, cancel=asked.get("choice") == "cancel")

    @rule(2, who=who, which=which, choice=["grant", "grant", "cancel", "reissue"])
    def invoice_is_written_off(self, who, which, choice):
        account, invoice = self._invoice(who, which, lambda one: one.is_open and one.is_debt)
        if not invoice:
            return
        asked, balance = (
            {"choice": choice} if corrections.needs_choice(account, invoice) else {},
            invoice.balance,
        )
        if self.staff("write-off", invoice, **asked, **WHY) and (told := self._told_about(invoice)):
            successor = self._successor(invoice) if asked.get("choice") == "reissue" else None
            # The balance includes kopecks carried from an earlier invoice, which belong to no day.
            told.roundings += invoice.carried_in
            told.write_off(invoice.id, balance, cancel=asked.get("choice") == "cancel", reissued_as=successor)

    @rule(2, who=who, which=which, what=["extend", "extend", "withdraw", "promise", "approve"])
    def chase_is_steered(self, who, which, what):
        account, invoice = self._invoice(who, which, lambda one: one.is_open and one.is_debt)
        if not invoice:
            return
        if what == "extend":
            self.staff("extend-grace", invoice, until=day_in(12), note="Asked")
        elif what == "withdraw":
            self.staff("withdraw-extension", invoice, note="A mistake")
        elif what == "promise":
            self.staff("record-promise", invoice, day=day_in(5), note="")
        elif pk := invoice.receivable.subscription_id:
            self.staff("approve-suspension", account.get(Subscription, pk))

    @rule(2, who=who, days=[0, 5, 70])
    def access_is_opened(self, who, days):
        if subscription := self._subscription(who, 0, lambda one: one.status == "suspended")[1]:
            self.staff("open-access", subscription, until=day_in(days), note="Asked")

    @rule(2, who=who, waits=seldom)
    def part_paid_start_is_decided(self, who, waits):
        if invoice := self._invoice(who, 0, lambda one: one.is_open and one.paid and not one.is_debt)[1]:
            if waits:
                self.staff("extend-grace", invoice, until=day_in(12), note="Asked")
            else:
                self.staff("let-lapse", invoice)

    # Payments

    @rule(
        3,
        who=who,
        which=which,
        share=[1, 0.4, 0.01],
        names_invoice=either,
        ends_access=seldom,
        door=doors[:2],
    )
    def payment_is_refunded(self, who, which, share, names_invoice=False, ends_access=False, door="admin"):
        account, payment = self._payment(who, which, lambda one: one.left)
        if not payment:
            return
        placed = settlement.placements(account, payment)
        invoice, whole = placed[-1] if names_invoice and len(placed) > 1 else (None, payment.left)
        asked = {
            "amount": max(round(whole * share), 1),
            "invoice": invoice,
            "ends_access": ends_access,
            **WHY,
        }
        if payment.source == "card":
            self._ask(door, "refund", payment, **asked)
        else:
            self._ask(
                door, "record-refund", payment, reference=f"Return {len(account.loaded(Refund))}", **asked
            )

    @rule(4, who=who, which=which)
    def confirmation_is_reversed(self, who, which):
        if payment := self._payment(who, which, lambda one: one.left and one.source == "manual")[1]:
            self.staff("reverse-payment", payment, **WHY)

    @rule(
        2, who=who, which=which, share=[1, 0.4], verdict=[None, "dispute-lost", "dispute-lost", "dispute-won"]
    )
    def payment_is_disputed(self, who, which, share, verdict):
        if payment := self._payment(who, which, lambda one: one.left and one.source == "card")[1]:
            amount = max(round(payment.left * share), 1)
            self.staff("enter-dispute", payment, amount=amount, respond_by=day_in(10), reference="", **WHY)
            if verdict:
                self.dispute_goes_on(who, verdict)

    @rule(who=who, slug=["dispute-won", "dispute-lost", "dispute-answered", "resume-charges"])
    def dispute_goes_on(self, who, slug):
        for dispute in self.look(who).find(Dispute)[-1:]:
            self.staff(slug, dispute)

    def _ask(self, door, slug, row, **data):
        return self.staff(slug, row, **data) if door == "admin" else self.customer(door, slug, row, **data)

    def _told(self, subscription, **options):
        return self.audits[subscription.customer_id].reference(subscription.id, day_in(0), **options)

    def _told_about(self, invoice):
        pk = invoice.receivable.subscription_id
        return pk and self.audits[invoice.customer_id].reference(pk, day_in(0))

    def _successor(self, invoice):
        account = self.account(self.customers.index(invoice.customer_id))
        return account.find(Invoice, receivable_id=invoice.receivable_id)[-1].id

    def _subscription(self, who, which, wanted=lambda one: True):
        return self._pick(who, which, Subscription, lambda one: one.is_live and wanted(one))

    def _invoice(self, who, which, wanted):
        return self._pick(who, which, Invoice, wanted)

    def _payment(self, who, which, wanted):
        return self._pick(who, which, Payment, wanted)

    def _pick(self, who, which, model, wanted):
        account = self.look(who)
        rows = [row for row in reversed(account.rows(model)) if wanted(row)]
        return account, rows[which % len(rows)] if rows else None


def day_in(days):
    return clock.now().date() + timedelta(days=days)
