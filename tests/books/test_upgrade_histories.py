"""However upgrades across rates of VAT mix with refunds, voids and early ends, every act can be stated in a УПД."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from billing import cancellation, changes, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import money
from core.refusals import Refusal
from customers.models import Seller
from invoices import documents
from invoices.acts import printing
from invoices.models import ActLine, CreditNote
from reports.journal import catching_up
from reports.models import Entry
from subscriptions.models import Plan
from tests.story import give_credit
from tests.support.b2b import company
from tests.support.books import acts_of
from tests.support.reports import correct, refund

# The plan `2/22` is the third of these, with VAT at 22%.
PRICES = [(2800, "month"), (5500, "month"), (36500, "year"), (73000, "year"), (99990, "year")]
RATES = ["22", "none", "10"]
DAYS = ["02-08", "02-12", "02-15", "02-18", "03-10", "04-20"]

# The first plan, and then a step for each of `DAYS`. A number after a verb is an invoice's place.
WRITTEN = {
    "month": [
        "0/none; refund 0 80; up 2/none; up 3/10; refund 1 80; up 4/22",
        "0/22; up 1/22; up 2/22; void 0; refund 1 100; up 3/none; up 4/none",
        "0/22; refund 0 10; refund 0 100; up 1/22; up 2/none; up 3/10; refund 1 100",
        "0/none given; refund 0 80; refund 0 80; up 2/10; up 3/none; up 4/10",
        "2/22; refund 0 10; up 4/none; void 0; reissue 1; wait; refund 2 33",
        "0/none; wait; up 2/22; up 3/none; void 0; wait; up 4/22",
        "0/none; up 1/22; up 2/10; up 3/22; void 0; up 4/22; refund 4 10",
        "0/10; up 1/10; up 2/none; up 4/22; refund 2 80; wait; void 0",
        "2/22 given +10; up 3/10; void 0; up 4/none; reissue 2; refund 1 33; end credit",
    ],
    "period": [
        "0/22; up 2/22; up 4/none",
        "0/none; wait; up 1/10; wait; refund 0 80",
        "0/22; refund 0 10; up 1/22; up 3/22; up 4/none; wait; refund 2 33",
        "0/none given; up 2/10; void 0; wait; up 4/none; refund 2 100",
        "0/22; up 1/22; up 3/none; refund 2 10; up 4/none",
        "0/none; up 2/22; up 3/none; refund 0 33; end credit",
        "0/22; up 1/none; wait; up 2/22; up 3/10; end keep; refund 1 33",
    ],
}


def invent(chance):
    level = chance.choice([0, 0, 0, 2])
    extras = " given" * (chance.random() < 0.15) + f" +{chance.choice(RATES)}" * (chance.random() < 0.2)
    steps, invoices = [f"{level}/{chance.choice(RATES)}{extras}"], 1
    for when in DAYS:
        verb = chance.choice(["up"] * 6 + ["refund"] * 4 + ["give", "void", "reissue", "end", "wait"])
        if when > "03" and level < 2:
            break
        if verb == "up" and level < 4:
            level = min(4, level + chance.choice([1, 1, 2]))
            verb += f" {level}/{chance.choice(RATES)}"
        elif verb == "up":
            verb = "wait"
        elif verb in ("refund", "reissue"):
            verb += f" {chance.randrange(invoices)}" + f" {chance.choice([10, 33, 80, 100])}" * (
                verb == "refund"
            )
        elif verb in ("void", "end"):
            verb += " 0" if verb == "void" else chance.choice([" keep", " credit"])
        invoices += verb.startswith(("up", "reissue"))
        steps.append(verb)
    return "; ".join(steps)


def code(plan):
    return "p" + plan.replace("/", "-")


def sign_up(story, plan, *extras):
    firm = company(story, None)
    if "given" in extras:
        give_credit(firm, 1000)
    firm.subscribe(code(plan), "link", add_ons={f"disk-{one[1:]}": 1 for one in extras if one[0] == "+"})
    return firm


def take(firm, verb, *what):
    if verb == "up":
        firm.do(changes.change, plan=Plan.objects.get(code=code(what[0])))
        while any(one.is_open for one in firm.invoices):
            firm.pay()
    elif verb == "give":
        give_credit(firm, 2000)
    elif verb == "end":
        firm.do(cancellation.cancel_now, what[0])
    elif verb != "wait":
        invoice = firm.invoices[min(int(what[0]), len(firm.invoices) - 1)]
        if verb == "refund" and invoice.paid:
            refund(firm, invoice, invoice.payable * int(what[1]) // 100 / 100)
        elif verb == "void":
            correct(firm, corrections.void, invoice, Choice.GRANT)
        elif verb == "reissue":
            correct(firm, corrections.reissue, invoice)


def play(story, histories, acts_by, refusals=()):
    Seller.objects.update(acts_by=acts_by)
    for rate in RATES:
        story.add_on(f"disk-{rate}", 310, vat=rate)
        for level, (price, interval) in enumerate(PRICES):
            story.plan(code(f"{level}/{rate}"), price, vat=rate, interval=interval)
    steps = [[step.split() for step in history.split("; ")] for history in histories]
    firms = [sign_up(story, *own[0]) for own in steps]
    tick.work_through()
    for firm in firms:
        firm.pay()
    for place, when in enumerate([*DAYS, "05-02", "2028-03-02"], 1):
        story.jump_to(when)
        tick.run()
        for firm, own in zip(firms, steps, strict=True):
            with suppress(*refusals):
                take(firm, *own[place] if place < len(own) else ["wait"])
            if place == len(own) - 1:
                firm.do(cancellation.cancel)
    return dict(zip(histories, firms, strict=True))


def faults(firm):
    acts = acts_of(firm)
    standings = printing.standings(acts)
    for act in {act.corrects_id or act.id: act for act in acts}.values():
        for service in printing.netted(standings[act.id].after).values():
            if not printing.is_sale(service):
                yield f"the act of {act.issue_date} is left with {service.amount} at {service.vat_rate}"
    amounts, taxes = Counter(), Counter()
    for line in ActLine.objects.filter(customer=firm.id):
        amounts[line.vat_rate] += line.amount
        taxes[line.vat_rate] += line.vat
    for rate, amount in amounts.items():
        if abs(money.included_vat(amount, rate) - taxes[rate]) > (20 if rate != "none" else 0):
            yield f"{amount} at {rate} has a VAT of {taxes[rate]}"
    billed = sum(one.total - one.credited for one in firm.invoices if one.status != "void")
    if amounts.total() != billed:
        yield f"acts come to {amounts.total()} and invoices to {billed}"
    earned = sum(one.amount for one in Entry.objects.filter(kind="daily", customer=firm.id))
    if amounts.total() - taxes.total() != earned:
        yield f"acts come to {amounts.total() - taxes.total()} before VAT and revenue to {earned}"
    for note in CreditNote.objects.filter(customer=firm.id):
        lines = documents._credited(note, "")
        if (sum(one.amount for one in lines), sum(one.vat for one in lines)) != (note.amount, note.vat):
            yield f"the lines of the credit note for {note.amount} do not add up"


def faults_of(firms):
    catching_up.catch_up()
    return {history: found for history, firm in firms.items() if (found := list(faults(firm)))}


@pytest.mark.parametrize("acts_by", WRITTEN)
def test_written_histories_leave_no_act_below_zero_at_a_rate_of_vat(story, acts_by):
    assert faults_of(play(story, WRITTEN[acts_by], acts_by)) == {}


@pytest.mark.long_run
@pytest.mark.parametrize("acts_by", WRITTEN)
@pytest.mark.parametrize("seed", range(2))
def test_random_histories_do_not_either(story, acts_by, seed):
    chance = random.Random(f"{acts_by} {seed}")
    histories = list(dict.fromkeys(invent(chance) for _ in range(60)))
    assert faults_of(play(story, histories, acts_by, [Refusal])) == {}
