"""Choosing each step of a history on PostgreSQL from how things stand, since a wasted step is costly there.

A history keeps to one theme, so that its few rules meet often. Every third round of themes is mixed with other rules.
A rule is chosen only for a customer to whom it can apply. While a letter, a charge, a page, a refund or a receipt is
on its way, time tends to wait and people to act.
"""

from collections import Counter
from random import Random

from billing import changes
from invoices.models import Invoice
from notifications.models import Message
from payments.models import Attempt, Card, Dispute, GatewayState, Payment, Receipt, Refund
from payments.models.bank import BankTransfer
from subscriptions.models import Concession, Subscription
from tests.histories.operations import day_in
from tests.histories.search import arguments, rules_of

STEPS, MIXED_STEPS = 16, 30
TIME = ("time_passes", "time_passes_until_work_is_queued")
# Or a history would stop at its first suspension or cancellation.
PAYING, STARTING = "payment_is_confirmed_by_hand", "subscribes"
THEMES = {
    "pages": """payment_page_is_opened card_is_tried_again card_is_replaced callbacks_arrive_late_and_again
        gateway_is_down""",
    "mail": "mail_is_down address_is_refused email_is_changed workers_are_away_then_do_part_of_the_work",
    "till": """till_is_in_trouble till_will_lose_its_next_reply payment_page_is_opened payment_is_refunded
        card_payment_is_refunded_by_transfer card_refund_meets_trouble""",
    "usage": "reports_usage sets_cap changes_add_on card_is_added_in_the_portal",
    "cards": """card_is_replaced card_is_added_in_the_portal card_is_removed card_is_tried_again gateway_is_down
        staff_say_that_the_gateway_is_mended worker_dies_mid_charge server_is_restarted
        customer_cancels_and_subscribes_again""",
    "bank": """transfer_is_sent statement_is_imported last_transfer_is_confirmed_by_hand match_is_undone
        transfer_in_review_is_put_on_a_balance confirmation_is_reversed seller_has_no_bank_account
        changes_way_of_paying subscribes part_paid_start_is_decided""",
    "chase": """chase_is_steered customer_asks_for_time gets_policy access_is_opened asks_to_return
        workers_are_away_then_do_part_of_the_work missed_periods_are_decided invoice_is_written_off""",
    # The histories in memory go much deeper into these two.
    "terms": """changes_plan undoes_change changes_add_on gets_discount discount_is_ended uses_promo_code
        gets_free_days gets_price price_is_moved subscribes cancels resumes is_cancelled_at_once pauses ends_pause""",
    "books": """invoice_is_reissued invoice_is_voided payment_is_refunded confirmation_is_reversed
        payment_is_disputed dispute_goes_on tops_up gets_credit credit_is_withdrawn buys gets_one_off_invoice
        payment_page_is_opened""",
}
# How the first customer pays, where a theme would have little to work on otherwise.
PAYS_BY = {
    "cards": "card",
    "pages": "card",
    "till": "card",
    "usage": "card",
    "mail": "link",
    "bank": "transfer",
}
# What a customer must have for a rule to do anything. The rules that are not here always can.
NEEDS = {
    "subscription": """changes_plan cancels is_cancelled_at_once changes_way_of_paying gets_discount gets_free_days
        gets_price price_is_moved gets_policy changes_add_on uses_promo_code sets_cap pauses
        customer_cancels_and_subscribes_again""",
    "planned change": "undoes_change",
    "discount": "discount_is_ended",
    "cancellation": "resumes",
    "suspension": "asks_to_return access_is_opened",
    "pause": "ends_pause",
    "missed period": "missed_periods_are_decided",
    "invoice": "invoice_is_reissued invoice_is_voided",
    "open invoice": "payment_page_is_opened payment_is_confirmed_by_hand transfer_is_sent customer_asks_for_time",
    "debt": "invoice_is_written_off chase_is_steered",
    "part-paid offer": "part_paid_start_is_decided",
    "card": "card_is_removed",
    "card to try": "card_is_tried_again",
    "payment": "payment_is_refunded",
    "card payment": "payment_is_disputed card_refund_meets_trouble card_payment_is_refunded_by_transfer",
    "manual payment": "confirmation_is_reversed",
    "dispute": "dispute_goes_on",
    "given credit": "credit_is_withdrawn",
    "callback": "callbacks_arrive_late_and_again",
    "doubted gateway": "staff_say_that_the_gateway_is_mended",
    "transfer": "last_transfer_is_confirmed_by_hand",
    "placed transfer": "match_is_undone",
    "transfer in review": "transfer_in_review_is_put_on_a_balance",
}
NEED_OF = {name: need for need, names in NEEDS.items() for name in names.split()}
# Work in flight is about an open invoice or a card, so the rules that touch those can overtake it.
OVERTAKING = ("open invoice", "debt", "card", "card to try")


def steer(history, seed):
    """Yields each call once the one before has been played. Themes take turns."""
    random, rules = Random(seed), rules_of(type(history))
    theme, is_mixed = [*THEMES][seed % len(THEMES)], seed // len(THEMES) % 3 == 2
    strays = _strays(rules, random) if is_mixed else ()
    names, played = sorted({PAYING, *THEMES[theme].split(), *strays} - set(TIME)), Counter()
    customers = random.randint(1, 3) if is_mixed else 1
    yield "begin", {"cast": history.draw_cast(random, customers, PAYS_BY.get(theme))}
    for _ in range(MIXED_STEPS if is_mixed else STEPS):
        shared, busy = _shared_facts(history.world), _with_work_in_flight()
        weights = {}
        for who, account in history.last_seen.items():
            has, is_busy = shared | _facts(account), account.customer.id in busy
            for name in names if "subscription" in has else sorted({*names, STARTING}):
                if (need := NEED_OF.get(name)) is None or need in has:
                    haste = 4 if is_busy and need in OVERTAKING else 1
                    weights[name, who] = rules[name].weight * haste / (1 + played[name])
        if not weights or random.random() < (0.25 if busy else 0.5):
            name, who = random.choices(TIME, (2, 1) if busy else (1, 2))[0], None
        else:
            [(name, who)] = random.choices([*weights], weights.values())
        played[name] += 1
        given = arguments(rules[name], random)
        yield name, given | ({"who": who} if "who" in given else {})


def _strays(rules, random):
    """A second theme, and a few of the other rules or most of them."""
    share = random.choice([0.05, 0.6])
    return random.choice([*THEMES.values()]).split() + [name for name in rules if random.random() < share]


def _facts(account):
    live = [one for one in account.rows(Subscription) if one.is_live]
    invoices = [one for one in account.loaded(Invoice) if one.status != "void"]
    unpaid = [one for one in invoices if one.is_open]
    sources = {one.source for one in account.loaded(Payment) if one.left}
    cards = [one for one in account.rows(Card) if not one.removed_at]
    facts = {
        "subscription": live,
        "planned change": any(changes.waiting(account, one) for one in live),
        "discount": live and any(one.kind == "discount" for one in account.rows(Concession)),
        "cancellation": any(one.cancel_on for one in live),
        "suspension": any(one.status == "suspended" for one in live),
        "pause": any(one.pauses_on for one in live),
        "missed period": any(one.is_running and one.billed_until < day_in(-7) for one in live),
        "invoice": invoices,
        "open invoice": unpaid,
        "debt": any(one.is_debt for one in unpaid),
        "part-paid offer": any(one.paid and not one.is_debt for one in unpaid),
        "card": cards,
        "card to try": unpaid and any(one.is_chargeable for one in cards),
        "payment": sources,
        "card payment": "card" in sources,
        "manual payment": "manual" in sources,
        "dispute": Dispute.objects.filter(customer=account.customer.id).exists(),
        "given credit": account.customer.given_credit,
    }
    return {name for name, holds in facts.items() if holds}


def _shared_facts(world):
    outcomes = set(BankTransfer.objects.values_list("outcome", flat=True)) if world.stated else set()
    facts = {
        "callback": world.callbacks,
        "doubted gateway": GatewayState.objects.filter(cards_doubted_since__isnull=False).exists(),
        "transfer": world.transfers,
        "placed transfer": outcomes - {"review"},
        "transfer in review": "review" in outcomes,
    }
    return {name for name, holds in facts.items() if holds}


def _with_work_in_flight():
    first, *rest = (
        model.objects.filter(due_at__isnull=False).values_list("customer", flat=True)
        for model in (Message, Attempt, Receipt, Refund)
    )
    return set(first.union(*rest))
