"""The states, each with what must be said in it and what must not. The clock starts at noon on 1 February."""

from collections.abc import Callable
from dataclasses import dataclass

from billing import cancellation, changes, concessions, corrections, pausing, prices
from core import clock
from dunning import holds, policies
from dunning.models import PolicyVersion
from payments.models import Payment
from payments.refunds import requests
from subscriptions.models import Plan
from tests.portal.browsing import Tab, portal_of
from tests.story import day, give_credit, roubles
from tests.support.b2b import bill, on_invoice

STATES = []
EMPTY = ["insufficient_funds"]


@dataclass(frozen=True, eq=False)
class State:
    name: str
    reach: Callable
    # By the beginning of an exhibit's name, with "" for all of them.
    says: dict[str, str | list[str]]
    never: dict[str, str | list[str]]
    is_usual: bool


def state(says, never=None, *, usual=False):
    def add(reach):
        STATES.append(State(reach.__name__, reach, says, never or {}, usual))

    return add


def set_the_stage(story):
    Plan.objects.filter(code="pro").update(can_pause=True)
    story.plan("max", 2000)
    story.plan("free", 0)
    story.plan("team", 800, trial_days=5)
    story.metered_plan("api", 1000, included=100)
    draft = PolicyVersion.objects.filter(policy__code="three-strikes").latest("number")
    draft.limited_day, draft.closed_day, draft.suspend_day, draft.notice_days = 0, 2, 5, [0, 3]
    policies.publish_version(draft, now=clock.now(), actor="test")


def plan(code):
    return Plan.objects.get(code=code)


@state({"home": "starts as soon as", "result": "declined"}, {"pay": "Pay by bank transfer", "": "will close"})
def waiting_for_first_payment(it):
    it.customer()
    page = it.see("checkout", it.checkout("pro"))
    it.see("result", it.press(page, "Pay %(amount)s", consent="on").finish_at_gateway(*EMPTY))


@state({"pay": ["Correspondent account", "[We have paid]"], "letter invoice,": "Correspondent account"})
def waiting_for_first_transfer(it):
    it.subscriber("transfer", paid_until=None, kind="company")


@state({"pay": ["Correspondent account", "[We have paid]", "[Pay by card]"]})
def company_that_first_chose_a_card(it):
    it.subscriber("link", paid_until=None, kind="company")


@state({"home": ["did not start", "[Subscribe again]"]}, {"home": "It ended"})
def sign_up_lapsed(it):
    it.subscriber("link", paid_until=None)
    yield "02-09"


@state(
    {"home": "There is nothing to pay for it"},
    {"": ["charge RUB", "Pay RUB", "a month for"], "checkout": "0.00"},
)
def free_plan(it):
    it.customer()
    it.see("result", it.press(it.see("checkout", it.checkout("free")), "Subscribe"))


@state({"home": ["free until 6 February", "we will charge RUB 800.00"], "result": "Your trial has started"})
def trial_with_a_card(it):
    it.customer()
    page = it.see("checkout", it.checkout("team"))
    it.see("result", it.press(page, "Start the free trial", consent="on").finish_at_gateway())
    yield "02-04"


@state({"home": "free until 6 February"}, {"": ["we will charge", "will close"]})
def trial_with_no_card(it):
    it.subscriber("link", plan="team", paid_until=None)
    yield "02-05"


@state(
    {"home": "Trial is over", "letter trial_ended": "To carry on"},
    {"letter trial_ended": "owe nothing"},
    usual=True,
)
def trial_over(it):
    it.subscriber("link", plan="team", paid_until=None)
    yield "02-06"


@state({"home": "we will charge RUB 1,000.00 to your card", "result": ["paid until 1 March", "is saved"]})
def active_by_card(it):
    it.customer()
    it.see("result", it.press(it.checkout("pro"), "Pay %(amount)s", consent="on").finish_at_gateway())


@state({"home": "to your bank account"}, {"home": "your card", "letter": "card"})
def active_by_sbp(it):
    anna = it.subscriber("card")
    anna.save_card("ok", kind="sbp")
    yield "02-04"


@state({"home": "RUB 1,000.00 is due on 4 February"}, {"": "we will charge"})
def active_by_link(it):
    it.subscriber("link")


@state({"home": "On 4 February 2027 we will charge", "pay": "On 4 February 2027 we will charge"})
def card_added_after_the_invoice(it):
    anna = it.subscriber("link")
    yield "02-02"
    form = it.press(portal_of(anna), "Add a card")
    it.see("result", it.press(form, "Go to the bank's page", consent="on").finish_at_gateway())


@state({"home": "is due on 8 February", "pay": "[We have paid]"}, {"home": "we will charge"})
def active_by_transfer(it):
    it.subscriber("transfer", paid_until="02-08", kind="company")


@state(
    {"result": ["The card is removed", "Payment link"], "letter upcoming": "[Pay RUB 1,000.00]"},
    {"home": "Saved card", "result": "Saved card", "": "we will charge"},
    usual=True,
)
def card_removed(it):
    anna = it.subscriber("card", card=["ok"], paid_until="02-05")
    question = it.see("question", it.press(portal_of(anna), "Remove the card"))
    it.see("result", it.press(question, "Remove the card"))
    yield "02-02"


@state({"home": ["it changes to “Start”", "we will charge RUB 500.00"], "result": "The change is confirmed"})
def planned_change(it):
    form = it.press(portal_of(it.subscriber("card", card=["ok"])), "Change plan or seats")
    preview = it.see("preview", it.press(form, "See what it costs", plan="start"))
    it.see("result", it.press(preview, "Confirm the change"))


@state({"home": "takes effect once it is paid", "pay 2": "takes its place"})
def upgrade_waiting_for_payment(it):
    anna = it.subscriber("link", paid_until="03-01")
    anna.do(changes.change, quantity=2)
    yield "02-02"
    anna.do(changes.change, plan=plan("max"))


@state(
    {"result": ["“Max” (seats: 1) is now in force", "[Manage"], "letter receipt": "is now in force"},
    usual=True,
)
def upgraded(it):
    form = it.press(portal_of(it.subscriber("card", card=["ok"], paid_until="03-01")), "Change plan or seats")
    preview = it.see("preview", it.press(form, "See what it costs", plan="max"))
    it.see("result", it.press(preview, "Confirm the change"))


@state(
    {"home": ["Will not renew", "You keep access until 1 March"]},
    {"home": ["it changes to", "Undo the change", "Active"], "remove_card": ["goes on", "link for each"]},
    usual=True,
)
def cancelling_with_a_planned_change(it):
    anna = it.subscriber("card", card=["ok"], paid_until="03-01")
    anna.do(changes.change, plan=plan("start"))
    anna.do(cancellation.cancel)


@state({"home": "is due on", "letter cancellation_scheduled": "to pay"})
def cancelling_with_a_debt(it):
    firm = it.subscriber("transfer", paid_until="03-01", kind="company")
    firm.do(changes.change, quantity=2)
    firm.do(cancellation.cancel)


@state({name: ["not enough money", "close on 11 February"] for name in ("home", "pay", "letter overdue")})
def past_due(it):
    it.subscriber("card", card=EMPTY)
    yield "02-05"


@state({"pay": ["Correspondent account", "So as not to pay twice"]})
def company_past_due_on_a_card(it):
    it.subscriber("card", card=EMPTY, kind="company")
    yield "02-05"


@state({"pay": ["Correspondent account", "[We have paid]"]}, {"pay": "So as not to pay twice"})
def company_that_moved_to_transfers(it):
    firm = it.subscriber("card", card=EMPTY, kind="company")
    yield "02-05"
    it.see("result", it.press(it.press(portal_of(firm), "Way of paying"), "Save", collection="transfer"))
    yield "02-07"


@state({"result": ["The new card was declined", "[Pay RUB 1,000.00]"]}, {"result": "Card saved"})
def new_card_declined(it):
    anna = it.subscriber("card", card=["card_expired"])
    yield "02-05"
    at_gateway = it.press(
        it.press(portal_of(anna), "Replace the card"), "Go to the bank's page", consent="on"
    )
    it.see("result", at_gateway.finish_at_gateway(later=EMPTY))


@state(dict.fromkeys(("home", "pay"), "We will wait until 15 February"))
def said_to_be_paid(it):
    firm = it.subscriber("transfer", kind="company", paid_until="02-01")
    yield "02-09"
    it.see(
        "result", it.press(it.see("form", it.press(Tab(firm.invoices[0].pay_url), "We have paid")), "Send")
    )


@state(
    dict.fromkeys(("home", "pay", "letter overdue"), "Access is limited until it is paid"),
    dict.fromkeys(("home", "pay", "letter overdue"), "will be limited"),
)
def limited(it):
    it.subscriber("card", card=EMPTY, policy="three-strikes")
    yield "02-04"


@state(
    dict.fromkeys(("home", "pay", "letter final"), "closed since 6 February"),
    {"home": "will close", "letter final": "closes on"},
)
def closed_in_grace(it):
    it.subscriber("card", card=EMPTY, policy="three-strikes")
    yield "02-07"


@state(
    {"home": "being processed", "pay": "being processed", "cancel": "already with the bank"},
    {"home": "[Pay", "pay": ["[Pay", "will close"], "": "charged again"},
)
def charge_in_doubt(it):
    it.subscriber("card", card=["slow_ok"])
    yield "02-04 10:05"


@state(
    dict.fromkeys(("home", "pay"), "closed since 11 February"),
    {"home": "will close", "letter suspended": "3 March"},
)
def suspended(it):
    it.subscriber("card", card=EMPTY)
    yield "02-12"


@state({"home": ["for the time being", "close on 20 February"]}, {"home": "closed since"})
def suspended_with_access_opened(it):
    anna = it.subscriber("link")
    yield "02-12"
    anna.do(holds.open_access, day("02-20"), "Asked nicely")


@state({"result": "paid until 12 March", "home": "Active"}, {"home": "closed"})
def back_from_suspension(it):
    anna = it.subscriber("link")
    yield "02-12"
    it.see("result", it.press(Tab(anna.invoices[0].pay_url), "Pay by card").finish_at_gateway())


@state({"home": ["You keep access until 1 March", "resumes on 31 March"], "result": "The pause is confirmed"})
def pause_planned(it):
    form = it.press(
        portal_of(it.subscriber("card", card=["ok"], paid_until="03-01")), "Pause the subscription"
    )
    it.see("result", it.press(it.see("preview", it.press(form, "Continue")), "Confirm the pause"))


@state({"home": ["paused until 9 February", "[Resume now]"]}, {"home": "You keep access"})
def paused(it):
    it.subscriber("card", card=["ok"]).do(pausing.pause, day("02-09"))
    yield "02-07"


@state(
    {"home": "[Subscribe again]", "plans": "[Pro · RUB 1,000.00 a month]"},
    {"remove_card": "link for each", "home": "Saved card"},
)
def cancelled(it):
    it.subscriber("card", card=["ok"]).do(cancellation.cancel)
    yield "02-04"


@state({"home": "It ended on", "pay": "renews nothing"}, {"": "owe nothing"})
def cancelled_with_a_debt(it):
    it.subscriber("postpaid", kind="company", paid_until="01-04").do(cancellation.cancel)
    yield "02-05"


@state(
    {"home": "for the days used", "cancel": "last invoice", "letter cancellation_scheduled": "last invoice"}
)
def postpaid(it):
    it.subscriber("postpaid", kind="company", paid_until="02-01")


@state({"home": "Your balance pays all RUB 1,000.00"}, {"": "we will charge"})
def covered_by_credit(it):
    give_credit(it.subscriber("card", card=["ok"]), 2500)
    yield "02-04"


@state({"home": "renews for free"}, {"": "we will charge"})
def free_for_a_period(it):
    it.subscriber("card", card=["ok"]).do(concessions.give_discount, percent=100, periods=1, reason="Sorry")


@state(
    {
        "letter overdue": "In all, you owe RUB 1,500.00",
        "pay, with": "[Sign in to save a card]",
        "all": "[Save a card",
    }
)
def two_subscriptions(it):
    anna = it.subscriber("card", card=EMPTY)
    anna.subscribe("start", "card", paid_until="02-04")
    yield "02-05"
    it.see("all", Tab(f"{anna.invoices[0].pay_url}/all", portal_of(anna).browser))


@state({"home": "we will charge RUB 1,050.00", "usage": "150 used, 100 included"})
def usage(it):
    anna = it.subscriber("card", card=["ok"], plan="api", paid_until="02-05")
    anna.use(150)
    yield "02-02"


@state({"home": "[Pay RUB 300.00]"}, {"pay": "will close"})
def one_off_invoice(it):
    bill(it.subscriber("link", paid_until="03-01"), 300, "2 × 150")


@state({"pay 2": ["takes its place", "[Open invoice"]})
def invoice_replaced(it):
    firm = it.subscriber("transfer", paid_until="02-08", kind="company")
    yield "02-02"
    on_invoice(firm, corrections.reissue, firm.invoices[0], "New address")


@state(dict.fromkeys(("home", "letter card_expiring"), "is valid through 20 February"))
def card_expiring(it):
    anna = it.subscriber("card", card=["ok"], paid_until="03-01")
    anna.customer.cards.update(expires_on=day("02-20"))


@state({"home": "we will charge RUB 1,200.00", "letter price": "RUB 1,200.00"})
def price_rising(it):
    it.subscriber("card", card=["ok"], paid_until="03-01").do(
        prices.agree_price, roubles(1200), reason="Costs"
    )


@state(dict.fromkeys(("home", "pay", "letter grace_extended"), "close on 19 February"))
def grace_extended(it):
    anna = it.subscriber("link")
    yield "02-09"
    on_invoice(anna, holds.extend_grace, anna.invoices[0], day("02-19"), "Asked nicely")


@state(dict.fromkeys(("home", "pay", "letter final_warning"), "will close on"), {"": "You keep access"})
def postpaid_over_its_limit(it):
    it.subscriber("postpaid", kind="company", paid_until="01-02", credit_limit=roubles(100))
    yield "02-15"


@state({"pay": "Reduced by credit notes RUB 300.00", "letter refund": "RUB 300.00"})
def partly_refunded(it):
    anna = it.subscriber("card", card=["ok"])
    yield "02-05"
    with anna.acting() as account:
        payment = account.get(Payment, anna.customer.payments.get().id)
        requests.to_card(account, payment, amount=roubles(300), reason="Outage")


@state(dict.fromkeys(("home", "letter retention"), "will be cancelled on"))
def suspended_for_long(it):
    it.subscriber("link")
    yield "04-07"


@state(
    {
        "letter upcoming": ["charge RUB 300.00", "charge RUB 500.00"],
        "letter receipt": ["RUB 300.00", "RUB 500.00"],
    },
    usual=True,
)
def two_subscriptions_and_one_balance(it):
    anna = it.subscriber("card", card=["ok"])
    anna.subscribe("start", "card", paid_until="02-04")
    give_credit(anna, 700)
    yield "02-04"
